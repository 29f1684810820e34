//! `bellows explain`, `snapshot` and `completion` as commands, without a cluster.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use bellows_testkit::manifests::{Edit, bounds};
use serde_json::{Value, json};

const DUMP: &str = "
kind: Node
metadata: {name: only}
status: {allocatable: {cpu: 4, memory: 16Gi, pods: 110}}
---
kind: Pod
metadata: {name: web, namespace: shop}
spec:
  nodeName: only
  containers: [{name: main, command: [hidden-command], env: [{name: KEY, value: hidden-value}]}]
---
kind: Secret
metadata: {name: key, namespace: shop}
stringData: {key: hidden-secret}
";

fn run(arguments: &[&str], input: &str) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bellows"));
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    // A command that refuses its arguments reads nothing.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

fn printed(arguments: &[&str], input: &str) -> String {
    let Output { status, stdout, stderr } = run(arguments, input);
    assert!(status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn dumps() -> Option<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data/dumps");
    if !folder.exists() {
        std::io::stderr().write_all(b"SKIPPED: dumps of real clusters, since ../shared/data is absent\n").unwrap();
    }
    folder.exists().then_some(folder)
}

#[test]
fn real_dumps_are_explained_and_none_proves_a_node_removable() {
    let Some(dumps) = dumps() else { return };
    // The tests of the reader take the other two must-gathers, whose YAML is slow to parse without optimisation.
    for folder in ["must-gather-clean/must-gather-vsphere", "insights-operator", "oc", "troubleshoot", "static-kas"] {
        let saved = printed(&["snapshot", "-", "--from", dumps.join(folder).to_str().unwrap()], "");
        let answer: Value = serde_json::from_str(&printed(&["explain", "-o", "json", "--from", "-"], &saved)).unwrap();
        assert_eq!(answer["basis"]["partial"], true, "{folder}");
        assert!(answer["cluster"]["nodes"].as_array().unwrap().iter().all(|cause| cause["verdict"] != "unneeded"));

        let overview = &answer["cluster"];
        let pod = &overview["pending"][0]["pods"][0]["name"];
        for (kind, name) in
            [("node", &overview["nodes"][0]["nodes"][0]), ("group", &overview["groups"][0]["id"]["name"]), ("pod", pod)]
        {
            let Some(name) = name.as_str() else { continue };
            let text = printed(&["explain", kind, name, "--from", "-"], &saved);
            assert!(text.starts_with("This dump is incomplete") && text.contains(name), "{folder}: {text}");
        }
    }
}

#[test]
fn a_snapshot_has_the_answers_and_nothing_secret() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("saved.json");
    printed(&["snapshot", file.to_str().unwrap(), "--from", "-"], DUMP);
    let saved = std::fs::read_to_string(&file).unwrap();
    assert!(!saved.contains("hidden"), "{saved}");
    let question = ["explain", "pod", "web", "-n", "shop", "--from", "-"];
    assert!(printed(&question, DUMP).contains("Pod shop/web runs on only"));
    assert_eq!(printed(&question, &saved), printed(&question, DUMP));

    assert!(!run(&["snapshot", file.to_str().unwrap(), "--from", "-"], "not a dump").status.success());
    assert_eq!(std::fs::read_to_string(&file).unwrap(), saved);
}

#[test]
fn a_broken_file_is_named_and_the_rest_is_read() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("good.yaml"), DUMP).unwrap();
    std::fs::write(folder.path().join("pods.json"), r#"{"kind": "PodList", "items": [{"#).unwrap();
    let text = printed(&["explain", "--from", folder.path().to_str().unwrap()], "");
    assert!(text.contains("pods.json") && text.contains("Read 1 node and 1 pod"), "{text}");
}

fn config_map(name: &str, data: Value) -> String {
    let metadata = json!({ "name": name, "namespace": "openshift-machine-api" });
    format!("---\n{}\n", json!({ "kind": "ConfigMap", "metadata": metadata, "data": data }))
}

