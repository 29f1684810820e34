//! The scheduler's table of nodes and their free room.

use std::cell::OnceCell;
use std::ops::Index;
use std::sync::Arc;

use bellows_core::Snapshot;
use bellows_core::fit::{self, SimulatedCluster};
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
    is_schedulable: bool,
    allocatable: Resources,
    scored: [i64; 2],
    pub(super) soft_taints: Vec<Taint>,
}

/// Free CPU, memory and pods, packed so that a search of thousands of nodes stays in the CPU cache. A node that takes
/// no pods has -1 of each.
#[derive(Clone, Copy)]
struct Room([i64; 3]);

impl Room {
    const NONE: Room = Room([-1; 3]);

    fn covers(&self, asked: &Resources) -> bool {
        (asked.milli_cpu <= self.0[0]) & (asked.memory <= self.0[1]) & (asked.pods <= self.0[2])
    }
}

/// What the scores read of a node. Pairs are CPU and memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Usage {
    pub size: [f64; 2],
    pub requested: [f64; 2],
    /// With nominal requests filled in.
    pub scored: [f64; 2],
    pub soft_taints: usize,
}

#[derive(Default)]
pub(crate) struct NodeInfos {
    all: Vec<NodeInfo>,
    rooms: Vec<Room>,
    pub(super) usage: Vec<Usage>,
    /// How many nodes have a pod with nominal requests, and how many a soft taint.
    with_nominal_requests: usize,
    with_soft_taints: usize,
    /// Each node's id in a simulated cluster, once asked. They change as nodes come and go.
    simulated_ids: Vec<OnceCell<Option<fit::NodeId>>>,
    unused_ids: Vec<NodeId>,
    by_name: FxHashMap<Str, NodeId>,
    gained_room: Vec<NodeId>,
    /// By the placement's address, which the `Arc` keeps from being reused: whether it admits each node, once asked.
    verdicts: FxHashMap<usize, (Arc<Placement>, Vec<Option<bool>>)>,
    topologies: FxHashMap<Str, Topology>,
    /// How many pods of each workload are on each node.
    bound_pods: Vec<FxHashMap<NodeId, u32>>,
}

/// The domains of one topology key, numbered from one. Zero stands for a node without the key.
#[derive(Default)]
pub(super) struct Topology {
    pub of_node: Vec<u32>,
    pub count: usize,
    ids: FxHashMap<Str, u32>,
}

impl Topology {
    fn set(&mut self, key: &str, node_id: NodeId, node: &Node) {
        // Host names never repeat, so numbering them would leak.
        let domain = node.labels.get(key).map_or(0, |value| {
            let next = self.ids.len() as u32;
            1 + if key == keys::HOSTNAME { node_id as u32 } else { *self.ids.entry(value.clone()).or_insert(next) }
        });
        self.of_node.resize(self.of_node.len().max(node_id + 1), 0);
        self.of_node[node_id] = domain;
        self.count = self.count.max(domain as usize + 1);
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
        let id = *self.by_name.entry(node.name.clone()).or_insert_with(|| {
            self.simulated_ids.clear();
            self.unused_ids.pop().unwrap_or(self.all.len())
        });
        self.all.resize_with(self.all.len().max(id + 1), NodeInfo::default);
        let info = &mut self.all[id];
        info.free.add(&node.allocatable.minus(&info.allocatable), 1);
        (info.name, info.allocatable) = (node.name.clone(), node.allocatable.clone());
        info.soft_taints = node.taints.iter().filter(|t| t.effect == Effect::PreferNoSchedule).cloned().collect();
        info.is_schedulable = !node.cordoned && !info.refuses;
        self.pack(id);
        self.verdicts.retain(|_, (placement, _)| Arc::strong_count(placement) > 1);
        self.verdicts.values_mut().filter_map(|(_, known)| known.get_mut(id)).for_each(|verdict| *verdict = None);
        self.topologies.iter_mut().for_each(|(key, topology)| topology.set(key, id, node));
        self.gained_room.push(id);
    }

