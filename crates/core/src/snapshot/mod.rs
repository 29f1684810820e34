//! The cluster as the planner sees it. Watches, dumps and the simulator all fill it one object at a time.
//!
//! Whatever the planner iterates is ordered by name, so the order of arrival cannot show in a plan.

mod cohorts;
mod export;
mod pods;
mod pool;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

pub(crate) use cohorts::Seat;
pub use pods::Load;
pub(crate) use pool::address;
use rustc_hash::FxHashMap;

use crate::model::*;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub(crate) pods: pods::Pods,
    pub(crate) nodes: BTreeMap<Str, Node>,
    pub(crate) groups: BTreeMap<ObjectId, Group>,
    pub(crate) machines: BTreeMap<ObjectId, Machine>,
    pub(crate) daemon_sets: BTreeMap<ObjectKey, Arc<Pod>>,
    pub(crate) pod_templates: BTreeMap<ObjectKey, Arc<Pod>>,
    pub(crate) namespaces: BTreeMap<Str, Labels>,
    pub(crate) workloads: FxHashMap<ObjectId, Workload>,
    pub(crate) budgets: BTreeMap<ObjectKey, Budget>,
    pub(crate) claims: BTreeMap<ObjectKey, Claim>,
    pub(crate) volumes: BTreeMap<Str, Volume>,
    pub(crate) storage_classes: BTreeMap<Str, StorageClass>,
    pub(crate) attach_limits: BTreeMap<Str, AttachLimits>,
    pub(crate) device_claims: BTreeMap<ObjectKey, DeviceClaim>,
    pub(crate) device_classes: BTreeMap<Str, DeviceClass>,
    pub(crate) device_slices: BTreeMap<Str, DeviceSlice>,
    pub(crate) provisioning_requests: BTreeMap<ObjectKey, ProvisioningRequest>,
    pub(crate) infrastructure: BTreeMap<ObjectKey, Infrastructure>,
    pub(crate) priorities: BTreeMap<ObjectKey, Priorities>,
    pub(crate) unreadable: BTreeMap<ObjectId, Str>,
    unsynced: BTreeSet<Kind>,
}

static NO_LOAD: LazyLock<Load> = LazyLock::new(Load::default);

fn put<K: Ord, V: PartialEq>(table: &mut BTreeMap<K, V>, key: K, value: V) -> bool {
    let changed = table.get(&key) != Some(&value);
    table.insert(key, value);
    changed
}

impl Snapshot {
    /// Adds or replaces an object. Returns whether anything that the planner reads has changed.
    pub fn put(&mut self, id: ObjectId, object: Object) -> bool {
        let healed = !matches!(object, Object::Unreadable(_)) && self.unreadable.remove(&id).is_some();
        let changed = match object {
            Object::Pod(pod) => self.pods.put(pod),
            Object::Template(pod) => self.put_template(&id, Some(pod)),
            Object::Node(mut node) => {
                node.labels.share(|text| self.pods.strings.share(text));
                put(&mut self.nodes, id.key.name, *node)
            }
            Object::Group(group) => put(&mut self.groups, id, *group),
            Object::Machine(machine) => put(&mut self.machines, id, *machine),
            Object::Namespace(labels) => put(&mut self.namespaces, id.key.name, labels),
            Object::Workload(workload) => self.workloads.insert(id, workload.clone()) != Some(workload),
            Object::Budget(budget) => put(&mut self.budgets, id.key, budget),
            Object::Claim(claim) => put(&mut self.claims, id.key, claim),
            Object::Volume(volume) => put(&mut self.volumes, id.key.name, volume),
            Object::StorageClass(class) => put(&mut self.storage_classes, id.key.name, class),
            Object::AttachLimits(limits) => put(&mut self.attach_limits, id.key.name, limits),
            Object::DeviceClaim(claim) => put(&mut self.device_claims, id.key, claim),
            Object::DeviceClass(class) => put(&mut self.device_classes, id.key.name, class),
            Object::DeviceSlice(slice) => put(&mut self.device_slices, id.key.name, slice),
            Object::ProvisioningRequest(request) => put(&mut self.provisioning_requests, id.key, request),
            Object::Infrastructure(template) => put(&mut self.infrastructure, id.key, template),
            Object::Priorities(priorities) => put(&mut self.priorities, id.key, priorities),
            // The last readable version stays, so that a node or machine goes on counting against the limits.
            Object::Unreadable(why) => {
                self.priorities.remove(&id.key);
                put(&mut self.unreadable, id, why)
            }
        };
        changed || healed
    }

    /// Returns whether the object was there.
    pub fn remove(&mut self, id: &ObjectId) -> bool {
        let (key, name) = (&id.key, &id.key.name);
        let was_unreadable = self.unreadable.remove(id).is_some();
        let was_there = match id.kind {
            Kind::Pod => self.pods.remove(key),
            Kind::DaemonSet | Kind::PodTemplate => self.put_template(id, None),
            Kind::Node => self.nodes.remove(name).is_some(),
            Kind::Namespace => self.namespaces.remove(name).is_some(),
            Kind::ReplicaSet | Kind::ReplicationController | Kind::StatefulSet | Kind::Job => {
                self.workloads.remove(id).is_some()
            }
            Kind::PodDisruptionBudget => self.budgets.remove(key).is_some(),
            Kind::PersistentVolumeClaim => self.claims.remove(key).is_some(),
            Kind::PersistentVolume => self.volumes.remove(name).is_some(),
            Kind::StorageClass => self.storage_classes.remove(name).is_some(),
            Kind::CsiNode => self.attach_limits.remove(name).is_some(),
            Kind::ResourceClaim => self.device_claims.remove(key).is_some(),
            Kind::ResourceSlice => self.device_slices.remove(name).is_some(),
            Kind::DeviceClass => self.device_classes.remove(name).is_some(),
            Kind::ProvisioningRequest => self.provisioning_requests.remove(key).is_some(),
            Kind::ConfigMap => self.priorities.remove(key).is_some(),
            Kind::InfrastructureTemplate => self.infrastructure.remove(key).is_some(),
            Kind::Machine | Kind::CapiMachine => self.machines.remove(id).is_some(),
            Kind::MachineSet | Kind::CapiMachineDeployment | Kind::CapiMachineSet | Kind::CapiMachinePool => {
                self.groups.remove(id).is_some()
            }
        };
        was_there || was_unreadable
    }

