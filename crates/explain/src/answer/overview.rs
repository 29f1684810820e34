//! The cluster on one screen.

use std::time::Duration;

use bellows_core::Time;
use bellows_core::config::Limits;
use bellows_core::memory::journal::Entry;
use bellows_core::model::{ObjectId, Scaling, Str, keys};
use bellows_core::report::{Cooldown, DerivedGroup, DisruptionReport, GroupReport, Limit, LimitUse, Savings};
use serde::Serialize;

use super::outdated::Outdated;
use super::pending::{self, PendingCause};
use super::staying::{self, NodeCause};
use super::{Extent, removals, write_rest, write_stock};
use crate::Case;
use crate::findings::{self, Finding};
use crate::journal::{self, Arrival};
use crate::page::{Page, Tone};
use crate::remedy::{Order, orders};
use crate::stock::{self, StockDifference};
use crate::words::{Worded, agree, count, gather, list, moment, names, sentence, some};

/// The newest node is mentioned only while it is younger than this.
const RECENT: Duration = Duration::from_secs(60 * 60);
/// Each remedy costs passes of the planner, so even a full answer has no more than this of a kind.
const MOST_REMEDIES: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    summary: String,
    pending: Vec<PendingCause>,
    findings: Vec<Finding>,
    nodes: Vec<NodeCause>,
    removals: Vec<Worded<DisruptionReport>>,
    outdated: Outdated,
    /// The nodes that are in line to empty by themselves, in order.
    steered: Vec<Str>,
    groups: Vec<GroupLine>,
    /// The scale-ups that this pass would make.
    orders: Vec<Order>,
    limits: Vec<LimitUse>,
    cooldown: Option<Cooldown>,
    cost_per_hour: f64,
    /// The part of that which is estimated.
    estimated_cost_per_hour: f64,
    /// Whether the policy gives any price.
    priced: bool,
    /// The derived groups that are created when they are chosen.
    offered_groups: Vec<ObjectId>,
    /// What consolidation would do next, whether or not it is enabled.
    savings: Option<Savings>,
    consolidating: bool,
    newest_node: Option<Newest>,
    journal: Vec<Worded<Entry>>,
    stock: Vec<Worded<StockDifference>>,
    #[serde(skip)]
    now: Time,
}

#[derive(Serialize)]
struct Newest {
    name: Str,
    #[serde(flatten)]
    arrival: Arrival,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct GroupLine {
    id: ObjectId,
    scaling: Scaling,
    replicas: u32,
    zone: Option<Str>,
    instance_type: Option<Str>,
    state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    derived: Option<DerivedGroup>,
}

/// What is under way or amiss in a group, in a few words.
pub fn state(group: &GroupReport, orders: &[Order]) -> Vec<String> {
    let bounds = if let Scaling::Auto(bounds) = group.scaling { Some(bounds) } else { None };
    let so_many = |number: u32, what: &str| (number > 0).then(|| format!("{number} {what}"));
    let parts = [
        orders.iter().find(|order| order.group == group.id).map(|order| format!("should grow to {}", order.to)),
        bounds.filter(|bounds| group.replicas < bounds.min).map(|_| "under its minimum".into()),
        bounds.filter(|bounds| group.replicas == bounds.max).map(|_| "at its maximum".into()),
        bounds.filter(|bounds| group.replicas > bounds.max).map(|_| "over its maximum".into()),
        group.backoff.as_ref().map(|_| "backed off".into()),
        group.rollout.then(|| "in a rollout".into()),
        so_many(group.upcoming, "booting"),
        so_many(group.counts.unready, "not ready"),
        so_many(group.unneeded, "unneeded"),
        so_many(group.counts.deleting, "being deleted"),
    ];
    parts.into_iter().flatten().collect()
}

impl Overview {
    pub fn of(case: &Case, extent: Extent) -> Overview {
        let (report, orders) = (case.report(), orders(&case.plan));
        let remedies = extent.most(1).min(MOST_REMEDIES);
        let mut pending = pending::causes(case);
        pending.iter_mut().take(remedies).for_each(|cause| cause.try_remedy(case));
        let mut findings = findings::find(case);
        let shown = findings.iter_mut().take(extent.most(4));
        shown.map(|finding| finding.try_remedy(case)).filter(|found| *found).take(remedies).for_each(drop);
        let nodes = staying::causes(case, None);
        let line = |group: &GroupReport| {
            let label = |names| group.template.as_ref()?.node.label(names).cloned();
            GroupLine {
                id: group.id.clone(),
                scaling: group.scaling.clone(),
                replicas: group.replicas,
                zone: label(keys::ZONE),
                instance_type: label(keys::INSTANCE_TYPE),
                state: state(group, &orders).join(", "),
                derived: group.derived.clone(),
            }
        };
        let is_shown = |group: &&GroupReport| group.exists() || orders.iter().any(|order| order.group == group.id);
        let (shown, offered): (Vec<_>, Vec<_>) = report.groups.iter().partition(is_shown);
        let mut steered: Vec<_> =
            report.nodes.iter().filter_map(|node| Some((node.deletion_cost?, &node.name))).collect();
        steered.sort();
        Overview {
            summary: summary(case, &pending, &nodes),
            removals: removals::removals(case),
            outdated: Outdated::of(case, None),
            steered: steered.into_iter().map(|(_, name)| name.clone()).collect(),
            groups: shown.into_iter().map(line).collect(),
            offered_groups: offered.into_iter().map(|group| group.id.clone()).collect(),
            estimated_cost_per_hour: report.cluster.estimated_cost,
            limits: report.cluster.limits.clone(),
            cooldown: report.cluster.cooldown,
            cost_per_hour: report.cluster.cost,
            priced: case.config.policy.prices != Default::default(),
            savings: report.savings.clone().filter(|_| !case.is_partial()),
            consolidating: case.config.policy.consolidation.enabled,
            newest_node: newest(case),
            journal: journal::entries(case, None, extent.most(2)),
            stock: stock::differences(case, report.pending.iter()),
            now: case.now,
            pending,
            findings,
            nodes,
            orders,
        }
    }

