//! The cost report for a terminal.

use super::{Cost, Money, Saving};
use crate::answer::write_rest;
use crate::page::{Page, Tone};
use crate::words::{count, percent, some};
use crate::{Extent, Style};

const ROWS: usize = 5;

impl Cost {
    pub fn text(&self, style: &Style, extent: Extent) -> String {
        let (mut page, bill) = (Page::new(style), &self.bill);
        self.basis.write_warnings(&mut page, extent);
        page.toned(0, Tone::Strong, &self.summary);
        let used = bill.uses().map(|(name, cost)| format!("{name} {cost} ({})", percent(cost.share_of(bill.total))));
        page.say(0, format_args!("Of that: {}.", used.join(", ")));

        let groups = bill.groups.iter().map(|group| {
            let about = if group.is_estimate && bill.estimated != bill.total { ", estimated" } else { "" };
            let types =
                if group.instance_types.is_empty() { "unknown type".into() } else { some(&group.instance_types, 3) };
            (group.cost, group.name.to_string(), format!("{} of {types}{about}", count(group.nodes, "node")))
        });
        self.write_rows(&mut page, "By group", groups.collect(), extent);
        let namespaces = bill.namespaces.iter();
        let namespaces =
            namespaces.map(|found| (found.cost, found.name.to_string(), count(found.workloads.len(), "workload")));
        self.write_rows(&mut page, "Workloads by namespace, from requests", namespaces.collect(), extent);
        let workloads = bill.all_workloads().into_iter().map(|(namespace, found)| {
            (found.cost, format!("{namespace}/{}", found.name), format!("{}, {}", found.kind, count(found.pods, "pod")))
        });
        self.write_rows(&mut page, "Workloads", workloads.collect(), extent);

        page.heading("Savings a month");
        for saving in self.savings.each.iter().take(extent.most(ROWS)) {
            self.write_saving(&mut page, saving);
        }
        write_rest(&mut page, 2, self.savings.each.len(), extent.most(ROWS));
        page.say(2, self.savings.remarks().join(" "));
        page.gap();
        page.toned(0, Tone::Faint, self.notes.join(" "));
        self.basis.write_sources(&mut page);
        page.finish()
    }

    fn amount(&self, money: Money) -> String {
        format!("{money:>0$}", self.bill.total.to_string().len())
    }

    /// The rows that do not fit are summed up in one, so that the column still adds up.
    fn write_rows(&self, page: &mut Page, heading: &str, mut rows: Vec<(Money, String, String)>, extent: Extent) {
        if rows.is_empty() {
            return;
        }
        if rows.len() - 1 > extent.most(ROWS) {
            let rest = rows.split_off(ROWS);
            rows.push((rest.iter().map(|row| row.0).sum(), format!("{} more", rest.len()), "--all shows them".into()));
        }
        page.heading(heading);
        page.table(2, &[], rows.into_iter().map(|(cost, name, detail)| vec![self.amount(cost), name, detail]));
    }

    fn write_saving(&self, page: &mut Page, saving: &Saving) {
        let amount = self.amount(saving.saves);
        let about = if saving.is_estimate && self.bill.estimated != self.bill.total { " An estimate." } else { "" };
        page.marked(2, Tone::Good, &format!("{amount} "), format_args!("{} {}{about}", saving.text, saving.effect));
        saving.commands.iter().for_each(|command| page.command(amount.len() + 4, command));
        saving.notes.iter().for_each(|note| page.toned(amount.len() + 4, Tone::Faint, note));
    }
}
