//! Every file here was written by the first release, and has to open whole in each later one. None is ever edited.
//!
//! `memory.json` is of a group whose last node had a spot notice and a label with its own name.

use std::path::{Path, PathBuf};
use std::process::Command;

use bellows_core::memory::Saved;
use bellows_ingest::settings::resources::{ClusterAutoscaler, Installation};
use serde_json::{Value, json};

const MEMORY: &str = include_str!("memory.json");

fn stored(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stored").join(name)
}

fn bellows(command: &str, paths: &[&Path]) -> Vec<u8> {
    let output = Command::new(env!("CARGO_BIN_EXE_bellows")).args(command.split(' ')).args(paths).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn explain(question: &str, paths: &[&Path]) -> Value {
    let from: Vec<_> = paths.iter().flat_map(|path| [Path::new("--from"), path]).collect();
    serde_json::from_slice(&bellows(&format!("explain{question} -o json"), &from)).unwrap()
}

/// Whether `new` has all that `old` has.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn a_snapshot_of_version_1_keeps_every_record() {
    let folder = tempfile::tempdir().unwrap();
    let (old, new) = (stored("snapshot.json"), folder.path().join("new.json"));
    bellows("snapshot --from", &[&old, &new]);
    let [old, new] = [old, new].map(|path| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap());
    let [old, new] = [&old, &new].map(|list| list["items"].as_array().unwrap());
    assert_eq!(old.len(), new.len());
    assert!(keeps(&new[0]["context"], &old[0]["context"]));
    for (old, new) in old.iter().zip(new).map(|(old, new)| (&old["object"], &new["object"])) {
        let device = json!([{ "node": "node-a" }, { "driver": "gpu.example.com" }]);
        let migrated = json!({
            "namespace": { "labels": old["namespace"] },
            "deviceClaim": { "demand": { "requests": [[{ "class": "gpu", "count": 2 }]], "unmodelled": false } },
            "deviceClass": { "selectors": ["device.driver == \"gpu.example.com\""] },
            "deviceSlice": { "pool": "node-a", "generation": 3, "devices": [device, device] },
        });
        let kind = migrated.as_object().unwrap().keys().find(|kind| old.get(kind).is_some());
        assert!(keeps(new, &kind.map_or(old.clone(), |kind| json!({ kind: migrated[kind] }))), "{old} became {new}");
    }
}

#[test]
fn a_scenario_meets_its_expectations() {
    let played: Value = serde_json::from_slice(&bellows("simulate -o json", &[&stored("scenario")])).unwrap();
    assert_eq!(played["runs"][0]["steps"].as_array().unwrap().len(), 2);
}

#[test]
fn the_custom_resources_give_their_settings() {
    let list: Value = serde_saphyr::from_str(include_str!("resources.yaml")).unwrap();
    let arguments = ClusterAutoscaler::from_value(&list["items"][0]).unwrap().arguments(&Installation::on("AWS"));
    for argument in ["--max-nodes-total=12", "--cores-total=0:11520", "--scale-down-unneeded-time=5m"] {
        assert!(arguments.iter().any(|given| given == argument), "{arguments:?}");
    }
    let answer = explain("", &[&stored("resources.yaml")]);
    assert_eq!(answer["cluster"]["groups"][0]["scaling"], json!({ "auto": { "min": 0, "max": 5 } }));
    assert_eq!(answer["basis"]["objects"]["MachineSet"], 1);
}

/// The answer for the stored resources, policy and memory, and a pod that selects these labels.
fn with_a_pending_pod(question: &str, selector: Value) -> Value {
    let map = |name: &str, key: &str, text: &str| {
        let metadata = json!({ "name": name, "namespace": "openshift-machine-api" });
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { key: text } })
    };
    let refused = json!({ "type": "PodScheduled", "status": "False", "reason": "Unschedulable" });
    let pod = json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "web", "namespace": "shop" },
        "spec": { "nodeSelector": selector }, "status": { "conditions": [refused] },
    });
    let policy = map("bellows", "policy.yaml", include_str!("policy.yaml"));
    let items = [pod, policy, map("cluster-autoscaler-status", "memory.json", MEMORY)];
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&file, json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string()).unwrap();
    explain(question, &[&stored("resources.yaml"), file.path()])
}

#[test]
fn the_policy_and_the_saved_state_are_in_force() {
    let saved = serde_json::to_value(serde_json::from_str::<Saved>(MEMORY).unwrap()).unwrap();
    assert!(keeps(&saved, &MEMORY.parse().unwrap()), "{saved}");
    let answer = with_a_pending_pod("", json!({}));
    assert_eq!((&answer["basis"]["savedState"], &answer["basis"]["passedOver"]), (&json!(true), &json!([])));
    assert_eq!(answer["cluster"]["consolidating"], true);
}

#[test]
fn what_was_wrongly_learned_heals_and_the_rest_stays() {
    assert!(MEMORY.contains("spot-itn"));
    let suits =
        |selector| with_a_pending_pod(" pod web", selector).to_string().contains("a new node would suit the pod");
    assert!(suits(json!({ "topology.k8s.aws/zone-id": "use1-az1" })));
    assert!(!suits(json!({ "topology.topolvm.io/node": "ip-10-0-0-2.ec2.internal" })));
}
