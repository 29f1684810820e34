//! The controllers that keep pods in existence: Deployments, ReplicaSets, StatefulSets and Jobs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::{self, *};
use rustc_hash::FxBuildHasher;

use super::World;
use super::admission::PodTemplate;
use crate::scenario::Name;
use crate::scheduler::{NodeId, WorkloadId};

pub(super) struct Workload {
    pub name: Name,
    pub owner_kind: OwnerKind,
    pub pod_template: PodTemplate,
    pub replicas: u32,
    /// The pods that are not being deleted, by `WorkloadPod::index`.
    pub pods: BTreeMap<u64, ObjectKey>,
    /// Those that have a node, by `WorkloadPod::index`.
    pub bound: BTreeMap<u64, BoundPod>,
    /// How many are Ready.
    pub ready: u32,
    /// How many Ready pods serve outside its ReplicaSet.
    pub detached: u32,
    /// What its ReplicaSets would say of it, if it is a Deployment with a manifest.
    pub deployment: Option<model::Deployment>,
    pub budgets: Vec<ObjectKey>,
    /// Pods with a serial below this one were made from an earlier template.
    pub outdated_below: u64,
    /// Lost pods that are started afresh, with their run times.
    to_restart: Vec<(Pod, Option<Duration>)>,
}

/// What a shrinking ReplicaSet ranks a pod by, as far as it never changes.
pub(super) struct BoundPod {
    node_id: NodeId,
    created: Time,
    tie: u64,
}

impl BoundPod {
    pub fn new(pod: &Pod, node_id: NodeId) -> Self {
        BoundPod { node_id, created: pod.created, tie: FxBuildHasher.hash_one(&pod.uid) }
    }
}

#[derive(Clone)]
pub(super) enum OwnerKind {
    /// `surge` and `unavailable` bound a rolling update.
    Replicas { surge: Share, unavailable: Share },
    /// `kept` holds the pod of each ordinal that has volumes of its own. A rolling update leaves the ordinals below
    /// `updated_from` alone.
    Ordinals { ordered: bool, claims: Vec<Str>, kept: BTreeMap<u64, Pod>, updated_from: u64 },
    /// Runs `replicas` pods at a time until none is left to complete.
    Job { left: u32 },
    /// Pods that come one by one, each started afresh if it is lost before its end.
    Tasks,
    /// Nothing replaces its pods.
    Nobody,
}

/// A count, or a percentage of the replicas.
#[derive(Clone, Copy)]
pub(super) enum Share {
    Count(u32),
    Percent(u32),
}

impl Share {
    pub fn of(self, total: u32, round_up: bool) -> u32 {
        match self {
            Share::Count(count) => count,
            Share::Percent(share) => {
                ((u64::from(total) * u64::from(share) + if round_up { 99 } else { 0 }) / 100) as u32
            }
        }
    }
}

impl Workload {
    /// How many pods a disruption budget expects.
    pub fn expected(&self) -> u32 {
        match self.owner_kind {
            OwnerKind::Replicas { .. } | OwnerKind::Ordinals { .. } => self.replicas,
            _ => self.pods.len() as u32,
        }
    }

    /// The count of Ready pods that this one belongs in.
    pub fn count_of(&mut self, pod: &Pod) -> &mut u32 {
        if pod.attributes.is_detached { &mut self.detached } else { &mut self.ready }
    }

    pub fn complete(&mut self, index: u64) {
        self.pods.remove(&index);
        if let OwnerKind::Job { left } = &mut self.owner_kind {
            *left = left.saturating_sub(1);
        }
    }
}

