//! `bellows simulate` as a user runs it.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use bellows_ingest::manifests::{self, Manifest};
use bellows_lab::programs;
use bellows_testkit::manifests::{deployment, group};
use serde_json::{Value, json};

/// The exit status, and what was printed to standard output and to standard error.
fn simulate(folder: &Path, arguments: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bellows"));
    let output = command.current_dir(folder).arg("simulate").args(arguments.split_whitespace()).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, err)
}

fn last_step(arguments: &str) -> Value {
    let (status, out, err) = simulate(&std::env::temp_dir(), &format!("{arguments} -o json"));
    assert_eq!(status, 0, "{err}");
    serde_json::from_str::<Value>(&out).unwrap()["runs"][0]["steps"].as_array_mut().unwrap().pop().unwrap()
}

#[test]
fn a_built_in_example_plays_anywhere_as_its_folder_does() {
    let elsewhere = tempfile::tempdir().unwrap();
    let built_in = simulate(elsewhere.path(), "--example playground-one-zone --report page.html");
    assert_eq!(built_in, simulate(Path::new(env!("CARGO_MANIFEST_DIR")), "examples/playground-one-zone"));
    assert!(
        built_in.0 == 0 && built_in.1.contains("worker-1c, worker-1d: the pod needs the node label type=karpenter")
    );
    assert!(std::fs::read_to_string(elsewhere.path().join("page.html")).unwrap().contains("Nodes by group"));
}

#[test]
fn a_report_that_cannot_be_written_whole_leaves_the_earlier_one() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("page.html"), "earlier").unwrap();
    // The limit on a file's size stands for a full disk.
    let script = r#"trap '' XFSZ; ulimit -f 8; exec "$0" simulate --example idle-node --report page.html"#;
    let mut shell = Command::new("sh");
    let output = shell.current_dir(&folder).args(["-c", script, env!("CARGO_BIN_EXE_bellows")]).output().unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write page.html"));
    assert_eq!(std::fs::read_to_string(folder.path().join("page.html")).unwrap(), "earlier");
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn an_unmet_expectation_sets_the_exit_status() {
    let folder = tempfile::tempdir().unwrap();
    let start = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/idle-node/groups.yaml");
    for (nodes, status) in [(1, 0), (3, 1)] {
        let scenario = json!({ "version": 1, "start": [start], "expect": { "nodes": nodes } });
        std::fs::write(folder.path().join("scenario.yaml"), scenario.to_string()).unwrap();
        let (found, _, err) = simulate(folder.path(), ".");
        assert_eq!((found, err.contains("nodes: expected 3, found 1")), (status, status == 1), "{err}");
    }
}

#[test]
fn what_ifs_change_the_outcome() {
    let crowded = "--example idle-node --at 50m --duration 70m --scale deployment/api=8";
    for (what_if, groups) in [
        ("", json!({ "worker": 5 })),
        ("--bounds worker=1:7", json!({ "worker": 7 })),
        ("--set resourceLimits.maxNodesTotal=4", json!({ "worker": 4 })),
        ("--set --max-nodes-total=3", json!({ "worker": 3 })),
        ("--set max-nodes-total=3", json!({ "worker": 3 })),
        ("--fail worker=out-of-stock --add-group name=spare,like=worker,max=9", json!({ "spare": 6, "worker": 2 })),
    ] {
        assert_eq!(last_step(&format!("{crowded} {what_if}"))["groups"], groups, "{what_if}");
    }
}

#[test]
fn a_mistake_in_a_what_if_names_the_option() {
    for (what_if, part) in [
        ("--scale api", "'=' is missing"),
        ("--scale apo=1", "did you mean \"api\""),
        ("--fail worker=x", "out-of-stock"),
    ] {
        let (status, _, err) = simulate(&std::env::temp_dir(), &format!("--example idle-node {what_if}"));
        assert!(status == 1 && err.contains(what_if) && err.contains(part), "{err}");
    }
}

#[test]
fn a_sweep_ends_with_the_best_settings_as_manifests() {
    let (status, out, _) =
        simulate(&std::env::temp_dir(), "--example idle-node --sweep scaleDown.unneededTime=5m..15m:5m");
    let manifest: Value = serde_saphyr::from_str(out.split_once("\n---\n").unwrap().1).unwrap();
    assert_eq!((status, &manifest["kind"]), (0, &json!("ClusterAutoscaler")));
    assert_eq!(
        manifest["spec"]["scaleDown"],
        json!({ "enabled": true, "delayAfterAdd": "10m", "unneededTime": "5m0s" })
    );
}

