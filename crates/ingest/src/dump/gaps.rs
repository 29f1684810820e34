//! What a dump lacks. A missing object looks just like one that never existed, so completeness needs evidence.

use std::collections::BTreeSet;
use std::fmt;

use bellows_core::Snapshot;
use bellows_core::model::{Kind, Pod, Str};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Gap {
    /// The cluster needs this kind, and the dump has no object of it, nor an empty list.
    Missing {
        kind: Kind,
    },
    /// Only the platform's own namespaces have pods, as in a default must-gather.
    NoApplicationPods,
    /// Nothing shows that the pods of every namespace are there.
    SomePods {
        namespaces: usize,
    },
    BrokenFiles {
        count: usize,
    },
}

impl Gap {
    /// The kind to mark as not synced. Missing pods are put down to their namespaces: marking pods themselves would
    /// also stop the planner from judging the pending ones that are there.
    pub(super) fn unsynced(self) -> Option<Kind> {
        match self {
            Gap::Missing { kind } if kind.is_group() => None,
            Gap::Missing { kind } if kind != Kind::Pod => Some(kind),
            _ => Some(Kind::Namespace),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const ADD_PODS: &str = "add the output of `oc get pods,replicasets,statefulsets,jobs,pdb,pvc -A -o json`";
        match self {
            Gap::Missing { kind } => {
                let name = kind.name();
                write!(f, "it has no {name}; add the output of `oc get {} -A -o json`", name.to_lowercase())
            }
            Gap::NoApplicationPods => write!(f, "it has no application pods, so nodes look too empty; {ADD_PODS}"),
            Gap::SomePods { namespaces: 1 } => write!(f, "it has the pods of one namespace only; {ADD_PODS}"),
            Gap::SomePods { namespaces } => {
                write!(f, "it has pods of {namespaces} namespaces, which may not be all; {ADD_PODS}")
            }
            Gap::BrokenFiles { count: 1 } => write!(f, "one file could not be read in full"),
            Gap::BrokenFiles { count } => write!(f, "{count} files could not be read in full"),
        }
    }
}

/// The evidence, gathered while reading.
#[derive(Default)]
pub(super) struct Coverage {
    /// Kinds of which an object or a list was seen.
    pub kinds: BTreeSet<Kind>,
    /// One list of pods spanned namespaces, so it was taken with `--all-namespaces`.
    pub all_pods: bool,
    /// A support bundle lists the namespaces, and then has a list of pods for each.
    pub listed_namespaces: BTreeSet<Str>,
    pub pod_lists: BTreeSet<Str>,
    /// Broken files that an earlier snapshot reported.
    pub broken_before: usize,
}

impl Coverage {
    pub fn gaps(&self, snapshot: &Snapshot, broken: usize) -> Vec<Gap> {
        let mut needed = BTreeSet::from([Kind::Node, Kind::Pod, Kind::DaemonSet, Kind::PodDisruptionBudget]);
        if !self.kinds.iter().any(|kind| kind.is_group()) {
            needed.insert(Kind::MachineSet);
        }
        let pools_aside = snapshot.groups().filter(|g| g.replicas > 0 && g.id.kind != Kind::CapiMachinePool);
        needed.extend(pools_aside.map(|g| if g.id.kind.is_cluster_api() { Kind::CapiMachine } else { Kind::Machine }));
        let mut namespaces = BTreeSet::new();
        for pod in snapshot.pods() {
            namespaces.insert(&*pod.key.namespace);
            needed.extend(needs(pod));
        }
        let mut gaps: Vec<_> = needed.difference(&self.kinds).map(|kind| Gap::Missing { kind: *kind }).collect();

        let has_each = !self.listed_namespaces.is_empty() && self.listed_namespaces.is_subset(&self.pod_lists);
        // A list that was filtered down to pending pods spans namespaces as well.
        let only_pending = !namespaces.is_empty() && snapshot.pods().all(|pod| pod.node().is_none());
        let is_filtered = only_pending && snapshot.nodes().next().is_some() && snapshot.daemon_sets().next().is_some();
        if self.kinds.contains(&Kind::Pod) && (is_filtered || !(self.all_pods || has_each)) {
            let is_platform = |name: &&str| name.starts_with("openshift-") || name.starts_with("kube-");
            let some = Gap::SomePods { namespaces: namespaces.len() };
            gaps.push(if namespaces.iter().all(is_platform) { Gap::NoApplicationPods } else { some });
        }
        gaps.extend(
            Some(broken.saturating_add(self.broken_before))
                .filter(|count| *count > 0)
                .map(|count| Gap::BrokenFiles { count }),
        );
        gaps
    }
}

/// The kinds that decide whether and where a pod can move.
fn needs(pod: &Pod) -> impl Iterator<Item = Kind> {
    let workloads = [Kind::ReplicaSet, Kind::ReplicationController, Kind::StatefulSet, Kind::Job];
    let owner = pod.attributes.controller.as_ref().and_then(|by| workloads.into_iter().find(|k| k.name() == &*by.kind));
    let storage = (!pod.claims.is_empty()).then_some([Kind::PersistentVolumeClaim, Kind::PersistentVolume]);
    let devices = (!pod.device_claims.is_empty()).then_some([Kind::ResourceClaim, Kind::ResourceSlice]);
    owner.into_iter().chain(storage.into_iter().chain(devices).flatten())
}
