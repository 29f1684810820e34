//! The policy's `prices`, which are the user's, and its `priceList`, which `bellows prices` writes.

use std::collections::BTreeMap;

use bellows_core::model::Str;
use bellows_core::price::{self as model, PriceList};
use serde::Deserialize;

use super::{or_empty, share};
use crate::price_lists::delimiter;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Prices {
    #[serde(deserialize_with = "or_empty")]
    groups: BTreeMap<Str, f64>,
    #[serde(deserialize_with = "or_empty")]
    instance_types: BTreeMap<Str, f64>,
    csv: String,
    discount: Option<String>,
    spot_discount: Option<String>,
    currency: Option<String>,
}

impl Prices {
    pub fn read(self, list: Option<PriceList>) -> Result<model::Prices, String> {
        let mut instance_types = table(&self.csv).map_err(|why| format!("prices.csv: {why}"))?;
        instance_types.extend(self.instance_types);
        let listed =
            list.iter().flat_map(|list| [("priceList.onDemand", &list.on_demand), ("priceList.spot", &list.spot)]);
        let listed = listed.filter_map(|(field, table)| Some((field, &table.as_ref()?.instance_types)));
        for (field, prices) in
            [("prices.groups", &self.groups), ("prices.instanceTypes", &instance_types)].into_iter().chain(listed)
        {
            if let Some((name, price)) = prices.iter().find(|(_, price)| !(price.is_finite() && **price > 0.0)) {
                return Err(format!("{field}: {name:?} costs {price}; give a price above 0"));
            }
        }
        let is_code = |code: &String| code.len() == 3 && code.chars().all(|c| c.is_ascii_alphabetic());
        if let Some(code) = self.currency.as_ref().filter(|code| !is_code(code)) {
            return Err(format!("prices.currency: {code:?} is not a code such as USD or EUR"));
        }
        let prices = model::Prices {
            groups: self.groups,
            sources: Vec::new(),
            list_level: list.as_ref().and_then(|list| model::level(&list.on_demand.as_ref()?.instance_types)),
            own_level: model::level(&instance_types),
            instance_types,
            discount: share("prices.discount", self.discount, 0.99)?.unwrap_or(0.0),
            spot_discount: share("prices.spotDiscount", self.spot_discount, 0.99)?,
            currency: self.currency.map(|code| code.to_uppercase().into()),
            list,
        };
        match &prices.list {
            Some(list) if !list.currency.eq_ignore_ascii_case(prices.currency()) => Err(format!(
                "priceList.currency: the list is in {:?} and prices.currency is {}; import a list in that currency",
                list.currency,
                prices.currency()
            )),
            _ => Ok(prices),
        }
    }
}

fn table(text: &str) -> Result<BTreeMap<Str, f64>, String> {
    let mut prices = BTreeMap::new();
    if text.trim().is_empty() {
        return Ok(prices);
    }
    let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').as_bytes();
    let mut table =
        csv::ReaderBuilder::new().delimiter(delimiter(text)).trim(csv::Trim::All).flexible(true).from_reader(text);
    let header = table.headers().map_err(|error| error.to_string())?.clone();
    let column = |names: &[&str]| header.iter().position(|found| names.contains(&&*found.to_lowercase()));
    let (name, price) = column(&["instance_type"])
        .zip(column(&["price", "usd_per_hour"]))
        .ok_or("the first line must name the columns instance_type and price (or usd_per_hour)")?;
    for row in table.records() {
        let row = row.map_err(|error| error.to_string())?;
        if row.iter().all(str::is_empty) {
            continue;
        } else if row.len() != header.len() {
            let (first, found, wanted) = (&row[0], row.len(), header.len());
            return Err(format!(
                "the row of {first:?} has {found} values for {wanted} columns; look for a stray or missing separator"
            ));
        }
        let (name, text) = (&row[name], &row[price]);
        let price =
            text.parse().map_err(|_| format!("the price {text:?} of {name:?} is not a number such as 0.192"))?;
        if prices.insert(name.into(), price).is_some_and(|earlier| earlier != price) {
            return Err(format!("{name:?} has two prices; keep the rows of one region"));
        }
    }
    Ok(prices)
}
