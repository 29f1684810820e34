//! Sorts pods into demands: sets of pods that every filter judges alike.

use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::classes::Verdicts;
use super::needs::Needs;
use super::scopes::{Inclusion, ScopeId};
use super::simulated_cluster::{Presence, SimulatedCluster};
use super::topology::CounterId;
use crate::Snapshot;
use crate::model::*;
use crate::snapshot::{Binding, address};

pub type DemandId = usize;

pub(super) struct Demand<'a> {
    pub shape: &'a Shape,
    /// A copy of the shape's requests, which searches read often.
    pub requests: Resources,
    pub needs: Needs<'a>,
    pub rules: Rules,
    /// Index of the cached verdicts of the shape's placement.
    pub placement: usize,
    /// It asks a node for nothing but CPU, memory and one of its allocatable `pods`.
    pub plain: bool,
    /// It has spread or affinity rules, and none of them tells two nodes of a class apart.
    pub is_judged_by_class: bool,
}

/// The counters that the topology filters read for a pod.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Rules {
    /// Per spread constraint, with whether the pod counts itself.
    pub spread: Vec<(CounterId, bool)>,
    pub affinity: Vec<CounterId>,
    /// The pod matches its own affinity terms, so the first of its kind may go anywhere.
    pub matches_own_affinity: bool,
    pub anti_affinity: Vec<CounterId>,
    /// Per anti-affinity term of other pods that matches this one.
    pub existing_anti_affinity: Vec<CounterId>,
}

impl Rules {
    fn counters(&self) -> impl Iterator<Item = CounterId> {
        let others = [&self.affinity, &self.anti_affinity, &self.existing_anti_affinity].into_iter().flatten().copied();
        self.spread.iter().map(|(counter, _)| *counter).chain(others)
    }

    pub fn is_empty(&self) -> bool {
        self.spread.is_empty()
            && self.affinity.is_empty()
            && self.anti_affinity.is_empty()
            && self.existing_anti_affinity.is_empty()
    }
}

/// Pods that match all the selectors, per value of the key, on the nodes of a scope, and whether expendable ones count.
type CounterKey<'a> = (Vec<&'a PodSelector>, &'a Str, Option<ScopeId>, bool);

#[derive(Default)]
pub(super) struct Demands<'a> {
    all: Vec<Demand<'a>>,
    ids: FxHashMap<(usize, Rules, Needs<'a>), DemandId>,
    /// The short cut for pods without claims, by shape and identity.
    known: FxHashMap<(usize, usize), DemandId>,
    counters: FxHashMap<CounterKey<'a>, CounterId>,
    /// The counters of the pods that carry an anti-affinity term, by its address and whether expendable ones count.
    term_counters: FxHashMap<(usize, bool), CounterId>,
    placements: FxHashMap<usize, usize>,
    /// Per placement, whether its taints and selectors admit a node.
    pub verdicts: Vec<Verdicts>,
}

impl<'a> Index<DemandId> for Demands<'a> {
    type Output = Demand<'a>;

    fn index(&self, id: DemandId) -> &Demand<'a> {
        &self.all[id]
    }
}

/// For the terms of the pod that it is placing, the scheduler also tries the namespace selector on no labels at all. So
/// one made only of `NotIn` and `DoesNotExist` takes in every namespace.
fn own_term_selects(snapshot: &Snapshot, selector: &PodSelector, identity: &Identity) -> bool {
    match &selector.namespace_selector {
        Some(namespaces) if namespaces.matches(&Labels::default()) => {
            selector.labels.as_ref().is_some_and(|labels| labels.matches(&identity.labels))
        }
        _ => snapshot.selects(selector, identity),
    }
}

impl<'a> SimulatedCluster<'a> {
    /// The pod must come from this cluster's snapshot.
    pub fn demand(&mut self, pod: &'a Pod) -> DemandId {
        let claimless = pod.claims.is_empty() && pod.device_claims.is_empty();
        let identity = if self.snapshot.has_topology() { address(&pod.identity) } else { 0 };
        let short_cut = (address(&pod.shape), identity);
        if claimless && let Some(&known) = self.demands.known.get(&short_cut) {
            return known;
        }
        let key = (address(&pod.shape), self.rules(pod), Needs::of(self.snapshot, pod));
        let demands = &mut self.demands;
        let mut add = |(_, rules, needs): &(usize, Rules, Needs<'a>)| {
            let placement = *demands.placements.entry(address(&pod.shape.placement)).or_insert_with(|| {
                demands.verdicts.push(Verdicts::new(Some(&pod.shape.placement)));
                demands.verdicts.len() - 1
            });
            let requests = pod.shape.requests.clone();
            let plain = requests.storage == 0
                && !pod.shape.never_preempts
                && requests.extended().next().is_none()
                && pod.shape.ports.is_empty()
                && *needs == Needs::default();
            demands.all.push(Demand {
                plain,
                is_judged_by_class: !rules.is_empty() && !rules.counters().any(|id| self.topology.is_per_node(id)),
                shape: &pod.shape,
                requests,
                needs: needs.clone(),
                rules: rules.clone(),
                placement,
            });
            demands.all.len() - 1
        };
        // Without claims or topology, the shape alone tells demands apart.
        let id = if claimless && identity == 0 { add(&key) } else { *demands.ids.entry(key).or_insert_with_key(add) };
        if claimless {
            demands.known.insert(short_cut, id);
        }
        id
    }

