//! Picks the records of one node, group, pod or workload.

use std::collections::{BTreeMap, BTreeSet};

use bellows_core::memory::journal::{Decision, GroupsReason, WorkloadPods};
use bellows_core::model::{ObjectKey, Str};
use serde::Serialize;

use super::records::{Member, Record};
use crate::lookup::choose;
use crate::owner::Owner;
use crate::{Case, Error};

/// Part of a name will do, if it matches one object. A pod or workload may be written `NAMESPACE/NAME`.
#[derive(Clone, Debug, Serialize)]
#[serde(tag = "kind", content = "name", rename_all = "camelCase")]
pub enum Subject {
    Cluster,
    Node(String),
    Group(String),
    Pod(String),
    Workload(String),
}

/// Keeps the subject's records. Returns it under its full name, and what to know of the choice.
pub fn select(case: &Case, subject: &Subject, records: &mut Vec<Record>) -> Result<(Subject, Option<String>), Error> {
    Ok(match subject {
        Subject::Cluster => (Subject::Cluster, None),
        Subject::Node(name) => {
            let node = find_node(case, name, records)?;
            keep_node(&node, records);
            (Subject::Node(node), None)
        }
        Subject::Group(name) => (Subject::Group(keep_group(case, name, records)?), None),
        Subject::Workload(name) => {
            (Subject::Workload(keep_workload(&find_workload(case, name, records)?, records)), None)
        }
        Subject::Pod(name) => keep_pod(case, name.strip_prefix("pod/").unwrap_or(name), records)?,
    })
}

/// The name of a node that is or was there, or of a machine that never had one.
pub fn find_node(case: &Case, name: &str, records: &[Record]) -> Result<String, Error> {
    let name = name.strip_prefix("node/").unwrap_or(name);
    let members = || records.iter().flat_map(|record| &record.nodes);
    let nodes: BTreeSet<_> =
        members().map(Member::name).chain(case.snapshot().nodes().map(|node| &*node.name)).collect();
    let machines: BTreeMap<_, _> =
        members().filter_map(|it| Some((it.machine.as_deref()?, it.node.as_deref()?))).collect();
    if let Some(node) = nodes.get(name).or(machines.get(name)) {
        return Ok((*node).into());
    }
    // A host's name without its domain, then the start of a name, then any part of one.
    let host = format!("{name}.");
    let starting_with = |start: &str| -> BTreeSet<&str> {
        let of_machines = machines.iter().filter(|(machine, _)| machine.starts_with(start)).map(|(_, node)| *node);
        nodes.iter().copied().filter(|node| node.starts_with(start)).chain(of_machines).collect()
    };
    match [starting_with(&host), starting_with(name)].into_iter().find(|found| !found.is_empty()) {
        Some(found) if found.len() == 1 => Ok(found.into_iter().collect()),
        Some(found) => {
            Err(Error::Name(format!("{name:?} matches {}; give one of them in full", crate::words::some(found, 5))))
        }
        None => {
            choose("node on record", name, nodes.into_iter().map(|node| (node.to_owned(), node.to_owned())).collect())
        }
    }
}

fn keep_node(name: &str, records: &mut Vec<Record>) {
    records.retain_mut(|record| {
        record.nodes.retain(|member| member.name() == name);
        let replaced = match record.entry.as_ref().map(|entry| &entry.decision) {
            Some(Decision::GrewToReplace { sample, .. }) => &sample[..],
            _ => &[],
        };
        !record.nodes.is_empty() || replaced.iter().any(|node| &**node == name)
    });
}