    /// Its pods must have been released.
    pub fn remove(&mut self, node: &str) {
        if let Some(id) = self.by_name.remove(node) {
            self.all[id] = NodeInfo::default();
            self.pack(id);
            self.simulated_ids.clear();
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
        let (info, [cpu, memory]) = (&mut self.all[id], scored_requests(pod));
        info.free.add(&pod.shape.requests, -delta);
        info.scored = [info.scored[0].saturating_add(cpu * delta), info.scored[1].saturating_add(memory * delta)];
        self.pack(id);
    }

    fn pack(&mut self, id: NodeId) {
        let NodeInfo { free, allocatable, scored, is_schedulable, soft_taints, .. } = &self.all[id];
        self.rooms.resize(self.all.len(), Room::NONE);
        self.usage.resize(self.all.len(), Usage::default());
        let room = Room([free.milli_cpu, free.memory, free.pods].map(|free| free.max(0)));
        self.rooms[id] = if *is_schedulable { room } else { Room::NONE };
        let pairs = [(allocatable.milli_cpu, free.milli_cpu), (allocatable.memory, free.memory)];
        let new = Usage {
            size: pairs.map(|(size, _)| size.max(1) as f64),
            requested: pairs.map(|(size, free)| size.saturating_sub(free) as f64),
            scored: scored.map(|amount| amount as f64),
            soft_taints: soft_taints.len(),
        };
        let old = std::mem::replace(&mut self.usage[id], new);
        let recount = |count: usize, has: fn(&Usage) -> bool| count + usize::from(has(&new)) - usize::from(has(&old));
        self.with_nominal_requests = recount(self.with_nominal_requests, |usage| usage.scored != usage.requested);
        self.with_soft_taints = recount(self.with_soft_taints, |usage| usage.soft_taints > 0);
    }

    pub(super) fn has_nominal_requests(&self) -> bool {
        self.with_nominal_requests > 0
    }

    pub(super) fn has_soft_taints(&self) -> bool {
        self.with_soft_taints > 0
    }

    /// Whether the node is schedulable, and has the requested CPU and memory and room for one more pod.
    pub(super) fn has_room(&self, id: NodeId, asked: &Resources) -> bool {
        self.rooms[id].covers(asked)
    }

    /// Makes room for the answers of [`NodeInfos::simulated_id`].
    pub(super) fn simulate<'a>(&mut self, snapshot: &'a Snapshot) -> SimulatedCluster<'a> {
        self.simulated_ids.resize(self.all.len(), OnceCell::new());
        SimulatedCluster::new(snapshot, i32::MIN)
    }

    pub(super) fn simulated_id(&self, sim: &SimulatedCluster<'_>, id: NodeId) -> Option<fit::NodeId> {
        *self.simulated_ids[id].get_or_init(|| sim.id_of(&self.all[id].name))
    }

    /// The most free CPU, and the most free memory, of any of these nodes.
    pub(super) fn most_room(&self, node_ids: &[NodeId]) -> [i64; 2] {
        let free = node_ids.iter().map(|&id| self.rooms[id].0);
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
        let (start, mut count) = ((*cursor).min(id_count), 0);
        let steps = only.map_or(id_count, <[_]>::len);
        found.resize(enough.min(steps), 0);
        let (rooms, slots) = (&self.rooms[..id_count], &mut found[..]);
        for step in 0..steps {
            let next = if start + step < id_count { start + step } else { start + step - id_count };
            let id = only.map_or(next, |only| only[step]);
            let admits = || snapshot.node(&self.all[id].name).is_some_and(|node| placement.admits(node));
            let fits = rooms[id].covers(asked)
                && (is_common || self.all[id].free.covers(asked))
                && *verdicts[id].get_or_insert_with(admits)
                && allows(self, id);
            slots[count] = id;
            count += usize::from(fits);
            if count == enough {
                *cursor = only.map_or(id + 1, |_| *cursor);
                break;
            }
        }
        found.truncate(count);
        self.verdicts.insert(address, (placement.clone(), verdicts));
    }
}
