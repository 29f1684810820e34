//! Takes one cloud's, region's and currency's prices out of a listing, and refuses one that has none of them.

use std::collections::{BTreeMap, BTreeSet};

use bellows_core::catalog::{self, Cloud};
use bellows_core::model::Str;

use super::{Listing, Quote, gcp, vantage};

#[derive(Clone, Default)]
pub struct Wanted {
    pub cloud: Option<Cloud>,
    pub region: Option<String>,
    pub currency: String,
    /// The instance types of the cluster's nodes.
    pub in_use: Vec<String>,
}

#[derive(Debug)]
pub struct Selection {
    pub cloud: Option<Cloud>,
    pub region: Option<String>,
    pub on_demand: BTreeMap<Str, f64>,
    pub spot: BTreeMap<Str, f64>,
}

fn some_of(names: BTreeSet<&str>) -> String {
    let more = if names.len() > 4 { format!(" and {} more", names.len() - 4) } else { String::new() };
    Vec::from_iter(names.into_iter().take(4)).join(", ") + &more
}

impl Listing {
    pub fn select(&self, wanted: &Wanted) -> Result<Selection, String> {
        let summed = gcp::quotes(&self.rates, &wanted.in_use);
        let mut quotes: Vec<&Quote> = self.quotes.iter().chain(&summed).collect();
        if quotes.is_empty() {
            return Err("it has no price that names an instance type and is for Linux".into());
        }
        let cloud =
            self.cloud.or_else(|| Some(quotes.iter().find_map(|quote| catalog::lookup(&quote.instance_type))?.cloud));
        if let Some((found, wanted)) = cloud.zip(wanted.cloud).filter(|(found, wanted)| found != wanted) {
            return Err(format!("it is for {found}, not for {wanted}"));
        }

        let regions: BTreeSet<&str> = quotes.iter().filter_map(|quote| quote.region.as_deref()).collect();
        let region = match &wanted.region {
            None if regions.len() > 1 => {
                return Err(format!("it has several regions; choose one with --region: {}", some_of(regions)));
            }
            None => regions.first().map(|only| (*only).to_owned()),
            Some(region) => {
                let is_it = |found: &str| {
                    found.eq_ignore_ascii_case(region)
                        || (cloud == Some(Cloud::Azure) && vantage::is_azure_region(found, region))
                };
                let matching: BTreeSet<_> = regions.iter().copied().filter(|found| is_it(found)).collect();
                // A row without a region holds for any, unless the region has its own.
                let own: BTreeSet<_> = quotes
                    .iter()
                    .filter(|quote| quote.region.as_deref().is_some_and(|found| matching.contains(found)))
                    .map(|quote| &quote.instance_type)
                    .collect();
                quotes.retain(|quote| {
                    quote
                        .region
                        .as_deref()
                        .map_or(!own.contains(&quote.instance_type), |found| matching.contains(found))
                });
                if quotes.is_empty() {
                    return Err(format!("it has no prices for the region {region}, only for {}", some_of(regions)));
                }
                Some(region.clone())
            }
        };

        let currencies: BTreeSet<&str> = quotes.iter().filter_map(|quote| quote.currency.as_deref()).collect();
        if currencies.iter().any(|found| !found.eq_ignore_ascii_case(&wanted.currency)) {
            let (found, wanted) = (some_of(currencies), &wanted.currency);
            return Err(format!(
                "its prices are in {found}, and the policy's in {wanted}; get it in {wanted}, or set prices.currency"
            ));
        }
        let [on_demand, spot] =
            [false, true].map(|spot| latest_means(quotes.iter().copied().filter(|quote| quote.spot == spot)));
        Ok(Selection { cloud: cloud.or(wanted.cloud), region, on_demand, spot })
    }
}

/// OpenCost's file has a row for each node, so a type may have several prices.
fn latest_means<'a>(quotes: impl Iterator<Item = &'a Quote>) -> BTreeMap<Str, f64> {
    let mut by_type = BTreeMap::<&str, BTreeMap<&str, Vec<f64>>>::new();
    for quote in quotes {
        by_type.entry(&quote.instance_type).or_default().entry(&quote.since).or_default().push(quote.price);
    }
    let spellings: BTreeMap<_, _> = catalog::listed().iter().map(|name| (name.to_lowercase(), name.as_str())).collect();
    let mean = |(name, mut by_date): (&str, BTreeMap<&str, Vec<f64>>)| {
        let prices = by_date.pop_last()?.1;
        let price = (prices.iter().sum::<f64>() / prices.len() as f64 * 1e6).round() / 1e6;
        (price > 0.0).then(|| (spellings.get(&name.to_lowercase()).copied().unwrap_or(name).into(), price))
    };
    by_type.into_iter().filter_map(mean).collect()
}
