//! Chooses the next outdated nodes of each group, and orders their replacements.

use std::time::Duration;

use super::{group_of, replacements_in};
use crate::fit::NodeId;
use crate::memory::{Disruption, Phase, RotationOrder, Target};
use crate::plan::cluster_state::NodeGroupId;
use crate::plan::disruption::Planner;
use crate::plan::disruption::blockers::{Scope, When};
use crate::plan::up::{NewNodes, with_orders};
use crate::report::*;

pub(super) const SCOPE: Scope = Scope::before_start(false);
/// A node whose pods need more new ones than this is not replaced.
const MOST_FOR_ONE: usize = 16;
/// A trial looks at every node, so a pass makes only so many for a group, and one that fails is not repeated at once.
const MOST_TRIALS: usize = 8;
const TRIAL_GAP: Duration = Duration::from_mins(1);

/// Nodes of one group, and what it takes to replace them.
struct Batch {
    nodes: Vec<NodeId>,
    /// How many more nodes the group needs, beyond the replacements that it has.
    added: usize,
}

/// What a group has to offer as replacements before anything is ordered.
struct Supply {
    group: NodeGroupId,
    /// Those that are left from an earlier order, and stay.
    arrived: usize,
    /// Empty nodes that scale-down is about to remove.
    spare: Vec<NodeId>,
}

impl Planner<'_, '_> {
    /// Starts the next replacement in each group that has none under way. Returns those of the unneeded `empty_nodes`
    /// that are to stay as replacements.
    pub(in crate::plan::disruption) fn rotate(&mut self, new_nodes: &NewNodes, empty_nodes: &[NodeId]) -> Vec<NodeId> {
        self.note_endings();
        let cluster = self.cluster;
        let mut due: Vec<_> = cluster.outdated.iter().filter(|it| it.is_due).map(|it| it.node).collect();
        if due.is_empty() || cluster.upgrade.is_some() {
            return Vec::new();
        }
        due.sort_by_key(|&id| (cluster.nodes[id].node_group, cluster.nodes[id].machine.map(|machine| machine.created)));
        let (mut new_nodes, mut reused) = (self.with_replacement_orders(new_nodes), Vec::new());
        for nodes in due.chunk_by(|&a, &b| cluster.nodes[a].node_group == cluster.nodes[b].node_group) {
            let Some(group) = cluster.nodes[nodes[0]].node_group else { continue };
            if self.is_replacing_in(group) || self.stop_of(group).is_some() {
                continue;
            }
            let is_staying = |id: &&NodeId| matches!(self.removals.verdicts[**id], Some(NodeVerdict::Stays { .. }));
            let arrived = replacements_in(cluster, self.builder, group).iter().filter(is_staying).count();
            let is_spare = |id: &NodeId| {
                let view = &cluster.nodes[*id];
                view.node_group == Some(group) && view.state == NodeState::Ready && !view.flags.cordoned
            };
            let spare = empty_nodes.iter().copied().filter(is_spare).filter(|&id| cluster.due_for(id).is_none());
            let supply = Supply { group, arrived, spare: spare.collect() };
            if let Some(batch) = self.choose(nodes, &supply, &new_nodes) {
                reused.extend(self.begin(batch, &supply, &mut new_nodes));
            }
        }
        reused
    }

    /// Consolidation may have ordered nodes in this pass too.
    fn with_replacement_orders(&self, new_nodes: &NewNodes) -> NewNodes {
        let mut all = new_nodes.clone();
        for action in &self.builder.actions {
            if let crate::Action::Grow { resize, template, purpose: crate::action::Purpose::Replacement { .. } } =
                action
                && let Some(id) = self.cluster.node_groups.iter().position(|group| group.object.id == resize.group)
            {
                all.add(id, template, (resize.to - resize.from) as i32);
            }
        }
        all
    }

    fn is_replacing_in(&self, group: NodeGroupId) -> bool {
        let id = &self.cluster.node_groups[group].object.id;
        self.removals.disruptions.iter().any(|disruption| {
            group_of(self.cluster, disruption) == Some(group)
                || (disruption.phase == Phase::AwaitingReplacements && disruption.replacements.contains(id))
        })
    }

    /// What keeps a node from being tried, whatever room there is.
    pub(super) fn obstacle(&mut self, id: NodeId) -> Option<RotationStatus> {
        let view = &self.cluster.nodes[id];
        match &self.removals.verdicts[id] {
            Some(NodeVerdict::Removing { step }) => return Some(RotationStatus::Removing { step: step.clone() }),
            Some(NodeVerdict::Unneeded { .. }) => return Some(RotationStatus::Unneeded),
            _ => {}
        }
        if let Some(blocker) = self.blocker_before_start(id, SCOPE) {
            return Some(RotationStatus::Blocked { blocker });
        }
        if view.state != NodeState::Ready {
            return Some(RotationStatus::NotReady);
        }
        if let Some(postponed) = self.rotation(view.node_group?).postponed.get(&view.node.uid).cloned() {
            self.builder.reached(postponed.until);
            return Some(RotationStatus::Postponed { until: postponed.until, why: postponed.why });
        }
        let is_lasting = |blocker: &Blocker| matches!(blocker, Blocker::BlockingPod(_));
        if self.has_blocking_pod(id, SCOPE) {
            let blocker = self.all_blockers(id, When::InTrial, SCOPE).into_iter().find(is_lasting)?;
            return Some(RotationStatus::Blocked { blocker });
        }
        self.wait_for_completion(id).map(|wait| RotationStatus::Waiting { wait })
    }

