//! Vantage's `instances.json`, for any of the three clouds. Its prices are in US dollars.

use std::collections::BTreeMap;

use bellows_core::catalog;
use serde::Deserialize;
use serde_json::Value;

use super::{Entry, Listing, Quote, price};

pub type Regions = BTreeMap<String, Systems>;

#[derive(Deserialize)]
pub struct Instance {
    pub instance_type: String,
    #[serde(default)]
    pub pricing: Regions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Systems {
    linux: Option<Prices>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Prices {
    ondemand: Value,
    spot_avg: Value,
    spot_min: Value,
    spot: Value,
}

impl Entry for Instance {
    type Kept = Vec<Quote>;

    fn keep(self, _: String) -> Option<Vec<Quote>> {
        let (name, mut quotes) = (full_name(self.instance_type), Vec::new());
        for (region, found) in self.pricing.into_iter().filter_map(|(region, systems)| Some((region, systems.linux?))) {
            let spot = [&found.spot_avg, &found.spot_min, &found.spot].into_iter().find_map(price);
            for (spot, price) in [(false, price(&found.ondemand)), (true, spot)] {
                let (instance_type, region, currency) = (name.clone(), Some(region.clone()), Some("USD".into()));
                quotes.extend(price.map(|price| Quote {
                    instance_type,
                    region,
                    currency,
                    spot,
                    price,
                    ..Quote::default()
                }));
            }
        }
        Some(quotes)
    }
}

/// `d4sv5` stands for `Standard_D4s_v5`.
fn full_name(name: String) -> String {
    let is_short_for = |full: &&String| {
        full.strip_prefix("Standard_").is_some_and(|size| size.replace('_', "").eq_ignore_ascii_case(&name))
    };
    if name.contains(['.', '_']) { name } else { catalog::listed().iter().find(is_short_for).cloned().unwrap_or(name) }
}

/// Whether Vantage's name for a region of Azure, such as `us-east-2`, stands for Azure's own, `eastus2`.
pub fn is_azure_region(vantage: &str, azure: &str) -> bool {
    let name = vantage.replace("united-kingdom", "uk").replace("asia-pacific", "asia");
    let (place, rest) = name.split_once('-').unwrap_or((&name, ""));
    let rest = rest.replace('-', "");
    let direction = rest.trim_end_matches(|c: char| c.is_ascii_digit());
    [format!("{place}{rest}"), format!("{direction}{place}{}", &rest[direction.len()..])]
        .iter()
        .any(|own| own.eq_ignore_ascii_case(azure))
}

pub fn listing(quotes: Vec<Vec<Quote>>) -> Listing {
    Listing { source: "Vantage's instance list", quotes: quotes.into_iter().flatten().collect(), ..Listing::default() }
}
