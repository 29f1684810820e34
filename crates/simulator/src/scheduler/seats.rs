//! The scheduler's table of nodes and their free room.

use std::ops::Index;
use std::sync::Arc;

use bellows_core::Snapshot;
use bellows_core::model::{Effect, MIB, Node, Placement, Pod, Resources, Str, Taint, keys};
use rustc_hash::FxHashMap;

use super::WorkloadId;

pub(crate) type SeatId = usize;

/// What scoring takes a pod to ask for when it asks for nothing.
const NOMINAL_REQUESTS: [i64; 2] = [100, 200 * MIB];
const FEWEST_CANDIDATES: usize = 100;

#[derive(Default)]
pub(crate) struct Seat {
    pub name: Str,
    pub free: Resources,
    /// An injected fault: no pod is placed here, whatever the filters say.
    pub refuses: bool,
    allocatable: Resources,
    pub(super) soft_taints: Vec<Taint>,
}

/// What a search and the scores read of every seat, packed so that thousands stay in the cache. Pairs are CPU and memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Gauge {
    pub size: [i64; 2],
    pub free: [i64; 2],
    /// In use, with nominal requests filled in.
    pub scored: [i64; 2],
    free_pods: i64,
    open: bool,
    pub has_soft_taints: bool,
}

impl Gauge {
    fn has_room(&self, asked: &Resources) -> bool {
        let covers = |free: i64, asked: i64| asked <= free.max(0);
        self.open
            & covers(self.free[0], asked.milli_cpu)
            & covers(self.free[1], asked.memory)
            & covers(self.free_pods, asked.pods)
    }

    fn follow(&mut self, Seat { free, allocatable, .. }: &Seat) {
        (self.size, self.free) = ([allocatable.milli_cpu, allocatable.memory], [free.milli_cpu, free.memory]);
        self.free_pods = free.pods;
    }
}

#[derive(Default)]
pub(crate) struct Seats {
    all: Vec<Seat>,
    pub(super) gauges: Vec<Gauge>,
    vacant: Vec<SeatId>,
    by_name: FxHashMap<Str, SeatId>,
    loosened: Vec<SeatId>,
    /// By the placement's address, which the `Arc` keeps from being reused: whether it admits each seat, once asked.
    verdicts: FxHashMap<usize, (Arc<Placement>, Vec<Option<bool>>)>,
    topologies: FxHashMap<Str, Topology>,
    /// How many pods of each workload are on each seat.
    residents: Vec<FxHashMap<SeatId, u32>>,
}

/// The domains of one topology key, numbered from zero.
#[derive(Default)]
pub(super) struct Topology {
    pub of_seat: Vec<Option<u32>>,
    pub count: usize,
    ids: FxHashMap<Str, u32>,
}

impl Topology {
    fn set(&mut self, key: &str, seat: SeatId, node: &Node) {
        // Host names never repeat, so numbering them would leak.
        let domain = node.labels.get(key).map(|value| {
            let next = self.ids.len() as u32;
            if key == keys::HOSTNAME { seat as u32 } else { *self.ids.entry(value.clone()).or_insert(next) }
        });
        self.of_seat.resize(self.of_seat.len().max(seat + 1), None);
        self.of_seat[seat] = domain;
        self.count = self.count.max(domain.map_or(0, |domain| domain as usize + 1));
    }
}

pub(super) fn scored_requests(pod: &Pod) -> [i64; 2] {
    let asked = [pod.shape.requests.milli_cpu, pod.shape.requests.memory];
    [0, 1].map(|resource| if asked[resource] == 0 { NOMINAL_REQUESTS[resource] } else { asked[resource] })
}

impl Index<SeatId> for Seats {
    type Output = Seat;

    fn index(&self, id: SeatId) -> &Seat {
        &self.all[id]
    }
}

impl Seats {
    pub fn id_of(&self, node: &str) -> Option<SeatId> {
        self.by_name.get(node).copied()
    }

    pub fn set_refusing(&mut self, node: &Node, refuses: bool) {
        if let Some(id) = self.id_of(&node.name).filter(|&id| self.all[id].refuses != refuses) {
            self.all[id].refuses = refuses;
            self.put(node);
        }
    }

