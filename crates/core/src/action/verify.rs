//! The last check before a write, made on objects read from the server rather than from a watch.

use std::fmt;

use super::{Action, MachineDeletion, Ref, RemovalReason, Resize};
use crate::model::*;
use crate::{Config, Snapshot, Time};

/// Why an action no longer applies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stale {
    Gone(ObjectKey),
    Unreadable(ObjectId),
    GroupChanged,
    /// The source and its derived groups have so many replicas already.
    SharedMaximum(u32),
    Unsettled {
        machines: u32,
        replicas: u32,
    },
    /// Lowering the replicas might delete this machine instead.
    OtherMachineFirst(ObjectKey),
    MachineChanged(ObjectKey),
    NotTainted(Str),
    Occupied {
        node: Str,
        pod: ObjectKey,
    },
    NodeChanged(Str),
    ForeignDeletionCost(ObjectKey),
    PodChanged(ObjectKey),
}

impl Action {
    /// Whether the action still applies. `live` must hold fresh reads of:
    ///
    /// | Action | Objects |
    /// |---|---|
    /// | `Grow` | The group, or all in its namespace if it shares a maximum |
    /// | `UpdateGroup` | The group and its source |
    /// | `DeleteGroup` | The group and its machines |
    /// | `Shrink` | The group, its sets and machines, and each departing machine's node with its pods |
    /// | `Unmark` | The machine, and its group with all its sets and machines |
    /// | `Release` | The node, its machine, and if that is marked, its group with all its sets and machines |
    /// | `Taint`, `SoftTaint`, `SteeringTaint`, `Evict` | The node |
    /// | `SetDeletionCost`, `Reattach` | The pod |
    /// | `Detach` | The pod and its node |
    /// | `EvictOrphan` | The pod and its ReplicaSet |
    /// | `Answer` | The request |
    pub fn verify(&self, live: &Snapshot, config: &Config, now: Time) -> Result<(), Stale> {
        match self {
            Action::Grow { resize, .. } => {
                match resize.creation() {
                    None => drop(unchanged(live, resize)?),
                    Some(_) if live.group(&resize.group).is_some() => return Err(Stale::GroupChanged),
                    Some(derivation) => has_revision(live, &resize.group, derivation)?,
                }
                if resize.shares_maximum { within_shared_maximum(live, resize) } else { Ok(()) }
            }
            Action::UpdateGroup { group, uid, derivation } => {
                derived(live, group, uid)?;
                has_revision(live, group, derivation)
            }
            Action::DeleteGroup { group, uid } => {
                let replicas = derived(live, group, uid)?.replicas;
                if let Some((id, _)) = live.unreadable().find(|(id, _)| might_be_member(id, group)) {
                    return Err(Stale::Unreadable(id.clone()));
                }
                let machines = live.machines().filter(|machine| machine.owner.as_ref() == Some(group)).count() as u32;
                if machines + replicas > 0 { Err(Stale::Unsettled { machines, replicas }) } else { Ok(()) }
            }
            Action::Shrink { resize, machines } => {
                let group = unchanged(live, resize)?;
                let members = live.members(group);
                if let Some((id, _)) = live.unreadable().find(|(id, _)| might_be_member(id, &resize.group)) {
                    return Err(Stale::Unreadable(id.clone()));
                }
                // With fewer machines than replicas, lowering the replicas would delete none of them.
                let going = (machines.len() as u32).min(resize.from.saturating_sub(resize.to));
                let (count, expected) = (members.len() as u32, resize.to + going);
                if count > expected || (count < expected && !machines.is_empty()) {
                    return Err(Stale::Unsettled { machines: count, replicas: resize.from });
                }
                // A set that is behind its deployment may yet make or delete a machine of its own choice.
                let replicas = replicas_of_sets(live, group);
                if replicas != resize.from && !machines.is_empty() {
                    return Err(Stale::Unsettled { machines: count, replicas });
                }
                let chosen = |machine: &Machine| machines.iter().any(|deletion| deletion.uid == machine.uid);
                if let Some(other) = members.iter().find(|m| !machines.is_empty() && m.goes_first() && !chosen(m)) {
                    return Err(Stale::OtherMachineFirst(other.id.key.clone()));
                }
                machines.iter().try_for_each(|deletion| may_delete(live, &members, deletion, config, now))
            }
            Action::Unmark { machine, uid, group } => {
                let ours = |found: &&Machine| found.uid == *uid && found.mark == Some(Mark::Ours) && !found.deleting;
                live.machines.get(machine).filter(ours).ok_or_else(|| Stale::MachineChanged(machine.key.clone()))?;
                // While the set has a surplus, the delete annotation tells its controller which machine to delete.
                without_surplus(live, group.as_ref())
            }
            Action::Taint { node, .. } => {
                let node = find(live, node)?;
                let foreign_taint = node.taint(keys::DELETION_TAINT).is_some() && node.removal_note.is_none();
                let changed = node.scale_down_disabled || node.deleting || foreign_taint;
                if changed { Err(Stale::NodeChanged(node.name.clone())) } else { Ok(()) }
            }
            Action::Release { node, machine, group, .. } => {
                find(live, node)?;
                // A lagging watch can hide that our own shrink is about to delete the machine.
                match machine.as_ref().and_then(|id| live.machines.get(id)) {
                    Some(found) if found.deleting => Err(Stale::MachineChanged(found.id.key.clone())),
                    Some(found) if found.mark.is_some() => without_surplus(live, group.as_ref()),
                    _ => Ok(()),
                }
            }
            Action::SoftTaint { node, .. } | Action::SteeringTaint { node, .. } => find(live, node).map(drop),
            Action::SetDeletionCost { pod, cost } => match live.pod(&pod.key).filter(|found| found.uid == pod.uid) {
                None => Err(Stale::Gone(pod.key.clone())),
                Some(found) if cost.is_some() && found.attributes.has_foreign_deletion_cost() => {
                    Err(Stale::ForeignDeletionCost(pod.key.clone()))
                }
                Some(_) => Ok(()),
            },
            Action::Evict { node, .. } => is_drained(live, node),
            Action::Detach { pod, node, replica_set } => {
                is_drained(live, node)?;
                runs_for(live, pod, replica_set, false)
            }
            Action::Reattach { pod, replica_set } => runs_for(live, pod, replica_set, true),
            Action::EvictOrphan { pod, replica_set, .. } => {
                runs_for(live, pod, replica_set, true)?;
                let id = ObjectId::new(Kind::ReplicaSet, pod.key.sibling(replica_set));
                let exists = live.workloads.contains_key(&id) || live.unreadable.contains_key(&id);
                if exists { Err(Stale::PodChanged(pod.key.clone())) } else { Ok(()) }
            }
            Action::Answer { request, .. } => {
                let same = live.provisioning_requests.get(&request.key).is_some_and(|found| found.uid == request.uid);
                if same { Ok(()) } else { Err(Stale::Gone(request.key.clone())) }
            }
        }
    }
}