fn keep_group(case: &Case, name: &str, records: &mut Vec<Record>) -> Result<String, Error> {
    let present = case.report().groups.iter().map(|group| &group.id);
    let known: BTreeSet<_> = records.iter().filter_map(|record| record.group.as_ref()).chain(present).collect();
    let id = choose("group on record", name, known.into_iter().map(|id| (id.to_string(), id.clone())).collect())?;
    let names_it = |all: &[GroupsReason]| all.iter().any(|reason| reason.groups.contains(&id.key.name));
    let bounds = format!("the size of {}", id.key.name);
    records.retain(|record| match record.entry.as_ref().map(|entry| &entry.decision) {
        Some(Decision::Stuck { refusals, .. }) => names_it(refusals),
        Some(Decision::SettingsChanged { changes }) => changes.iter().any(|change| *change.name == bounds),
        _ => record.group.as_ref() == Some(&id),
    });
    Ok(id.key.name.to_string())
}

fn find_workload(case: &Case, name: &str, records: &[Record]) -> Result<ObjectKey, Error> {
    let recorded = records.iter().flat_map(|record| &record.workloads).map(|it| (it.kind.clone(), it.key.clone()));
    let present = case.snapshot().pods().map(|pod| Owner::of(pod)).map(|owner| (owner.kind, owner.key));
    let mut known: BTreeSet<(Str, ObjectKey)> = recorded.chain(present).collect();
    // `deployment/web`, as kubectl takes it.
    let of_kind =
        name.split_once('/').filter(|(kind, _)| known.iter().any(|(known, _)| known.eq_ignore_ascii_case(kind)));
    known.retain(|(kind, _)| of_kind.is_none_or(|(wanted, _)| kind.eq_ignore_ascii_case(wanted)));
    let keys = BTreeSet::from_iter(known.into_iter().map(|(_, key)| key));
    let name = of_kind.map_or(name, |(_, name)| name);
    choose("workload on record", name, keys.into_iter().map(|key| (key.to_string(), key)).collect())
}

/// Whether a pod's name follows from the workload's, as the controllers make them.
fn is_named_after(pod: &ObjectKey, workload: &ObjectKey) -> bool {
    let rest = pod.name.strip_prefix(&*workload.name).and_then(|rest| rest.strip_prefix('-'));
    pod.namespace == workload.namespace && rest.is_some_and(|rest| rest.split('-').count() <= 2)
}

fn keep_workload(key: &ObjectKey, records: &mut Vec<Record>) -> String {
    // Events and an earlier release's entries name only pods.
    records.retain(|record| match &record.workloads[..] {
        [] => record.pods.iter().any(|pod| is_named_after(pod, key)),
        workloads => workloads.iter().any(|workload| workload.key == *key),
    });
    key.to_string()
}

fn keep_pod(case: &Case, name: &str, records: &mut Vec<Record>) -> Result<(Subject, Option<String>), Error> {
    let named: BTreeSet<_> = records.iter().flat_map(|record| &record.pods).cloned().collect();
    let is_it = |key: &ObjectKey| &*key.name == name || key.to_string() == name;
    let workloads = || records.iter().flat_map(|record| &record.workloads);
    let of_present = case.snapshot().pods().filter(|pod| is_it(&pod.key)).map(|pod| Owner::of(pod).key).min();
    let by_name = || {
        let (namespace, name) = name.split_once('/').map_or((None, name), |(within, name)| (Some(within), name));
        let is_its = |it: &&WorkloadPods| {
            let pod = ObjectKey::new(namespace.unwrap_or(&it.key.namespace), name);
            pod == it.key || is_named_after(&pod, &it.key)
        };
        workloads().filter(is_its).map(|it| it.key.clone()).max_by_key(|key| key.name.len())
    };
    if !named.iter().any(is_it)
        && let Some(workload) = of_present.or_else(by_name)
    {
        let note = "No record names that pod, and each names only a few of a workload's, so these are its workload's.";
        let is_workload = &*workload.name == name || workload.to_string() == name;
        return Ok((Subject::Workload(keep_workload(&workload, records)), (!is_workload).then(|| note.into())));
    }
    let key = choose("pod on record", name, named.into_iter().map(|key| (key.to_string(), key)).collect())?;
    records.retain(|record| record.pods.contains(&key));
    Ok((Subject::Pod(key.to_string()), None))
}
