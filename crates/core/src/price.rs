//! What a node costs an hour: by the user's own prices, else by an imported price list, else by an estimate.

use std::collections::BTreeMap;

use bellows_catalog::{Cloud, InstanceType, gcp};
use serde::{Deserialize, Serialize};

use crate::derived::matches;
use crate::model::*;
use crate::policy::weight;
use crate::snapshot::NodeClass;

/// That of the estimates.
pub const DEFAULT_CURRENCY: &str = "USD";
/// What all three clouds charge an hour for each core of a Windows machine.
const WINDOWS_LICENCE: f64 = 0.046;

/// Per hour, in any one currency.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Prices {
    /// By group name. Such a price is final: no discount applies to it.
    pub groups: BTreeMap<Str, f64>,
    pub instance_types: BTreeMap<Str, f64>,
    /// The share taken off the list's and the estimated prices on demand.
    pub discount: f64,
    /// The share taken off the price on demand, for a spot machine that the list lacks.
    pub spot_discount: Option<f64>,
    pub currency: Option<Str>,
    pub list: Option<PriceList>,
    /// The `like` of each entry of `derivedGroups`.
    pub sources: Vec<Str>,
    /// How many times their estimates the list's prices are, and the user's own.
    pub list_level: Option<f64>,
    pub own_level: Option<f64>,
}

/// The policy's `priceList`, as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PriceList {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cloud: Option<Cloud>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub region: Option<Str>,
    pub currency: Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_demand: Option<PriceTable>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spot: Option<PriceTable>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PriceTable {
    pub source: Str,
    pub date: Str,
    pub instance_types: BTreeMap<Str, f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Price {
    pub per_hour: f64,
    pub is_estimate: bool,
}

/// The words that go before a figure, if it is an estimate.
pub fn estimated(is_estimate: bool) -> &'static str {
    if is_estimate { "an estimated " } else { "" }
}

/// The median ratio of these prices to their estimates.
pub fn level(prices: &BTreeMap<Str, f64>) -> Option<f64> {
    let ratios = prices.iter().filter_map(|(name, price)| Some(price / bellows_catalog::lookup(name)?.estimate()));
    let mut ratios: Vec<_> = ratios.collect();
    ratios.sort_by(f64::total_cmp);
    ratios.get(ratios.len() / 2).copied()
}

impl Prices {
    pub fn currency(&self) -> &str {
        self.currency.as_deref().unwrap_or(DEFAULT_CURRENCY)
    }

    pub fn has_own(&self) -> bool {
        !self.groups.is_empty() || !self.instance_types.is_empty()
    }

    pub fn of(&self, node: &Node, group: Option<&Group>) -> Price {
        self.of_class(node, &NodeClass::of(node), group)
    }

    pub(crate) fn of_class(&self, node: &Node, class: &NodeClass, group: Option<&Group>) -> Price {
        let given = |per_hour| Price { per_hour, is_estimate: false };
        let estimated = |per_hour| Price { per_hour, is_estimate: true };
        if let Some(price) = group.and_then(|group| self.groups.get(&group.id.key.name)) {
            return given(*price);
        }
        let name = class.instance_type.as_ref().or_else(|| group?.declared.instance_type.as_ref());
        let listed = |table: Option<&PriceTable>| table?.instance_types.get(name?).copied();
        let (list, own) = (self.list.as_ref(), name.and_then(|name| self.instance_types.get(name)).copied());
        let sold = class.sold_as.filter(|sold| has_size_of(node, sold));
        let is_derived = group.is_some_and(|group| group.derivation.is_some());
        // A low price of the user's may be a reservation's, which says nothing of other types.
        let level = self.list_level.or(self.own_level.filter(|level| is_derived && *level > 1.0)).unwrap_or(1.0);
        // A list prices the type alone, with Linux.
        let licence = |sold: InstanceType| if class.is_windows { WINDOWS_LICENCE * f64::from(sold.cores) } else { 0.0 };
        let with_extras = |price: f64| match sold.map_or(0.0, |sold| attached_gpus(node, &sold, group) + licence(sold))
        {
            0.0 => given(price),
            extras => estimated(price + extras * level),
        };
        let on_demand = match (own, listed(list.and_then(|list| list.on_demand.as_ref())), sold) {
            (Some(own), ..) => given(own),
            (_, Some(listed), _) => with_extras(listed),
            (.., Some(sold)) => estimated(with_extras(sold.estimate() * level).per_hour),
            _ => estimated(weight(&size(node, group)) * level),
        };
        let is_source = || group.is_some_and(|group| self.sources.iter().any(|like| matches(like, &group.id.key.name)));
        let less = |share: f64| Price { per_hour: on_demand.per_hour * (1.0 - share), ..on_demand };
        if !class.is_spot {
            return less(if own.is_some() { 0.0 } else { self.discount });
        }
        match (self.spot_discount, listed(list.and_then(|list| list.spot.as_ref()))) {
            (Some(share), listed) if own.is_some() || listed.is_none() => less(share),
            (_, Some(listed)) => with_extras(listed),
            // Beside the user's own prices, an estimate would make spot the cheapest although they have not said so.
            _ if self.has_own() && !is_derived && !is_source() => on_demand,
            _ => sold.map_or(on_demand, |sold| estimated(less(sold.cloud.usual_spot_discount()).per_hour)),
        }
    }
}

/// A private cloud's flavor may have the name of a public one's type. A dump may leave a node's size out.
fn has_size_of(node: &Node, sold: &InstanceType) -> bool {
    let (seen, memory) = (&node.capacity, i64::from(sold.memory_mib) * MIB);
    seen.memory == 0 || (seen.cores() <= sold.cores.into() && (memory - seen.memory).abs() < memory / 6)
}

fn attached_gpus(node: &Node, sold: &InstanceType, group: Option<&Group>) -> f64 {
    if sold.cloud != Cloud::Gcp || sold.gpus > 0 {
        return 0.0;
    }
    // A node whose GPUs are shared shows each several times.
    let declared = group.map(|group| &group.declared).filter(|declared| declared.nominal.gpus() > 0);
    let mut gpus = Resources::default();
    gpus.set(keys::GPU_RESOURCES[0], declared.map_or(node.capacity.gpus(), |declared| declared.nominal.gpus()));
    let each = declared.and_then(|declared| gcp::attached_gpu_estimate(declared.hardware.as_ref()?));
    each.map_or_else(|| weight(&gpus), |each| each * gpus.gpus() as f64)
}

/// A machine is billed at its advertised size, so nodes that differ by a few KiB cost the same.
fn size(node: &Node, group: Option<&Group>) -> Resources {
    let (seen, nominal) = (&node.capacity, group.map(|group| &group.declared.nominal));
    let is_its_size =
        |size: &&Resources| size.cores() == seen.cores() && (size.memory - seen.memory).abs() < size.memory / 8;
    let nominal = nominal.filter(is_its_size);
    let memory = nominal.map_or(seen.memory.saturating_add(GIB - 1) / GIB * GIB, |size| size.memory);
    let mut size = Resources::new(seen.cores().saturating_mul(1000), memory, 0, 0);
    if let Some((name, count)) = seen.gpu().or(node.allocatable.gpu()).or(nominal.and_then(Resources::gpu)) {
        size.set(name, count);
    }
    size
}
