//! The cost report as CSV. The rows of one section add up to the total, or to the workloads' part of it.

use std::io::Write;

use super::{Cost, Money};
use crate::printable;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// With an apostrophe before whatever a spreadsheet would take for a formula, a number, a date or a truth value.
fn as_text(name: &str) -> String {
    let (shown, lower) = (printable(name), name.to_lowercase());
    let is_date = MONTHS.iter().any(|month| lower.starts_with(month)) && lower.ends_with(|c: char| c.is_ascii_digit());
    // A spreadsheet that parts cells by semicolons would start a new one there.
    let shown = shown.replace(';', ";'");
    let is_word = shown.starts_with(|c: char| c.is_alphabetic()) && !is_date && !matches!(&*lower, "true" | "false");
    if is_word || shown.is_empty() { shown } else { format!("'{shown}") }
}

impl Cost {
    pub fn write_csv(&self, output: impl Write) -> csv::Result<()> {
        let (mut table, bill) = (csv::Writer::from_writer(output), &self.bill);
        table.write_record([
            "section",
            "namespace",
            "kind",
            "name",
            "count",
            "per_hour",
            "per_month",
            "currency",
            "estimate",
        ])?;
        let mut row = |names: [&str; 4], number: Option<usize>, cost: Money, is_estimate: bool| {
            let number = number.map(|number| number.to_string()).unwrap_or_default();
            let amounts = [format!("{:.6}", cost.per_hour()), format!("{:.2}", cost.per_month())];
            let rest = [self.currency.clone(), if is_estimate { "yes" } else { "no" }.into()];
            table.write_record(names.map(as_text).into_iter().chain([number]).chain(amounts).chain(rest))
        };
        row(["total", "", "", ""], Some(bill.nodes), bill.total, bill.is_estimate)?;
        for group in &bill.groups {
            row(["group", "", "", &group.name], Some(group.nodes), group.cost, group.is_estimate)?;
        }
        for (name, cost) in bill.uses() {
            row(["use", "", "", name], None, cost, bill.is_estimate)?;
        }
        for found in &bill.namespaces {
            row(["namespace", &found.name, "", ""], Some(found.workloads.len()), found.cost, bill.is_estimate)?;
        }
        for (namespace, found) in bill.all_workloads() {
            row(["workload", namespace, &found.kind, &found.name], Some(found.pods), found.cost, bill.is_estimate)?;
        }
        for saving in &self.savings.each {
            row(["saving", "", saving.code, &saving.text], None, saving.saves, saving.is_estimate)?;
        }
        Ok(table.flush()?)
    }
}

#[test]
fn a_name_stays_text() {
    for name in ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "007", "1e5", "2026-01", "mar-1", "TRUE"] {
        assert!(as_text(name).starts_with('\''), "{name}");
    }
    assert_eq!(["web", "marketing", "", "a;=1"].map(as_text), ["web", "marketing", "", "a;'=1"]);
}
