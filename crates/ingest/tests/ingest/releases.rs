//! The autoscaler as each OpenShift release starts it, and as a Deployment shows it.

use std::fs;
use std::time::Duration;

use bellows_core::model::{Kind, Scaling};
use bellows_ingest::dump::{self, Dump};
use bellows_ingest::objects::Provider;
use bellows_ingest::settings::flags::{Invocation, Settings};
use serde_json::{Value, json};

const MACHINE_API: &str = "CAPI_GROUP=machine.openshift.io CAPI_VERSION=v1beta1";
const COMMON: &str = "--logtostderr --record-duplicated-events --namespace=openshift-machine-api \
    --leader-elect-lease-duration=137s --leader-elect-renew-deadline=107s --leader-elect-retry-period=26s --v=1";

/// Variables and arguments, as a shell takes them.
fn split(line: &str) -> (Vec<&str>, Vec<(&str, &str)>) {
    let (arguments, variables): (Vec<_>, Vec<_>) = line.split_whitespace().partition(|word| word.starts_with('-'));
    (arguments, variables.iter().map(|variable| variable.split_once('=').unwrap()).collect())
}

fn read(line: &str) -> Settings {
    let (arguments, variables) = split(line);
    Settings::read(arguments, |name| Some(variables.iter().find(|(known, _)| *known == name)?.1.into())).unwrap()
}

fn deployment(line: &str) -> Value {
    let (args, variables) = split(line);
    let env: Vec<_> = variables.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "autoscaler", "namespace": "fleet" },
        "spec": { "template": { "spec": { "containers": [{ "name": "cluster-autoscaler", "args": args, "env": env }] } } },
    })
}

fn set(api_group: &str, namespace: &str, name: &str) -> Value {
    let annotations = json!({ format!("{api_group}/cluster-api-autoscaler-node-group-max-size"): "3" });
    let metadata = json!({ "name": name, "namespace": namespace, "annotations": annotations, "labels": { "n": name } });
    json!({ "apiVersion": format!("{api_group}/v1beta1"), "kind": "MachineSet", "metadata": metadata, "spec": {} })
}

fn dump_of(objects: &[Value]) -> Dump {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    fs::write(&file, json!({ "apiVersion": "v1", "kind": "List", "items": objects }).to_string()).unwrap();
    dump::read(&[file.path()], |_| {}).unwrap()
}

fn through_a_snapshot(dump: &Dump) -> Dump {
    let file = tempfile::NamedTempFile::with_suffix(".json").unwrap();
    dump.write(&file).unwrap();
    dump::read(&[file.path()], |_| {}).unwrap()
}

/// The names of the groups that the dump's autoscaler scales.
fn scaled(mut dump: Dump) -> String {
    let (invocation, _) = dump.context.invocation();
    invocation.decoder(&invocation.settings().unwrap()).restrict(&mut dump.snapshot);
    let groups = dump.snapshot.groups().filter(|group| matches!(group.scaling, Scaling::Auto(_)));
    let mut names: Vec<_> = groups.map(|group| &*group.id.key.name).collect();
    names.sort();
    names.join(" ")
}

fn both_apis(deployment: Value) -> Vec<Value> {
    let machine_api = |name| set("machine.openshift.io", "openshift-machine-api", name);
    vec![machine_api("a"), machine_api("b"), set("cluster.x-k8s.io", "openshift-cluster-api", "c"), deployment]
}

#[test]
fn each_releases_operator_selects_its_groups_and_architecture() {
    let old = format!("{MACHINE_API} --cloud-provider=clusterapi");
    let arch = "CAPI_SCALE_ZERO_DEFAULT_ARCH=s390x --max-bulk-soft-taint-count=0";
    let new = format!("{arch} --cloud-provider=openshift --kube-api-content-type=application/json");
    let discovery = "--node-group-auto-discovery=clusterapi:namespace=openshift-cluster-api";
    for (releases, line, provider, groups) in [
        ("4.14, 4.15", format!("{old} --scale-up-from-zero-default-arch=s390x"), Provider::MachineApi, "a b"),
        ("4.16 to 4.20", format!("{old} {arch}"), Provider::MachineApi, "a b"),
        ("4.21", format!("{old} {arch} --enable-provisioning-requests=true"), Provider::MachineApi, "a b"),
        ("4.22", format!("{old} {arch} --kube-api-content-type=application/json"), Provider::MachineApi, "a b"),
        ("main", format!("{new} OPENSHIFT_CLUSTERAPI_DISABLE=true"), Provider::MachineApi, "a b"),
        ("main with Cluster API", format!("{new} {discovery}"), Provider::OpenShift, "a b c"),
    ] {
        let line = format!("{COMMON} {line}");
        let settings = read(&line);
        assert_eq!((settings.provider, &*settings.config.templates.default_arch), (provider, "s390x"), "{releases}");
        assert_eq!(settings.warnings, [""; 0], "{releases}");
        assert_eq!(settings.decoder().kind_of("machine.openshift.io/v1beta1", "Machine"), Some(Kind::Machine));

        let dump = dump_of(&both_apis(deployment(&line)));
        for dump in [through_a_snapshot(&dump), dump] {
            let found = dump.context.invocation().0.settings().unwrap();
            assert_eq!((found.decoder(), &found.config), (settings.decoder(), &settings.config), "{releases}");
            assert_eq!(scaled(dump), groups, "{releases}");
        }
    }
}