    /// The oldest nodes that can be replaced now. Until a new node has shown that the template boots, only one.
    fn choose(&mut self, due: &[NodeId], supply: &Supply, new_nodes: &NewNodes) -> Option<Batch> {
        let (cluster, config) = (self.cluster, self.cluster.config);
        let node_group = &cluster.node_groups[supply.group];
        let is_proof = |&id: &NodeId| cluster.nodes[id].state == NodeState::Ready && cluster.outdated(id).is_none();
        let most = config.policy.disruption.max_nodes.filter(|_| node_group.nodes.iter().any(is_proof)).unwrap_or(1);
        let most = most.min(config.scale_down.max_parallel_removals).max(1) as usize;
        let (mut batch, mut trials) = (None::<Batch>, 0);
        for &id in due {
            let chosen = batch.as_ref().map_or(&[][..], |batch| &batch.nodes);
            if chosen.len() == most {
                break;
            }
            if self.obstacle(id).is_some() || chosen.iter().any(|&other| cluster.due_for(other) != cluster.due_for(id))
            {
                continue;
            }
            let nodes = [chosen, &[id]].concat();
            let is_first = nodes.len() == 1;
            let is_tried = self.rotation(supply.group).failed_trials.contains_key(&cluster.nodes[id].node.uid);
            if trials == MOST_TRIALS && !is_tried {
                self.builder.reached(self.builder.now + Duration::from_secs(1));
                break;
            }
            match self.try_batch(nodes, supply, new_nodes) {
                Ok(larger) if is_first || larger.added + supply.arrived >= larger.nodes.len() => batch = Some(larger),
                Err(status) if is_first => {
                    let has_tried = matches!(
                        status,
                        RotationStatus::Blocked { .. } | RotationStatus::NoReplacement { blocker: Some(_), .. }
                    );
                    trials += usize::from(has_tried && !is_tried);
                    self.removals.rotation_statuses.insert(id, status);
                }
                _ => break,
            }
        }
        batch
    }

    /// Finds the fewest new nodes that let these go: one each at least, unless a limit is in the way.
    fn try_batch(
        &mut self,
        nodes: Vec<NodeId>,
        supply: &Supply,
        new_nodes: &NewNodes,
    ) -> Result<Batch, RotationStatus> {
        let (cluster, group) = (self.cluster, supply.group);
        let refusal_of = |added: usize| {
            with_orders(cluster, new_nodes, &vec![group; added.saturating_sub(supply.spare.len())]).err()
        };
        let least = nodes.len().saturating_sub(supply.arrived);
        let refusal = refusal_of(least);
        if let Some(refusal) = refusal.clone().filter(|refusal| !is_limit(refusal)) {
            return Err(RotationStatus::NoReplacement { refusal, blocker: None });
        }
        let is_unreplaced = refusal.is_some();
        if let Some(wait) = self.wait_to_order(&nodes, supply, new_nodes, is_unreplaced) {
            return Err(RotationStatus::Waiting { wait });
        }
        // Room that is promised cannot be tried away. The headroom moves to the replacement, and the trial follows then.
        if matches!(nodes[..], [id] if self.removals.trial.headroom.contains(&id)) && refusal_of(1).is_none() {
            return Ok(Batch { nodes, added: 1 });
        }
        let orderable = (least..=least + MOST_FOR_ONE).take_while(|&added| refusal_of(added).is_none());
        let counts: Vec<_> = if is_unreplaced { vec![0] } else { orderable.collect() };
        let most = counts[counts.len() - 1];
        if let Some(blocker) = self.failed_trial(&nodes, group, most) {
            let is_for_room = is_unreplaced || matches!(blocker, Blocker::NoPlace(_));
            return Err(match refusal.or_else(|| refusal_of(most + 1)).filter(|_| is_for_room) {
                Some(refusal) => RotationStatus::NoReplacement { refusal, blocker: Some(Box::new(blocker)) },
                None => RotationStatus::Blocked { blocker },
            });
        }
        let is_enough = |added: &usize| self.dry_run_removals(&nodes, &vec![group; *added], SCOPE).is_empty();
        let added = counts.into_iter().find(is_enough).unwrap_or(most);
        Ok(Batch { nodes, added })
    }

