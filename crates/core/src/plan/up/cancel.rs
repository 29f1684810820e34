//! Cancels the booting machines of a rush that no pod needs any more.
//!
//! Short pods finish while machines boot, and the pending ones take their room. The last machines would then join to an
//! empty queue, and be paid for until the scale-down delays have passed.
//!
//! Only machines that we ordered for pods are cancelled, and only before they have a node. What we ordered is not
//! saved, so after a restart every machine joins.

use std::cmp::Reverse;
use std::time::Duration;

use super::placement::ScaleUp;
use crate::Time;
use crate::action::{Action, MachineDeletion, Purpose, RemovalReason};
use crate::memory::{PodOrders, Rush, Subject};
use crate::model::Machine;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::{Member, NodeGroup, NodeGroupId};
use crate::plan::repair;

/// So many machines booting for pods at once make a rush. Fewer would save too little to risk ordering them again.
const RUSH_MACHINES: u32 = 10;
/// The scheduler packs less tightly than the planner, so this many are left to join.
const SPARE_MACHINES: u32 = 1;
/// How long no machine has been ordered before any is cancelled, and how long machines must have been unneeded while
/// there is time to wait. Pods that are deleted and made again, as in a rollout, are back by then.
const QUIET: Duration = Duration::from_secs(30);
/// The scheduler has had time to bind a pod for which we see room.
const BINDING_TIME: Duration = Duration::from_secs(15);
/// Each costs a placement of all pods, and a write. The next pass goes on.
const MOST_AT_ONCE: u32 = 25;

