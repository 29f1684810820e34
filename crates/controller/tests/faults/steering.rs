//! Rule 6 for the deletion costs of pods.

use bellows_platform::manifest::{annotation, items, text};
use bellows_testkit::manifests::Edit;
use serde_json::{Value, json};

use crate::rules::Rule;
use crate::server::{Call, Reply, status};
use crate::start_first::as_attached;
use crate::store::{Kind, Object};
use crate::world::World;

pub const STEERING_TAINT: &str = "bellows.dev/scale-down-candidate";
const COST: &str = "controller.kubernetes.io/pod-deletion-cost";
const OWN_COST: &str = "bellows.dev/pod-deletion-cost";
const FOREIGN_COST: &str = "100";

pub fn deletion_cost(pod: &Object) -> i32 {
    annotation(&pod.json, COST).map_or(0, |cost| cost.parse().unwrap())
}

impl World {
    pub fn set_foreign_cost(&mut self, pod: &str) {
        self.note("administrator sets a deletion cost", pod);
        self.store.edit(Kind::Pod, pod, |pod| pod["metadata"]["annotations"][COST] = json!(FOREIGN_COST));
    }

    pub fn patch_pod(&mut self, call: &Call, old: &Object) -> Reply {
        if !self.setup.may_patch_pods {
            return status(403);
        } else if call.body["metadata"]["resourceVersion"].as_str().is_some_and(|read| read != old.version.to_string())
        {
            self.note("conflict", call);
            return status(409);
        }
        let new = old.json.clone().patched(call.body.clone());
        let is_about_cost = call.body["metadata"]["labels"].is_null();
        if is_about_cost {
            let is_set = annotation(&new, OWN_COST).is_some();
            self.note(if is_set { "deletion cost set" } else { "deletion cost removed" }, call);
        }
        self.judge_lateness(call);
        if not_ours(&old.json) != not_ours(&new) {
            self.fail(Rule::OwnTraces, format!("{call} changes what is not ours: {} to {new}", old.json));
        }
        let new = self.store.put(Kind::Pod, new);
        if !is_about_cost {
            self.follow_hash(call, &new);
        }
        (200, new.text.clone())
    }

    /// A pod whose cost is not that of its node, or that overrides somebody's order of its ReplicaSet's pods.
    pub fn pod_with_a_stale_cost(&self) -> Option<&Object> {
        let view = &self.store.current;
        let is_stale = |pod: &&Object| {
            let taints = view.get(Kind::Node, &pod.node).map_or(&[][..], |node| items(&node.json["spec"]["taints"]));
            let taint = taints.iter().find(|taint| taint["key"] == STEERING_TAINT);
            let is_foreign = |other: &Object| annotation(&other.json, COST) == Some(FOREIGN_COST);
            taint.is_none_or(|taint| format!("-{}", text(&taint["value"])) != deletion_cost(pod).to_string())
                || view.owned(Kind::Pod, &pod.owner).iter().any(|other| is_foreign(other))
        };
        view.all(Kind::Pod).map(|pod| &**pod).filter(|pod| pod.has(OWN_COST)).find(is_stale)
    }
}

fn not_ours(pod: &Value) -> Value {
    let foreign = annotation(pod, COST).filter(|cost| *cost == FOREIGN_COST);
    as_attached(pod.clone()).patched(json!({ "metadata": { "annotations": { OWN_COST: null, COST: foreign } } }))
}
