//! Joins the journal's entries and the Machines into records: a scale-up with its nodes, a wait with its end.

use std::collections::{BTreeMap, BTreeSet};

use bellows_core::Time;
use bellows_core::memory::journal::{Decision, Entry, WorkloadPods};
use bellows_core::model::{ObjectId, ObjectKey, Str};
use serde::Serialize;

use super::wording::{details, headline};
use crate::Case;
use crate::journal::{self, may_have_ordered};
use crate::words::{clock, code, span};

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub at: Time,
    /// That of its entry; else `machine` or `event`.
    pub code: String,
    pub group: Option<ObjectId>,
    pub text: String,
    pub details: Vec<Detail>,
    /// The nodes and machines that it is about.
    pub nodes: Vec<Member>,
    /// As it is stored and logged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub entry: Option<Entry>,
    /// Of a wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<Time>,
    #[serde(skip)]
    pub pods: Vec<ObjectKey>,
    #[serde(skip)]
    pub workloads: Vec<WorkloadPods>,
}

#[derive(Clone, Serialize)]
pub struct Detail {
    pub label: &'static str,
    pub text: String,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    pub node: Option<Str>,
    pub machine: Option<Str>,
    /// Of a new one: when it was Ready, and what there is to tell of that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ready: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// A machine, from its entry or from the cluster.
struct NewMachine {
    group: ObjectId,
    made: Time,
    member: Member,
    is_unneeded: bool,
    /// The cloud's words, of one that has no node.
    problem: Option<Str>,
}

impl Member {
    /// Its node's, or else its machine's.
    pub fn name(&self) -> &str {
        self.node.as_deref().or(self.machine.as_deref()).unwrap_or_default()
    }
}

impl Record {
    pub fn new(at: Time, code: &str, group: Option<ObjectId>, text: String) -> Self {
        let (details, nodes, pods, workloads) = Default::default();
        Record { at, code: code.into(), group, text, details, nodes, entry: None, ended: None, pods, workloads }
    }

    fn of(entry: &Entry, full: bool) -> Self {
        let mut record = Record::new(entry.at, &code(&entry.decision), entry.group.clone(), headline(entry));
        record.details = details(entry, full).into_iter().map(|(label, text)| Detail { label, text }).collect();
        let member = |node: Option<&Str>, machine: Option<&Str>| {
            vec![Member { node: node.cloned(), machine: machine.cloned(), ..Member::default() }]
        };
        let mut drained = None;
        match &entry.decision {
            Decision::GrewForPods { sample, workloads, .. } => {
                (record.pods, record.workloads) = (sample.clone(), workloads.clone())
            }
            Decision::Removed { machine, node, drain, .. } => {
                (record.nodes, drained) = (member(node.as_ref(), Some(machine)), drain.as_ref())
            }
            Decision::Deleted { node, machine } => record.nodes = member(Some(node), machine.as_ref()),
            Decision::Kept { node, drain, .. } => (record.nodes, drained) = (member(Some(node), None), drain.as_ref()),
            Decision::Stuck { workload, .. } => record.workloads = vec![workload.clone()],
            _ => {}
        }
        record.workloads.extend(drained.into_iter().flat_map(|drain| drain.evicted.clone()));
        let named = record.workloads.iter().flat_map(|it| it.names.iter().map(|name| it.key.sibling(name)));
        record.pods.extend(named);
        Record { entry: Some(entry.clone()), ..record }
    }

