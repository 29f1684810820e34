//! One page of Compute Engine's SKUs. They price a series' cores, memory and GPUs, from which a type's price is summed.

use std::collections::BTreeMap;

use bellows_core::catalog::{self, Cloud, gcp};
use serde::Deserialize;
use serde_json::Value;

use super::{Entry, Listing, Quote, price};

/// The GPUs that are part of a series' types. The other series also come with local disks, and are left out.
const GPUS: [(&str, &str); 2] = [("Nvidia Tesla A100 GPU", "a2"), ("Nvidia L4 GPU", "g2")];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Sku {
    description: String,
    category: Category,
    service_regions: Vec<String>,
    pricing_info: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Category {
    usage_type: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Core,
    Memory,
    Gpu,
}

pub struct Rate {
    series: String,
    is_custom: bool,
    part: Part,
    spot: bool,
    regions: Vec<String>,
    currency: Option<String>,
    price: f64,
}

/// Reads such as `N2D AMD Custom Instance Ram running in Sydney`.
fn subject(description: &str) -> Option<(String, bool, Part)> {
    let text = description.trim_start_matches("Spot ").trim_start_matches("Preemptible ");
    if let Some((_, series)) = GPUS.iter().find(|(name, _)| text.starts_with(name) && !text.contains("DWS")) {
        return Some(((*series).into(), false, Part::Gpu));
    }
    let mut words: Vec<_> = text.split_once(" running in ")?.0.split(' ').collect();
    let part = match words.pop()? {
        "Core" => Part::Core,
        "Ram" => Part::Memory,
        _ => return None,
    };
    let is_custom = words.contains(&"Custom");
    words.retain(|word| !["AMD", "Arm", "Predefined", "Custom", "Instance"].contains(word));
    let series = match words[..] {
        [] => "n1".into(),
        ["Compute", "optimized"] => "c2".into(),
        [series] => series.to_lowercase(),
        _ => return None,
    };
    Some((series, is_custom, part))
}

impl Entry for Sku {
    type Kept = Rate;

    fn keep(self, _: String) -> Option<Rate> {
        let spot = ["OnDemand", "Preemptible"].iter().position(|known| *known == self.category.usage_type)? == 1;
        let (series, is_custom, part) = subject(&self.description)?;
        let unit = &self.pricing_info[0]["pricingExpression"]["tieredRates"].as_array()?.last()?["unitPrice"];
        let price = price(&unit["units"]).unwrap_or(0.0) + price(&unit["nanos"]).unwrap_or(0.0) / 1e9;
        let currency = unit["currencyCode"].as_str().map(str::to_owned);
        (price > 0.0).then_some(Rate { series, is_custom, part, spot, regions: self.service_regions, currency, price })
    }
}

pub fn listing(rates: Vec<Rate>) -> Listing {
    Listing { source: "GCP's billing catalog", cloud: Some(Cloud::Gcp), rates, is_paged: true, ..Listing::default() }
}

/// For the catalog's types, and for those `in_use`, which may be custom ones.
pub fn quotes(rates: &[Rate], in_use: &[String]) -> Vec<Quote> {
    let mut by_place = BTreeMap::<_, BTreeMap<_, _>>::new();
    for rate in rates {
        for region in &rate.regions {
            let of_place = by_place.entry((region, rate.spot, &rate.currency)).or_default();
            of_place.insert((&*rate.series, rate.is_custom, rate.part), rate.price);
        }
    }
    let mut quotes = Vec::new();
    let names = catalog::listed()
        .iter()
        .chain(in_use)
        .filter(|name| !name.contains("ultragpu") && name.as_str() != "e2-medium");
    for (name, sold) in
        names.filter_map(|name| Some((name, catalog::lookup(name).filter(|sold| sold.cloud == Cloud::Gcp)?)))
    {
        let (series, is_custom) = (gcp::series(name), name.contains("custom"));
        let parts = [
            (Part::Core, sold.cores.into()),
            (Part::Memory, f64::from(sold.memory_mib) / 1024.0),
            (Part::Gpu, sold.gpus.into()),
        ];
        for (&(region, spot, currency), rates) in by_place.iter().filter(|_| !name.ends_with("-ext")) {
            let rate = |part| rates.get(&(series, is_custom, part)).or_else(|| rates.get(&(series, false, part)));
            let costs =
                parts.iter().filter(|(_, amount)| *amount > 0.0).map(|(part, amount)| Some(rate(*part)? * amount));
            quotes.extend(costs.sum::<Option<f64>>().map(|price| Quote {
                instance_type: name.clone(),
                region: Some(region.clone()),
                currency: currency.clone(),
                spot,
                price,
                ..Quote::default()
            }));
        }
    }
    quotes
}
