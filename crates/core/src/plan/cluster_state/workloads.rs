//! How many of each workload's pods are Ready, and on which architectures they run.
//!
//! This walks every pod, so it is done only in a pass that asks.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::ClusterState;
use crate::model::*;
use crate::report::NodeState;

/// By namespace, and the kind and name of the top owner.
type Statuses<'a> = FxHashMap<(&'a str, (&'a str, &'a str)), WorkloadStatus<'a>>;

#[derive(Default)]
pub(super) struct Workloads<'a> {
    statuses: OnceCell<Statuses<'a>>,
    has_several_architectures: OnceCell<bool>,
    usual_architecture: OnceCell<&'a Str>,
}

#[derive(Default)]
pub(in crate::plan) struct WorkloadStatus<'a> {
    pub ready: u32,
    /// Pods that are not Ready and not terminating, with a node or without.
    not_ready: u32,
    /// The replicas that its controllers ask for. A Deployment has several during a rollout.
    wanted: u32,
    /// Pods that serve outside their ReplicaSet. They count as neither Ready nor not.
    detached: u32,
    controllers: Vec<&'a Controller>,
    /// Those of the nodes on which a pod is Ready. Filled only in a cluster with several.
    architectures: Vec<&'a Str>,
}

impl WorkloadStatus<'_> {
    pub fn is_fully_ready(&self) -> bool {
        self.not_ready == 0 && self.detached == 0 && self.has_all_replicas()
    }

    pub fn has_all_replicas(&self) -> bool {
        self.ready >= self.wanted
    }
}

impl<'a> ClusterState<'a> {
    /// `None` for a pod without a controller.
    pub fn workload_of(&self, pod: &'a Pod) -> Option<&WorkloadStatus<'a>> {
        self.workloads.statuses.get_or_init(|| self.count_workloads()).get(&(&*pod.key.namespace, pod.top_owner()?))
    }

    fn count_workloads(&self) -> Statuses<'a> {
        let mut statuses = FxHashMap::<_, WorkloadStatus<'a>>::default();
        for pod in self.snapshot.pods().filter(|pod| pod.attributes.role == Role::Workload) {
            let Some((owner, controller)) = pod.top_owner().zip(pod.attributes.controller.as_ref()) else { continue };
            let status = statuses.entry((&*pod.key.namespace, owner)).or_default();
            if pod.is_detached() {
                status.detached += 1;
            } else {
                status.ready += u32::from(pod.is_ready());
                status.not_ready += u32::from(!pod.is_ready() && pod.deletion.is_none());
            }
            if !status.controllers.contains(&controller) {
                status.controllers.push(controller);
                let id = pod.workload().filter(|id| id.kind != Kind::Job);
                let replicas = id.and_then(|id| self.snapshot.workloads.get(&id)?.replicas);
                status.wanted = status.wanted.saturating_add(replicas.unwrap_or(0));
            }
            if pod.is_ready() && self.has_several_architectures() {
                let found = self.architecture_under(pod).filter(|found| !status.architectures.contains(found));
                status.architectures.extend(found);
            }
        }
        statuses
    }

    fn architecture_under(&self, pod: &Pod) -> Option<&'a Str> {
        self.snapshot.node(pod.node()?)?.label(keys::ARCH)
    }

    /// The architectures on which a pod is known to work. `None` if it may go to any.
    pub fn architectures_of(&self, pod: &'a Pod) -> Option<Vec<&'a Str>> {
        if !self.has_several_architectures() || pod.shape.placement.names_architecture() {
            return None;
        }
        if self.config.policy.multi_arch_namespaces.iter().any(|name| *name == pod.key.namespace || &**name == "*") {
            return None;
        }
        let mut known = self.workload_of(pod).map(|status| status.architectures.clone()).unwrap_or_default();
        known.extend(self.architecture_under(pod));
        if known.is_empty() {
            known.push(self.usual_architecture());
        }
        Some(known)
    }

    fn has_several_architectures(&self) -> bool {
        *self.workloads.has_several_architectures.get_or_init(|| {
            // Other groups have a template only in a detailed plan, which must decide as a plain one does.
            let autoscaled = self.node_groups.iter().filter(|node_group| node_group.bounds().is_some());
            let templates = autoscaled.filter_map(|node_group| node_group.template.as_ref()?.node.label(keys::ARCH));
            let mut all = self.nodes.iter().filter_map(|view| view.node_class.architecture.as_ref()).chain(templates);
            all.next().is_some_and(|first| all.any(|other| other != first))
        })
    }

    /// The one that runs the most pods which name none, then the one with the most nodes, then the default.
    fn usual_architecture(&self) -> &'a Str {
        self.workloads.usual_architecture.get_or_init(|| {
            let default = &self.config.templates.default_arch;
            let mut counts = BTreeMap::<&Str, (usize, usize)>::new();
            for view in self.nodes.iter().filter(|view| view.state == NodeState::Ready) {
                let Some(architecture) = &view.node_class.architecture else { continue };
                let pods = view.load.pods.iter().filter(|pod| pod.attributes.role == Role::Workload && pod.is_ready());
                let (all_pods, nodes) = counts.entry(architecture).or_default();
                *all_pods += pods.filter(|pod| !pod.shape.placement.names_architecture()).count();
                *nodes += 1;
            }
            counts
                .into_iter()
                .max_by_key(|&(found, count)| (count, found == default))
                .map_or(default, |(found, _)| found)
        })
    }
}