impl World {
    pub(super) fn add_workload(&mut self, name: Name, owner_kind: OwnerKind, pod_template: PodTemplate) -> WorkloadId {
        let id = self.workloads.len();
        self.scheduler.identities.push(pod_template.pod.identity.clone());
        self.workload_ids.insert(name.clone(), id);
        self.namesakes.entry(name.name.clone()).or_default().push(id);
        let (pods, bound, budgets, to_restart) = Default::default();
        self.workloads.push(Workload {
            name,
            owner_kind,
            pod_template,
            replicas: 0,
            pods,
            bound,
            ready: 0,
            detached: 0,
            deployment: None,
            budgets,
            outdated_below: 0,
            to_restart,
        });
        self.budgets_stale = true;
        id
    }

    /// Has the workload's controller, and its budgets, look at it again.
    pub(super) fn touch(&mut self, id: WorkloadId) {
        self.touched.insert(id);
    }

    pub(super) fn set_replicas(&mut self, id: WorkloadId, replicas: u32) {
        self.workloads[id].replicas = replicas;
        if let Some(controller) = self.workloads[id].pod_template.pod.workload() {
            let known = self.workloads[id].deployment.or_else(|| self.snapshot.workload(&controller)?.deployment);
            let deployment = known.map(|known| model::Deployment { replicas, ..known });
            self.snapshot.put(controller, Object::Workload(model::Workload { replicas: Some(replicas), deployment }));
        }
        self.touch(id);
    }

    pub(super) fn delete_workload(&mut self, id: WorkloadId) {
        self.workloads[id].owner_kind = OwnerKind::Nobody;
        self.set_replicas(id, 0);
        self.workload_ids.remove(&self.workloads[id].name);
        for key in self.workloads[id].pods.clone().values() {
            self.terminate(key, None);
        }
    }

    /// Notes that a pod no longer counts for its workload.
    pub(super) fn vacate(&mut self, id: WorkloadId, index: u64, pod: &Pod, run_time: Option<Duration>) {
        let workload = &mut self.workloads[id];
        workload.bound.remove(&index);
        *workload.count_of(pod) -= u32::from(pod.is_ready());
        if workload.pods.remove(&index).is_some() && matches!(workload.owner_kind, OwnerKind::Tasks) {
            workload.to_restart.push((pod.clone(), run_time));
        }
        self.touch(id);
    }

    /// A ReplicaSet lets go of a pod that has lost its hash, and adopts one that has it again.
    pub(super) fn set_detached(&mut self, key: &ObjectKey, is_detached: bool) {
        let (Some(pod), Some(known)) = (self.snapshot.pod(key).cloned(), self.workload_pods.get(key)) else { return };
        let (id, index) = (known.workload, known.index);
        self.vacate(id, index, &pod, None);
        self.edit_pod(key, |pod| pod.set_detached(is_detached));
        let (pod, workload) = (self.snapshot.pod(key).expect("the pod was just put"), &mut self.workloads[id]);
        *workload.count_of(pod) += u32::from(pod.is_ready());
        if is_detached {
            self.totals.started_first += 1;
        } else if matches!(workload.owner_kind, OwnerKind::Nobody) {
            self.terminate(key, None);
        } else {
            workload.pods.insert(index, key.clone());
            let node_id = pod.node().and_then(|node| self.scheduler.node_infos.id_of(node));
            workload.bound.extend(node_id.map(|node_id| (index, BoundPod::new(pod, node_id))));
        }
    }

    pub(super) fn reconcile(&mut self, id: WorkloadId) {
        let workload = &mut self.workloads[id];
        match workload.owner_kind {
            OwnerKind::Replicas { surge, unavailable } => self.keep_replicas(id, surge, unavailable),
            OwnerKind::Job { left } => {
                let wanted = workload.replicas.min(left);
                self.create_missing(id, wanted);
                self.delete_surplus(id, wanted);
            }
            OwnerKind::Ordinals { ordered, updated_from, .. } => {
                self.keep_ordinals(id, ordered);
                self.update_ordinals(id, updated_from);
            }
            OwnerKind::Tasks => {
                for (pod, run_time) in std::mem::take(&mut workload.to_restart) {
                    self.start_pod(id, pod, run_time);
                }
            }
            OwnerKind::Nobody => {}
        }
    }