const WORKLOADS: &str = "
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 1}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: gone}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  template:
    spec:
      nodeSelector: {a: b}
      containers: [{name: main, image: a}, {name: sidecar, image: b}]
";
const RESIZE: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      nodeSelector: null
      containers: [{name: main, resources: {requests: {cpu: 1500m}}}]
";
const KUSTOMIZATION: &str = "
resources: [all.yaml]
namespace: shop
replicas: [{name: web, count: 7}]
patches:
  - path: resize.yaml
  - patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: gone}, $patch: delete}'
";

#[test]
fn overlays_build_as_in_kustomize() {
    let (own, examples) = (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples"));
    for (name, text) in [("all.yaml", WORKLOADS), ("resize.yaml", RESIZE), ("kustomization.yaml", KUSTOMIZATION)] {
        std::fs::write(own.path().join(name), text).unwrap();
    }
    let oc = programs::locate(programs::OC, None).unwrap();
    let shipped = ["playground-one-zone/cluster", "playground/steps/5-eight-replicas"].map(|path| examples.join(path));
    for folder in shipped.iter().map(|path| &**path).chain([own.path()]) {
        let output = Command::new(&oc).arg("kustomize").arg(folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let theirs = manifests::parse(folder, &String::from_utf8(output.stdout).unwrap()).unwrap();
        let objects = |all: Vec<Manifest>| all.iter().map(|one| one.object.to_string()).collect::<BTreeSet<_>>();
        assert_eq!(objects(bellows_simulator::scenario::build(folder).unwrap()), objects(theirs), "{folder:?}");
    }
}

/// Runs with only these programs on `PATH`, and returns what it printed to both streams.
fn simulate_with(programs: &[programs::Program], folder: &Path, arguments: &str) -> String {
    let bin = tempfile::tempdir().unwrap();
    for program in programs {
        std::os::unix::fs::symlink(programs::locate(*program, None).unwrap(), bin.path().join(program.name)).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_bellows"));
    command.current_dir(folder).env("PATH", bin.path()).arg("simulate").args(arguments.split_whitespace());
    let output = command.stdin(std::fs::File::open(folder.join("cluster/all.json")).unwrap()).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_repository_plays_as_it_is_through_helm_and_kustomize() {
    let root = tempfile::tempdir().unwrap();
    let web = deployment("web", 3, "3").to_string();
    for (name, text) in [
        ("cluster/all.json", &*group("g", 1, 9, 1).to_string()),
        ("cluster/more/notes.txt", ""),
        ("base/web.json", &web),
        ("base/kustomization.yaml", "resources: [web.json]\ncomponents:\n# - tracing\n"),
        ("overlay/kustomization.yaml", "resources: [../base]\nnamePrefix: dev-\n"),
        ("loop/kustomization.yaml", "resources: [.]\n"),
        ("My_Chart/Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n"),
        ("My_Chart/values.yaml", "replicas: 5\n"),
        ("My_Chart/templates/web.yaml", &web.replace(r#""replicas":3"#, r#""replicas":{{ .Values.replicas }}"#)),
    ] {
        let file = root.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    for (programs, arguments, part) in [
        (&[][..], "cluster --apply base", "g=3"),
        (&[], "cluster", "the folder cluster/more is left out"),
        (&[], "base --apply cluster", "the folder cluster/more is left out"),
        (&[], "- --apply base", "g=3"),
        (&[], "base --apply -", "g=3"),
        (&[], "cluster --apply overlay", "put kustomize, oc or kubectl on PATH"),
        (&[programs::OC], "cluster --apply overlay --scale dev-web=4", "g=4"),
        (&[], "loop", "includes itself"),
        (&[programs::OC], "loop", "cycle"),
        (&[], "cluster --apply My_Chart", "put helm on PATH"),
        (&[programs::HELM], "cluster --apply My_Chart", "g=5"),
    ] {
        let said = simulate_with(programs, root.path(), arguments);
        assert!(said.contains(part), "{arguments}: {said}");
    }
}
