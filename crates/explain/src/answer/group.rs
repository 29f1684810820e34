//! A group: its size, its next node and where each fact of that comes from, its similar groups and its history.

use bellows_core::memory::journal::Entry;
use bellows_core::model::*;
use bellows_core::price::estimated;
use bellows_core::report::*;
use bellows_core::{Difference, difference};
use serde::Serialize;

use super::outdated::Outdated;
use super::overview::state;
use super::pending::word_refusal;
use super::staying::{self, NodeCause};
use super::{Extent, write_rest, write_stock};
use crate::findings::{self, Finding};
use crate::page::{Page, Tone};
use crate::remedy::orders;
use crate::stock::{self, StockDifference};
use crate::words::{Worded, count, gather, names, sentence, size, span};
use crate::{Case, journal};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct GroupAnswer {
    summary: String,
    #[serde(flatten)]
    report: GroupReport,
    findings: Vec<Finding>,
    /// The pending pods that no group helps, by why this one does not.
    refused: Vec<Refused>,
    /// The group's machines that have no node.
    machines: Vec<UnregisteredMachine>,
    nodes: Vec<NodeCause>,
    outdated: Outdated,
    balancing: bool,
    #[serde(rename = "twins")]
    similar: Vec<ObjectId>,
    /// Labels that the planner ignores when it compares similar groups, although a pod may select them.
    lone_labels: Vec<String>,
    others: Vec<Other>,
    journal: Vec<Worded<Entry>>,
    /// Why its latest scale-up passed over a cheaper group.
    #[serde(skip_serializing_if = "Option::is_none")]
    choice: Option<Worded<Choice>>,
    stock: Vec<Worded<StockDifference>>,
}

#[derive(Serialize)]
struct Refused {
    pods: usize,
    refusal: Worded<Refusal>,
}

#[derive(Serialize)]
struct UnregisteredMachine {
    name: Str,
    #[serde(rename = "trouble")]
    problem: Option<MachineProblem>,
    text: String,
}

/// A group that is not similar. `difference` gives the value of the group that was asked about first.
#[derive(Serialize)]
struct Other {
    group: ObjectId,
    difference: Worded<Difference>,
}

impl GroupAnswer {
    pub fn of(case: &Case, report: &GroupReport, extent: Extent) -> GroupAnswer {
        let id = &report.id;
        let mut findings = findings::find(case);
        findings.retain(|finding| finding.fault.concerns(id));
        findings.iter_mut().for_each(|finding| _ = finding.try_remedy(case));
        let (mut similar, mut others) = (Vec::new(), Vec::new());
        for other in case.autoscaled().filter(|other| other.id != *id) {
            let Some((own, its)) = report.template.as_ref().zip(other.template.as_ref()) else { continue };
            match difference(own, its, &case.config.balancing) {
                Some(found) => others.push(Other { group: other.id.clone(), difference: found.into() }),
                None => similar.push(other.id.clone()),
            }
        }
        let mut stock = stock::differences(case, case.report().pending.iter());
        stock.retain(|difference| difference.reason.concerns(id));
        GroupAnswer {
            summary: summary(case, report),
            report: report.clone(),
            findings,
            refused: refused(case, id),
            machines: unregistered(case, id),
            nodes: staying::causes(case, Some(id)),
            outdated: Outdated::of(case, Some(id)),
            balancing: case.config.balancing.enabled,
            lone_labels: lone_labels(case, id, &similar),
            similar,
            others,
            journal: journal::entries(case, Some(id), extent.most(5)),
            choice: journal::choice_of(case, id),
            stock,
        }
    }

    pub fn write(&self, page: &mut Page, extent: Extent) {
        page.toned(0, Tone::Strong, &self.summary);
        for Refused { pods, refusal } in self.refused.iter().take(extent.most(3)) {
            page.say(0, format_args!("It adds no node for {}: {}.", count(*pods, "pending pod"), refusal.text));
        }
        write_rest(page, 0, self.refused.len(), extent.most(3));
        self.choice.iter().for_each(|choice| page.say(0, format_args!("In its latest scale-up, {}.", choice.text)));
        if !self.findings.is_empty() {
            page.heading("Findings");
            self.findings.iter().for_each(|finding| finding.write(page));
        }
        if !self.machines.is_empty() {
            page.heading("Machines without a node");
            page.table(
                2,
                &[],
                self.machines.iter().take(extent.most(4)).map(|m| vec![m.name.to_string(), m.text.clone()]),
            );
            write_rest(page, 2, self.machines.len(), extent.most(4));
        }
        self.outdated.write(page, extent.most(5));
        staying::write(page, &self.nodes, extent.most(5));
        self.report.template.iter().for_each(|template| write_template(page, template, extent));
        self.write_comparison(page, extent);
        if !self.journal.is_empty() {
            page.heading("Latest decisions");
            self.journal.iter().for_each(|entry| page.say(2, sentence(&entry.text)));
        }
        write_stock(page, &self.stock, extent.most(3));
    }

    fn write_comparison(&self, page: &mut Page, extent: Extent) {
        if self.similar.is_empty() && self.others.is_empty() {
            return;
        }
        page.heading("Against the other groups");
        let similar = match self.balancing {
            true => "the same node, so growth is shared",
            false => "the same node, so bellows shares growth at an equal price; stock needs balanceSimilarNodeGroups",
        };
        let similar = (!self.similar.is_empty()).then(|| vec![names(&self.similar), similar.into()]);
        let similar = similar.into_iter().chain(self.lone_labels.iter().map(|text| vec![String::new(), text.clone()]));
        let others = gather(self.others.iter().map(|other| (&other.difference.text, &other.group)));
        let rows = others
            .iter()
            .take(extent.most(4))
            .map(|(text, groups)| vec![names(groups.iter().copied()), text.to_string()]);
        page.table(2, &[], similar.chain(rows));
        write_rest(page, 2, others.len(), extent.most(4));
    }
}

