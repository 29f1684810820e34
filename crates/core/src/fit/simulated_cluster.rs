//! The nodes of one pass, real and planned, with a log of moves that can be rolled back.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::classes::{NodeClassId, NodeClasses};
use super::demand::{DemandId, Demands};
use super::devices::Allocations;
use super::needs::Needs;
use super::topology::Topology;
use crate::model::*;
use crate::report::Template;
use crate::snapshot::NodeEntry;
use crate::{Load, Snapshot};

/// Real nodes come first, in name order.
pub type NodeId = usize;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Here,
    /// Tainted and without pods, but still a domain of spread constraints.
    Vacated,
    Gone,
}

pub struct NodeInfo<'a> {
    pub node: &'a Node,
    /// Set for a node that does not exist yet.
    pub template: Option<&'a Arc<Template>>,
    pub free: Resources,
    /// Whether a search may put pods here.
    pub takes_pods: bool,
    /// Pods placed here in this pass.
    pub promised: i64,
    pub(super) presence: Presence,
    pub(super) class: NodeClassId,
    /// Of a real node, interned.
    pub(super) hostname: Option<&'a Str>,
    pub(super) load: &'a Load,
    /// Few pods ask, so it is found when first needed.
    in_use: OnceCell<Box<InUse<'a>>>,
}

/// A node's host ports and volumes.
pub(super) struct InUse<'a> {
    pub ports: Vec<&'a HostPort>,
    pub attach_limits: &'a [(Str, i64)],
    /// The drivers of volumes attached by simulated placements.
    pub attaching: Vec<&'a Str>,
    /// The claims that bound pods use, each with its driver.
    pub attached: BTreeMap<&'a ObjectKey, &'a Str>,
}

impl<'a> NodeInfo<'a> {
    fn new(node: &'a Node, class: NodeClassId, load: &'a Load, free: Resources, cordoned: bool) -> Self {
        NodeInfo {
            node,
            template: None,
            free,
            takes_pods: !cordoned && load.unreadable == 0,
            promised: 0,
            presence: Presence::Here,
            class,
            hostname: None,
            load,
            in_use: OnceCell::new(),
        }
    }

    fn free_resources(&self) -> FreeResources {
        let free = |amount: i64| if self.takes_pods { amount.max(0) } else { -1 };
        let Resources { milli_cpu, memory, pods, .. } = self.free;
        FreeResources { milli_cpu: free(milli_cpu), memory: free(memory), pods: free(pods), class: self.class }
    }

    pub(super) fn in_use(&self, snapshot: &'a Snapshot, cutoff: i32) -> &InUse<'a> {
        self.in_use.get_or_init(|| {
            let (pods, attach_limits) = match self.template {
                Some(template) => (&template.daemons, Some(&template.attach_limits)),
                None => (&self.load.pods, snapshot.attach_limits.get(&self.node.name).map(|limits| &limits.0)),
            };
            let counted = pods.iter().filter(|pod| self.template.is_some() || !pod.is_expendable(cutoff));
            let keys = self.load.pods.iter().flat_map(|pod| pod.claims.iter().map(|name| pod.key.sibling(name)));
            let driver = |claim: &'a Claim| match &claim.volume {
                Some(volume) => snapshot.volumes.get(volume)?.driver.as_ref(),
                None => snapshot.storage_classes.get(claim.class.as_ref()?)?.provisioner.as_ref(),
            };
            let claims = keys.filter_map(|key| snapshot.claims.get_key_value(&key));
            Box::new(InUse {
                ports: counted.flat_map(|pod| &pod.shape.ports).collect(),
                attach_limits: attach_limits.map_or(&[], Vec::as_slice),
                attaching: Vec::new(),
                attached: claims.filter_map(|(key, claim)| Some((key, driver(claim)?))).collect(),
            })
        })
    }
}

