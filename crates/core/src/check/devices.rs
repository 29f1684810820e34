//! The filter for DRA claims: every combination of options and devices is tried. It shares only the CEL interpreter
//! with the planner.

use super::claims::claim_keys;
use super::matching::selects_node;
use super::trial::TrialNode;
use crate::Snapshot;
use crate::model::*;

struct Found<'a> {
    device: &'a Device,
    in_use: bool,
    /// A template's device of which only the driver is known, and which may be anything.
    unknown: bool,
}

/// A device that is given to an option of the claim with this number.
type Grant<'a> = (usize, &'a DeviceOption, usize);

/// The allocation that the pod keeps. One that only an evicted pod holds is released.
fn kept_allocation<'a>(claim: &'a DeviceClaim, pod: &Pod) -> Option<&'a DeviceAllocation> {
    claim.allocation.as_ref().filter(|held| held.consumers > 1 || !matches!(pod.state, PodState::Bound(_)))
}

/// Whether the claims of the pod, and of those placed on the node before it, can all be met.
pub fn can_be_allocated(snapshot: &Snapshot, candidate: &TrialNode<'_>, pod: &Pod) -> bool {
    let claims_of = |pod: &Pod| -> Option<Vec<_>> {
        claim_keys(pod, &pod.device_claims).map(|key| snapshot.device_claims.get(&key)).collect()
    };
    let Some(own) = claims_of(pod) else { return false };
    let mut held = own.iter().filter_map(|claim| kept_allocation(claim, pod)?.nodes.as_ref());
    if !held.all(|nodes| selects_node(nodes, &candidate.node)) {
        return false;
    }
    if own.iter().all(|claim| kept_allocation(claim, pod).is_some()) {
        return true;
    }
    let mut demands = Vec::new();
    for pod in candidate.placed.iter().chain([&pod]) {
        let open = claims_of(pod).into_iter().flatten().filter(|claim| kept_allocation(claim, pod).is_none());
        demands.extend(open.map(|claim| &claim.demand));
    }
    let requests: Vec<_> =
        demands.iter().enumerate().flat_map(|(at, d)| d.requests.iter().map(move |r| (at, r))).collect();
    demands.iter().flat_map(|demand| demand.options()).all(|option| snapshot.device_classes.contains_key(&option.class))
        && Search { snapshot, demands, devices: devices_of(snapshot, candidate) }.grants(&requests, &[])
}

fn devices_of<'a>(snapshot: &'a Snapshot, candidate: &TrialNode<'a>) -> Vec<Found<'a>> {
    let expected = candidate.template.into_iter().flat_map(|template| &template.devices);
    let mut found: Vec<_> =
        expected.map(|device| Found { device, in_use: false, unknown: device.name.is_empty() }).collect();
    let allocations = snapshot.device_claims.values().filter_map(|claim| claim.allocation.as_ref());
    let held: Vec<_> = allocations.flat_map(|allocation| &allocation.devices).collect();
    for slice in snapshot.device_slices.values() {
        let mut pool = snapshot
            .device_slices
            .values()
            .filter(|other| (&other.driver, &other.pool) == (&slice.driver, &slice.pool));
        let is_newest = pool.all(|other| other.generation <= slice.generation);
        for (reach, device) in slice.devices.iter().filter(|_| is_newest) {
            let is_near = match reach {
                Reach::Node(name) => *name == candidate.node.name,
                Reach::Selected(nodes) => selects_node(nodes, &candidate.node),
                Reach::AllNodes => true,
            };
            let is_it = |name: &&DeviceName| {
                (&name.driver, &name.pool, &name.name) == (&slice.driver, &slice.pool, &device.name)
            };
            found.extend(is_near.then(|| Found { device, in_use: held.iter().any(is_it), unknown: false }));
        }
    }
    found
}

struct Search<'a> {
    snapshot: &'a Snapshot,
    demands: Vec<&'a DeviceDemand>,
    devices: Vec<Found<'a>>,
}

impl<'a> Search<'a> {
    fn grants(&self, requests: &[(usize, &'a Vec<DeviceOption>)], granted: &[Grant<'a>]) -> bool {
        let Some((&(claim, options), rest)) = requests.split_first() else { return self.constraints_hold(granted) };
        options.iter().any(|option| {
            let matching: Vec<_> = (0..self.devices.len()).filter(|&at| self.matches(option, at)).collect();
            let count = option.count.map_or(matching.len().max(1), |count| count as usize);
            let usable: Vec<_> = matching.into_iter().filter(|&at| self.is_usable(option, at, granted)).collect();
            any_subset(&usable, count, &[], &|chosen| {
                let more = chosen.iter().map(|&at| (claim, option, at));
                self.grants(rest, &granted.iter().copied().chain(more).collect::<Vec<_>>())
            })
        })
    }

    fn matches(&self, option: &DeviceOption, at: usize) -> bool {
        let Found { device, unknown, .. } = self.devices[at];
        let mut selectors = self.snapshot.device_classes[&option.class].selectors.iter().chain(&option.selectors);
        selectors.all(|expression| device.matches(expression).unwrap_or(unknown))
    }

    fn is_usable(&self, option: &DeviceOption, at: usize, granted: &[Grant<'_>]) -> bool {
        let Found { device, in_use, .. } = self.devices[at];
        let is_taken = in_use || granted.iter().any(|(_, other, device)| *device == at && !other.admin);
        let is_tolerated =
            |taint: &Taint| option.tolerations.iter().any(|t| t.tolerates(&taint.key, &taint.value, taint.effect));
        (!is_taken || option.admin || device.sharing == Sharing::Shared) && device.taints.iter().all(is_tolerated)
    }

    fn constraints_hold(&self, granted: &[Grant<'_>]) -> bool {
        self.demands.iter().enumerate().all(|(claim, demand)| {
            demand.constraints.iter().all(|MatchAttribute { attribute, requests }| {
                let is_named = |name: &str| {
                    requests.iter().any(|named| name == &**named || name.starts_with(&format!("{named}/")))
                };
                let bound = granted.iter().filter(|(of, option, at)| {
                    *of == claim && !self.devices[*at].unknown && (requests.is_empty() || is_named(&option.name))
                });
                let values: Vec<_> = bound.map(|(.., at)| self.devices[*at].device.attribute(attribute)).collect();
                values.iter().all(|value| value.is_some() && *value == values[0])
            })
        })
    }
}

fn any_subset(from: &[usize], count: usize, chosen: &[usize], works: &dyn Fn(&[usize]) -> bool) -> bool {
    if count == 0 {
        return works(chosen);
    }
    from.len() >= count
        && (0..from.len()).any(|at| any_subset(&from[at + 1..], count - 1, &[chosen, &[from[at]]].concat(), works))
}
