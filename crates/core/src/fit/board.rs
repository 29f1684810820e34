//! The nodes of one pass, real and planned, with a log of moves that can be rolled back.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::demand::{DemandId, Demands};
use super::devices::Allocations;
use super::looks::{Look, Looks};
use super::needs::Needs;
use super::topology::Topology;
use crate::model::*;
use crate::report::Template;
use crate::snapshot::Site;
use crate::{Load, Snapshot};

/// Real nodes come first, in name order.
pub type SlotId = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Here,
    /// Tainted and without pods, but still a domain of spread constraints.
    Vacated,
    Gone,
}

pub struct Slot<'a> {
    pub node: &'a Node,
    /// Set for a node that does not exist yet.
    pub template: Option<&'a Arc<Template>>,
    pub free: Resources,
    /// Whether a search may put pods here.
    pub open: bool,
    /// Pods placed here in this pass.
    pub promised: i64,
    pub(super) presence: Presence,
    pub(super) look: Look,
    /// Of a real node, interned.
    pub(super) hostname: Option<&'a Str>,
    pub(super) load: &'a Load,
    pub(super) ports: Vec<&'a HostPort>,
    pub(super) attach_limits: &'a [(Str, i64)],
    /// The drivers of volumes attached by trial placements.
    pub(super) attaching: Vec<&'a Str>,
    attached: OnceCell<BTreeMap<&'a ObjectKey, &'a Str>>,
}

impl<'a> Slot<'a> {
    fn new(node: &'a Node, look: Look, load: &'a Load, free: Resources, attach_limits: &'a [(Str, i64)]) -> Self {
        Slot {
            node,
            template: None,
            free,
            open: !node.cordoned && load.unreadable == 0,
            promised: 0,
            presence: Presence::Here,
            look,
            hostname: None,
            load,
            ports: Vec::new(),
            attach_limits,
            attaching: Vec::new(),
            attached: OnceCell::new(),
        }
    }

    fn gauge(&self) -> Gauge {
        let free = |amount: i64| if self.open { amount.max(0) } else { -1 };
        let Resources { milli_cpu, memory, pods, .. } = self.free;
        Gauge { milli_cpu: free(milli_cpu), memory: free(memory), pods: free(pods), look: self.look }
    }

    /// The claims that bound pods use, each with its driver.
    pub(super) fn attached(&self, snapshot: &'a Snapshot) -> &BTreeMap<&'a ObjectKey, &'a Str> {
        self.attached.get_or_init(|| {
            let pods = self.load.pods.iter();
            let keys = pods.flat_map(|pod| pod.claims.iter().map(|name| pod.key.sibling(name)));
            let driver = |claim: &'a Claim| match &claim.volume {
                Some(volume) => snapshot.volumes.get(volume)?.driver.as_ref(),
                None => snapshot.storage_classes.get(claim.class.as_ref()?)?.provisioner.as_ref(),
            };
            let claims = keys.filter_map(|key| snapshot.claims.get_key_value(&key));
            claims.filter_map(|(key, claim)| Some((key, driver(claim)?))).collect()
        })
    }

    /// The driver of each volume that is needed and not attached here already.
    pub(super) fn to_attach(&self, needs: &Needs<'a>, snapshot: &'a Snapshot) -> impl Iterator<Item = &'a Str> {
        let is_attached = move |claim| self.attached(snapshot).contains_key(claim);
        needs
            .attachments
            .iter()
            .filter(move |volume| !volume.shared.is_some_and(is_attached))
            .map(|volume| volume.driver)
    }
}

/// The part of a slot that settles most searches, packed so that thousands stay in the cache. A closed slot has -1 of
/// everything.
#[derive(Clone, Copy)]
pub(super) struct Gauge {
    pub milli_cpu: i64,
    pub memory: i64,
    pub pods: i64,
    pub look: Look,
}

