//! The cluster as the planner sees it. Watches, dumps and the simulator all fill it one object at a time.
//!
//! Whatever the planner iterates is ordered by name, so the order of arrival cannot show in a plan.

mod budgets;
mod devices;
mod export;
mod machine_index;
mod mirror_copies;
mod node_summary;
mod node_table;
mod pod_sets;
mod pods;
mod pool;
mod revision;
mod storage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock, OnceLock};

pub(crate) use devices::DeviceIndex;
use machine_index::MachineIndex;
pub(crate) use node_summary::{NodeClass, NodeFlags, NodeResources, NodeSummary};
pub(crate) use node_table::NodeEntry;
pub(crate) use pod_sets::Binding;
pub use pods::Load;
pub(crate) use pool::address;
use revision::comes_with_pods;
use rustc_hash::FxHashMap;

use crate::model::*;

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub(crate) pods: pods::Pods,
    pub(crate) node_table: node_table::NodeTable,
    pub(crate) groups: BTreeMap<ObjectId, Group>,
    pub(crate) machines: BTreeMap<ObjectId, Machine>,
    pub(crate) daemon_sets: BTreeMap<ObjectKey, Arc<Pod>>,
    pub(crate) pod_templates: BTreeMap<ObjectKey, Arc<Pod>>,
    pub(crate) namespaces: BTreeMap<Str, Namespace>,
    pub(crate) workloads: FxHashMap<ObjectId, Workload>,
    pub(crate) budgets: BTreeMap<ObjectKey, Budget>,
    pub(crate) claims: BTreeMap<ObjectKey, Claim>,
    pub(crate) volumes: BTreeMap<Str, Volume>,
    pub(crate) storage_classes: BTreeMap<Str, StorageClass>,
    pub(crate) attach_limits: BTreeMap<Str, AttachLimits>,
    pub(crate) csi_drivers: BTreeMap<Str, CsiDriver>,
    pub(crate) storage_capacities: BTreeMap<ObjectKey, StorageCapacity>,
    pub(crate) device_claims: BTreeMap<ObjectKey, DeviceClaim>,
    pub(crate) device_classes: BTreeMap<Str, DeviceClass>,
    pub(crate) device_slices: BTreeMap<Str, DeviceSlice>,
    pub(crate) provisioning_requests: BTreeMap<ObjectKey, ProvisioningRequest>,
    pub(crate) infrastructure: BTreeMap<ObjectKey, Infrastructure>,
    pub(crate) priorities: BTreeMap<ObjectKey, Priorities>,
    pub(crate) upgrades: BTreeMap<Str, Str>,
    pub(crate) unreadable: BTreeMap<ObjectId, Str>,
    unsynced: BTreeSet<Kind>,
    /// The revision of the last change to anything but pods, their controllers and their disruption budgets.
    last_other_change: u64,
    specs: pool::Pool<MachineSpec>,
    machine_index: OnceLock<MachineIndex>,
    budget_index: OnceLock<budgets::BudgetIndex>,
    device_index: OnceLock<DeviceIndex>,
    capacity_index: OnceLock<storage::CapacityIndex>,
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
        let is_readable_again = !matches!(object, Object::Unreadable(_)) && self.unreadable.remove(&id).is_some();
        let (kind, is_linked) = (id.kind, matches!(object, Object::Group(_) | Object::Machine(_)));
        let is_unreadable = matches!(object, Object::Unreadable(_));
        let changed = match object {
            Object::Pod(pod) => self.pods.put(pod, &mut self.node_table),
            Object::Template(pod) => self.put_template(&id, Some(pod)),
            Object::Node(node) => self.put_node(id.key.name, node),
            Object::Group(group) => put(&mut self.groups, id, Group { spec: self.specs.share(&group.spec), ..*group }),
            Object::Machine(machine) => {
                put(&mut self.machines, id, Machine { spec: self.specs.share(&machine.spec), ..*machine })
            }
            Object::Namespace(namespace) => put(&mut self.namespaces, id.key.name, namespace),
            Object::Workload(workload) => self.workloads.insert(id, workload.clone()) != Some(workload),
            Object::Budget(budget) => {
                if self.budgets.get(&id.key).is_none_or(|old| old.selector != budget.selector) {
                    self.budget_index.take();
                }
                put(&mut self.budgets, id.key, budget)
            }
            Object::Claim(claim) => put(&mut self.claims, id.key, claim),
            Object::Volume(volume) => put(&mut self.volumes, id.key.name, volume),
            Object::StorageClass(class) => put(&mut self.storage_classes, id.key.name, class),
            Object::AttachLimits(limits) => put(&mut self.attach_limits, id.key.name, limits),
            Object::CsiDriver(driver) => put(&mut self.csi_drivers, id.key.name, driver),
            Object::StorageCapacity(capacity) => put(&mut self.storage_capacities, id.key, capacity),
            Object::DeviceClaim(claim) => put(&mut self.device_claims, id.key, claim),
            Object::DeviceClass(class) => put(&mut self.device_classes, id.key.name, class),
            Object::DeviceSlice(slice) => put(&mut self.device_slices, id.key.name, slice),
            Object::ProvisioningRequest(request) => put(&mut self.provisioning_requests, id.key, request),
            Object::Infrastructure(template) => put(&mut self.infrastructure, id.key, template),
            Object::Priorities(priorities) => put(&mut self.priorities, id.key, priorities),
            Object::Upgrade(version) => put(&mut self.upgrades, id.key.name, version),
            // The last readable version stays, so that a node or machine goes on counting against the limits.
            Object::Unreadable(why) => {
                if id.kind == Kind::ConfigMap {
                    self.priorities.remove(&id.key);
                }
                put(&mut self.unreadable, id, why)
            }
        };
        if changed && is_linked {
            self.machine_index.take();
        }
        if changed {
            self.drop_index_of(kind);
        }
        if is_readable_again || (changed && (is_unreadable || !comes_with_pods(kind))) {
            self.note_other_change();
        }
        changed || is_readable_again
    }

    fn drop_index_of(&mut self, kind: Kind) {
        match kind {
            Kind::ResourceClaim | Kind::ResourceSlice => drop(self.device_index.take()),
            Kind::CsiStorageCapacity => drop(self.capacity_index.take()),
            _ => {}
        }
    }

    fn put_node(&mut self, name: Str, mut node: Box<Node>) -> bool {
        let old = self.node_table.node(&name);
        if old == Some(&*node) {
            return false;
        }
        if !old.is_some_and(|old| MachineIndex::is_unaffected_by(old, &node)) {
            self.machine_index.take();
        }
        node.labels.share(|text| self.pods.strings.share(text));
        self.node_table.put_node(name, node);
        true
    }

    /// Returns whether the object was there.
    pub fn remove(&mut self, id: &ObjectId) -> bool {
        let (key, name) = (&id.key, &id.key.name);
        let was_unreadable = self.unreadable.remove(id).is_some();
        let was_there = match id.kind {
            Kind::Pod => self.pods.remove(key, &mut self.node_table),
            Kind::DaemonSet | Kind::PodTemplate => self.put_template(id, None),
            Kind::Node => self.node_table.remove_node(name),
            Kind::Namespace => self.namespaces.remove(name).is_some(),
            Kind::ReplicaSet | Kind::ReplicationController | Kind::StatefulSet | Kind::Job => {
                self.workloads.remove(id).is_some()
            }
            Kind::PodDisruptionBudget => {
                self.budget_index.take();
                self.budgets.remove(key).is_some()
            }
            Kind::PersistentVolumeClaim => self.claims.remove(key).is_some(),
            Kind::PersistentVolume => self.volumes.remove(name).is_some(),
            Kind::StorageClass => self.storage_classes.remove(name).is_some(),
            Kind::CsiNode => self.attach_limits.remove(name).is_some(),
            Kind::CsiDriver => self.csi_drivers.remove(name).is_some(),
            Kind::CsiStorageCapacity => self.storage_capacities.remove(key).is_some(),
            Kind::ResourceClaim => self.device_claims.remove(key).is_some(),
            Kind::ResourceSlice => self.device_slices.remove(name).is_some(),
            Kind::DeviceClass => self.device_classes.remove(name).is_some(),
            Kind::ProvisioningRequest => self.provisioning_requests.remove(key).is_some(),
            Kind::ConfigMap => self.priorities.remove(key).is_some(),
            Kind::InfrastructureTemplate => self.infrastructure.remove(key).is_some(),
            Kind::ClusterVersion => self.upgrades.remove(name).is_some(),
            Kind::Machine | Kind::CapiMachine => self.machines.remove(id).is_some(),
            Kind::MachineSet | Kind::CapiMachineDeployment | Kind::CapiMachineSet | Kind::CapiMachinePool => {
                self.groups.remove(id).is_some()
            }
        };
        if id.kind.counts_capacity() && id.kind != Kind::Pod {
            self.machine_index.take();
        }
        self.drop_index_of(id.kind);
        if was_unreadable || (was_there && !comes_with_pods(id.kind)) {
            self.note_other_change();
        }
        was_there || was_unreadable
    }

    /// Gives a pod the parts that the snapshot's own pods share, so that its copies are put without hashing those.
    pub fn intern(&mut self, pod: Pod) -> Pod {
        Arc::unwrap_or_clone(self.pods.intern(pod))
    }

    fn put_template(&mut self, id: &ObjectId, pod: Option<Pod>) -> bool {
        let new = pod.map(|pod| self.pods.intern(pod));
        let table = if id.kind == Kind::DaemonSet { &mut self.daemon_sets } else { &mut self.pod_templates };
        let old = match &new {
            Some(pod) => table.insert(id.key.clone(), pod.clone()),
            None => table.remove(&id.key),
        };
        new.iter().for_each(|pod| self.pods.register(pod, None, 1));
        old.iter().for_each(|pod| self.pods.register(pod, None, -1));
        new != old
    }

    /// Returns whether it has changed.
    pub fn set_budget_status(&mut self, key: &ObjectKey, allowed: i32, is_short: bool) -> bool {
        self.budgets.get_mut(key).is_some_and(|budget| {
            let known = (budget.allowed, budget.is_short);
            (budget.allowed, budget.is_short) = (allowed, is_short);
            known != (allowed, is_short)
        })
    }

    /// While a kind is not synced, no node is removed.
    pub fn set_synced(&mut self, kind: Kind, synced: bool) -> bool {
        let changed = if synced { self.unsynced.remove(&kind) } else { self.unsynced.insert(kind) };
        if changed {
            self.note_other_change();
        }
        changed
    }

    pub fn unsynced(&self) -> impl Iterator<Item = Kind> {
        self.unsynced.iter().copied()
    }

    pub fn unreadable(&self) -> impl Iterator<Item = (&ObjectId, &Str)> {
        self.unreadable.iter()
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.node_entries().map(|entry| &*entry.node)
    }

    pub fn node(&self, name: &str) -> Option<&Node> {
        self.node_table.node(name)
    }

    pub fn nodes_with_loads(&self) -> impl Iterator<Item = (&Node, &Load)> {
        self.node_entries().map(|entry| (&*entry.node, &entry.load))
    }

    pub fn node_with_load(&self, name: &str) -> Option<(&Node, &Load)> {
        self.node_table.with_node(name).map(|entry| (&*entry.node, &entry.load))
    }

    pub(crate) fn node_entries(&self) -> impl ExactSizeIterator<Item = &NodeEntry> {
        self.node_table.in_order().map(|id| &self.node_table[id])
    }

    pub(crate) fn machine_index(&self) -> &MachineIndex {
        self.machine_index.get_or_init(|| MachineIndex::of(self))
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.values()
    }

    /// The groups that have replicas of their own: no set of a MachineDeployment, and no inactive copy of a set that is
    /// in both machine APIs.
    pub(crate) fn top_groups(&self) -> impl Iterator<Item = &Group> {
        self.groups().filter(|group| group.parent.is_none() && !self.is_mirror_copy(&group.id))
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

    /// The pods that bellows has given a deletion cost.
    pub fn steered_pods(&self) -> impl ExactSizeIterator<Item = &Arc<Pod>> {
        self.pods.steered.values()
    }

    /// The pods that serve outside their ReplicaSets.
    pub fn detached_pods(&self) -> impl ExactSizeIterator<Item = &Arc<Pod>> {
        self.pods.detached.values()
    }

    pub fn workload(&self, id: &ObjectId) -> Option<&Workload> {
        self.workloads.get(id)
    }

    pub fn has_foreign_deletion_costs(&self, controller: &ObjectId) -> bool {
        self.pods.foreign_deletion_costs.contains_key(controller)
    }

    /// The CPU and memory that all workloads request, with a node or without.
    pub fn requested(&self) -> Resources {
        let [milli_cpu, memory] = self.pods.requested.map(|sum| i64::try_from(sum).unwrap_or(i64::MAX));
        Resources::new(milli_cpu, memory, 0, 0)
    }

    pub fn load(&self, node: &str) -> &Load {
        self.node_table.id(node).map_or(&NO_LOAD, |id| &self.node_table[id].load)
    }

    /// The pod that each DaemonSet would make.
    pub fn daemon_sets(&self) -> impl Iterator<Item = &Arc<Pod>> {
        self.daemon_sets.values()
    }

    pub fn claim(&self, key: &ObjectKey) -> Option<&Claim> {
        self.claims.get(key)
    }

    pub fn storage_class(&self, name: &str) -> Option<&StorageClass> {
        self.storage_classes.get(name)
    }

    pub fn namespace(&self, name: &str) -> Option<&Namespace> {
        self.namespaces.get(name)
    }

    pub fn priorities(&self) -> Option<&Priorities> {
        self.priorities.values().next()
    }

    /// The disruption budgets that cover a pod.
    pub fn budgets_of<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = (&'a ObjectKey, &'a Budget)> {
        let candidates = self.budget_index.get_or_init(|| budgets::BudgetIndex::of(&self.budgets)).candidates(pod);
        (candidates.into_iter().map(|key| (key, &self.budgets[key])))
            .filter(|(_, budget)| budget.selector.as_ref().is_some_and(|pods| pods.matches(&pod.identity.labels)))
    }

    pub fn selects(&self, selector: &PodSelector, identity: &Identity) -> bool {
        let by_namespace_labels = |wanted: &Selector| {
            wanted.matches(self.namespace(&identity.namespace).map_or(&Labels::default(), |found| &found.labels))
        };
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
        self.pods.topological > 0 || !self.pods.anti_affinity_terms.is_empty()
    }

    pub(crate) fn devices(&self) -> &DeviceIndex {
        self.device_index.get_or_init(|| DeviceIndex::of(self))
    }

    /// The CSIStorageCapacity objects that a node with these labels can use.
    pub(crate) fn storage_near<'a>(&'a self, labels: &Labels) -> impl Iterator<Item = &'a StorageCapacity> {
        self.capacities().near(labels)
    }

    pub(crate) fn has_storage_capacity(&self, class: &str) -> bool {
        self.capacities().classes.contains(class)
    }

    fn capacities(&self) -> &storage::CapacityIndex {
        self.capacity_index.get_or_init(|| storage::CapacityIndex::of(&self.storage_capacities))
    }
}
