//! Rewrites the `priceList` in a policy's text.

use std::fmt;

use anyhow::{Result, anyhow};
use bellows_client::Clock;
use bellows_core::price::{PriceList, PriceTable};
use bellows_core::report::printable;
use bellows_ingest::price_lists::{Listing, Selection, Wanted};
use bellows_ingest::settings::policy;
use bellows_ingest::units::format_time;
use serde::Serialize;
use serde_json::{Value, json};

use crate::config::policy::fields_of;

const FIELD: &str = "priceList";

/// The prices that one listing gives.
pub struct Import {
    pub prices: Selection,
    source: &'static str,
    date: String,
    currency: String,
    /// Further pages were not given.
    pub is_partial: bool,
}

impl Import {
    pub fn of(listing: &Listing, wanted: &Wanted) -> Result<Import, String> {
        let date = listing.date.clone().unwrap_or_else(|| format_time(Clock::system().now())[..10].to_owned());
        let (source, currency, is_partial) = (listing.source, wanted.currency.clone(), listing.next_page.is_some());
        Ok(Import { prices: listing.select(wanted)?, source, date, currency, is_partial })
    }

    pub fn summary(&self) -> Value {
        let Selection { cloud, region, on_demand, spot } = &self.prices;
        json!({
            "source": self.source, "date": self.date, "cloud": cloud, "region": region, "currency": self.currency,
            "onDemand": on_demand.len(), "spot": spot.len(),
        })
    }

    /// A table that it has no prices for stays, unless it is for another place.
    fn over(&self, old: Option<PriceList>) -> PriceList {
        let Selection { cloud, region, on_demand, spot } = &self.prices;
        let (cloud, region) = (*cloud, region.as_deref().map(Into::into));
        let new = PriceList { cloud, region, currency: self.currency.as_str().into(), on_demand: None, spot: None };
        let mut list = old.filter(|old| (old.cloud, &old.region) == (new.cloud, &new.region)).unwrap_or(new);
        for (table, prices) in [(&mut list.on_demand, on_demand), (&mut list.spot, spot)] {
            if !prices.is_empty() {
                let mut instance_types =
                    table.take().filter(|_| self.is_partial).map(|old| old.instance_types).unwrap_or_default();
                instance_types.extend(prices.clone());
                *table =
                    Some(PriceTable { source: self.source.into(), date: self.date.as_str().into(), instance_types });
            }
        }
        list
    }
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Selection { region, on_demand, spot, .. } = &self.prices;
        let region = region.as_ref().map(|region| format!(" for {}", printable(region))).unwrap_or_default();
        let (on_demand, spot, date) = (on_demand.len(), spot.len(), printable(&self.date));
        write!(f, "{on_demand} on-demand and {spot} spot prices{region}, from {} of {date},", self.source)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Block<'a> {
    price_list: &'a Option<PriceList>,
}

/// Every other line stays, comments included. A policy that is not in block style is written anew.
pub fn apply(old: &str, imports: &[Import]) -> Result<String> {
    let parse =
        |text: &str| policy::parse(text).map_err(|error| anyhow!("the policy would be invalid: {}", error.problem));
    let before = parse(old)?.prices.list;
    let list = imports.iter().fold(before, |list, import| Some(import.over(list)));
    let mut fields = fields_of(old)?;
    fields[FIELD] = json!(list);
    let rewritten = serde_saphyr::to_string(&fields)?;
    let (meant, spliced) = (parse(&rewritten)?, splice(old, &serde_saphyr::to_string(&Block { price_list: &list })?));
    Ok(if parse(&spliced).is_ok_and(|read| read == meant) { spliced } else { rewritten })
}

fn splice(old: &str, block: &str) -> String {
    let mut lines: Vec<_> = old.lines().collect();
    let is_field = |line: &&str| !line.trim().is_empty() && !line.starts_with(['#', '-', '.']);
    let start = lines.iter().position(|line| line.starts_with(&format!("{FIELD}:")));
    let length = |start: usize| 1 + lines[start + 1..].iter().take_while(|line| line.starts_with(' ')).count();
    let place = match start {
        Some(start) => start..start + length(start),
        // Before any empty document at the end.
        None => {
            let last = lines.iter().rposition(|line| is_field(line) || line.starts_with("- "));
            let end = last.map_or(lines.len(), |last| last + 1);
            end..end
        }
    };
    lines.splice(place, block.lines());
    lines.join("\n") + "\n"
}
