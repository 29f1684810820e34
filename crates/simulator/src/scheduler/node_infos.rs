//! The scheduler's table of nodes and their free room.

use std::ops::Index;
use std::sync::Arc;

use bellows_core::Snapshot;
use bellows_core::model::{Effect, MIB, Node, Placement, Pod, Resources, Str, Taint, keys};
use rustc_hash::FxHashMap;

use super::WorkloadId;

pub(crate) type NodeId = usize;

/// What scoring takes a pod to ask for when it asks for nothing.
const NOMINAL_REQUESTS: [i64; 2] = [100, 200 * MIB];
const FEWEST_CANDIDATES: usize = 100;

#[derive(Default)]
pub(crate) struct NodeInfo {
    pub name: Str,
    pub free: Resources,
    /// An injected fault: no pod is placed here, whatever the filters say.
    pub refuses: bool,
    allocatable: Resources,
    pub(super) soft_taints: Vec<Taint>,
}

/// What a search and the scores read of every node, packed so that thousands stay in the CPU cache. Pairs are CPU and
/// memory.
#[derive(Clone, Copy, Default)]
pub(super) struct NodeResources {
    pub size: [i64; 2],
    pub free: [i64; 2],
    /// In use, with nominal requests filled in.
    pub scored: [i64; 2],
    free_pods: i64,
    schedulable: bool,
    pub has_soft_taints: bool,
}

impl NodeResources {
    fn has_room(&self, asked: &Resources) -> bool {
        let covers = |free: i64, asked: i64| asked <= free.max(0);
        self.schedulable
            & covers(self.free[0], asked.milli_cpu)
            & covers(self.free[1], asked.memory)
            & covers(self.free_pods, asked.pods)
    }

    fn copy_from(&mut self, NodeInfo { free, allocatable, .. }: &NodeInfo) {
        (self.size, self.free) = ([allocatable.milli_cpu, allocatable.memory], [free.milli_cpu, free.memory]);
        self.free_pods = free.pods;
    }
}

#[derive(Default)]
pub(crate) struct NodeInfos {
    all: Vec<NodeInfo>,
    pub(super) resources: Vec<NodeResources>,
    unused_ids: Vec<NodeId>,
    by_name: FxHashMap<Str, NodeId>,
    gained_room: Vec<NodeId>,
    /// By the placement's address, which the `Arc` keeps from being reused: whether it admits each node, once asked.
    verdicts: FxHashMap<usize, (Arc<Placement>, Vec<Option<bool>>)>,
    topologies: FxHashMap<Str, Topology>,
    /// How many pods of each workload are on each node.
    bound_pods: Vec<FxHashMap<NodeId, u32>>,
}

/// The domains of one topology key, numbered from zero.
#[derive(Default)]
pub(super) struct Topology {
    pub of_node: Vec<Option<u32>>,
    pub count: usize,
    ids: FxHashMap<Str, u32>,
}

impl Topology {
    fn set(&mut self, key: &str, node_id: NodeId, node: &Node) {
        // Host names never repeat, so numbering them would leak.
        let domain = node.labels.get(key).map(|value| {
            let next = self.ids.len() as u32;
            if key == keys::HOSTNAME { node_id as u32 } else { *self.ids.entry(value.clone()).or_insert(next) }
        });
        self.of_node.resize(self.of_node.len().max(node_id + 1), None);
        self.of_node[node_id] = domain;
        self.count = self.count.max(domain.map_or(0, |domain| domain as usize + 1));
    }
}

pub(super) fn scored_requests(pod: &Pod) -> [i64; 2] {
    let asked = [pod.shape.requests.milli_cpu, pod.shape.requests.memory];
    [0, 1].map(|resource| if asked[resource] == 0 { NOMINAL_REQUESTS[resource] } else { asked[resource] })
}

impl Index<NodeId> for NodeInfos {
    type Output = NodeInfo;

    fn index(&self, id: NodeId) -> &NodeInfo {
        &self.all[id]
    }
}

impl NodeInfos {
    pub fn id_of(&self, node: &str) -> Option<NodeId> {
        self.by_name.get(node).copied()
    }

    pub fn set_refusing(&mut self, node: &Node, refuses: bool) {
        if let Some(id) = self.id_of(&node.name).filter(|&id| self.all[id].refuses != refuses) {
            self.all[id].refuses = refuses;
            self.put(node);
        }
    }

    pub fn put(&mut self, node: &Node) {
        let id =
            *self.by_name.entry(node.name.clone()).or_insert_with(|| self.unused_ids.pop().unwrap_or(self.all.len()));
        self.all.resize_with(self.all.len().max(id + 1), NodeInfo::default);
        self.resources.resize(self.all.len(), NodeResources::default());
        let (info, resources) = (&mut self.all[id], &mut self.resources[id]);
        info.free.add(&node.allocatable.minus(&info.allocatable), 1);
        (info.name, info.allocatable) = (node.name.clone(), node.allocatable.clone());
        info.soft_taints = node.taints.iter().filter(|t| t.effect == Effect::PreferNoSchedule).cloned().collect();
        (resources.schedulable, resources.has_soft_taints) =
            (!node.cordoned && !info.refuses, !info.soft_taints.is_empty());
        resources.copy_from(info);
        self.verdicts.retain(|_, (placement, _)| Arc::strong_count(placement) > 1);
        self.verdicts.values_mut().filter_map(|(_, known)| known.get_mut(id)).for_each(|verdict| *verdict = None);
        self.topologies.iter_mut().for_each(|(key, topology)| topology.set(key, id, node));
        self.gained_room.push(id);
    }

