//! The filters themselves. Each exists once, and serves both the quick yes-or-no and the explanation.

use std::borrow::Cow;

use super::classes::Verdicts;
use super::demand::{Demand, DemandId};
use super::simulated_cluster::{NodeId, NodeInfo, SimulatedCluster};
use super::topology::CounterId;
use super::{Misfit, Shortage};
use crate::model::*;

/// A topology rule that fails, kept free of allocation because searches meet many.
enum Breach {
    SpreadLabel(CounterId),
    Spread(CounterId, i32, i32),
    Affinity(CounterId),
    AntiAffinity(CounterId),
    Repelled(CounterId),
}

impl<'a> SimulatedCluster<'a> {
    pub fn fits(&self, demand: DemandId, node_id: NodeId) -> bool {
        self.has_room(demand, node_id) && self.topology_allows(demand, node_id)
    }

    /// [`SimulatedCluster::fits`] for many nodes in a row. Where it can, it judges spread and affinity once a node class.
    pub fn filter(&self, demand: DemandId) -> impl Fn(NodeId) -> bool {
        let by_class = self.demands[demand].is_judged_by_class.then(|| Verdicts::new(None));
        move |node_id| {
            let allows = || self.topology_allows(demand, node_id);
            let class = self.free_resources[node_id].class;
            by_class.as_ref().map_or_else(allows, |known| known.get(class, allows)) && self.has_room(demand, node_id)
        }
    }

    /// The filters that look at one node only. Once false, this stays so until a move is rolled back.
    #[inline]
    pub fn has_room(&self, demand: DemandId, id: NodeId) -> bool {
        let (Demand { requests, plain, .. }, free_resources) = (&self.demands[demand], &self.free_resources[id]);
        requests.milli_cpu <= free_resources.milli_cpu
            && requests.memory <= free_resources.memory
            && requests.pods <= free_resources.pods
            && self.admits(demand, id)
            && (*plain || self.serves(&self.demands[demand], id))
    }

    /// [`SimulatedCluster::has_room`], for a node that is about to lose its deletion taint and cordon.
    pub(crate) fn has_room_once_untainted(&self, demand: DemandId, id: NodeId) -> bool {
        let (demand, info) = (&self.demands[demand], &self.node_infos[id]);
        let placement = &demand.shape.placement;
        let is_lifted = |taint: &Taint| keys::REMOVAL_TAINTS.contains(&&*taint.key);
        placement.selects(info.node)
            && info.node.taints.iter().all(|taint| is_lifted(taint) || !placement.is_barred_by(taint))
            && self.serves(demand, id)
    }

    /// Whether the scheduler might put such a pod on the node as it is, whatever this pass has placed on it or plans
    /// for it.
    pub(crate) fn might_take(&self, demand: DemandId, id: NodeId) -> bool {
        let info = &self.node_infos[id];
        let free =
            info.template.map_or_else(|| info.node.allocatable.minus(&info.load.requested), |new| new.free.clone());
        self.admits(demand, id)
            && free.covers(self.requests(demand))
            && self.volume_misfit(&self.demands[demand], info).is_none()
    }

    fn serves(&self, demand: &Demand<'a>, id: NodeId) -> bool {
        let info = &self.node_infos[id];
        self.free_for(demand, info).covers(&demand.requests)
            && self.taken_port(demand, info).is_none()
            && self.volume_misfit(demand, info).is_none()
            && self.allocate(&demand.needs, id).is_ok()
    }

    /// The expendable pods that stay in the way of a pod that never preempts.
    fn unpreempted(&self, demand: &Demand<'a>, info: &NodeInfo<'a>) -> impl Iterator<Item = &'a Pod> + use<'a> {
        let (load, cutoff) = (info.load, self.cutoff);
        let pods = match info.template {
            _ if !demand.shape.never_preempts => &[][..],
            Some(template) => &template.expendable_daemons,
            None if load.has_expendable(cutoff) => &load.pods,
            None => &[],
        };
        pods.iter().map(|pod| &**pod).filter(move |pod| pod.is_expendable(cutoff))
    }