    pub fn write(&self, page: &mut Page, extent: Extent) {
        page.toned(0, Tone::Strong, &self.summary);
        if !self.pending.is_empty() {
            page.heading("Pending pods");
            self.pending.iter().take(extent.most(3)).for_each(|cause| cause.write(page, extent.most(3)));
            if let Some(rest) = self.pending.get(extent.most(3)..).filter(|rest| !rest.is_empty()) {
                let (pods, causes) =
                    (count(rest.iter().map(|it| it.pods.len()).sum(), "pod"), count(rest.len(), "more cause"));
                page.toned(2, Tone::Faint, format_args!("and {pods} with {causes}: --all shows them"));
            }
        }
        if !self.findings.is_empty() {
            page.heading("Findings");
            self.findings.iter().take(extent.most(4)).for_each(|finding| finding.write(page));
            write_rest(page, 2, self.findings.len(), extent.most(4));
        }
        staying::write(page, &self.nodes, extent.most(6));
        if let Some(Newest { name, arrival }) = &self.newest_node {
            page.say(2, format_args!("The newest, {name}, {}", arrival.text));
        }
        if !self.steered.is_empty() {
            page.say(2, format_args!("In line to empty by themselves: {}.", some(&self.steered, 3)));
        }
        if let Some(Cooldown { after, until }) = self.cooldown {
            page.say(2, sentence(format_args!("{after} holds removals back, and ends {}", moment(until, self.now))));
        }
        removals::write(page, &self.removals, extent.most(3));
        self.outdated.write(page, extent.most(3));
        self.write_groups(page, extent);
        if !(self.nodes.is_empty() && self.groups.is_empty()) {
            self.write_totals(page);
        }
        if !self.journal.is_empty() {
            page.heading("Latest decisions");
            self.journal.iter().for_each(|entry| page.say(2, sentence(&entry.text)));
        }
        write_stock(page, &self.stock, extent.most(2));
        let stuck = self.pending.iter().find(|cause| cause.is_stuck()).map(|cause| ("pod", cause.pods[0].to_string()));
        let kept = || {
            self.nodes.iter().find(|cause| cause.is_worth_a_look()).map(|cause| ("node", cause.nodes[0].to_string()))
        };
        if let Some((kind, name)) = stuck.or_else(kept) {
            page.gap();
            page.further(0, "Ask about any pod, node or group:", &[kind, &name]);
        }
    }

    fn write_groups(&self, page: &mut Page, extent: Extent) {
        let is_scaled = |group: &&GroupLine| matches!(group.scaling, Scaling::Auto(_));
        let (mut scaled, others): (Vec<_>, Vec<_>) = self.groups.iter().partition(is_scaled);
        if scaled.len() > extent.most(8) {
            scaled.sort_by_key(|group| group.state.is_empty());
        }
        let row = |group: &&GroupLine| {
            let Scaling::Auto(bounds) = &group.scaling else { return Vec::new() };
            let known = |fact: &Option<Str>| fact.as_deref().unwrap_or("-").to_owned();
            let (size, range) = (group.replicas.to_string(), format!("{}-{}", bounds.min, bounds.max));
            let range = if group.derived.is_some() { "shared".into() } else { range };
            vec![
                group.id.key.name.to_string(),
                size,
                range,
                known(&group.zone),
                known(&group.instance_type),
                group.state.clone(),
            ]
        };
        if !self.groups.is_empty() {
            page.heading("Groups");
        }
        if !scaled.is_empty() {
            page.table(2, &["NAME", "SIZE", "RANGE", "ZONE", "TYPE"], scaled.iter().take(extent.most(8)).map(row));
            write_rest(page, 2, scaled.len(), extent.most(8));
        }
        if !self.offered_groups.is_empty() {
            page.toned(2, Tone::Faint, format_args!("Created when they are chosen: {}", names(&self.offered_groups)));
        }
        if !others.is_empty() {
            page.toned(2, Tone::Faint, format_args!("Not autoscaled: {}", names(others.iter().map(|group| &group.id))));
        }
    }