impl<'a> InUse<'a> {
    /// The driver of each volume that is needed and not attached here already.
    pub fn to_attach(&self, needs: &Needs<'a>) -> impl Iterator<Item = &'a Str> {
        let is_attached = move |claim| self.attached.contains_key(claim);
        let missing = needs.attachments.iter().filter(move |volume| !volume.shared.is_some_and(is_attached));
        missing.map(|volume| volume.driver)
    }
}

/// The part of a [`NodeInfo`] that settles most searches, packed so that thousands stay in the CPU cache. A node that
/// is not `open` has -1 of everything.
#[derive(Clone, Copy)]
pub(super) struct FreeResources {
    pub milli_cpu: i64,
    pub memory: i64,
    pub pods: i64,
    pub class: NodeClassId,
}

#[derive(Clone, Copy)]
pub enum Move<'a> {
    Added {
        node_id: NodeId,
    },
    Removed {
        node_id: NodeId,
        took_pods: bool,
        /// Only its pods left.
        vacated: bool,
    },
    /// `count` pods like `pod`. Unless `forced`, they passed the filters.
    Placed {
        pod: &'a Arc<Pod>,
        demand: DemandId,
        node_id: NodeId,
        count: i64,
        forced: bool,
    },
}

pub struct SimulatedCluster<'a> {
    pub(super) snapshot: &'a Snapshot,
    pub(super) cutoff: i32,
    pub(super) node_infos: Vec<NodeInfo<'a>>,
    pub(super) free_resources: Vec<FreeResources>,
    classes: NodeClasses,
    pub(super) topology: Topology<'a>,
    pub(super) demands: Demands<'a>,
    pub(super) allocations: Allocations,
    moves: Vec<Move<'a>>,
}

