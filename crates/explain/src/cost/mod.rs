//! `bellows cost`: what the nodes cost, who uses that, and what would be saved.

mod bill;
mod candidates;
mod money;
mod savings;
mod spreadsheet;
mod text;

use bellows_core::price::{DEFAULT_CURRENCY, PriceTable, estimated};
pub use bill::{Bill, GroupCost, NamespaceCost, WorkloadCost};
pub use money::Money;
pub use savings::{Method, Saving, Savings};
use serde::Serialize;

use crate::answer::basis::Basis;
use crate::words::{agree, count, list};
use crate::{Case, Extent, Style};

/// The version of the JSON output. Fields and codes may be added within a version.
const VERSION: u32 = 1;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Cost {
    version: u32,
    basis: Basis,
    pub currency: String,
    pub summary: String,
    /// Where the prices come from, and what else to know of the figures.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub bill: Bill,
    pub savings: Savings,
}

impl Case {
    /// `thorough` plays each saving to its end, however large the cluster is.
    pub fn cost(&self, thorough: bool) -> Cost {
        let (bill, currency) = (Bill::of(self), self.config.policy.prices.currency().to_owned());
        let nodes = count(bill.nodes, "node");
        let summary = format!(
            "{nodes} {} {}{} {currency} a month, or {:.2} an hour.",
            agree(bill.nodes, "costs", "cost"),
            estimated(bill.is_estimate),
            bill.total,
            bill.total.per_hour()
        );
        let (notes, savings) = (notes(self, &bill), Savings::of(self, thorough));
        Cost { version: VERSION, basis: Basis::of(self), currency, summary, notes, bill, savings }
    }
}

fn notes(case: &Case, bill: &Bill) -> Vec<String> {
    let prices = &case.config.policy.prices;
    let listed = |table: &PriceTable| format!("{} of {}", table.source, table.date);
    let mut sources: Vec<_> =
        prices.list.iter().flat_map(|list| [&list.on_demand, &list.spot]).flatten().map(listed).collect();
    sources.dedup();
    sources.extend(prices.has_own().then(|| "the policy".into()));
    let mut notes = Vec::new();
    if bill.estimated == bill.total {
        notes.push("All prices are built-in estimates; `bellows prices fetch` gets your region's.".into());
    } else if bill.is_estimate {
        notes.push(format!(
            "Prices are from {}, and built-in estimates for {} of the total.",
            list(sources),
            bill.estimated
        ));
    } else {
        notes.push(format!("Prices are from {}.", list(sources)));
    }
    if bill.is_estimate && prices.currency() != DEFAULT_CURRENCY && prices.list_level.is_none() {
        notes.push(format!(
            "Estimates are in {DEFAULT_CURRENCY}, and were added to prices in {} as they are.",
            prices.currency()
        ));
    }
    let mut regions = case.snapshot().nodes().filter_map(|node| node.label(bellows_core::model::keys::REGION));
    if let Some(listed) = prices.list.as_ref().and_then(|list| list.region.as_ref())
        && let Some(other) = regions.find(|region| !region.eq_ignore_ascii_case(listed))
    {
        notes.push(format!("The price list is for {listed}, and nodes are in {other}."));
    }
    let unpriced = case.report().nodes.iter().filter(|node| node.price == 0.0).count();
    if unpriced > 0 {
        notes.push(format!("For lack of a size or a known type, no price is counted for {}.", count(unpriced, "node")));
    }
    if case.is_partial() {
        notes.push("What pods that were not read request counts as idle.".into());
    }
    notes.push("A month is 730 hours. Disks, traffic and subscriptions are not counted.".into());
    notes
}

impl Cost {
    /// What is missing from the input and what was read, as lines of plain text.
    pub fn basis(&self) -> Vec<String> {
        let style = Style::default();
        let mut page = crate::page::Page::new(&style);
        self.basis.write_warnings(&mut page, Extent::Screen);
        self.basis.write_sources(&mut page);
        page.finish()
            .split("\n\n")
            .map(|paragraph| paragraph.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect()
    }
}
