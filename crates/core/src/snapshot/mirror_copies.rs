//! While OpenShift moves to Cluster API, each MachineSet and Machine stands in both APIs under one name. Only one of
//! the two is counted or written.

use super::Snapshot;
use crate::model::*;

fn counterpart(id: &ObjectId) -> Option<ObjectId> {
    let (kind, namespace) = match (id.kind, &*id.key.namespace) {
        (Kind::MachineSet, keys::MACHINE_API_NAMESPACE) => (Kind::CapiMachineSet, keys::CLUSTER_API_NAMESPACE),
        (Kind::Machine, keys::MACHINE_API_NAMESPACE) => (Kind::CapiMachine, keys::CLUSTER_API_NAMESPACE),
        (Kind::CapiMachineSet, keys::CLUSTER_API_NAMESPACE) => (Kind::MachineSet, keys::MACHINE_API_NAMESPACE),
        (Kind::CapiMachine, keys::CLUSTER_API_NAMESPACE) => (Kind::Machine, keys::MACHINE_API_NAMESPACE),
        _ => return None,
    };
    Some(ObjectId::new(kind, ObjectKey::new(namespace, id.key.name.clone())))
}

impl Snapshot {
    /// Whether a group or machine only mirrors one in the other API.
    ///
    /// A machine goes with its set, since a set counts the Machines of its own API even where they are paused. Until
    /// authority has passed to Cluster API, the Machine API's object is the one that counts.
    pub fn is_mirror_copy(&self, id: &ObjectId) -> bool {
        // Its kinds sort last.
        let has_cluster_api = self.groups.last_key_value().is_some_and(|(id, _)| id.kind.is_cluster_api())
            || self.machines.last_key_value().is_some_and(|(id, _)| id.kind.is_cluster_api());
        if !has_cluster_api {
            return false;
        }
        let owner = self.machines.get(id).and_then(|machine| machine.owner.as_ref());
        let id = owner.filter(|owner| self.groups.contains_key(owner)).unwrap_or(id);
        let is_paused = |id: &ObjectId| match self.groups.get(id) {
            Some(group) => Some(group.paused || group.scaling == Scaling::Paused),
            None => self.machines.get(id).map(|machine| machine.paused),
        };
        match counterpart(id).and_then(|counterpart| is_paused(&counterpart)).zip(is_paused(id)) {
            Some((theirs, own)) if id.kind.is_cluster_api() => own || !theirs,
            Some((theirs, own)) => own && !theirs,
            None => false,
        }
    }
}
