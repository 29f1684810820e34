//! Notes in the journal what a pass has seen: nodes that came or went, failed scale-ups, waits and changed bounds.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::mem::discriminant;
use std::time::Duration;

use rustc_hash::FxHasher;

use super::builder::PlanBuilder;
use super::cluster_state::{ClusterState, NodeView};
use crate::action::Action;
use crate::memory::journal::*;
use crate::model::*;
use crate::report::*;
use crate::{Snapshot, Time};

/// How long after its creation a node may first show in the watch, or by a clock that is behind ours.
const WATCH_LAG: Duration = Duration::from_secs(2 * 60);
/// A node that is not Ready by this age gets no entry when it is.
const LONGEST_START: Duration = Duration::from_hours(1);
const MOST_OPEN_WAITS: usize = 30;

pub(super) fn note(
    cluster: &ClusterState<'_>,
    verdicts: &[NodeVerdict],
    pending: &[PendingPods],
    builder: &mut PlanBuilder,
) {
    let (journal, now) = (&mut builder.memory.journal, builder.now);
    for FailedScaleUp { group, machines, backoff } in &builder.failed_scale_ups {
        let decision = Decision::Failed { machines: *machines, why: shortened(&backoff.failure), until: backoff.until };
        journal.add(Entry::new(now, Some(group.clone()), decision));
    }
    journal.evicting.retain(|_, _| !journal.open.removals.is_empty());
    for action in &builder.actions {
        if let Action::Evict { pod, daemon: false, .. } = action
            && let Some(pod) = cluster.snapshot.pod(&pod.key)
        {
            journal.evicting.insert(pod.uid.clone(), WorkloadPods::of(pod));
        }
    }
    // What is missing from a partial list has not gone.
    if !cluster.is_unsynced() {
        note_arrivals(cluster, pending, journal, now);
        note_departures(cluster, verdicts, journal, now);
        note_waits(cluster.snapshot, pending, journal, now);
        note_bounds(cluster, journal, now);
    }
}

pub(super) fn node_type(view: &NodeView<'_>) -> NodeType {
    let name = view.node_class.instance_type.clone().unwrap_or_default();
    NodeType { name, price: rounded(view.price), is_estimate: view.is_estimate }
}

fn entry_of(cluster: &ClusterState<'_>, view: &NodeView<'_>, at: Time, decision: Decision) -> Entry {
    let group = view.node_group.map(|id| cluster.node_groups[id].object.id.clone());
    Entry { at, group, decision, node_type: Some(node_type(view)) }
}

fn note_arrivals(cluster: &ClusterState<'_>, pending: &[PendingPods], journal: &mut Journal, now: Time) {
    // Creation times are cut to seconds.
    let second = Time(now.unix_seconds() * 1000);
    if journal.open.joined_before.is_none() && journal.entries().len() == 0 {
        journal.add(Entry::new(now, None, Decision::Began));
    }
    let before = journal.open.joined_before.unwrap_or(second).min(second);
    let (mut next, mut joined) = (before.max(second - WATCH_LAG), Vec::new());
    for view in cluster.nodes.iter().filter(|view| view.created >= before) {
        let name = &view.node.name;
        if journal.open.joined.contains(name) {
            joined.push(view);
        } else if view.state == NodeState::Ready && view.node_group.is_some() {
            let at = view.created.max(view.node.readiness_since).min(now);
            let is_unneeded = view.load.workloads == 0 && pending.is_empty() && now.since(at) < WATCH_LAG;
            let (machine, made) = (view.machine.map(|it| it.id.key.name.clone()), view.machine.map(|it| it.created));
            let decision =
                Decision::Joined { node: name.clone(), machine, made: made.unwrap_or(view.created), is_unneeded };
            journal.add(entry_of(cluster, view, at, decision));
            joined.push(view);
        } else if view.state != NodeState::Deleting && now.since(view.created) < LONGEST_START {
            next = next.min(view.created);
        }
    }
    journal.open.joined_before = Some(next);
    journal.open.joined =
        joined.iter().filter(|view| view.created >= next).map(|view| view.node.name.clone()).collect();
}

fn note_departures(cluster: &ClusterState<'_>, verdicts: &[NodeVerdict], journal: &mut Journal, now: Time) {
    let mut deleting = BTreeSet::new();
    for view in cluster.nodes.iter().filter(|view| view.is_terminating) {
        let name = &view.node.name;
        let is_ours = view.flags.has_removal_note
            || view.machine.is_some_and(|it| it.mark == Some(Mark::Ours) || it.has_failed());
        if !is_ours && !journal.open.deleting.contains(name) {
            let machine = view.machine.map(|machine| machine.id.key.name.clone());
            journal.add(entry_of(cluster, view, now, Decision::Deleted { node: name.clone(), machine }));
            // We may have tainted it just before, unseen by the watch.
            journal.open.removals.remove(name);
        }
        deleting.insert(name.clone());
    }
    journal.open.deleting = deleting;

    for (name, removal) in std::mem::take(&mut journal.open.removals) {
        match cluster.nodes.binary_search_by(|view| view.node.name.cmp(&name)) {
            Ok(id) if matches!(verdicts[id], NodeVerdict::Removing { .. }) => {
                journal.open.removals.insert(name, removal);
            }
            Ok(_) => {}
            // The answer to the resize was lost, or the process that wrote it was.
            Err(_) => journal.add_removal(name, removal, now),
        }
    }
}

