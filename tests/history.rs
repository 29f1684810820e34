//! `bellows history` on scenarios and dumps.

use std::process::{Command, Output};

use serde_json::{Value, json};

const PLAYGROUND: &str = "--example playground";

fn run(arguments: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bellows"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).args(arguments.split_whitespace()).output().unwrap()
}

/// On one line. A phrase after a `!` must be missing.
fn says(arguments: &str, phrases: &[&str]) -> String {
    let Output { stdout, stderr, .. } = run(arguments);
    let text = String::from_utf8([stdout, stderr].concat()).unwrap();
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for phrase in phrases {
        let holds = phrase.strip_prefix('!').map_or(line.contains(phrase), |not| !line.contains(not));
        assert!(holds, "{phrase:?} is not what {arguments} says:\n{text}");
    }
    line
}

fn records(arguments: &str) -> Vec<Value> {
    let history: Value = serde_json::from_slice(&run(&format!("history {arguments} -o json")).stdout).unwrap();
    history["records"].as_array().unwrap().clone()
}

fn dump(items: Value) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&file, json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string()).unwrap();
    file
}

fn status(data: Value) -> Value {
    let metadata = json!({ "name": "cluster-autoscaler-status", "namespace": "openshift-machine-api" });
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data })
}

#[test]
fn a_run_tells_its_scale_ups_waits_settings_and_removals() {
    let phrases = [
        "On record: 5 nodes added, 2 nodes removed and 2 waits without action.",
        "worker-1d grew from 0 to 1 for 3 pending pods",
        "Pods 3 pods of Deployment lab-scaling/inflate Chosen m6i.xlarge at an estimated 0.192 an hour",
        "Weighed worker-1c: it fits too",
        "ip-10-0-0-7.ec2.internal joined after 3m15s",
        "the cluster's limit on memory is 128 GiB",
        "Ended after 15m: the pods were deleted",
        "settings changed: --memory-total from 4:128 to 4:256",
        "had been unneeded for 5m Saves an estimated 0.192 an hour",
        "reaches back 1h40m",
        "!was created",
    ];
    says(&format!("history {PLAYGROUND}"), &phrases);
    let codes: Vec<_> = records(&format!("{PLAYGROUND} --since 57m")).iter().map(|it| it["code"].clone()).collect();
    assert_eq!(codes, ["removed", "removed"]);
}

#[test]
fn a_node_that_is_gone_is_found_by_its_name_a_prefix_or_its_machine() {
    let by_name = records(&format!("node ip-10-0-0-9.ec2.internal {PLAYGROUND}"));
    assert_eq!(Vec::from_iter(by_name.iter().map(|it| &it["code"])), ["grewForPods", "removed"]);
    for name in ["ip-10-0-0-9", by_name[1]["nodes"][0]["machine"].as_str().unwrap()] {
        assert_eq!(records(&format!("node {name} {PLAYGROUND}")), by_name, "{name}");
    }
    says(&format!("history node ip-10-0-0-9 {PLAYGROUND}"), &["Node ip-10-0-0-9.ec2.internal is gone."]);
    says(&format!("history node ip-10 {PLAYGROUND}"), &["error: \"ip-10\" matches", "give one of them in full"]);
    says(&format!("history node other {PLAYGROUND}"), &["error: no node on record is called \"other\""]);
}

#[test]
fn a_group_a_workload_and_a_pod_have_their_own_records() {
    says(&format!("history group worker-1f {PLAYGROUND}"), &["for worker-1f: 1 node added", "!worker-1d grew"]);
    for workload in ["inflate", "lab-scaling/inflate", "deployment/inflate"] {
        says(&format!("history workload {workload} {PLAYGROUND}"), &["for lab-scaling/inflate: 5 nodes added"]);
    }
    says(&format!("history pod inflate-00053 {PLAYGROUND}"), &["inflate-00053: 1 node added."]);
    says(&format!("history pod inflate-x7k2p {PLAYGROUND}"), &["5 nodes added", "these are its workload's"]);
}

#[test]
fn a_refusal_of_the_cloud_and_an_eviction_are_told() {
    says("history --example spot-fallback --all", &["did not get", "Backoff until"]);
    says("history --example daily-cycle --at 23h --all", &["under the threshold of", "Evicted", "Saves"]);
}

#[test]
fn the_journal_of_the_first_release_is_read_and_explain_points_to_it() {
    let file = dump(json!([status(json!({ "memory.json": include_str!("stored/memory.json") }))]));
    let from = format!("--from tests/stored/resources.yaml --from {}", file.path().display());
    let removal = "the empty node ip-10-0-0-2.ec2.internal was removed from worker";
    says(&format!("history node worker-w2sxv {from}"), &[removal, "!Passed over"]);
    says(
        &format!("explain node ip-10-0-0-2 {from}"),
        &[removal, "`bellows history --from=", "node ip-10-0-0-2.ec2.internal`"],
    );

    let mut damaged = status(json!({ "memory.json": include_str!("stored/memory.json") }));
    damaged["binaryData"] = json!({ "history.jsonl.gz": "AAAAAAAAAAAAAAAA" });
    let file = dump(json!([damaged]));
    says(&format!("history --from {}", file.path().display()), &[removal, "history.jsonl.gz is damaged"]);
}

#[test]
fn under_stock_the_events_are_all_there_is_and_their_text_stays_text() {
    let event = |component: &str, reason: &str, message: &str| {
        json!({
            "apiVersion": "v1", "kind": "Event", "metadata": { "name": reason, "namespace": "default" },
            "source": { "component": component }, "reason": reason, "message": message,
            "involvedObject": { "kind": "ConfigMap", "name": "cluster-autoscaler-status" },
            "firstTimestamp": "2026-03-01T03:00:00Z", "lastTimestamp": "2026-03-01T03:00:00Z",
        })
    };
    let file = dump(json!([
        event("cluster-autoscaler", "ScaleDownEmpty", "Scale-down: empty node worker-7 removed \u{1b}[2J"),
        event("kubelet", "Pulled", "an image"),
    ]));
    let from = format!("--from tests/stored/resources.yaml --from {}", file.path().display());
    let phrases = ["03:00:00 ScaleDownEmpty", "worker-7 is gone", "This is all that is left", "!\u{1b}", "!an image"];
    says(&format!("history node worker-7 {from}"), &phrases);
    says("history --from tests/stored/resources.yaml", &["has no event of the autoscaler", "oc get events"]);
}

#[test]
fn one_replacement_for_three_drifted_nodes_is_charged_once() {
    let start = ["groups", "autoscaler", "workloads"];
    let start = start.map(|name| format!("{}/examples/idle-node/{name}.yaml", env!("CARGO_MANIFEST_DIR")));
    let larger = json!({ "providerSpec": { "value": { "instanceType": "m6i.2xlarge" } } });
    let patch = json!({ "machineset/worker": { "spec": { "template": { "spec": larger } } } });
    let step = json!({ "at": "5m", "set": { "policy.drift.enabled": true }, "patch": patch });
    let folder = tempfile::tempdir().unwrap();
    let scenario = json!({ "version": 1, "start": start, "steps": [step] });
    std::fs::write(folder.path().join("scenario.yaml"), scenario.to_string()).unwrap();
    let source = format!("--scenario {}", folder.path().display());
    says(&format!("history {source}"), &["1 node added, 3 nodes removed", "by 1 node of worker", "!No pod waited"]);
    let saved: Vec<_> =
        records(&source).iter().filter_map(|it| it["entry"]["decision"]["drain"]["saves"].as_f64()).collect();
    assert_eq!(saved, [-0.192, 0.192, 0.192]);
}