    fn put_template(&mut self, id: &ObjectId, pod: Option<Pod>) -> bool {
        let new = pod.map(|pod| self.pods.intern(pod));
        let table = if id.kind == Kind::DaemonSet { &mut self.daemon_sets } else { &mut self.pod_templates };
        let old = match &new {
            Some(pod) => table.insert(id.key.clone(), pod.clone()),
            None => table.remove(&id.key),
        };
        new.iter().for_each(|pod| self.pods.enrol(pod, 1));
        old.iter().for_each(|pod| self.pods.enrol(pod, -1));
        new != old
    }

    /// While a kind is not synced, no node is removed.
    pub fn set_synced(&mut self, kind: Kind, synced: bool) -> bool {
        if synced { self.unsynced.remove(&kind) } else { self.unsynced.insert(kind) }
    }

    pub fn unsynced(&self) -> impl Iterator<Item = Kind> {
        self.unsynced.iter().copied()
    }

    pub fn unreadable(&self) -> impl Iterator<Item = (&ObjectId, &Str)> {
        self.unreadable.iter()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.values()
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.nodes.get(name)
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.values()
    }

    pub fn group(&self, id: &ObjectId) -> Option<&Group> {
        self.groups.get(id)
    }

    pub fn machines(&self) -> impl Iterator<Item = &Machine> {
        self.machines.values()
    }

    /// The group that a machine belongs to: its owner, or the MachineDeployment above that.
    pub fn group_of(&self, machine: &Machine) -> Option<&Group> {
        let owner = self.groups.get(machine.owner.as_ref()?)?;
        owner.parent.as_ref().map_or(Some(owner), |(parent, _)| self.groups.get(parent))
    }

    /// The machines that count toward a group's replicas.
    pub fn members(&self, group: &Group) -> Vec<&Machine> {
        self.machines().filter(|m| !m.deleting && self.group_of(m).is_some_and(|found| found.id == group.id)).collect()
    }

    /// In no meaningful order.
    pub fn pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.all.values()
    }

    pub fn pod(&self, key: &ObjectKey) -> Option<&Arc<Pod>> {
        self.pods.all.get(key)
    }

    pub fn unbound_pods(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.pods.unbound.values()
    }

    pub fn load(&self, node: &str) -> &Load {
        self.pods.loads.get(node).unwrap_or(&NO_LOAD)
    }

    /// The pod that each DaemonSet would make.
    pub fn daemon_sets(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.daemon_sets.values()
    }

    pub fn priorities(&self) -> Option<&Priorities> {
        self.priorities.values().next()
    }

    /// The disruption budgets that cover a pod.
    pub fn budgets_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = (&'a ObjectKey, &'a Budget)> {
        let in_namespace = self.budgets.range(pod.key.sibling(&Str::default())..);
        in_namespace
            .take_while(|(key, _)| key.namespace == pod.key.namespace)
            .filter(|(_, budget)| budget.selector.as_ref().is_some_and(|pods| pods.matches(&pod.identity.labels)))
    }

    pub fn selects(&self, selector: &PodSelector, identity: &Identity) -> bool {
        let by_namespace_labels =
            |wanted: &Selector| wanted.matches(self.namespaces.get(&identity.namespace).unwrap_or(&Labels::default()));
        selector.labels.as_ref().is_some_and(|labels| labels.matches(&identity.labels))
            && (selector.namespaces.contains(&identity.namespace)
                || selector.namespace_selector.as_ref().is_some_and(by_namespace_labels))
    }

    pub(crate) fn newest_daemon_pod(&self, daemon_set: &ObjectKey) -> Option<&Arc<Pod>> {
        let (_, name) = self.pods.daemons.get(daemon_set)?.last()?;
        self.pod(&daemon_set.sibling(name))
    }

    /// Whether any pod's place depends on where other pods are.
    pub(crate) fn has_topology(&self) -> bool {
        self.pods.topological > 0 || !self.pods.repellers.is_empty()
    }

    /// The DRA devices of each node, from the newest generation of each pool.
    pub(crate) fn devices(&self) -> FxHashMap<&str, Resources> {
        let mut newest = FxHashMap::<_, i64>::default();
        for slice in self.device_slices.values() {
            let generation = newest.entry((&slice.driver, &slice.pool)).or_default();
            *generation = slice.generation.max(*generation);
        }
        let mut devices = FxHashMap::<&str, Resources>::default();
        for slice in self.device_slices.values().filter(|s| newest[&(&s.driver, &s.pool)] == s.generation) {
            if let Some(node) = &slice.node {
                let (name, held) =
                    (format!("{}{}", keys::DEVICE_PREFIX, slice.driver), devices.entry(node).or_default());
                held.set(&name, held.get(&name) + slice.devices);
            }
        }
        devices
    }
}