    pub(super) fn start_pod(&mut self, id: WorkloadId, like: Pod, run_time: Option<Duration>) {
        let name = self.unused_name(&like, &self.workloads[id].name.name);
        let pod = self.fresh_pod(like, name);
        self.admit_pod(pod, id, None, run_time);
    }

    /// The pods of a real cluster may have any name already.
    pub(super) fn unused_name(&self, like: &Pod, stem: &str) -> Str {
        let mut names = (self.serial + 1..).map(|serial| Str::from(format!("{stem}-{serial:05x}")));
        names.find(|name| self.snapshot.pod(&like.key.sibling(name)).is_none()).expect("names do not run out")
    }

    pub(super) fn fresh_pod(&mut self, mut like: Pod, name: Str) -> Pod {
        if like.attributes.is_steered() {
            Arc::make_mut(&mut like.attributes).set_own_deletion_cost(None);
        }
        let state = if matches!(like.state, PodState::Gated(_)) { like.state.clone() } else { PodState::Queued };
        let (key, uid) = (like.key.sibling(&name), self.new_uid());
        Pod { key, uid, created: self.now, state, deletion: None, unready: false, ..like }
    }

    fn create_missing(&mut self, id: WorkloadId, wanted: u32) {
        for _ in self.workloads[id].pods.len()..wanted as usize {
            let PodTemplate { pod, run_time, .. } = &self.workloads[id].pod_template;
            self.start_pod(id, pod.clone(), *run_time);
        }
    }

    /// Deletes as a ReplicaSet does: pods without a node, unready ones, those with the lowest deletion cost, those with
    /// the most siblings on their node, then the newest. Ages are compared by their logarithm, and ties go by uid.
    fn delete_surplus(&mut self, id: WorkloadId, wanted: u32) {
        let workload = &self.workloads[id];
        let surplus = workload.pods.len().saturating_sub(wanted as usize);
        if surplus == 0 {
            return;
        }
        let bound_pods = self.scheduler.node_infos.bound_pods(id);
        let siblings = |bound: &BoundPod| Reverse(bound_pods.and_then(|counts| counts.get(&bound.node_id).copied()));
        let age = |created: Time| self.now.since(created).as_nanos().checked_ilog2();
        let rank = |(index, key)| {
            let pod = self.snapshot.pod(key)?;
            let cost = pod.attributes.deletion_cost.as_ref().and_then(|cost| cost.parse::<i32>().ok()).unwrap_or(0);
            let (siblings, tie) =
                (workload.bound.get(index).map_or(Reverse(None), siblings), FxBuildHasher.hash_one(&pod.uid));
            Some(((pod.node().is_some(), pod.is_ready(), cost, siblings, age(pod.created), tie), *index))
        };
        // Looking every pod up is slow, and as a rule all are Ready and none has a deletion cost.
        let has_costs = self.snapshot.steered_pods().len() > 0
            || workload.pod_template.pod.workload().is_none_or(|id| self.snapshot.has_foreign_deletion_costs(&id));
        let is_even = !has_costs
            && [workload.ready as usize, workload.bound.len()] == [workload.pods.len(); 2]
            && workload.outdated_below == 0;
        let of_bound =
            |(index, pod): (&u64, &BoundPod)| ((true, true, 0, siblings(pod), age(pod.created), pod.tie), *index);
        let mut ranked: Vec<_> = match is_even {
            true if surplus == 1 => workload.bound.iter().map(of_bound).min().into_iter().collect(),
            true => workload.bound.iter().map(of_bound).collect(),
            false => workload.pods.iter().filter_map(rank).collect(),
        };
        let count = surplus.min(ranked.len());
        if count < ranked.len() {
            ranked.select_nth_unstable(count);
        }
        ranked.truncate(count);
        ranked.sort_unstable();
        for key in ranked.into_iter().map(|(_, index)| workload.pods[&index].clone()).collect::<Vec<_>>() {
            self.terminate(&key, None);
        }
    }