    /// What keeps the nodes, even with so many new ones.
    fn failed_trial(&mut self, nodes: &[NodeId], group: NodeGroupId, added: usize) -> Option<Blocker> {
        let (uid, now) = (&self.cluster.nodes[nodes[0]].node.uid, self.builder.now);
        let known = self.rotation(group).failed_trials.get(uid).cloned().filter(|_| nodes.len() == 1);
        let (until, blocker) = match known {
            Some(known) => known,
            None => (now + TRIAL_GAP, self.dry_run_removals(nodes, &vec![group; added], SCOPE).pop_first()?.1),
        };
        if nodes.len() == 1 && matches!(blocker, Blocker::NoPlace(_)) {
            let until = until.min(now + TRIAL_GAP);
            self.builder.reached(until);
            self.rotation(group).failed_trials.insert(uid.clone(), (until, blocker.clone()));
        }
        Some(blocker)
    }

    fn wait_to_order(
        &mut self,
        nodes: &[NodeId],
        supply: &Supply,
        new_nodes: &NewNodes,
        is_unreplaced: bool,
    ) -> Option<Wait> {
        let (cluster, node_group) = (self.cluster, &self.cluster.node_groups[supply.group]);
        // A node that is on its way may be one that was ordered just before a crash.
        if new_nodes.counts[supply.group] > 0 || self.is_any_growing(&[supply.group]) {
            return Some(Wait::Settling);
        }
        if let Some(wait) = self.unsettled_group(nodes[0]) {
            return Some(wait);
        }
        if cluster.config.policy.disruption.max_nodes == Some(0) {
            return Some(Wait::Turn);
        }
        // The drains that are lined up will use the hour's evictions first.
        let lined_up = self.removals.disruptions.iter().filter(|it| it.phase == Phase::AwaitingReplacements);
        let leaving = lined_up.flat_map(Disruption::node_ids).chain(nodes.iter().copied());
        let evictions = leaving.map(|id| self.pods_to_evict(id).len() as u32).sum();
        let boot_time = if is_unreplaced { Duration::ZERO } else { node_group.provision_time(cluster.config) };
        if let Some(wait) = self.wait_for_policy(evictions, boot_time) {
            return Some(wait);
        }
        if !is_unreplaced {
            return None;
        }
        // A node that is going makes room under the limit, so that the next one need not go unreplaced.
        let is_other_going = self.removals.budget.is_removing() || cluster.counts.deleting > 0;
        let cooldown = self.removals.budget.cooldown.map(|cooldown| Wait::Cooldown { cooldown });
        cooldown.or(self.wait_for_turn(false)).or(is_other_going.then_some(Wait::Turn))
    }

    /// Returns the spare nodes that it takes.
    fn begin(&mut self, Batch { nodes, added }: Batch, supply: &Supply, new_nodes: &mut NewNodes) -> Vec<NodeId> {
        let (cluster, group, now) = (self.cluster, supply.group, self.builder.now);
        let node_group = &cluster.node_groups[group];
        let Some(reason) = cluster.due_for(nodes[0]) else { return Vec::new() };
        let targets = nodes.iter().map(|&id| Target::new(cluster.nodes[id].node, id)).collect();
        let count = added + supply.arrived.min(nodes.len());
        let mut disruption = Disruption::propose(reason, targets, vec![node_group.object.id.clone(); count], now);
        if count == 0 {
            if self.place_pods_and_taint(&mut disruption) {
                self.removals.disruptions.push(disruption);
            }
            return Vec::new();
        }

        let reused = &supply.spare[..added.min(supply.spare.len())];
        let uids = |ids: &[NodeId]| ids.iter().map(|&id| cluster.nodes[id].node.uid.clone()).collect();
        let newest_machine = node_group.members.iter().map(|member| member.machine.created).max().unwrap_or_default();
        let mut kept = replacements_in(cluster, self.builder, group);
        kept.retain(|&id| matches!(self.removals.verdicts[id], Some(NodeVerdict::Stays { .. })));
        kept.truncate(nodes.len());
        kept.extend(reused);
        self.rotation(group).order = Some(RotationOrder { nodes: uids(&nodes), newest_machine, reused: uids(&kept) });

        let to_order = vec![group; added - reused.len()];
        if let Ok(all) = with_orders(cluster, new_nodes, &to_order) {
            *new_nodes = all;
        }
        self.order_replacements(&mut disruption, &to_order);
        for id in nodes {
            self.sim.exclude(id);
            self.removals.verdicts[id] = Some(NodeVerdict::Unneeded { since: now, wait: Wait::Replacement });
        }
        // If nothing was ordered, no change in the cluster would bring the next pass.
        self.builder.reached(now + Duration::from_secs(1));
        self.removals.disruptions.push(disruption);
        reused.to_vec()
    }
}

/// Whether the group is sound, and only may not have another node.
fn is_limit(refusal: &Refusal) -> bool {
    matches!(
        refusal,
        Refusal::AtMaximum { .. } | Refusal::AtSharedMaximum { .. } | Refusal::Limits { .. } | Refusal::Retired
    )
}
