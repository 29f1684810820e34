//! One entry of the policy's `derivedGroups`.

use std::collections::{BTreeMap, BTreeSet};

use bellows_core::catalog;
use bellows_core::derived::matches;
use bellows_core::model::Str;
use bellows_core::policy as model;
use bellows_core::price::Prices;
use serde::Deserialize;

use super::or_empty;
use crate::units::parse_duration;

/// Each is a group that every scale-up has to weigh.
const MOST_TYPES: usize = 120;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct DerivedGroups {
    pub like: Str,
    #[serde(deserialize_with = "or_empty")]
    pub instance_types: Vec<String>,
    pub spot: Option<bool>,
    pub delete_after: Option<String>,
}

impl DerivedGroups {
    /// A problem starts with the name of its field.
    pub fn read(self, prices: &Prices) -> Result<model::DerivedGroups, String> {
        if self.like.is_empty() {
            return Err("like: name the MachineSet to derive from".into());
        }
        if !(1..=MOST_TYPES).contains(&self.instance_types.len()) {
            return Err(format!(
                "instanceTypes: list 1 to {MOST_TYPES} types or patterns, such as [c6i.2xlarge, \"m6i.*\"]"
            ));
        }
        let in_region =
            prices.list.as_ref().and_then(|list| list.on_demand.as_ref()).map(|table| &table.instance_types);
        // A price shows that a type is sold which is newer than the catalog.
        let priced = prices.instance_types.keys().chain(in_region.into_iter().flat_map(BTreeMap::keys));
        let priced = priced.map(|name| &**name).filter(|name| catalog::lookup(name).is_some());
        let known: BTreeSet<&str> = catalog::listed().iter().map(String::as_str).chain(priced).collect();
        let mut types = BTreeMap::<Str, bool>::new();
        for written in &self.instance_types {
            let pattern = written.trim().to_lowercase();
            let mut found: Vec<&str> =
                known.iter().copied().filter(|name| matches(&pattern, &name.to_lowercase())).collect();
            let is_named = !pattern.contains('*');
            if is_named {
                found.truncate(1);
                // GCP's custom types and AWS's bare metal are sized by their names alone.
                let is_sized =
                    (pattern.contains("custom-") || pattern.contains(".metal")) && catalog::lookup(&pattern).is_some();
                found.extend((found.is_empty() && is_sized).then_some(&*pattern));
            } else {
                let is_sold = |name: &str| in_region.is_none_or(|prices| prices.contains_key(name));
                let suits = |name: &str| catalog::lookup(name).is_some_and(|sold| sold.suits_openshift());
                found.retain(|name| is_sold(name) && suits(name) && !name.contains("metal"));
            }
            if found.is_empty() {
                return Err(unknown(written, is_named));
            }
            for name in found {
                *types.entry(name.into()).or_default() |= is_named;
            }
        }
        if types.len() > MOST_TYPES {
            return Err(format!(
                "instanceTypes: {} types match, and the limit is {MOST_TYPES}; narrow the patterns",
                types.len()
            ));
        }
        let delete_after =
            self.delete_after.map(|text| parse_duration(&text).map_err(|why| format!("deleteAfter: {why}")));
        Ok(model::DerivedGroups {
            like: self.like,
            instance_types: types.into_iter().collect(),
            spot: self.spot,
            delete_after: delete_after.transpose()?.unwrap_or(model::DerivedGroups::DELETE_AFTER),
        })
    }
}

fn unknown(written: &str, is_named: bool) -> String {
    let why = match catalog::lookup(written) {
        _ if !is_named => "matches no known type that has 2 cores and 8 GB, and a price if there is a priceList",
        Some(_) => "is not known to be sold; if it is, run `bellows prices fetch`, or price it in prices.instanceTypes",
        None => {
            "is no known type of AWS, Azure or GCP, such as m6i.xlarge, Standard_D4s_v5 or n2-standard-4; if it is spelt right, give it a MachineSet of its own"
        }
    };
    format!("instanceTypes: {written:?} {why}")
}