    pub fn requests(&self, demand: DemandId) -> &Resources {
        &self.demands[demand].requests
    }

    /// The same for demands with the same tolerations and node selectors.
    pub(crate) fn placement_of(&self, demand: DemandId) -> usize {
        self.demands[demand].placement
    }

    /// Whether the demand's fit on one node depends on the pods of others.
    pub fn is_topological(&self, demand: DemandId) -> bool {
        !self.demands[demand].rules.is_empty()
    }

    pub fn claims_devices(&self, demand: DemandId) -> bool {
        !self.demands[demand].needs.devices.is_empty()
    }

    fn rules(&mut self, pod: &'a Pod) -> Rules {
        let (snapshot, shape) = (self.snapshot, &*pod.shape);
        if !snapshot.has_topology() {
            return Rules::default();
        }
        let all = shape.never_preempts;
        let affinity_selectors: Vec<_> = shape.affinity.iter().map(|term| &term.pods).collect();
        let mut anti_affinity_terms = snapshot.pods.anti_affinity_terms.candidates(&pod.identity);
        anti_affinity_terms.retain(|pod_set| snapshot.selects(&pod_set.value.pods, &pod.identity));
        anti_affinity_terms.sort_by_key(|pod_set| &pod_set.value.key);
        Rules {
            spread: shape.spread.iter().map(|spread| self.spread_rule(pod, spread)).collect(),
            affinity: shape
                .affinity
                .iter()
                .map(|term| self.counter((affinity_selectors.clone(), &term.key, None, all)))
                .collect(),
            matches_own_affinity: affinity_selectors
                .iter()
                .all(|selector| own_term_selects(snapshot, selector, &pod.identity)),
            anti_affinity: shape
                .anti_affinity
                .iter()
                .map(|t| self.counter((vec![&t.pods], &t.key, None, all)))
                .collect(),
            existing_anti_affinity: anti_affinity_terms
                .iter()
                .map(|pod_set| self.term_counter(&pod_set.value, &pod_set.bindings, all))
                .collect(),
        }
    }

    fn spread_rule(&mut self, pod: &'a Pod, spread: &'a Spread) -> (CounterId, bool) {
        let placement = &*pod.shape.placement;
        let inclusion = Inclusion {
            key: &spread.key,
            required_keys: pod.shape.spread.iter().map(|spread| &spread.key).collect(),
            affinity_of: spread.honours_affinity.then_some(placement),
            taints_of: spread.honours_taints.then_some(placement),
        };
        let scope = self.topology.scope(inclusion, &self.node_infos);
        // The scheduler counts no pod for an empty spread selector, although the pod itself matches it.
        let counts_any = spread.pods.labels.as_ref().is_some_and(|labels| !labels.0.is_empty());
        let selectors = if counts_any { vec![&spread.pods] } else { Vec::new() };
        (
            self.counter((selectors, &spread.key, Some(scope), pod.shape.never_preempts)),
            self.snapshot.selects(&spread.pods, &pod.identity),
        )
    }

    fn counter(&mut self, key: CounterKey<'a>) -> CounterId {
        if let Some(&known) = self.demands.counters.get(&key) {
            return known;
        }
        let (snapshot, (selectors, topology_key, scope, all)) = (self.snapshot, &key);
        let counter = self.topology.new_counter(topology_key, *scope, *all, &self.node_infos);
        for pod_set in selectors.first().map(|first| snapshot.pods.identities.candidates(first)).unwrap_or_default() {
            if selectors.iter().all(|selector| own_term_selects(snapshot, selector, &pod_set.value)) {
                self.watch(counter, address(&pod_set.value), &pod_set.bindings, *all);
            }
        }
        self.demands.counters.insert(key, counter);
        counter
    }

    fn term_counter(
        &mut self,
        term: &'a Arc<AffinityTerm>,
        bindings: &FxHashMap<Binding, i32>,
        all: bool,
    ) -> CounterId {
        if let Some(&known) = self.demands.term_counters.get(&(address(term), all)) {
            return known;
        }
        let counter = self.topology.new_counter(&term.key, None, all, &self.node_infos);
        self.watch(counter, address(term), bindings, all);
        self.demands.term_counters.insert((address(term), all), counter);
        counter
    }

    fn watch(&mut self, counter: CounterId, source: usize, bindings: &FxHashMap<Binding, i32>, all: bool) {
        let present = bindings.iter().filter(|(binding, _)| all || binding.priority >= self.cutoff).filter_map(
            |(binding, count)| {
                let node_id = self.snapshot.node_table.rank(binding.entry)?;
                (self.node_infos[node_id].presence == Presence::Here).then_some((node_id, binding, *count))
            },
        );
        self.topology.watch(counter, source, present);
    }
}