/// Tells waits apart whatever their numbers are. `None` for pods that get a node, or that have yet to be judged.
fn cause_of_wait(verdict: &PodVerdict) -> Option<u32> {
    let mut hasher = FxHasher::default();
    discriminant(verdict).hash(&mut hasher);
    match verdict {
        PodVerdict::Stuck { refusals } => {
            for GroupRefusal { refusal, .. } in refusals {
                discriminant(refusal).hash(&mut hasher);
                match refusal {
                    Refusal::NextPass => return None,
                    Refusal::Limits { breaches } => {
                        breaches.iter().for_each(|it| (&it.limit, it.bound).hash(&mut hasher))
                    }
                    _ => {}
                }
            }
        }
        PodVerdict::Held { .. } | PodVerdict::Disputed { tried: Some(_) } => {}
        _ => return None,
    }
    Some(hasher.finish() as u32)
}

fn note_waits(snapshot: &Snapshot, pending: &[PendingPods], journal: &mut Journal, now: Time) {
    let stuck = pending.iter().filter_map(|batch| Some((batch, cause_of_wait(&batch.verdict)?)));
    let stuck: Vec<_> = stuck.take(MOST_OPEN_WAITS).collect();
    let is_its = |wait: &OpenWait, (batch, cause): (&PendingPods, u32)| {
        wait.cause == cause && wait.workload.owns(&batch.pods[0])
    };
    let has_ended = |wait: &mut OpenWait| !stuck.iter().any(|found| is_its(wait, *found));
    for OpenWait { workload, since, .. } in Vec::from_iter(journal.open.waits.extract_if(.., has_ended)) {
        let outcome = outcome_of_wait(&workload, snapshot, pending).into();
        journal.add(Entry::new(now, None, Decision::Unstuck { workload: workload.key, since, outcome }));
    }
    for (batch, cause) in stuck {
        if journal.open.waits.iter().any(|wait| is_its(wait, (batch, cause))) || !journal.admits_wait(now) {
            continue;
        }
        let first = WorkloadPods::of(&batch.pods[0]);
        let workload = WorkloadPods::gather(batch.pods.iter().filter(|pod| first.owns(pod))).remove(0);
        let refusals = if let PodVerdict::Stuck { refusals } = &batch.verdict { &refusals[..] } else { &[] };
        let (why, refusals) = (shortened(&batch.verdict), GroupsReason::of_refusals(refusals));
        journal.add(Entry::new(now, None, Decision::Stuck { workload, why, refusals }));
        journal.open.waits.push(OpenWait { workload: first, cause, since: now });
    }
}

fn outcome_of_wait(workload: &WorkloadPods, snapshot: &Snapshot, pending: &[PendingPods]) -> String {
    let batch = pending.iter().find(|batch| workload.owns(&batch.pods[0]));
    let pod = workload.names.first().and_then(|name| snapshot.pod(&workload.key.sibling(name)));
    match (batch.map(|batch| &batch.verdict), pod) {
        (Some(PodVerdict::Stuck { .. }), _) => "the cause changed".into(),
        (Some(verdict), _) => verdict.to_string(),
        (None, Some(pod)) if pod.node().is_some() => "the scheduler found room".into(),
        (None, Some(_)) => "the cause changed".into(),
        (None, None) => "the pods were deleted".into(),
    }
}

fn note_bounds(cluster: &ClusterState<'_>, journal: &mut Journal, now: Time) {
    let own = || {
        let groups = cluster.node_groups.iter().map(|node_group| node_group.object);
        groups.filter(|group| group.derivation.is_none()).filter_map(|group| match group.scaling {
            Scaling::Auto(bounds) => Some((&group.id, bounds)),
            _ => None,
        })
    };
    if journal.open.bounds.as_ref().is_some_and(|known| known.iter().map(|(id, bounds)| (id, *bounds)).eq(own())) {
        return;
    }
    let worded = |all: &[(ObjectId, Bounds)]| -> BTreeMap<Str, Str> {
        let word = |(id, Bounds { min, max }): &(ObjectId, Bounds)| {
            (format!("the size of {}", id.key.name).into(), format!("{min}-{max}").into())
        };
        all.iter().map(word).collect()
    };
    let bounds: Vec<_> = own().map(|(id, bounds)| (id.clone(), bounds)).collect();
    if let Some(before) = journal.open.bounds.take() {
        journal.add_changes(&worded(&before), &worded(&bounds), now);
    }
    journal.open.bounds = Some(bounds);
}
