//! A Deployment whose pods are replaced before they are evicted: its ReplicaSet, and rules 6 and 9 for its pods.

use bellows_platform::manifest::annotation;
use bellows_testkit::manifests::Edit;
use serde_json::{Value, json};

use crate::rules::Rule;
use crate::server::Call;
use crate::setup::replica_set;
use crate::store::{Kind, Object, View};
use crate::world::World;

/// The ReplicaSet, named for its Deployment and the hash.
pub const SERVICE: &str = "service-7";
pub const HASH: (&str, &str) = ("pod-template-hash", "7");
pub const DETACHED_FROM: &str = "bellows.dev/detached-from";

/// The pod as it would be if it had never been detached.
pub fn as_attached(pod: Value) -> Value {
    let hash = pod["metadata"]["name"].as_str().is_some_and(|name| name.starts_with(SERVICE)).then_some(HASH.1);
    pod.patched(json!({ "metadata": { "labels": { HASH.0: hash }, "annotations": { DETACHED_FROM: null } } }))
}

impl World {
    /// Creates the Deployment if it is gone.
    pub fn scale_service(&mut self) {
        let replicas = self.rng.roll(1, 2);
        self.note("load", format_args!("{SERVICE} to {replicas}"));
        let sizes = [("desired-replicas", replicas), ("max-replicas", replicas + 1)];
        let mut set = replica_set(SERVICE, replicas);
        for (name, size) in sizes {
            set = set.annotated(&format!("deployment.kubernetes.io/{name}"), &size.to_string());
        }
        self.store.put(Kind::ReplicaSet, set);
    }

    /// The garbage collector knows nothing of a detached pod.
    pub fn delete_service(&mut self) {
        self.note("administrator deletes the Deployment", "");
        self.store.remove(Kind::ReplicaSet, SERVICE);
        for pod in self.store.current.owned(Kind::Pod, SERVICE) {
            self.store.delete(Kind::Pod, &pod.name);
        }
    }

    /// What follows a patch that detaches a pod or gives it back.
    pub fn follow_hash(&mut self, call: &Call, pod: &Object) {
        let (exists, name) = (self.store.current.get(Kind::ReplicaSet, SERVICE).is_some(), &pod.name);
        let has_hash = pod.json["metadata"]["labels"][HASH.0] == HASH.1;
        if has_hash == pod.has(DETACHED_FROM) {
            self.fail(Rule::OwnTraces, format!("{call} leaves {name} without a way back"));
        } else if has_hash {
            self.note("pod given back", call);
            let owners = self.setup.pod(SERVICE, 0)["metadata"]["ownerReferences"].take();
            match exists {
                true => self.store.edit(Kind::Pod, name, |pod| pod["metadata"]["ownerReferences"] = owners),
                // It had been deleted a moment before, which no write of a pod can be conditional on.
                false => self.store.delete(Kind::Pod, name),
            }
        } else {
            self.judge_eviction(call, pod, "pod detached");
            self.store.edit(Kind::Pod, name, |pod| pod["metadata"]["ownerReferences"] = json!([]));
            let successor = exists.then(|| self.add_pod(SERVICE));
            self.successors.extend(successor);
            self.disturb(call);
        }
    }

    /// A pod is detached for only a few seconds, which chance alone would seldom hit.
    fn disturb(&mut self, call: &Call) {
        match self.rng.roll(0, 7) {
            _ if std::mem::take(&mut self.setup.stops_on_detach) => self.processes[call.process].stop = None,
            _ if !self.is_faulty_period || !self.setup.outside_events => {}
            0 => self.delete_service(),
            1 => self.change_load(true),
            2 => self.processes[call.process].stop = None,
            3 => self.processes[call.process].crash(),
            _ => {}
        }
    }

    /// As one of its pods is evicted, detached or not.
    pub fn judge_outage(&mut self, call: &Call, pod: &Object) {
        if pod.has(DETACHED_FROM) {
            let is_orphan = self.store.current.get(Kind::ReplicaSet, SERVICE).is_none();
            self.note(if is_orphan { "orphan evicted" } else { "detached pod evicted" }, call);
            self.judge_lateness(call);
        }
        let is_missed = |view: &View| {
            let is_serving = view.get(Kind::Pod, &pod.name).is_some_and(|pod| pod.is_ready())
                && view.get(Kind::Node, &pod.node).is_some_and(|node| node.is_ready());
            let serves = |other: &Object| {
                other.name != pod.name && other.is_ready() && annotation(&other.json, DETACHED_FROM).is_none()
            };
            let others = view.all(Kind::Pod).filter(|it| it.name.starts_with(SERVICE) && !it.deleting && serves(it));
            is_serving && view.get(Kind::ReplicaSet, SERVICE).is_some_and(|set| others.count() < set.replicas())
        };
        if self.always(call, is_missed) {
            self.fail(Rule::WorkloadKeepsWorking, format!("{call} before a new pod is Ready"));
        }
    }
}