impl<'a> SimulatedCluster<'a> {
    /// Pods with a priority under `cutoff` are left out, since they get preempted. They count only against pods that
    /// never preempt.
    pub fn new(snapshot: &'a Snapshot, cutoff: i32) -> Self {
        let mut classes = NodeClasses::default();
        let info = |NodeEntry { node, load, summary, .. }: &'a NodeEntry| {
            let mut free = summary.resources.allocatable.minus(&load.requested);
            if load.has_expendable(cutoff) {
                let expendable = load.pods.iter().filter(|pod| pod.is_expendable(cutoff));
                expendable.for_each(|pod| free.add(&pod.shape.requests, 1));
            }
            let info = NodeInfo::new(node, classes.of(&summary.class), load, free, summary.flags.cordoned);
            NodeInfo { hostname: summary.hostname.as_ref(), ..info }
        };
        let node_infos: Vec<_> = snapshot.node_entries().map(info).collect();
        SimulatedCluster {
            snapshot,
            cutoff,
            free_resources: node_infos.iter().map(NodeInfo::free_resources).collect(),
            node_infos,
            classes,
            topology: Topology::default(),
            demands: Demands::default(),
            allocations: Allocations::default(),
            moves: Vec::new(),
        }
    }

    pub fn nodes(&self) -> &[NodeInfo<'a>] {
        &self.node_infos
    }

    pub fn id_of(&self, node: &str) -> Option<NodeId> {
        self.snapshot.node_table.rank(self.snapshot.node_table.id(node)?)
    }

    /// Keeps searches away from a node for the rest of the pass.
    pub fn exclude(&mut self, node_id: NodeId) {
        self.node_infos[node_id].takes_pods = false;
        self.free_resources[node_id] = self.node_infos[node_id].free_resources();
    }

    /// Adds a node made from a template, with its DaemonSet pods.
    pub fn add(&mut self, template: &'a Arc<Template>) -> NodeId {
        let id = self.node_infos.len();
        let (node, class) = (&template.node, self.classes.of(template));
        let mut info = NodeInfo::new(node, class, self.snapshot.load(""), template.free.clone(), node.cordoned);
        info.template = Some(template);
        self.topology.push_node(id, &info);
        self.free_resources.push(info.free_resources());
        self.node_infos.push(info);
        self.count_daemons(template, id, 1);
        self.moves.push(Move::Added { node_id: id });
        id
    }

    fn count_daemons(&mut self, template: &Template, node_id: NodeId, delta: i32) {
        if self.snapshot.has_topology() {
            template.daemons.iter().for_each(|pod| self.topology.place(pod, node_id, delta));
        }
    }

    /// Removes a real node, with its pods. Nothing may have been placed on it.
    pub fn remove(&mut self, node_id: NodeId) {
        self.take_off(node_id, Presence::Gone);
    }

    /// Removes a real node's pods. The node outlives its drain, so the scheduler will place their replacements while it
    /// is an empty domain, which holds a spread constraint's minimum at zero.
    pub fn vacate(&mut self, node_id: NodeId) {
        self.take_off(node_id, Presence::Vacated);
    }

    fn take_off(&mut self, node_id: NodeId, presence: Presence) {
        debug_assert!(self.node_infos[node_id].presence == Presence::Here && self.node_infos[node_id].promised == 0);
        self.moves.push(Move::Removed {
            node_id,
            took_pods: self.node_infos[node_id].takes_pods,
            vacated: presence == Presence::Vacated,
        });
        self.set_presence(node_id, presence, false);
    }

    fn set_presence(&mut self, id: NodeId, presence: Presence, takes_pods: bool) {
        let info = &mut self.node_infos[id];
        let before = std::mem::replace(&mut info.presence, presence);
        info.takes_pods = takes_pods;
        self.free_resources[id] = info.free_resources();
        if self.snapshot.has_topology() {
            let pods = info.load.pods.iter().map(|pod| (&**pod, pod.is_expendable(self.cutoff)));
            self.topology.count_node(id, pods, before, presence);
        }
    }

    /// Places `count` pods that share `pod`'s identity and demand. The caller has checked that they fit.
    pub fn place(&mut self, pod: &'a Arc<Pod>, demand: DemandId, node_id: NodeId, count: i64) {
        self.occupy(pod, demand, node_id, count);
        self.moves.push(Move::Placed { pod, demand, node_id, count, forced: false });
    }

    /// Places a pod where the scheduler has already decided that it goes.
    pub fn force(&mut self, pod: &'a Arc<Pod>, node_id: NodeId) {
        let demand = self.demand(pod);
        self.occupy(pod, demand, node_id, 1);
        self.moves.push(Move::Placed { pod, demand, node_id, count: 1, forced: true });
    }

    fn occupy(&mut self, pod: &'a Pod, demand: DemandId, id: NodeId, count: i64) {
        if self.claims_devices(demand) {
            self.hold_devices(demand, id, count);
        }
        let (info, demand) = (&mut self.node_infos[id], &self.demands[demand]);
        info.free.add(&demand.requests, -count);
        info.promised += count;
        self.free_resources[id] = info.free_resources();
        let ports = &pod.shape.ports;
        if !ports.is_empty() || !demand.needs.attachments.is_empty() {
            let attachments = Vec::from_iter(info.in_use(self.snapshot, self.cutoff).to_attach(&demand.needs));
            let in_use = info.in_use.get_mut().expect("it was just read");
            if count > 0 {
                in_use.ports.extend(ports);
                in_use.attaching.extend(attachments.iter().cycle().take(attachments.len() * count as usize));
            } else {
                in_use.ports.truncate(in_use.ports.len() - ports.len());
                in_use.attaching.truncate(in_use.attaching.len() - attachments.len() * -count as usize);
            }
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
                Move::Placed { pod, demand, node_id, count, .. } => self.occupy(pod, demand, node_id, -count),
                Move::Removed { node_id, took_pods, .. } => self.set_presence(node_id, Presence::Here, took_pods),
                Move::Added { node_id } => {
                    if let Some(template) = self.node_infos.pop().and_then(|added| added.template) {
                        self.count_daemons(template, node_id, -1);
                    }
                    self.free_resources.pop();
                    self.topology.pop_node(node_id);
                }
            }
        }
    }
}