#[test]
fn a_snapshot_keeps_only_the_keys_that_are_read() {
    let policy = config_map("bellows", json!({ "policy.yaml": "pause: true", "notes": "hidden" }));
    let status = config_map("cluster-autoscaler-status", json!({ "notes": "hidden" }));
    let saved = printed(&["snapshot", "--from", "-", "-"], &format!("{DUMP}{policy}{status}"));
    assert!(saved.contains("pause: true") && !saved.contains("hidden"), "{saved}");
    let by_earlier_release = saved.replace(r#""policy.yaml":"#, r#""notes":"hidden","policy.yaml":"#);
    assert!(by_earlier_release.contains("hidden"));
    assert_eq!(printed(&["snapshot", "--from", "-", "-"], &by_earlier_release), saved);
}

#[test]
fn after_a_bad_edit_the_last_good_policy_counts() {
    let status = config_map("cluster-autoscaler-status", json!({ "last-good-policy.yaml": "pause: true" }));
    for edit in [json!({ "policy.yaml": "paus: true" }), json!({ "policy.yml": "pause: false" })] {
        let dump = format!("{}{status}{}", machine_deployment(json!({})), config_map("bellows", edit));
        let text = printed(&["explain", "--all", "--from", "-"], &dump);
        assert!(text.contains("latest edit") && text.contains("pauses all scaling"), "{text}");
        let Output { status, stderr, .. } = run(&["simulate", "--from", "-", "--duration", "1m"], &dump);
        assert!(status.success() && String::from_utf8(stderr).unwrap().contains("latest edit"));
    }
}

/// A group with bounds and no replicas, as charts render it, and one machine.
fn machine_deployment(patch: Value) -> String {
    let head =
        |kind, name| json!({ "apiVersion": "cluster.x-k8s.io/v1beta1", "kind": kind, "metadata": { "name": name } });
    let owned_by =
        |kind| json!({ "metadata": { "ownerReferences": [{ "kind": kind, "name": "g", "controller": true }] } });
    let group = head("MachineDeployment", "g")
        .patched(json!({ "metadata": { "annotations": bounds("cluster.x-k8s.io", 0, 5) } }));
    let set = head("MachineSet", "g").patched(owned_by("MachineDeployment"));
    let machine = head("Machine", "m")
        .patched(owned_by("MachineSet"))
        .patched(json!({ "status": { "nodeRef": { "name": "only" } } }));
    format!("{DUMP}---\n{}\n---\n{set}\n---\n{machine}\n", group.patched(patch))
}

#[test]
fn a_pause_of_a_group_or_its_cluster_is_named() {
    let conditions = json!({ "conditions": [{ "type": "Paused", "status": "True" }] });
    let said = |patch| printed(&["explain", "node", "only", "--from", "-"], &machine_deployment(patch));
    assert!(!said(json!({})).contains("its group is paused"));
    for patch in [
        json!({ "spec": { "paused": true } }),
        json!({ "status": conditions }),
        json!({ "status": { "v1beta2": conditions } }),
    ] {
        assert!(said(patch.clone()).contains("its group is paused"), "{patch}");
    }
}

#[test]
fn millions_of_replicas_are_explained_and_not_simulated() {
    let dump = machine_deployment(json!({ "spec": { "replicas": 2_000_000_000 } }));
    assert!(printed(&["explain", "--from", "-"], &dump).contains("Read 1 node"));
    let refusal = String::from_utf8(run(&["simulate", "--from", "-"], &dump).stderr).unwrap();
    assert!(refusal.contains("past the limit of 10000 nodes"), "{refusal}");
}

#[test]
fn an_output_never_replaces_an_input() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["", "dump.yaml", "link", "page.html"].map(|name| folder.path().join(name));
    let [folder, dump, link, page] = paths.each_ref().map(|path| path.to_str().unwrap());
    std::fs::write(dump, DUMP).unwrap();
    std::os::unix::fs::symlink(dump, link).unwrap();
    for (from, to) in [(dump, dump), (dump, link), (link, dump), (folder, dump)] {
        for arguments in [&["snapshot", "--from", from, to][..], &["simulate", "--from", from, "--report", to]] {
            let Output { status, stderr, .. } = run(arguments, "");
            assert!(!status.success() && String::from_utf8(stderr).unwrap().contains("an input"), "{arguments:?}");
            assert_eq!(std::fs::read_to_string(dump).unwrap(), DUMP);
        }
    }
    std::fs::write(page, "an earlier report").unwrap();
    printed(&["simulate", "--from", folder, "--duration", "1m", "--report", page], "");
    assert!(std::fs::read_to_string(page).unwrap().contains("Nodes by group"));
}