impl<'a> ScaleUp<'_, 'a> {
    /// Runs once this pass has ordered its nodes. The cancelled machines leave the simulated cluster, so that no later
    /// step counts on their room.
    pub(super) fn cancel_unneeded(&mut self, builder: &mut PlanBuilder) {
        let cluster = self.cluster;
        if cluster.is_unsynced() {
            return;
        }
        let Some(mut rush) = self.follow_orders(builder) else { return };
        let may_cancel = cluster.config.scale_down.enabled
            && cluster.hold.is_none()
            && cluster.snapshot.unsynced().next().is_none()
            && builder.reached(rush.last_order + QUIET);
        let unneeded = if may_cancel { self.unneeded_machines(builder) } else { 0 };
        let (all_along, since) = rush.unneeded.map_or((unneeded, builder.now), |(count, at)| (count.min(unneeded), at));
        rush.unneeded = (unneeded > 0).then_some((all_along, since));
        if unneeded > 0 {
            let candidates = self.candidates(builder);
            let is_urgent = candidates.first().is_some_and(|(_, newest)| self.joins_soon(newest, builder));
            let count = if is_urgent { unneeded } else { all_along };
            if is_urgent || builder.reached(since + QUIET) {
                let cancelled = self.cancel(candidates, count.min(MOST_AT_ONCE), builder);
                rush.unneeded = (0 < cancelled && cancelled < count).then(|| (count - cancelled, since));
            }
        }
        builder.memory.rush = Some(rush);
    }

    /// Notes this pass's orders for pods, and forgets those that have ended. Returns the rush, if there is one.
    fn follow_orders(&self, builder: &mut PlanBuilder) -> Option<Rush> {
        let (now, earlier) = (builder.now, builder.memory.rush.take());
        let (known, mut booting, mut has_ordered) = (std::mem::take(&mut builder.memory.pod_orders), 0, false);
        for (node_group, added) in self.cluster.node_groups.iter().zip(&self.new_nodes.counts) {
            let id = &node_group.object.id;
            let order = builder.actions.iter().find_map(|action| match action {
                Action::Grow { resize, purpose: Purpose::Pods { .. }, .. } if resize.group == *id => Some(resize.to),
                _ => None,
            });
            // Machines do not tell who asked for them, so once the group has grown for another reason, all of them stay.
            let is_ours = |orders: &&PodOrders| node_group.booting > 0 && node_group.replicas <= orders.replicas;
            let Some(since) = known.get(id).filter(is_ours).map(|orders| orders.since).or(order.map(|_| now)) else {
                continue;
            };
            // A cancellation that is under way may yet fail.
            let replicas = order.unwrap_or(node_group.replicas.max(node_group.object.replicas));
            builder.memory.pod_orders.insert(id.clone(), PodOrders { since, replicas });
            booting += node_group.booting + added;
            has_ordered |= order.is_some();
        }
        let rush = earlier.filter(|_| !has_ordered).unwrap_or(Rush { last_order: now, unneeded: None });
        (booting >= RUSH_MACHINES || (booting > 0 && earlier.is_some())).then_some(rush)
    }

    /// How many booting machines are without a pod, beyond those that are kept to spare.
    fn unneeded_machines(&self, builder: &PlanBuilder) -> u32 {
        let mut empty = 0;
        for (id, node_group) in self.cluster.node_groups.iter().enumerate() {
            if builder.memory.pod_orders.contains_key(&node_group.object.id) {
                let booting =
                    self.upcoming[id].iter().rev().skip(self.ordered_now(id).len()).take(node_group.booting as usize);
                empty += booting.filter(|&&node_id| self.sim.nodes()[node_id].promised == 0).count() as u32;
            }
        }
        empty.saturating_sub(SPARE_MACHINES + self.refused_pods(builder))
    }

    /// The pods that we place on existing nodes and the scheduler does not. Each may need a machine after all.
    fn refused_pods(&self, builder: &PlanBuilder) -> u32 {
        let is_refused = |uid| {
            let dispute = builder.memory.disputes.get(uid);
            dispute.is_some_and(|dispute| dispute.believed.is_some() || builder.now >= dispute.since + BINDING_TIME)
        };
        let classes = self.classes.iter().zip(&self.placements_by_class);
        let disputed = classes.filter(|(class, _)| class.pods.iter().any(|pod| is_refused(&pod.uid)));
        let placements = disputed.flat_map(|(_, placements)| &placements.on_nodes);
        placements.filter(|(node_id, _)| *node_id < self.cluster.nodes.len()).map(|(_, pods)| *pods as u32).sum()
    }

    /// The machines that may be cancelled, those furthest from joining first.
    fn candidates(&self, builder: &mut PlanBuilder) -> Vec<(NodeGroupId, &'a Machine)> {
        let mut candidates = Vec::new();
        for (id, node_group) in self.cluster.node_groups.iter().enumerate() {
            let Some(&orders) = builder.memory.pod_orders.get(&node_group.object.id) else { continue };
            if !may_shrink(node_group) || builder.is_busy(&Subject::Group(node_group.object.id.clone())) {
                continue;
            }
            for &Member { machine, node } in &node_group.members {
                let is_booting = node.is_none() && machine.node.is_none() && !machine.paused;
                if is_booting && orders.made(machine) && !builder.is_busy(&Subject::Machine(machine.uid.clone())) {
                    candidates.push((id, machine));
                }
            }
        }
        candidates.sort_by_key(|(_, machine)| (machine.provider_id.is_some(), Reverse(machine.created), &machine.id));
        candidates
    }

    /// Whether the machine may have joined before a wait is over, by the shortest boot among the rush's nodes.
    fn joins_soon(&self, machine: &Machine, builder: &mut PlanBuilder) -> bool {
        let mut soonest = None::<Time>;
        for node_group in &self.cluster.node_groups {
            let Some(&orders) = builder.memory.pod_orders.get(&node_group.object.id) else { continue };
            let ours = node_group.members.iter().filter(|member| orders.made(member.machine));
            let boots = ours.filter_map(|m| Some(self.cluster.nodes[m.node?].created.since(m.machine.created)));
            soonest = soonest.into_iter().chain(boots.map(|boot| machine.created + boot)).min();
        }
        soonest.is_some_and(|at| builder.reached(at - QUIET))
    }

    /// Cancels up to `most` of the candidates, each only if every pod keeps a place without it. Returns how many.
    fn cancel(&mut self, candidates: Vec<(NodeGroupId, &Machine)>, most: u32, builder: &mut PlanBuilder) -> u32 {
        let node_groups = &self.cluster.node_groups;
        let placed: Vec<_> = self.placements_by_class.iter().map(|placements| placements.placed).collect();
        let (mut chosen, mut is_needed) = (vec![Vec::new(); node_groups.len()], vec![false; node_groups.len()]);
        for (id, machine) in candidates {
            let node_group = &node_groups[id];
            let over_minimum = node_group.replicas.saturating_sub(node_group.min);
            if is_needed[id] || self.cancelled[id] >= over_minimum.min(node_group.booting) {
                continue;
            }
            self.cancelled[id] += 1;
            self.place_again();
            is_needed[id] = self.placements_by_class.iter().zip(&placed).any(|(now, before)| now.placed < *before);
            if is_needed[id] {
                self.cancelled[id] -= 1;
                continue;
            }
            let (machine, uid) = (machine.id.clone(), machine.uid.clone());
            chosen[id].push(MachineDeletion { machine, uid, node: None, cause: RemovalReason::Cancelled });
            if self.cancelled.iter().sum::<u32>() == most {
                break;
            }
        }
        for (id, machines) in chosen.into_iter().enumerate() {
            if !repair::delete(&node_groups[id], machines, builder) {
                self.cancelled[id] = 0;
            }
        }
        self.place_again();
        self.cancelled.iter().sum()
    }
}

/// Whether lowering the replicas would delete the machines that we choose, and no other.
fn may_shrink(node_group: &NodeGroup<'_>) -> bool {
    !node_group.object.options.keeps_booting_machines
        && node_group.is_settled()
        && !node_group.rollout
        && node_group.failed.is_empty()
        && !node_group.members.iter().any(|member| member.machine.goes_first())
}
