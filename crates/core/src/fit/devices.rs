//! Allocates a pod's DRA claims on one node: a search with backtracking over requests, their options and devices.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::needs::Needs;
use super::{DemandId, Misfit, NodeId, SimulatedCluster};
use crate::Snapshot;
use crate::model::*;

/// The API's limit.
const MOST_DEVICES_IN_A_CLAIM: usize = 32;
/// A search that takes longer finds nothing, as the scheduler's does when its time is up.
const STEPS: u32 = 20_000;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum DeviceId {
    /// An index into the snapshot's devices.
    Published(usize),
    /// An index into the devices of the node's template.
    Expected(NodeId, usize),
}

/// The devices that simulated placements hold.
#[derive(Default)]
pub(super) struct Allocations {
    held: FxHashSet<DeviceId>,
    /// For each placed pod, in order.
    log: Vec<Vec<DeviceId>>,
}

struct Candidate<'a> {
    id: DeviceId,
    device: &'a Device,
    free: bool,
}

struct Pick<'a> {
    claim: usize,
    option: &'a DeviceOption,
    candidate: usize,
}

struct Allocator<'a> {
    snapshot: &'a Snapshot,
    claims: &'a [&'a DeviceDemand],
    /// Each request with its claim.
    requests: Vec<(usize, &'a [DeviceOption])>,
    candidates: Vec<Candidate<'a>>,
    picks: Vec<Pick<'a>>,
    steps: u32,
}

impl SimulatedCluster<'_> {
    /// The devices that the claims would use up on a node.
    pub(super) fn allocate(&self, needs: &Needs<'_>, id: NodeId) -> Result<Vec<DeviceId>, Misfit> {
        let claims = &needs.devices[..];
        let Some(first) = claims.iter().find_map(|claim| claim.options().next()) else { return Ok(Vec::new()) };
        let (info, index) = (&self.node_infos[id], self.snapshot.devices());
        let candidate = |id, device, allocated: bool| Candidate {
            id,
            device,
            free: !allocated && !self.allocations.held.contains(&id),
        };
        let expected = info.template.iter().flat_map(|template| &template.devices).enumerate();
        let expected = expected.map(|(at, device)| candidate(DeviceId::Expected(id, at), &**device, false));
        let published = index.of_node(&info.node.name).iter().copied().chain(index.near(info.node));
        let published =
            published.map(|at| candidate(DeviceId::Published(at), &index.all[at].device, index.all[at].allocated));
        let requests =
            claims.iter().zip(0..).flat_map(|(claim, at)| claim.requests.iter().map(move |options| (at, &options[..])));
        let mut allocator = Allocator {
            snapshot: self.snapshot,
            claims,
            requests: requests.collect(),
            candidates: expected
                .chain(published)
                .filter(|c| !needs.exact_devices || c.device.sharing == Sharing::Exclusive)
                .collect(),
            picks: Vec::new(),
            steps: 0,
        };
        if !allocator.serve(0)? {
            return Err(Misfit::NoDevices { class: first.class.clone() });
        }
        let used = allocator.picks.iter().filter(|pick| !pick.option.admin);
        Ok(used.map(|pick| allocator.candidates[pick.candidate].id).collect())
    }

    /// Allocates for `count` more pods, or frees the devices of the latest ones if it is negative.
    pub(super) fn hold_devices(&mut self, demand: DemandId, node_id: NodeId, count: i64) {
        for _ in 0..count {
            // A pod that the scheduler has placed stays, whatever we make of its claims.
            let devices = self.allocate(&self.demands[demand].needs, node_id).unwrap_or_default();
            let newly_held = devices.into_iter().filter(|device| self.allocations.held.insert(*device)).collect();
            self.allocations.log.push(newly_held);
        }
        for _ in count..0 {
            for device in self.allocations.log.pop().unwrap_or_default() {
                self.allocations.held.remove(&device);
            }
        }
    }
}