    pub fn put(&mut self, node: &Node) {
        let id = *self.by_name.entry(node.name.clone()).or_insert_with(|| self.vacant.pop().unwrap_or(self.all.len()));
        self.all.resize_with(self.all.len().max(id + 1), Seat::default);
        self.gauges.resize(self.all.len(), Gauge::default());
        let (seat, gauge) = (&mut self.all[id], &mut self.gauges[id]);
        seat.free.add(&node.allocatable.minus(&seat.allocatable), 1);
        (seat.name, seat.allocatable) = (node.name.clone(), node.allocatable.clone());
        seat.soft_taints = node.taints.iter().filter(|t| t.effect == Effect::PreferNoSchedule).cloned().collect();
        (gauge.open, gauge.has_soft_taints) = (!node.cordoned && !seat.refuses, !seat.soft_taints.is_empty());
        gauge.follow(seat);
        self.verdicts.retain(|_, (placement, _)| Arc::strong_count(placement) > 1);
        self.verdicts.values_mut().filter_map(|(_, known)| known.get_mut(id)).for_each(|verdict| *verdict = None);
        self.topologies.iter_mut().for_each(|(key, topology)| topology.set(key, id, node));
        self.loosened.push(id);
    }

    /// Its pods must have been released.
    pub fn remove(&mut self, node: &str) {
        if let Some(id) = self.by_name.remove(node) {
            (self.all[id], self.gauges[id]) = Default::default();
            self.vacant.push(id);
            self.loosened.push(id);
        }
    }

    pub fn take(&mut self, id: SeatId, pod: &Pod, workload: Option<WorkloadId>) {
        self.count(id, pod, 1);
        if let Some(workload) = workload {
            self.residents.resize_with(self.residents.len().max(workload + 1), FxHashMap::default);
            *self.residents[workload].entry(id).or_default() += 1;
        }
    }

    pub fn release(&mut self, id: SeatId, pod: &Pod, workload: Option<WorkloadId>) {
        self.count(id, pod, -1);
        self.loosened.push(id);
        if let Some(residents) = workload.and_then(|workload| self.residents.get_mut(workload))
            && let Some(count) = residents.remove(&id).filter(|count| *count > 1)
        {
            residents.insert(id, count - 1);
        }
    }

    fn count(&mut self, id: SeatId, pod: &Pod, delta: i64) {
        let (seat, gauge, [cpu, memory]) = (&mut self.all[id], &mut self.gauges[id], scored_requests(pod));
        seat.free.add(&pod.shape.requests, -delta);
        gauge.follow(seat);
        gauge.scored = [gauge.scored[0].saturating_add(cpu * delta), gauge.scored[1].saturating_add(memory * delta)];
    }

    /// Whether any seat has the CPU, memory and pod that are asked for.
    pub(super) fn has_room(&self, asked: &Resources) -> bool {
        self.gauges.iter().any(|gauge| gauge.has_room(asked))
    }

    pub fn residents(&self, workload: WorkloadId) -> Option<&FxHashMap<SeatId, u32>> {
        self.residents.get(workload)
    }

    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn take_loosened(&mut self) -> Vec<SeatId> {
        self.loosened.sort_unstable();
        self.loosened.dedup();
        std::mem::take(&mut self.loosened)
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

    /// Fills `found` with seats that fit, among `only` if given. Like the scheduler, it stops at a share of a large
    /// cluster, and the next search goes on from there.
    pub(super) fn search(
        &mut self,
        snapshot: &Snapshot,
        pod: &Pod,
        only: Option<&[SeatId]>,
        cursor: &mut usize,
        allows: impl Fn(&Seats, SeatId) -> bool,
        found: &mut Vec<SeatId>,
    ) {
        let (placement, nodes, seats) = (&pod.shape.placement, self.by_name.len(), self.all.len());
        let address = Arc::as_ptr(placement) as usize;
        let mut verdicts = self.verdicts.remove(&address).map(|(_, known)| known).unwrap_or_default();
        verdicts.resize(seats, None);
        let asked = &pod.shape.requests;
        let is_common = asked.storage == 0 && asked.extended().next().is_none();
        let mut fits = |id: &SeatId| {
            let seat = &self.all[*id];
            let admits = || snapshot.node(&seat.name).is_some_and(|node| placement.admits(node));
            self.gauges[*id].has_room(asked)
                && (is_common || seat.free.covers(asked))
                && *verdicts[*id].get_or_insert_with(admits)
                && allows(self, *id)
        };
        let enough = (nodes * 50usize.saturating_sub(nodes / 125).max(5) / 100).max(FEWEST_CANDIDATES);
        found.clear();
        let start = (*cursor).min(seats);
        let mut try_seat = |id: SeatId| {
            if fits(&id) {
                found.push(id);
            }
            found.len() < enough
        };
        if let Some(only) = only {
            only.iter().copied().all(&mut try_seat);
        } else {
            (start..seats).chain(0..start).all(&mut try_seat);
            *cursor = found.get(enough - 1).map_or(start, |last| last + 1);
        }
        self.verdicts.insert(address, (placement.clone(), verdicts));
    }
}