    fn write_totals(&self, page: &mut Page) {
        page.gap();
        page.marked(0, Tone::Strong, "Limits", word_limits(&self.limits));
        let prices = match self.estimated_cost_per_hour {
            0.0 if self.priced => "the policy's prices",
            estimated if estimated < self.cost_per_hour => "the policy's prices and estimates for the rest",
            _ => "estimated prices",
        };
        let mut cost = format!("{:.2} an hour, at {prices}.", self.cost_per_hour);
        if let Some(Savings { retire, buy, per_hour, evictions }) = &self.savings {
            let who = if self.consolidating {
                "Consolidation's next move saves"
            } else {
                "Consolidation is off; its first move would save"
            };
            let added = gather(buy.iter().map(|id| (&id.key.name, ())))
                .into_iter()
                .map(|(name, nodes)| format!("{} of {name}", count(nodes.len(), "node")));
            let (retired, evictions) = (some(retire, 2), count(*evictions as usize, "eviction"));
            let how = if buy.is_empty() {
                format!("removing {retired}")
            } else {
                format!("replacing {retired} with {}", list(added))
            };
            cost += &format!(" {who} {per_hour:.2} an hour by {how}, with {evictions}.");
        }
        page.marked(0, Tone::Strong, "Cost  ", cost);
    }
}

pub fn word_limits(limits: &[LimitUse]) -> String {
    let unbounded = Limits::default();
    let word = |LimitUse { limit, used, max, .. }: &LimitUse| {
        let is_set = |max: &i64| match limit {
            Limit::Cores => *max != unbounded.cores.max,
            Limit::Memory => *max != unbounded.memory.max,
            Limit::Nodes | Limit::Gpu { .. } => true,
        };
        let bound = max.filter(is_set).map_or("(no limit)".into(), |max| format!("of {}", limit.amount(max)));
        format!("{limit} {} {bound}", limit.amount(*used))
    };
    limits.iter().map(word).collect::<Vec<_>>().join(", ")
}

fn newest(case: &Case) -> Option<Newest> {
    let is_scaled = |name: &Str| {
        let group = case.report().node(name).and_then(|node| node.group.as_ref());
        case.autoscaled().any(|scaled| Some(&scaled.id) == group)
    };
    let recent = case.snapshot().nodes().filter(|node| case.now.since(node.created) < RECENT && is_scaled(&node.name));
    let node = recent.max_by_key(|node| node.created)?;
    Some(Newest { name: node.name.clone(), arrival: journal::arrival(case, node)? })
}

fn summary(case: &Case, pending: &[PendingCause], nodes: &[NodeCause]) -> String {
    let pods = |codes: &[&str]| {
        pending.iter().filter(|cause| codes.contains(&&*cause.code)).map(|cause| cause.pods.len()).sum()
    };
    let (all, stuck, served): (usize, usize, usize) =
        (pending.iter().map(|cause| cause.pods.len()).sum(), pods(&["stuck"]), pods(&["ordered", "awaiting", "fits"]));
    let waiting = format!("{} {} pending", count(all, "pod"), agree(all, "is", "are"));
    let up = match all {
        0 if case.is_partial() => "No pod that was read is pending.".into(),
        0 => "No pod is pending.".into(),
        _ if case.is_partial() && stuck < all => format!("{waiting}."),
        _ if stuck == all => format!("{waiting}, and no group can add a node for {}.", agree(all, "it", "them")),
        _ if served == all => format!("{waiting}, and {} will get a node.", agree(all, "it", "all")),
        _ => {
            let parts =
                [(served, "will get a node"), (stuck, "cannot get one"), (all - served - stuck, "cause no scale-up")];
            let parts =
                parts.into_iter().filter(|(pods, _)| *pods > 0).map(|(pods, outcome)| format!("{pods} {outcome}"));
            if stuck + served == 0 {
                format!("{waiting}, without causing a scale-up.")
            } else {
                format!("{waiting}: {}.", list(parts))
            }
        }
    };
    let going: usize = nodes.iter().filter(|cause| cause.verdict != "stays").map(|cause| cause.nodes.len()).sum();
    match going {
        _ if case.is_partial() => up,
        0 => format!("{up} No node can be removed."),
        _ => format!("{up} {going} of {} can go.", count(case.report().nodes.len(), "node")),
    }
}
