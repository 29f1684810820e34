//! Manifests as repositories have them: the defaults that a cluster would fill in, and the mistakes that it would not play.

use serde_json::{Value, json};

use crate::rig::*;

fn warnings(manifests: impl IntoIterator<Item = Value>) -> Vec<String> {
    case([group("g", 1, 1, 1)].into_iter().chain(manifests)).play("1m").run.warnings
}

#[test]
fn a_misspelt_or_misplaced_field_is_named_with_its_path() {
    let web = || deployment("web", 1, "1");
    let container = |fields: Value| web().spec(json!({ "containers": [json!({ "name": "main" }).patched(fields)] }));
    assert_eq!(warnings([web()]), [""; 0]);
    for (manifest, part) in [
        (
            web().patched(json!({ "spec": { "Replicas": 9 } })),
            "spec.Replicas is unknown, and is ignored; did you mean \"replicas\"?",
        ),
        (web().patched(json!({ "spec": { "nodeSelector": { "a": "b" } } })), "spec.nodeSelector is unknown"),
        (web().spec(json!({ "tolerations": [{ "key": "a", "efect": "NoSchedule" }] })), "spec.tolerations[0].efect"),
        (container(json!({ "resource": { "requests": { "cpu": 1 } } })), "containers[0].resource is"),
        (container(json!({ "resources": { "Requests": { "cpu": 1 } } })), "resources.Requests"),
        (container(json!({ "resources": { "limits": { "mem": 1 } } })), "resources.limits.mem"),
        (budget("web", json!({ "minAvaliable": 1 })), "did you mean \"minAvailable\"?"),
        (group("h", 0, 1, 0).spec(json!({ "taint": [] })), "did you mean \"taints\"?"),
        (of_kind("Deploymnet", web()), "is not simulated; did you mean \"Deployment\"?"),
        (policy("prices: {groups: {gg: 1}}"), "the group \"gg\", which does not exist; did you mean \"g\"?"),
    ] {
        assert_says(warnings([manifest]).join("\n"), &[part]);
    }
    assert_says(case([of_kind("deployment", web())]).error(), &["start.json:1", "write Deployment"]);
}

#[test]
fn kinds_that_are_not_played_are_named_once_each_unless_they_bear_on_nothing() {
    let object = |kind, name| json!({ "apiVersion": "v1", "kind": kind, "metadata": { "name": name } });
    let said = warnings([object("Service", "a"), object("ResourceQuota", "a"), object("ResourceQuota", "b")]);
    assert_eq!(said.len(), 1);
    assert_says(&said[0], &["ResourceQuota/a is not simulated, nor are 1 more"]);
}

fn claim(spec: Value) -> Value {
    let spec = json!({ "accessModes": ["ReadWriteOnce"] }).patched(spec);
    json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": "db" }, "spec": spec })
}

fn mounting(volume: Value) -> Value {
    deployment("db", 1, "1").spec(json!({ "volumes": [volume.patched(json!({ "name": "data" }))] }))
}

fn with_claim() -> Value {
    mounting(json!({ "persistentVolumeClaim": { "claimName": "db" } }))
}

#[test]
fn a_claim_gets_the_default_class_and_its_pod_a_node_that_the_class_allows() {
    let in_b =
        json!([{ "matchLabelExpressions": [{ "key": "topology.kubernetes.io/zone", "values": ["us-east-1b"] }] }]);
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": { "name": "gp3" },
        "provisioner": "ebs.csi.aws.com", "volumeBindingMode": "WaitForFirstConsumer", "allowedTopologies": in_b,
    });
    let default = class.annotated("storageclass.kubernetes.io/is-default-class", "true");
    for (manifests, pending, sizes) in [
        (vec![with_claim(), claim(json!({})), default], 0, [1, 1]),
        (vec![with_claim(), claim(json!({}))], 0, [1, 0]),
        (vec![with_claim(), claim(json!({ "storageClassName": "gp3-csi" }))], 0, [1, 0]),
        (vec![with_claim(), claim(json!({ "storageClassName": "" }))], 1, [1, 0]),
        (vec![mounting(json!({ "ephemeral": { "volumeClaimTemplate": { "spec": {} } } }))], 0, [1, 0]),
    ] {
        let played =
            case([group("a", 1, 1, 1), group("b", 0, 1, 0).in_zone("b")].into_iter().chain(manifests)).play("5m");
        assert_eq!((played.pending(), played.final_sizes()), (pending, sizes.to_vec()));
    }
}

#[test]
fn a_volume_ties_its_pod_to_a_zone_unless_it_is_shared() {
    for (mode, pending) in [("ReadWriteOnce", 1), ("ReadWriteMany", 0)] {
        let groups = [group("a", 1, 1, 1), group("b", 0, 1, 0).in_zone("b")];
        let manifests = groups.into_iter().chain([with_claim(), claim(json!({ "accessModes": [mode] }))]);
        assert_eq!(
            case(manifests).at("1m", json!({ "loseZone": "us-east-1a" })).play("30m").pending(),
            pending,
            "{mode}"
        );
    }
}

#[test]
fn an_interrupted_machine_goes_after_two_minutes_whatever_the_budget_says() {
    let manifests = [group("spot", 1, 1, 1), deployment("web", 1, "1"), budget("web", json!({ "maxUnavailable": 0 }))];
    let played = case(manifests).at("5m", json!({ "interrupt": { "spot": 1 } })).play("20m");
    assert_eq!((played.run.summary.evictions, played.run.summary.wait.worst, played.pending()), (0, 60.0, 0));
    assert_eq!(played.last().nodes_of("web"), [node(2)]);
}