    fn keep_replicas(&mut self, id: WorkloadId, surge: Share, unavailable: Share) {
        let Workload { replicas, outdated_below, .. } = self.workloads[id];
        let outdated: Vec<_> = self.workloads[id].pods.range(..outdated_below).map(|(_, key)| key.clone()).collect();
        if outdated.is_empty() {
            self.create_missing(id, replicas);
            return self.delete_surplus(id, replicas);
        }
        let surge = surge.of(replicas, true);
        let floor = replicas.saturating_sub(unavailable.of(replicas, false).max(u32::from(surge == 0)));
        let mut left = outdated.len() as u32;
        for key in &outdated {
            if self.workloads[id].ready > floor || self.snapshot.pod(key).is_some_and(|pod| !pod.is_ready()) {
                left -= u32::from(self.terminate(key, None));
            }
        }
        self.create_missing(id, replicas + surge.min(left));
    }

    fn keep_ordinals(&mut self, id: WorkloadId, ordered: bool) {
        let replicas = u64::from(self.workloads[id].replicas);
        for (_, key) in self.workloads[id].pods.clone().split_off(&replicas) {
            self.terminate(&key, None);
        }
        let mut all_run = true;
        for ordinal in 0..replicas {
            let Workload { name, owner_kind: OwnerKind::Ordinals { kept, .. }, pod_template, .. } = &self.workloads[id]
            else {
                return;
            };
            let name = Str::from(format!("{}-{ordinal}", name.name));
            let existing = self.snapshot.pod(&pod_template.pod.key.sibling(&name));
            let (may_start, runs) = (all_run || !ordered, existing.map(|pod| pod.is_ready()));
            all_run &= runs == Some(true);
            if runs.is_none() && may_start {
                let like = match (kept.get(&ordinal), self.workloads[id].outdated_below) {
                    (Some(kept), 0) => kept.clone(),
                    (Some(kept), _) => Pod { claims: kept.claims.clone(), ..pod_template.pod.clone() },
                    (None, _) => pod_template.pod.clone(),
                };
                let pod = self.fresh_pod(like, name);
                self.admit_pod(pod, id, Some(ordinal), None);
            }
        }
    }

    /// Deletes the outdated pod with the highest ordinal, once all pods are Ready.
    fn update_ordinals(&mut self, id: WorkloadId, from: u64) {
        let Workload { pods, ready, replicas, outdated_below, .. } = &self.workloads[id];
        let is_outdated =
            |key: &&ObjectKey| self.workload_pods.get(*key).is_some_and(|pod| pod.serial < *outdated_below);
        if *outdated_below > 0
            && ready == replicas
            && let Some(key) = pods.range(from..).rev().map(|(_, key)| key).find(is_outdated).cloned()
        {
            self.terminate(&key, None);
        }
    }

    /// Gives a StatefulSet's pod its volumes where it first runs, which ties it to that zone. Returns its claims.
    pub(super) fn provision_volumes(
        &mut self,
        id: WorkloadId,
        ordinal: u64,
        key: &ObjectKey,
        node: &str,
    ) -> Option<Box<[Str]>> {
        let Workload { owner_kind: OwnerKind::Ordinals { claims, kept, .. }, pod_template, .. } =
            &mut self.workloads[id]
        else {
            return None;
        };
        if claims.is_empty() || kept.contains_key(&ordinal) {
            return None;
        }
        let own: Vec<_> = claims.iter().map(|claim| Str::from(format!("{claim}-{}", key.name))).collect();
        let names: Box<[Str]> = pod_template.pod.claims.iter().chain(&own).cloned().collect();
        kept.insert(ordinal, Pod { claims: names.clone(), ..pod_template.pod.clone() });
        own.iter().for_each(|claim| self.provision_claim(key.sibling(claim), Claim::default(), node));
        Some(names)
    }
}