pub(crate) fn might_be_member(id: &ObjectId, group: &ObjectId) -> bool {
    matches!(id.kind, Kind::Machine | Kind::CapiMachine)
        && id.key.namespace == group.key.namespace
        && id.key.name.starts_with(&*group.key.name)
}

/// The replicas that a MachineDeployment has passed on to its MachineSets so far. A group without sets has only its own
/// count.
fn replicas_of_sets(live: &Snapshot, group: &Group) -> u32 {
    let sets = live.groups().filter(|set| set.parent.as_ref().is_some_and(|(parent, _)| *parent == group.id));
    sets.map(|set| set.replicas).reduce(u32::saturating_add).unwrap_or(group.replicas)
}

fn without_surplus(live: &Snapshot, group: Option<&ObjectId>) -> Result<(), Stale> {
    let Some(group) = group.and_then(|id| live.group(id)) else { return Ok(()) };
    let (machines, replicas) = (live.members(group).len() as u32, group.replicas.min(replicas_of_sets(live, group)));
    if machines > replicas { Err(Stale::Unsettled { machines, replicas }) } else { Ok(()) }
}

fn unchanged<'a>(live: &'a Snapshot, resize: &Resize) -> Result<&'a Group, Stale> {
    let group = live.group(&resize.group).filter(|group| group.uid == resize.uid);
    let group = group.ok_or_else(|| Stale::Gone(resize.group.key.clone()))?;
    let has_bounds = match &group.scaling {
        Scaling::Auto(_) if resize.derivation.is_some() => group.derivation.is_some(),
        scaling => *scaling == Scaling::Auto(resize.bounds),
    };
    let same = (group.generation, group.replicas) == (resize.generation, resize.from) && has_bounds;
    if same { Ok(group) } else { Err(Stale::GroupChanged) }
}

fn within_shared_maximum(live: &Snapshot, resize: &Resize) -> Result<(), Stale> {
    let id = resize.source();
    let source = live.group(&id).ok_or_else(|| Stale::Gone(id.key.clone()))?;
    let Scaling::Auto(Bounds { max, .. }) = source.scaling else { return Err(Stale::GroupChanged) };
    let sharing = live.groups().filter(|group| group.id == id || group.source().as_ref() == Some(&id));
    let replicas = sharing.fold(0, |sum: u32, group| sum.saturating_add(group.replicas));
    if replicas.saturating_add(resize.to - resize.from) > max { Err(Stale::SharedMaximum(replicas)) } else { Ok(()) }
}