#[derive(Clone, Copy)]
pub enum Move<'a> {
    Added {
        slot: SlotId,
    },
    Removed {
        slot: SlotId,
        was_open: bool,
        /// Only its pods left.
        vacated: bool,
    },
    /// `count` pods like `pod`. Unless `forced`, they passed the filters.
    Placed {
        pod: &'a Arc<Pod>,
        demand: DemandId,
        slot: SlotId,
        count: i64,
        forced: bool,
    },
}

pub struct Board<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) cutoff: i32,
    pub(super) slots: Vec<Slot<'a>>,
    pub(super) gauges: Vec<Gauge>,
    looks: Looks,
    pub(super) topology: Topology<'a>,
    pub(super) demands: Demands<'a>,
    pub(super) allocations: Allocations,
    moves: Vec<Move<'a>>,
}

impl<'a> Board<'a> {
    /// Pods with a priority under `cutoff` are left off the board, since they get preempted. Only pods that never
    /// preempt are held against them.
    pub fn new(snapshot: &'a Snapshot, cutoff: i32) -> Self {
        let mut looks = Looks::default();
        let slot = |Site { node, load, appearance, hostname, .. }: &'a Site| {
            let counted = || load.pods.iter().map(|pod| &**pod).filter(|pod| !pod.is_expendable(cutoff));
            let mut free = node.allocatable.minus(&load.requested);
            if load.has_expendable(cutoff) {
                let expendable = load.pods.iter().filter(|pod| pod.is_expendable(cutoff));
                expendable.for_each(|pod| free.add(&pod.shape.requests, 1));
            }
            let limits = snapshot.attach_limits.get(&node.name).map_or(&[][..], |limits| &limits.0);
            let mut slot = Slot::new(node, looks.of(appearance), load, free, limits);
            slot.hostname = hostname.as_ref();
            if load.port_users > 0 {
                slot.ports = counted().flat_map(|pod| &pod.shape.ports).collect();
            }
            slot
        };
        let slots: Vec<_> = snapshot.node_sites().map(slot).collect();
        Board {
            snapshot,
            cutoff,
            gauges: slots.iter().map(Slot::gauge).collect(),
            slots,
            looks,
            topology: Topology::default(),
            demands: Demands::default(),
            allocations: Allocations::default(),
            moves: Vec::new(),
        }
    }

    pub fn slots(&self) -> &[Slot<'a>] {
        &self.slots
    }

    pub fn slot_of(&self, node: &str) -> Option<SlotId> {
        self.snapshot.roster().rank(self.snapshot.sites.id(node)?)
    }

    /// Keeps searches away from a node for the rest of the pass.
    pub fn close(&mut self, slot: SlotId) {
        self.slots[slot].open = false;
        self.gauges[slot] = self.slots[slot].gauge();
    }

    /// The most free CPU, and the most free memory, of any of the slots.
    pub(super) fn most_room(&self, slots: &[SlotId]) -> [i64; 2] {
        let gauges = slots.iter().map(|&slot| &self.gauges[slot]);
        gauges.fold([-1; 2], |[cpu, memory], gauge| [cpu.max(gauge.milli_cpu), memory.max(gauge.memory)])
    }

    /// Adds a node made from a template, with its DaemonSet pods.
    pub fn add(&mut self, template: &'a Arc<Template>) -> SlotId {
        let id = self.slots.len();
        let mut slot = Slot::new(
            &template.node,
            self.looks.of(template),
            self.snapshot.load(""),
            template.free.clone(),
            &template.attach_limits,
        );
        slot.template = Some(template);
        slot.ports = template.daemons.iter().flat_map(|pod| &pod.shape.ports).collect();
        self.topology.push_slot(id, &slot);
        self.gauges.push(slot.gauge());
        self.slots.push(slot);
        self.count_daemons(template, id, 1);
        self.moves.push(Move::Added { slot: id });
        id
    }

    fn count_daemons(&mut self, template: &Template, slot: SlotId, delta: i32) {
        if self.snapshot.has_topology() {
            template.daemons.iter().for_each(|pod| self.topology.place(pod, slot, delta));
        }
    }

    /// Takes a real node off the board, with its pods. Nothing may have been placed on it.
    pub fn remove(&mut self, slot: SlotId) {
        self.take_off(slot, Presence::Gone);
    }

    /// Takes a real node's pods off the board. The node outlives its drain, so the scheduler will place their
    /// successors while it is an empty domain, which holds a spread constraint's minimum at zero.
    pub fn vacate(&mut self, slot: SlotId) {
        self.take_off(slot, Presence::Vacated);
    }

    fn take_off(&mut self, slot: SlotId, presence: Presence) {
        debug_assert!(self.slots[slot].presence == Presence::Here && self.slots[slot].promised == 0);
        self.moves.push(Move::Removed {
            slot,
            was_open: self.slots[slot].open,
            vacated: presence == Presence::Vacated,
        });
        self.set_presence(slot, presence, false);
    }

    fn set_presence(&mut self, id: SlotId, presence: Presence, open: bool) {
        let slot = &mut self.slots[id];
        let before = std::mem::replace(&mut slot.presence, presence);
        slot.open = open;
        self.gauges[id] = slot.gauge();
        if self.snapshot.has_topology() {
            let pods = slot.load.pods.iter().map(|pod| (&**pod, pod.is_expendable(self.cutoff)));
            self.topology.count_node(id, pods, before, presence);
        }
    }

    /// Places `count` pods that share `pod`'s identity and demand. The caller has checked that they fit.
    pub fn place(&mut self, pod: &'a Arc<Pod>, demand: DemandId, slot: SlotId, count: i64) {
        self.occupy(pod, demand, slot, count);
        self.moves.push(Move::Placed { pod, demand, slot, count, forced: false });
    }

    /// Places a pod where the scheduler has already decided that it goes.
    pub fn force(&mut self, pod: &'a Arc<Pod>, slot: SlotId) {
        let demand = self.demand(pod);
        self.occupy(pod, demand, slot, 1);
        self.moves.push(Move::Placed { pod, demand, slot, count: 1, forced: true });
    }

    fn occupy(&mut self, pod: &'a Pod, demand: DemandId, id: SlotId, count: i64) {
        if self.claims_devices(demand) {
            self.hold_devices(demand, id, count);
        }
        let (slot, demand) = (&mut self.slots[id], &self.demands[demand]);
        slot.free.add(&demand.requests, -count);
        slot.promised += count;
        self.gauges[id] = slot.gauge();
        let (ports, attachments) = (&pod.shape.ports, Vec::from_iter(slot.to_attach(&demand.needs, self.snapshot)));
        if count > 0 {
            slot.ports.extend(ports);
            slot.attaching.extend(attachments.iter().cycle().take(attachments.len() * count as usize));
        } else {
            slot.ports.truncate(slot.ports.len() - ports.len());
            slot.attaching.truncate(slot.attaching.len() - attachments.len() * -count as usize);
        }
        if self.snapshot.has_topology() {
            self.topology.place(pod, id, count as i32);
        }
    }

    pub fn moves(&self) -> &[Move<'a>] {
        &self.moves
    }

    /// A point to roll back to.
    pub fn checkpoint(&self) -> usize {
        self.moves.len()
    }

    pub fn roll_back(&mut self, checkpoint: usize) {
        for undone in self.moves.split_off(checkpoint).into_iter().rev() {
            match undone {
                Move::Placed { pod, demand, slot, count, .. } => self.occupy(pod, demand, slot, -count),
                Move::Removed { slot, was_open, .. } => self.set_presence(slot, Presence::Here, was_open),
                Move::Added { slot } => {
                    if let Some(template) = self.slots.pop().and_then(|added| added.template) {
                        self.count_daemons(template, slot, -1);
                    }
                    self.gauges.pop();
                    self.topology.pop_slot(slot);
                }
            }
        }
    }
}
