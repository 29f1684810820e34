//! What an answer rests on: the objects, the time and the settings, and what is missing from them.

use std::collections::BTreeMap;

use bellows_core::Time;
use bellows_core::model::Kind;
use bellows_ingest::dump::{ArgumentsOrigin, Gap, SettingsSource};
use serde::Serialize;

use super::{Extent, write_rest};
use crate::Case;
use crate::page::{Page, Tone};
use crate::words::{Worded, count, date, list};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Basis {
    source: String,
    live: bool,
    time: Time,
    objects: BTreeMap<&'static str, usize>,
    settings: ArgumentsOrigin,
    /// Whether the settings come from a BellowsAutoscaler rather than a ClusterAutoscaler.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    beside: bool,
    overrides: Vec<String>,
    /// Whether bellows has saved its timers and its journal in the cluster.
    saved_state: bool,
    /// While true, no node is called removable.
    partial: bool,
    gaps: Vec<Worded<Gap>>,
    /// Files, or parts of a live cluster, each with the cause.
    unread: Vec<String>,
    passed_over: Vec<String>,
}

impl Basis {
    pub fn of(case: &Case) -> Basis {
        let mut objects = BTreeMap::new();
        case.dump.counts.iter().for_each(|(kind, count)| *objects.entry(kind.name()).or_default() += count);
        Basis {
            source: case.source.name.clone(),
            live: case.source.live,
            time: case.now,
            objects,
            settings: case.settings.origin,
            beside: case.settings.beside,
            overrides: case.overrides.clone(),
            saved_state: case.memory.is_some(),
            partial: case.is_partial(),
            gaps: case.dump.gaps.iter().copied().map(Worded::from).collect(),
            unread: case.dump.broken.iter().map(ToString::to_string).chain(case.source.refused.clone()).collect(),
            passed_over: case.passed_over.clone(),
        }
    }

    pub fn write_warnings(&self, page: &mut Page, extent: Extent) {
        // A live cluster's gaps come from refused requests, which `unread` already lists.
        let gaps = self.gaps.iter().filter(|gap| !self.live && !matches!(gap.reason, Gap::BrokenFiles { .. }));
        let kind = |gap: &Worded<Gap>| if let Gap::Missing { kind } = gap.reason { Some(kind.name()) } else { None };
        let missing: Vec<_> = gaps.clone().filter_map(kind).collect();
        let mut lines: Vec<_> = gaps.filter(|gap| kind(gap).is_none()).map(|gap| gap.text.clone()).collect();
        if !missing.is_empty() {
            // Groups tell little without their Machines.
            let kinds = missing.join(",").to_lowercase().replace("machineset", "machineset,machine");
            lines.push(format!(
                "it lacks the {} objects; add the output of `oc get {kinds} -A -o json`",
                list(&missing)
            ));
        }
        // The output of `get` does not say what an empty list was of.
        if missing.contains(&Kind::PodDisruptionBudget.name()) {
            lines.push("if the cluster has no disruption budget, save the empty list as pdb.json and add that".into());
        }
        if !lines.is_empty() || !self.unread.is_empty() {
            let what = if self.live { "Part of the cluster could not be read" } else { "This dump is incomplete" };
            page.toned(
                0,
                Tone::Wary,
                format_args!("{what}{}", if self.partial { ", so no node is called removable:" } else { ":" }),
            );
            let most = extent.most(3);
            lines.iter().chain(self.unread.iter().take(most)).for_each(|line| page.marked(2, Tone::Faint, "-", line));
            write_rest(page, 2, self.unread.len(), most);
        }
        self.passed_over.iter().for_each(|what| page.marked(0, Tone::Wary, "Passed over:", what));
        page.gap();
    }

    /// Only what could not be read, for an answer that needs no whole cluster.
    pub fn write_unread(&self, page: &mut Page, extent: Extent) {
        self.unread.iter().take(extent.most(3)).for_each(|what| page.marked(0, Tone::Wary, "Not read:", what));
        write_rest(page, 2, self.unread.len(), extent.most(3));
        self.passed_over.iter().for_each(|what| page.marked(0, Tone::Wary, "Passed over:", what));
        page.gap();
    }

    pub fn write_sources(&self, page: &mut Page) {
        let objects = |kind, noun| count(self.objects.get(kind).copied().unwrap_or(0), noun);
        let time = if self.time.0 > 0 { format!(" at {}", date(self.time)) } else { String::new() };
        let settings = SettingsSource { origin: self.settings, beside: self.beside };
        let overrides =
            if self.overrides.is_empty() { String::new() } else { format!(", with {}", list(&self.overrides)) };
        let (nodes, pods) = (objects("Node", "node"), objects("Pod", "pod"));
        page.gap();
        page.toned(
            0,
            Tone::Faint,
            format_args!("Read {nodes} and {pods} from {}{time}. {settings}{overrides}.", self.source),
        );
    }
}
