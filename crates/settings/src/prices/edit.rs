//! Rewrites the `priceList` in a policy's text.

use std::fmt;

use anyhow::{Context, Result, anyhow, ensure};
use bellows_client::Clock;
use bellows_core::price::{PriceList, PriceTable, Prices};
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
    /// Pages may be missing, so the policy's other prices stay.
    pub is_partial: bool,
}

impl Import {
    pub fn of(listing: &Listing, wanted: &Wanted) -> Result<Import, String> {
        let date = listing.date.clone().unwrap_or_else(|| format_time(Clock::system().now())[..10].to_owned());
        let (source, currency, is_partial) = (listing.source, wanted.currency.clone(), listing.is_paged);
        Ok(Import { prices: listing.select(wanted)?, source, date, currency, is_partial })
    }

    pub fn summary(&self) -> Value {
        let Selection { cloud, region, on_demand, spot } = &self.prices;
        json!({
            "source": self.source, "date": self.date, "cloud": cloud, "region": region, "currency": self.currency,
            "onDemand": on_demand.len(), "spot": spot.len(),
        })
    }

    /// A table that it has no prices for stays, unless it is for another place or currency.
    fn over(&self, old: Option<PriceList>) -> PriceList {
        let Selection { cloud, region, on_demand, spot } = &self.prices;
        let (cloud, region) = (*cloud, region.as_deref().map(Into::into));
        let new = PriceList { cloud, region, currency: self.currency.as_str().into(), on_demand: None, spot: None };
        let mut list = old
            .filter(|old| (old.cloud, &old.region, &old.currency) == (new.cloud, &new.region, &new.currency))
            .unwrap_or(new);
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

/// The policy's prices alone, since the rest may be valid only with the new list.
pub fn prices_of(written: &str) -> Result<Prices> {
    let fields = fields_of(written)?;
    let own = Value::from_iter(fields.get("prices").map(|prices| ("prices", prices.clone())));
    let list = serde_json::from_value(fields[FIELD].clone()).context("priceList is damaged; remove it")?;
    Ok(Prices { list, ..policy::parse(&serde_saphyr::to_string(&own)?)?.prices })
}

/// Every other line stays. A policy in another style than block is written anew, unless it would lose comments.
pub fn apply(old: &str, imports: &[Import]) -> Result<String> {
    let parse =
        |text: &str| policy::parse(text).map_err(|error| anyhow!("the policy would be invalid: {}", error.problem));
    let list = imports.iter().fold(prices_of(old)?.list, |list, import| Some(import.over(list)));
    let mut fields = fields_of(old)?;
    fields[FIELD] = json!(list);
    let rewritten = serde_saphyr::to_string(&fields)?;
    let (meant, spliced) = (parse(&rewritten)?, splice(old, &serde_saphyr::to_string(&Block { price_list: &list })?));
    if parse(&spliced).is_ok_and(|read| read == meant) {
        return Ok(spliced);
    }
    ensure!(
        !old.contains('#'),
        "the policy would lose its comments; begin each top-level field at the start of a line"
    );
    Ok(rewritten)
}

fn splice(old: &str, block: &str) -> String {
    let mut lines: Vec<_> = old.lines().collect();
    let is_content = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let place = match lines.iter().position(|line| line.starts_with(&format!("{FIELD}:"))) {
        Some(start) => {
            let within = lines[start + 1..].iter().take_while(|line| line.starts_with(' ') || !is_content(line));
            start
                ..start + 1 + within.enumerate().filter(|(_, line)| is_content(line)).last().map_or(0, |(at, _)| at + 1)
        }
        // Before any empty document at the end.
        None => {
            let last = lines.iter().rposition(|line| is_content(line) && !["---", "..."].contains(&line.trim_end()));
            let end = last.map_or(lines.len(), |last| last + 1);
            end..end
        }
    };
    lines.splice(place, block.lines());
    let line_end = if old.contains("\r\n") { "\r\n" } else { "\n" };
    lines.join(line_end) + line_end
}