fn has_revision(live: &Snapshot, group: &ObjectId, derivation: &Derivation) -> Result<(), Stale> {
    let id = derivation.source_of(group);
    let source = live.group(&id).ok_or(Stale::Gone(id.key))?;
    if source.revision == derivation.revision { Ok(()) } else { Err(Stale::GroupChanged) }
}

fn derived<'a>(live: &'a Snapshot, id: &ObjectId, uid: &Str) -> Result<&'a Group, Stale> {
    let group = live.group(id).filter(|group| group.uid == *uid).ok_or_else(|| Stale::Gone(id.key.clone()))?;
    if group.derivation.is_some() && !group.paused { Ok(group) } else { Err(Stale::GroupChanged) }
}

fn find<'a>(live: &'a Snapshot, node: &Ref) -> Result<&'a Node, Stale> {
    live.node(&node.key.name).filter(|found| found.uid == node.uid).ok_or_else(|| Stale::Gone(node.key.clone()))
}

fn runs_for(live: &Snapshot, pod: &Ref, replica_set: &Str, is_detached: bool) -> Result<(), Stale> {
    let found = live.pod(&pod.key).filter(|found| found.uid == pod.uid && found.deletion.is_none());
    let attributes = &found.ok_or_else(|| Stale::Gone(pod.key.clone()))?.attributes;
    let is_same = attributes.is_detached == is_detached
        && attributes.controller.as_ref().is_some_and(|controller| controller.name == *replica_set);
    if is_same { Ok(()) } else { Err(Stale::PodChanged(pod.key.clone())) }
}

fn is_drained(live: &Snapshot, node: &Str) -> Result<(), Stale> {
    being_removed(live.node(node).ok_or_else(|| Stale::Gone(ObjectKey::global(node.clone())))?)
}

fn being_removed(node: &Node) -> Result<(), Stale> {
    match node.taint(keys::DELETION_TAINT) {
        None => Err(Stale::NotTainted(node.name.clone())),
        Some(_) if node.scale_down_disabled => Err(Stale::NodeChanged(node.name.clone())),
        Some(_) => Ok(()),
    }
}

fn may_delete(
    live: &Snapshot,
    members: &[&Machine],
    deletion: &MachineDeletion,
    config: &Config,
    now: Time,
) -> Result<(), Stale> {
    let changed = || Stale::MachineChanged(deletion.machine.key.clone());
    let machine = members.iter().find(|machine| machine.uid == deletion.uid && !machine.paused).ok_or_else(changed)?;
    let Some(node) = &deletion.node else {
        let joined = machine.node.as_ref().is_some_and(|name| live.node(name).is_some());
        let recovered = deletion.cause == RemovalReason::Failed && machine.problem.is_none();
        return if joined || recovered { Err(changed()) } else { Ok(()) };
    };
    let node = find(live, node)?;
    if machine.node.as_ref().is_some_and(|name| *name != node.name) {
        return Err(changed());
    }
    if deletion.cause != RemovalReason::Failed {
        being_removed(node)?;
    }
    if let Some((pod, _)) = live.unreadable().find(|(id, _)| id.kind == Kind::Pod) {
        return Err(Stale::Unreadable(pod.clone()));
    }
    match live.load(&node.name).pods.iter().find(|pod| pod.holds_node(config.pods.priority_cutoff, now)) {
        Some(pod) => Err(Stale::Occupied { node: node.name.clone(), pod: pod.key.clone() }),
        None => Ok(()),
    }
}

impl fmt::Display for Stale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Stale::Gone(key) => write!(f, "{key} is gone"),
            Stale::Unreadable(id) => write!(f, "{id} cannot be read"),
            Stale::GroupChanged => write!(f, "the group was changed since the decision"),
            Stale::SharedMaximum(replicas) => write!(f, "the groups that share its maximum have {replicas} replicas"),
            Stale::Unsettled { machines, replicas } => {
                write!(f, "the group has {machines} machines for {replicas} replicas")
            }
            Stale::OtherMachineFirst(machine) => write!(f, "machine {machine} might be deleted instead"),
            Stale::MachineChanged(machine) => write!(f, "machine {machine} was changed since the decision"),
            Stale::NotTainted(node) => write!(f, "node {node} has lost the deletion taint"),
            Stale::Occupied { node, pod } => write!(f, "pod {pod} is on node {node}"),
            Stale::ForeignDeletionCost(pod) => write!(f, "somebody else has set the deletion cost of {pod}"),
            Stale::PodChanged(pod) => write!(f, "pod {pod} was changed since the decision"),
            Stale::NodeChanged(node) => write!(f, "node {node} was changed since the decision"),
        }
    }
}