impl<'a> Allocator<'a> {
    /// Serves the requests from this one on. The picks stay only on success.
    fn serve(&mut self, request: usize) -> Result<bool, Misfit> {
        let Some(&(_, options)) = self.requests.get(request) else { return Ok(true) };
        for option in options {
            let mut matching = Vec::new();
            for (at, candidate) in self.candidates.iter().enumerate() {
                // The scheduler evaluates no selector on a device that is in use, unless it has to take them all.
                if (option.count.is_none() || self.is_available(at, option)) && self.selects(option, candidate)? {
                    matching.push(at);
                }
            }
            let count = option.count.map_or(matching.len().max(1), |count| count as usize);
            if self.pick(request, option, &matching, count)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Picks `count` of the candidates, then serves the next request.
    fn pick(&mut self, request: usize, option: &'a DeviceOption, from: &[usize], count: usize) -> Result<bool, Misfit> {
        if count == 0 {
            return self.serve(request + 1);
        }
        let claim = self.requests[request].0;
        if self.picks.iter().filter(|pick| pick.claim == claim).count() + count > MOST_DEVICES_IN_A_CLAIM {
            return Ok(false);
        }
        for (at, &candidate) in from.iter().enumerate().take((from.len() + 1).saturating_sub(count)) {
            self.steps += 1;
            if self.steps > STEPS {
                break;
            }
            let pick = Pick { claim, option, candidate };
            if self.is_available(candidate, option) && self.meets_constraints(&pick) {
                self.picks.push(pick);
                if self.pick(request, option, &from[at + 1..], count - 1)? {
                    return Ok(true);
                }
                self.picks.pop();
            }
        }
        Ok(false)
    }

    fn is_available(&self, at: usize, option: &DeviceOption) -> bool {
        let Candidate { device, free, .. } = self.candidates[at];
        let tolerates =
            |taint: &Taint| option.tolerations.iter().any(|t| t.tolerates(&taint.key, &taint.value, taint.effect));
        let is_unused = || (free || option.admin) && self.picks.iter().all(|pick| pick.candidate != at);
        (device.sharing == Sharing::Shared || is_unused()) && device.taints.iter().all(tolerates)
    }

    fn selects(&self, option: &DeviceOption, candidate: &Candidate<'_>) -> Result<bool, Misfit> {
        let class = self.snapshot.device_classes.get(&option.class);
        for expression in class.into_iter().flat_map(|class| &class.selectors).chain(&option.selectors) {
            match candidate.device.matches(expression) {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(_) if is_unseen(candidate) => {}
                Err(why) => return Err(Misfit::DeviceSelector { expression: expression.clone(), why }),
            }
        }
        Ok(true)
    }

    fn meets_constraints(&self, pick: &Pick<'_>) -> bool {
        self.claims[pick.claim].constraints.iter().all(|constraint| {
            let is_bound = |pick: &Pick<'_>| {
                let request = pick.option.name.split('/').next().unwrap_or_default();
                let is_named = |name: &Str| *name == pick.option.name || &**name == request;
                (constraint.requests.is_empty() || constraint.requests.iter().any(is_named))
                    && !is_unseen(&self.candidates[pick.candidate])
            };
            let value = |pick: &Pick<'_>| self.candidates[pick.candidate].device.attribute(&constraint.attribute);
            let mut earlier = self.picks.iter().filter(|other| other.claim == pick.claim && is_bound(other));
            !is_bound(pick) || (value(pick).is_some() && earlier.all(|other| value(other) == value(pick)))
        })
    }
}

/// A group may declare no more than its driver. Its devices are taken to suit until a node shows what they are.
fn is_unseen(candidate: &Candidate<'_>) -> bool {
    matches!(candidate.id, DeviceId::Expected(..)) && candidate.device.name.is_empty()
}

/// A claim of the pod for which finding devices elsewhere proves nothing.
pub(crate) fn unmodelled_claim(snapshot: &Snapshot, pod: &Pod) -> Option<Str> {
    let is_unmodelled = |claim: &DeviceClaim| {
        let mut held = claim.allocation.iter().flat_map(|allocation| &allocation.devices);
        claim.demand.unmodelled || held.any(|device| snapshot.devices().inexact.contains(device))
    };
    let claim = |name: &Str| snapshot.device_claims.get(&pod.key.sibling(name));
    pod.device_claims.iter().find(|name| claim(name).is_some_and(is_unmodelled)).cloned()
}

/// The devices that the pods' claims hold, by driver, each claim counted once.
pub(crate) fn allocated_devices<'a>(snapshot: &Snapshot, pods: impl Iterator<Item = &'a Pod>) -> Resources {
    let claims: BTreeSet<_> =
        pods.flat_map(|pod| pod.device_claims.iter().map(|claim| pod.key.sibling(claim))).collect();
    let mut held = Resources::default();
    let allocations = claims.iter().filter_map(|claim| snapshot.device_claims.get(claim)?.allocation.as_ref());
    for device in allocations.flat_map(|allocation| &allocation.devices) {
        let resource = format!("{}{}", keys::DEVICE_PREFIX, device.driver);
        held.set(&resource, held.get(&resource) + 1);
    }
    held
}