fn summary(case: &Case, group: &GroupReport) -> String {
    let start = format!("Group {} has {}", group.id.key.name, count(group.replicas as usize, "replica"));
    let state = state(group, &orders(&case.plan));
    let state = if state.is_empty() { String::new() } else { format!(": {}", state.join(", ")) };
    match &group.scaling {
        Scaling::Auto(Bounds { max, .. }) if let Some(DerivedGroup { source, state: derived }) = &group.derived => {
            let shared = format!("shares the maximum of {max} with {source}, which it is derived from{state}.");
            match derived {
                DerivedState::Offered => {
                    format!("Group {} is created when it is chosen, and {shared}", group.id.key.name)
                }
                DerivedState::Created => format!("{start} and {shared}"),
                DerivedState::Retired => {
                    format!("{start} and only shrinks, since it is no longer derived from {source}{state}.")
                }
            }
        }
        Scaling::Auto(Bounds { min, max }) => format!("{start} and scales from {min} to {max}{state}."),
        Scaling::Manual => format!("{start} and is not autoscaled{state}."),
        Scaling::Paused => format!("{start} and is paused, or left to the other machine API{state}."),
        Scaling::Invalid(_) => format!("{start} and has invalid bounds{state}."),
    }
}

fn lone_labels(case: &Case, id: &ObjectId, similar: &[ObjectId]) -> Vec<String> {
    let compared = || case.autoscaled().filter(|group| group.id == *id || similar.contains(&group.id));
    let is_shared = |key: &Str| compared().filter_map(|group| group.template.as_ref()).all(|t| t.node.labels.has(key));
    let groups = compared().filter_map(|group| case.snapshot().group(&group.id));
    let declared = groups.flat_map(|group| group.declared.labels.iter().map(move |label| (label, &group.id)));
    let word = |((key, value), labelled): ((&Str, &Str), Vec<&ObjectId>)| {
        format!("but the label {key}={value} is only on {}", names(labelled))
    };
    gather(declared.filter(|((key, _), _)| !is_shared(key))).into_iter().map(word).collect()
}

fn refused(case: &Case, id: &ObjectId) -> Vec<Refused> {
    let refusals = case.report().pending.iter().filter_map(|batch| {
        let PodVerdict::Stuck { refusals } = &batch.verdict else { return None };
        let refusal = &refusals.iter().find(|refusal| refusal.group == *id)?.refusal;
        Some((word_refusal(refusal, case.now), (refusal, batch.pods.len())))
    });
    let sum = |(text, batches): (String, Vec<(&Refusal, usize)>)| Refused {
        pods: batches.iter().map(|(_, pods)| pods).sum(),
        refusal: Worded { reason: batches[0].0.clone(), text },
    };
    let mut refused: Vec<_> = gather(refusals).into_iter().map(sum).collect();
    refused.sort_by_key(|refused| std::cmp::Reverse(refused.pods));
    refused
}

fn unregistered(case: &Case, id: &ObjectId) -> Vec<UnregisteredMachine> {
    let members = case.snapshot().group(id).map(|group| case.snapshot().members(group)).unwrap_or_default();
    let describe = |machine: &Machine| {
        let state = machine
            .problem
            .as_ref()
            .map_or("still booting".into(), |problem| format!("the provider says: {}", problem.message));
        let text = format!("made {} ago; {state}", span(case.now.since(machine.created)));
        UnregisteredMachine { name: machine.id.key.name.clone(), problem: machine.problem.clone(), text }
    };
    members.into_iter().filter(|machine| machine.node.is_none()).map(describe).collect()
}

fn write_template(page: &mut Page, template: &Template, extent: Extent) {
    let Template { node, free, daemons, price, is_estimate, origins, .. } = template;
    let without_disk = |amounts: &Resources| size(&amounts.minus(&Resources::new(0, 0, amounts.storage, 0)));
    let row = |what: &str, value: String, origin: &dyn ToString| vec![what.to_owned(), value, origin.to_string()];
    let mut rows = vec![
        row("capacity", without_disk(&node.capacity), &origins.capacity),
        row("allocatable", without_disk(&node.allocatable), &origins.allocatable),
        row("free for pods", without_disk(free), &format!("after {}", count(daemons.len(), "DaemonSet"))),
        match &origins.storage {
            Some(origin) => row("disk", Amount(STORAGE, node.allocatable.storage).to_string(), origin),
            None => row("disk", "unknown".into(), &"nothing declares it"),
        },
    ];
    let origin = |of: Option<&Origin>| of.map(Origin::to_string).unwrap_or_default();
    rows.extend(
        node.taints.iter().map(|taint| row("taint", taint.to_string(), &origin(origins.taints.get(&taint.key)))),
    );
    let is_shown = |key: &str| match extent {
        _ if key == keys::HOSTNAME => false,
        Extent::Screen => !key.contains("beta.kubernetes.io/"),
        Extent::Everything => true,
    };
    let labels: Vec<_> = node.labels.iter().filter(|(key, _)| is_shown(key)).collect();
    let most = extent.most(12);
    rows.extend(
        labels
            .iter()
            .take(most)
            .map(|(key, value)| row("label", format!("{key}={value}"), &origin(origins.labels.get(*key)))),
    );
    page.heading(format_args!("Its next node, at {}{price:.2} an hour", estimated(*is_estimate)));
    page.table(2, &[], rows);
    write_rest(page, 2, labels.len(), most);
}