    /// Its pods must have been released.
    pub fn remove(&mut self, node: &str) {
        if let Some(id) = self.by_name.remove(node) {
            (self.all[id], self.resources[id]) = Default::default();
            self.unused_ids.push(id);
            self.gained_room.push(id);
        }
    }

    pub fn take(&mut self, id: NodeId, pod: &Pod, workload: Option<WorkloadId>) {
        self.count(id, pod, 1);
        if let Some(workload) = workload {
            self.bound_pods.resize_with(self.bound_pods.len().max(workload + 1), FxHashMap::default);
            *self.bound_pods[workload].entry(id).or_default() += 1;
        }
    }

    pub fn release(&mut self, id: NodeId, pod: &Pod, workload: Option<WorkloadId>) {
        self.count(id, pod, -1);
        self.gained_room.push(id);
        if let Some(bound_pods) = workload.and_then(|workload| self.bound_pods.get_mut(workload))
            && let Some(count) = bound_pods.remove(&id).filter(|count| *count > 1)
        {
            bound_pods.insert(id, count - 1);
        }
    }

    fn count(&mut self, id: NodeId, pod: &Pod, delta: i64) {
        let (info, resources, [cpu, memory]) = (&mut self.all[id], &mut self.resources[id], scored_requests(pod));
        info.free.add(&pod.shape.requests, -delta);
        resources.copy_from(info);
        resources.scored =
            [resources.scored[0].saturating_add(cpu * delta), resources.scored[1].saturating_add(memory * delta)];
    }

    /// Whether any schedulable node has the requested CPU and memory, and room for one more pod.
    pub(super) fn has_room(&self, asked: &Resources) -> bool {
        self.resources.iter().any(|resources| resources.has_room(asked))
    }

    /// The most free CPU, and the most free memory, of any of these nodes.
    pub(super) fn most_room(&self, node_ids: &[NodeId]) -> [i64; 2] {
        let free = node_ids.iter().map(|&id| self.resources[id].free);
        free.fold([0; 2], |[cpu, memory], free| [cpu.max(free[0]), memory.max(free[1])])
    }

    pub fn bound_pods(&self, workload: WorkloadId) -> Option<&FxHashMap<NodeId, u32>> {
        self.bound_pods.get(workload)
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn take_gained_room(&mut self) -> Vec<NodeId> {
        self.gained_room.sort_unstable();
        self.gained_room.dedup();
        std::mem::take(&mut self.gained_room)
    }

    pub(super) fn learn_topology(&mut self, snapshot: &Snapshot, key: &Str) {
        if !self.topologies.contains_key(key) {
            let mut topology = Topology::default();
            snapshot.nodes().for_each(|node| topology.set(key, self.by_name[&node.name], node));
            self.topologies.insert(key.clone(), topology);
        }
    }

    pub(super) fn topology(&self, key: &str) -> &Topology {
        &self.topologies[key]
    }

    /// Fills `found` with nodes that fit, among `only` if given. Like the scheduler, it stops at a share of a large
    /// cluster, and the next search goes on from there.
    pub(super) fn search(
        &mut self,
        snapshot: &Snapshot,
        pod: &Pod,
        only: Option<&[NodeId]>,
        cursor: &mut usize,
        allows: impl Fn(&NodeInfos, NodeId) -> bool,
        found: &mut Vec<NodeId>,
    ) {
        let (placement, nodes, id_count) = (&pod.shape.placement, self.by_name.len(), self.all.len());
        let address = Arc::as_ptr(placement) as usize;
        let mut verdicts = self.verdicts.remove(&address).map(|(_, known)| known).unwrap_or_default();
        verdicts.resize(id_count, None);
        let asked = &pod.shape.requests;
        let is_common = asked.storage == 0 && asked.extended().next().is_none();
        let enough = (nodes * 50usize.saturating_sub(nodes / 125).max(5) / 100).max(FEWEST_CANDIDATES);
        found.clear();
        let start = (*cursor).min(id_count);
        for step in 0..only.map_or(id_count, <[_]>::len) {
            let id = only
                .map_or(if start + step < id_count { start + step } else { start + step - id_count }, |only| {
                    only[step]
                });
            let admits = || snapshot.node(&self.all[id].name).is_some_and(|node| placement.admits(node));
            let fits = self.resources[id].has_room(asked)
                && (is_common || self.all[id].free.covers(asked))
                && *verdicts[id].get_or_insert_with(admits)
                && allows(self, id);
            if fits {
                found.push(id);
                if found.len() == enough {
                    break;
                }
            }
        }
        if only.is_none() {
            *cursor = found.get(enough - 1).map_or(start, |last| last + 1);
        }
        self.verdicts.insert(address, (placement.clone(), verdicts));
    }
}