#[test]
fn a_pipe_gets_colour_only_on_request() {
    assert!(!printed(&["explain", "--from", "-"], DUMP).contains('\u{1b}'));
    assert!(printed(&["explain", "--from", "-", "--color", "always"], DUMP).contains("\u{1b}[1m"));
}

#[test]
fn a_wrong_name_fails_with_the_names_that_exist() {
    let output = run(&["explain", "node", "other", "--from", "-"], DUMP);
    assert_eq!((output.status.code(), &*output.stdout), (Some(1), &b""[..]));
    assert_eq!(String::from_utf8_lossy(&output.stderr), "error: no node is called \"other\"; found only\n");
}

#[test]
fn bash_completes_the_questions() {
    let complete = "COMP_WORDS=(bellows explain gro); COMP_CWORD=2; _bellows bellows gro explain; echo $COMPREPLY";
    let script = printed(&["completion", "bash"], "") + complete;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, script).unwrap();
    assert_eq!(String::from_utf8_lossy(&Command::new("bash").arg(file.path()).output().unwrap().stdout), "group\n");
}

/// In a `console` block, `...` stands for lines that are left out.
#[test]
fn the_docs_show_real_output() {
    let (root, mut shown) = (Path::new(env!("CARGO_MANIFEST_DIR")), 0);
    let pages =
        root.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()).chain([root.join("README.md")]);
    for page in pages.filter(|path| path.extension().is_some_and(|extension| extension == "md")) {
        let (text, page) = (std::fs::read_to_string(&page).unwrap(), page.display());
        for block in text.split("```console\n$ bellows ").skip(1) {
            let (arguments, expected) = block.split_once("```").unwrap().0.split_once('\n').unwrap();
            let mut command = Command::new(env!("CARGO_BIN_EXE_bellows"));
            let output = command.current_dir(root).args(arguments.split_whitespace()).output().unwrap();
            let real = String::from_utf8(output.stdout).unwrap();
            for part in expected.split("...\n") {
                assert!(real.contains(part), "{page} shows\n{part}\nbut {arguments} prints\n{real}");
            }
            shown += 1;
        }
    }
    assert!(shown >= 5);
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("dump.yaml"), DUMP).unwrap();
    for line in [
        "snapshot - --from dump.yaml",
        "explain --from dump.yaml",
        "completion bash",
        "run --help",
        "operator crds",
        "simulate --schema",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = Command::new(env!("CARGO_BIN_EXE_bellows"));
        let output = command.args(line.split(' ')).current_dir(&folder).stdout(writer).output().unwrap();
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn a_snapshot_hides_the_provider_spec_texts_in_the_saved_state() {
    let difference =
        |field, value| json!({ "field": field, "machine": value, "template": null, "kind": "machineOnly" });
    let lasting = [difference("userData", "hidden-script"), difference("instanceType", "m6i.large")];
    let mut memory: Value = serde_json::from_str(include_str!("stored/memory.json")).unwrap();
    memory["groups"][0][1]["rotation"] = json!({ "lastingDifferences": lasting });
    let status = config_map("cluster-autoscaler-status", json!({ "memory.json": memory.to_string() }));
    let saved = printed(&["snapshot", "--from", "-", "-"], &format!("{DUMP}{status}"));
    assert!(saved.contains("m6i.large") && !saved.contains("hidden"), "{saved}");
    for dump in [format!("{DUMP}{status}"), saved] {
        assert!(!printed(&["explain", "--from", "-"], &dump).contains("Passed over"));
    }
}