    fn free_for<'s>(&self, demand: &Demand<'a>, info: &'s NodeInfo<'a>) -> Cow<'s, Resources> {
        let mut free = Cow::Borrowed(&info.free);
        for pod in self.unpreempted(demand, info) {
            free.to_mut().add(&pod.shape.requests, -1);
        }
        free
    }

    fn taken_port(&self, demand: &Demand<'a>, info: &NodeInfo<'a>) -> Option<&'a HostPort> {
        let taken = || {
            let unpreempted = self.unpreempted(demand, info).flat_map(|pod| &pod.shape.ports);
            info.in_use(self.snapshot, self.cutoff).ports.iter().copied().chain(unpreempted)
        };
        demand.shape.ports.iter().find(|wanted| taken().any(|taken| taken.clashes(wanted)))
    }

    pub fn topology_allows(&self, demand: DemandId, node_id: NodeId) -> bool {
        self.breach(&self.demands[demand], node_id).is_none()
    }

    /// The anti-affinity part of [`SimulatedCluster::topology_allows`].
    pub(crate) fn tolerates_neighbours(&self, demand: DemandId, node_id: NodeId) -> bool {
        let rules = &self.demands[demand].rules;
        let has_match = |&counter: &CounterId| self.topology.count(counter, node_id).is_some_and(|count| count > 0);
        !rules.anti_affinity.iter().chain(&rules.existing_anti_affinity).any(has_match)
    }

    /// How many pods of the demand can be placed in one move, given that one fits.
    pub(crate) fn batch(&self, demand: DemandId, node_id: NodeId) -> i64 {
        let demand @ Demand { shape, requests, needs, rules, .. } = &self.demands[demand];
        let only_resources =
            rules.is_empty() && shape.ports.is_empty() && needs.attachments.is_empty() && needs.devices.is_empty();
        if only_resources { self.free_for(demand, &self.node_infos[node_id]).times(requests) } else { 1 }
    }

    /// The first filter that fails, in the scheduler's order.
    pub fn misfit(&self, demand: DemandId, id: NodeId) -> Option<Misfit> {
        self.local_misfit(demand, id).or_else(|| {
            let key = |counter| self.topology.key_of(counter);
            Some(match self.breach(&self.demands[demand], id)? {
                Breach::SpreadLabel(counter) => Misfit::SpreadLabel { key: key(counter) },
                Breach::Spread(counter, skew, max_skew) => Misfit::Spread { key: key(counter), skew, max_skew },
                Breach::Affinity(counter) => Misfit::Affinity { key: key(counter) },
                Breach::AntiAffinity(counter) => Misfit::AntiAffinity { key: key(counter) },
                Breach::Repelled(counter) => Misfit::Repelled { key: key(counter) },
            })
        })
    }

    pub(crate) fn local_misfit(&self, demand: DemandId, id: NodeId) -> Option<Misfit> {
        let (demand, info) = (&self.demands[demand], &self.node_infos[id]);
        let (node, placement) = (info.node, &demand.shape.placement);
        let tolerates_cordon = |t: &Toleration| t.tolerates(keys::UNSCHEDULABLE_TAINT, "", Effect::NoSchedule);
        if node.cordoned && !placement.tolerations.iter().any(tolerates_cordon) {
            return Some(Misfit::Cordoned);
        }
        if let Some(taint) = placement.untolerated(node) {
            return Some(Misfit::Taint { taint: taint.clone() });
        }
        if !placement.selects(node) {
            return Some(Misfit::Selector { unmet: placement.first_unmet(node).cloned() });
        }
        if let Some(port) = self.taken_port(demand, info) {
            return Some(Misfit::Port { port: port.clone() });
        }
        shortage(demand, info, &self.free_for(demand, info))
            .or_else(|| self.volume_misfit(demand, info))
            .or_else(|| self.allocate(&demand.needs, id).err())
    }

    /// Whether taints and selectors allow it.
    #[inline]
    pub(crate) fn admits(&self, demand: DemandId, node_id: NodeId) -> bool {
        let Demand { shape, placement, .. } = &self.demands[demand];
        self.demands.verdicts[*placement]
            .get(self.free_resources[node_id].class, || shape.placement.admits(self.node_infos[node_id].node))
    }

    fn volume_misfit(&self, demand: &Demand<'a>, info: &NodeInfo<'a>) -> Option<Misfit> {
        let needs = &demand.needs;
        let over_limit = || {
            let in_use = (!needs.attachments.is_empty()).then(|| info.in_use(self.snapshot, self.cutoff))?;
            let (driver, limit) = in_use.attach_limits.iter().find(|(driver, limit)| {
                let wanted = in_use.to_attach(needs).filter(|used| *used == driver).count();
                let used = || in_use.attached.values().chain(&in_use.attaching).filter(|used| **used == driver);
                wanted > 0 && (wanted + used().count()) as i64 > *limit
            })?;
            Some(Misfit::VolumeLimit { driver: driver.clone(), limit: *limit })
        };
        (needs.obstacle.clone())
            .or_else(over_limit)
            .or_else(|| needs.constraints.iter().find_map(|constraint| constraint.misfit(info, self.snapshot)))
    }

    fn breach(&self, demand: &Demand<'a>, node_id: NodeId) -> Option<Breach> {
        let (rules, topology) = (&demand.rules, &self.topology);
        for (spread, &(counter, counts_itself)) in demand.shape.spread.iter().zip(&rules.spread) {
            let Some(count) = topology.count(counter, node_id) else { return Some(Breach::SpreadLabel(counter)) };
            let skew = count + i32::from(counts_itself) - topology.minimum(counter, spread.min_domains);
            if skew > spread.max_skew {
                return Some(Breach::Spread(counter, skew, spread.max_skew));
            }
        }
        let first_of_its_kind = || rules.matches_own_affinity && rules.affinity.iter().all(|&c| topology.is_empty(c));
        let has_no_match =
            |&&counter: &&CounterId| topology.count(counter, node_id).is_none_or(|n| n == 0 && !first_of_its_kind());
        let has_match = |&&counter: &&CounterId| topology.count(counter, node_id).is_some_and(|count| count > 0);
        (rules.affinity.iter().find(has_no_match).map(|&counter| Breach::Affinity(counter)))
            .or_else(|| rules.anti_affinity.iter().find(has_match).map(|&counter| Breach::AntiAffinity(counter)))
            .or_else(|| rules.existing_anti_affinity.iter().find(has_match).map(|&counter| Breach::Repelled(counter)))
    }
}

fn shortage(demand: &Demand<'_>, info: &NodeInfo<'_>, free: &Resources) -> Option<Misfit> {
    let shortages: Vec<_> = (demand.requests.iter())
        .map(|(resource, asked)| (resource, asked, free.get(resource).max(0)))
        .filter(|(_, asked, free)| asked > free)
        .map(|(resource, asked, free)| Shortage { resource: resource.into(), asked, free })
        .collect();
    let storage_unknown = info.template.is_some_and(|template| template.origins.storage.is_none());
    match &shortages[..] {
        [] => None,
        [only] if &*only.resource == STORAGE && storage_unknown => Some(Misfit::UnknownStorage),
        _ => Some(Misfit::Short { shortages }),
    }
}