    pub fn growth(&self) -> Option<u32> {
        self.entry.as_ref()?.decision.growth().map(|(from, to)| to.saturating_sub(from))
    }
}

/// In order of time. `full` names every workload.
pub fn of(case: &Case, full: bool) -> Vec<Record> {
    let (mut records, mut machines, mut waits) = (Vec::<Record>::new(), Vec::new(), BTreeMap::new());
    for entry in journal::all(case) {
        match (&entry.decision, &entry.group) {
            (Decision::Joined { node, machine, made, is_unneeded }, Some(group)) => {
                let member =
                    Member { node: Some(node.clone()), machine: machine.clone(), ready: Some(entry.at), text: None };
                machines.push(NewMachine {
                    group: group.clone(),
                    made: *made,
                    member,
                    is_unneeded: *is_unneeded,
                    problem: None,
                });
            }
            (Decision::Unstuck { workload, since, outcome }, _) if let Some(at) = waits.remove(&(workload, *since)) => {
                let wait: &mut Record = &mut records[at];
                wait.details.push(Detail {
                    label: "Ended",
                    text: format!("after {}: {outcome}", span(entry.at.since(*since))),
                });
                wait.ended = Some(entry.at);
            }
            (decision, _) => {
                if let Decision::Stuck { workload, .. } = decision {
                    waits.insert((&workload.key, entry.at), records.len());
                }
                records.push(Record::of(entry, full));
            }
        }
    }
    records.sort_by_key(|record| record.at);
    // After the clock has jumped back, a node may have a second entry.
    let mut seen = BTreeSet::new();
    machines.retain(|it| seen.insert((it.member.node.clone(), it.made)));
    add_present_machines(case, &mut machines);
    let begins = records.first().map(|record| record.at);
    attach(machines, begins, &mut records);
    records.sort_by_key(|record| record.at);
    records
}

/// Those that the journal says nothing of: they are booting, are older than it, or came under another autoscaler.
fn add_present_machines(case: &Case, machines: &mut Vec<NewMachine>) {
    let (snapshot, known) =
        (case.snapshot(), BTreeSet::from_iter(machines.iter().filter_map(|it| it.member.machine.clone())));
    for machine in snapshot.machines().filter(|it| it.created.0 > 0 && !snapshot.is_mirror_copy(&it.id)) {
        let Some(group) = snapshot.group_of(machine).filter(|_| !known.contains(&machine.id.key.name)) else {
            continue;
        };
        let joined = machine.node.as_ref().and_then(|name| snapshot.node(name)).map(|node| node.created);
        let member = Member {
            node: machine.node.clone(),
            machine: Some(machine.id.key.name.clone()),
            ready: joined,
            text: None,
        };
        let problem = machine.problem.as_ref().map(|problem| problem.message.clone());
        machines.push(NewMachine {
            group: group.id.clone(),
            made: machine.created,
            member,
            is_unneeded: false,
            problem,
        });
    }
}

/// Gives each machine to the scale-up that ordered it, or else a record of its own. A resize does not say which
/// machines it makes, so they go to the group's scale-ups in turn.
fn attach(mut machines: Vec<NewMachine>, begins: Option<Time>, records: &mut Vec<Record>) {
    machines.sort_by(|a, b| {
        (a.made, a.member.ready.is_none(), a.member.ready).cmp(&(b.made, b.member.ready.is_none(), b.member.ready))
    });
    let mut orders = BTreeMap::<ObjectId, Vec<usize>>::new();
    for (at, record) in records.iter().enumerate().filter(|(_, record)| record.growth().is_some()) {
        record.group.iter().for_each(|group| orders.entry(group.clone()).or_default().push(at));
    }
    let mut unordered = Vec::new();
    for machine in machines {
        let of_group = orders.get(&machine.group).map_or(&[][..], Vec::as_slice);
        let first = of_group
            .partition_point(|&at| records[at].at < machine.made && !may_have_ordered(records[at].at, machine.made));
        let near = of_group[first..].iter().copied().take_while(|&at| may_have_ordered(records[at].at, machine.made));
        let open =
            near.filter(|&at| records[at].growth().is_some_and(|nodes| records[at].nodes.len() < nodes as usize));
        match open.min_by_key(|&at| records[at].at.unix_seconds().abs_diff(machine.made.unix_seconds())) {
            Some(at) => {
                let decision = records[at].entry.as_ref().map(|entry| &entry.decision);
                let member =
                    machine.member_since(records[at].at, matches!(decision, Some(Decision::GrewForPods { .. })));
                records[at].nodes.push(member);
            }
            None => {
                let name = machine.member.machine.as_deref().unwrap_or(machine.member.name());
                let why = match begins {
                    Some(begins) if machine.made < begins => ", before the history begins",
                    Some(_) => "; no scale-up on record ordered it",
                    None => "",
                };
                let text = format!("machine {name} of {} was created{why}", machine.group.key.name);
                let nodes = vec![machine.member_since(machine.made, false)];
                unordered.push(Record { nodes, ..Record::new(machine.made, "machine", Some(machine.group), text) });
            }
        }
    }
    records.append(&mut unordered);
}

impl NewMachine {
    fn member_since(&self, ordered: Time, is_for_pods: bool) -> Member {
        let name = self.member.name();
        let mut text = match (self.member.ready, &self.problem) {
            (Some(ready), _) if ready < self.made => format!("{name} was there before its machine"),
            (Some(ready), _) => {
                format!("{name} joined after {}, at {}", span(ready.since(ordered)), clock(ready, ordered))
            }
            (None, Some(problem)) => format!("{name} has no node: {problem}"),
            (None, None) => format!("{name} has no node yet"),
        };
        if self.is_unneeded && is_for_pods {
            text += ". No pod waited by then: while it booted, the pods had found other room or were deleted";
        }
        Member { text: Some(text), ..self.member.clone() }
    }
}