#[test]
fn a_cluster_autoscaler_takes_its_release_from_the_deployment() {
    let line = format!("{MACHINE_API} --cloud-provider=clusterapi --scale-up-from-zero-default-arch=arm64");
    let mut objects = both_apis(deployment(&line));
    objects.push(json!({
        "apiVersion": "autoscaling.openshift.io/v1", "kind": "ClusterAutoscaler", "metadata": { "name": "default" },
        "spec": { "resourceLimits": { "maxNodesTotal": 7 } },
    }));
    let dump = dump_of(&objects);
    let config = dump.context.invocation().0.settings().unwrap().config;
    assert_eq!((config.limits.max_nodes, &*config.templates.default_arch), (Some(7), "arm64"));
    assert_eq!(scaled(dump), "a b");
}

#[test]
fn the_variables_tell_the_two_apis_apart() {
    let scaled_by = |line: &str| scaled(dump_of(&both_apis(deployment(line))));
    assert_eq!(scaled_by("--cloud-provider=clusterapi"), "c");
    assert_eq!(scaled_by(&format!("{MACHINE_API} --cloud-provider=openshift")), "a b");
    let filtered = format!("{MACHINE_API} --cloud-provider=clusterapi --node-group-auto-discovery=clusterapi:");
    assert_eq!(scaled_by(&format!("{filtered}n=b")), "b");
    assert!(read(&format!("{filtered}namespace=fleet")).warnings[0].contains("namespace=fleet selects nothing"));

    // A snapshot from before variables were recorded hides no group.
    let mut older = dump_of(&both_apis(deployment("--cloud-provider=clusterapi")));
    older.context.deployment_environment = None;
    assert_eq!(scaled(through_a_snapshot(&older)), "a b c");
}

#[test]
fn a_renamed_cluster_api_is_read_wherever_the_deployment_stands() {
    let group = set("cluster.example", "fleet", "renamed");
    let autoscaler = deployment("CAPI_GROUP=cluster.example --cloud-provider=clusterapi");
    assert_eq!(scaled(dump_of(&[group.clone(), autoscaler.clone()])), "renamed");
    assert_eq!(scaled(dump_of(&[autoscaler, group])), "renamed");
}

#[test]
fn references_are_expanded_and_no_other_variable_is_kept() {
    let mut autoscaler = deployment(
        "TOKEN=hunter2 N=1 MAX=$(N)2 --cloud-provider=clusterapi --namespace=$(OWN) --max-nodes-total=$(MAX) \
         --cores-total=$(CORES) --status-taint=$$(N) --kubernetes=$(TOKEN) --estimator=other --expander=unheard-of",
    );
    let elsewhere = json!({ "secretKeyRef": { "name": "settings", "key": "k" } });
    autoscaler["spec"]["template"]["spec"]["containers"][0]["env"].as_array_mut().unwrap().extend([
        json!({ "name": "OWN", "valueFrom": { "fieldRef": { "fieldPath": "metadata.namespace" } } }),
        json!({ "name": "CORES", "valueFrom": elsewhere }),
        json!({ "name": "CAPI_GROUP", "valueFrom": elsewhere }),
    ]);
    let (mut invocation, _) = Invocation::of_deployment(&autoscaler).unwrap();
    assert!(!format!("{invocation:?}").contains("hunter2"));
    let dropped = invocation.drop_unusable();
    assert_eq!(dropped.len(), 3);
    for (line, name) in dropped.iter().zip(["CAPI_GROUP", "--cores-total=$(CORES)", "--expander"]) {
        assert!(line.contains(name), "{line}");
    }
    assert_eq!(
        invocation.arguments.join(" "),
        "--cloud-provider=clusterapi --namespace=fleet --max-nodes-total=12 --status-taint=$(N)"
    );
    assert_eq!(invocation.decoder(&invocation.settings().unwrap()).provider, None);
}

#[test]
fn flags_that_only_older_releases_have_keep_their_meaning() {
    let removals = |line| read(line).config.scale_down.max_parallel_removals;
    assert_eq!(removals("--max-empty-bulk-delete=3"), 3);
    assert_eq!(removals("--max-empty-bulk-delete=3 --max-scale-down-parallelism=5"), 3);
    assert_eq!(removals("--max-scale-down-parallelism=2 --max-empty-bulk-delete=30"), 2);
    assert_eq!(
        read(
            "--parallel-drain=false --enable-dynamic-resource-allocation=false \
             --leader-elect-resource-lock=endpointsleases"
        ),
        Settings::default()
    );
    let foreign = read(
        "--node-autoprovisioning-enabled --max-autoprovisioned-node-group-count=2 \
         --gce-expander-ephemeral-storage-support",
    );
    assert_eq!(foreign.warnings[0].matches("--").count(), 3);

    // 4.16 takes the flag and obeys the variable.
    let both = read("CAPI_SCALE_ZERO_DEFAULT_ARCH=arm64 --scale-up-from-zero-default-arch=s390x");
    assert_eq!(&*both.config.templates.default_arch, "arm64");
    let unknown = read("--scale-up-from-zero-default-arch=riscv64");
    assert_eq!(unknown.warnings, [r#"--scale-up-from-zero-default-arch="riscv64" is unknown; using amd64"#]);
}

#[test]
fn a_system_pod_keeps_its_node_as_long_as_in_the_oldest_release() {
    let age =
        |flags| read(&format!("{MACHINE_API} --cloud-provider=clusterapi {flags}")).config.blockers.system_pod_age;
    assert!(age("") > Duration::from_hours(24 * 365 * 50));
    assert_eq!(age("--blocking-system-pod-distruption-timeout=1h"), Duration::from_hours(1));
}
