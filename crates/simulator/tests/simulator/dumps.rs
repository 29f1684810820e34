//! A real cluster as the start.

use std::path::PathBuf;
use std::time::Duration;

use bellows_core::model::Bounds;
use bellows_core::{Action, Snapshot, Time};
use bellows_ingest::dump::Dump;
use bellows_simulator::scenario::{Change, Cluster, Step};
use bellows_simulator::{Options, Pass, Scenario};
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::rig::*;
use bellows_testkit::shared;

/// A snapshot file of the cluster that a case ends with.
fn snapshot_file(case: Case, duration: &str) -> NamedTempFile {
    let mut last = (Snapshot::default(), Time(0));
    let mut watch = |pass: Pass<'_>| last = (pass.snapshot.clone(), pass.now);
    case.read(duration).unwrap().play(Options { moments: false, watch: Some(&mut watch) }).unwrap();
    let file = NamedTempFile::with_suffix(".json").unwrap();
    Dump { snapshot: last.0, time: Some(last.1), ..Dump::default() }.write(&file).unwrap();
    file
}

fn from_file(file: NamedTempFile) -> Scenario {
    Scenario::of_cluster("snapshot".into(), Cluster::read(&[file.path()]).unwrap())
}

fn snapshot_of(case: Case, duration: &str) -> Scenario {
    from_file(snapshot_file(case, duration))
}

fn what_if(mut scenario: Scenario, change: Change) -> Played {
    scenario.add(Step::new(Duration::from_mins(1), "what if".into(), vec![change]));
    play(&scenario)
}

fn settled_cluster() -> Scenario {
    from_file(settled_snapshot())
}

fn settled_snapshot() -> NamedTempFile {
    let groups = [group("g", 1, 9, 2), group("empty", 0, 2, 0).labelled("pool", "batch")];
    let workloads = [deployment("web", 4, "1500m"), deployment("batch", 1, "1").selecting("pool", "nowhere")];
    let daemon = of_kind("DaemonSet", deployment("agent", 0, "300m"));
    let rest = [daemon, budget("web", json!({ "maxUnavailable": 0 }))];
    snapshot_file(case(groups.into_iter().chain(workloads).chain(rest)), "1m")
}

#[test]
fn a_settled_snapshot_stays_as_it_is() {
    let played = play(&settled_cluster());
    assert_eq!((played.actions().count(), played.final_sizes(), played.pending()), (0, vec![0, 2], 1));
}

#[test]
fn a_snapshot_s_workloads_scale_and_its_groups_give_nodes_like_those_they_have() {
    let played = what_if(settled_cluster(), Change::Scale("deployment/web".into(), 20));
    assert_eq!((played.final_sizes().iter().sum::<u32>(), played.pending()), (10, 1));
    assert_eq!(played.last().nodes_of("agent").len(), 10);
}

#[test]
fn a_snapshot_s_budgets_go_on_holding() {
    // One pod at a time, so that each node loses one.
    let mut scenario = settled_cluster();
    scenario.add(Step::new(Duration::from_secs(30), "first".into(), vec![Change::Scale("web".into(), 3)]));
    let played = what_if(scenario, Change::Scale("web".into(), 2));
    assert_eq!((played.final_sizes(), played.run.summary.evictions), (vec![0, 2], 0));
    assert_says(played.last().why_it_stays(&node(1)), &["budget default/web"]);
}

#[test]
fn machines_that_were_booting_join_and_no_more_are_added() {
    let played = play(&snapshot_of(case([group("g", 0, 9, 0), deployment("web", 3, "3")]), "1m"));
    assert_eq!((played.sizes("g"), played.final_sizes(), played.pending()), (vec![], vec![3], 0));
}

#[test]
fn every_public_dump_plays() {
    let Some(folder) = shared("data/dumps") else { return };
    let entries = std::fs::read_dir(folder).unwrap();
    let dumps: Vec<_> = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!dumps.is_empty());
    // One must-gather stands for the three.
    let one = |path: PathBuf| if path.ends_with("must-gather-clean") { path.join("must-gather-metal") } else { path };
    for dump in dumps.into_iter().map(one) {
        let cluster = Cluster::read(&[&dump]).unwrap();
        let played = play(&Scenario::of_cluster(dump.display().to_string(), cluster));
        assert!(!played.passes.is_empty() && played.run.summary.evictions == 0, "{}", dump.display());
    }
}

#[test]
fn a_snapshot_s_groups_are_sources_of_derived_ones() {
    let mut scenario = snapshot_of(case([group("g", 1, 9, 1), deployment("web", 1, "3")]), "1m");
    let rules = Change::Set("policy.derivedGroups".into(), json!([{ "like": "g", "instanceTypes": ["c6i.4xlarge"] }]));
    scenario.add(Step::new(Duration::ZERO, "policy".into(), vec![rules]));
    let played = what_if(scenario, Change::Scale("web".into(), 6));
    assert_eq!((played.sizes("g"), played.sizes("g-c6i-4xlarge"), played.pending()), (vec![], vec![1], 0));
}

#[test]
fn objects_without_uids_are_told_apart() {
    let scenario = case([group("g", 4, 9, 4), deployment("web", 8, "100m")]).read("1m").unwrap();
    let mut saved = Vec::new();
    let mut watch = |pass: Pass<'_>| {
        saved.clear();
        Dump { snapshot: pass.snapshot.clone(), time: Some(pass.now), ..Dump::default() }.write(&mut saved).unwrap();
    };
    scenario.play(Options { moments: false, watch: Some(&mut watch) }).unwrap();
    let text = String::from_utf8(saved).unwrap();
    let parts = text
        .split(r#""uid":""#)
        .enumerate()
        .map(|(at, part)| &part[if at == 0 { 0 } else { part.find('"').unwrap() }..]);
    let file = NamedTempFile::with_suffix(".json").unwrap();
    std::fs::write(&file, parts.collect::<Vec<_>>().join(r#""uid":""#)).unwrap();
    let scenario = Scenario::of_cluster("by hand".into(), Cluster::read(&[file.path()]).unwrap());
    let played = what_if(scenario, Change::Bounds("g".into(), Bounds { min: 1, max: 9 }));
    assert_eq!(played.sizes("g"), [3, 2, 1]);
    assert!(!played.actions().any(|(_, action)| matches!(action, Action::Release { .. })));
}

/// The settled cluster, and a file of these as `oc get -o json` writes it.
fn with_objects(objects: impl IntoIterator<Item = Value>) -> Scenario {
    let (snapshot, list) = (settled_snapshot(), NamedTempFile::with_suffix(".json").unwrap());
    let items = Vec::from_iter(objects);
    std::fs::write(&list, json!({ "apiVersion": "v1", "items": items, "kind": "List" }).to_string()).unwrap();
    Scenario::of_cluster("dump".into(), Cluster::read(&[snapshot.path(), list.path()]).unwrap())
}

fn object(api_version: &str, kind: &str, name: &str, rest: Value) -> Value {
    let metadata = json!({ "name": name, "namespace": "default", "resourceVersion": "7" });
    json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata }).patched(rest)
}

#[test]
fn a_cluster_s_autoscaler_leaves_its_workload_as_it_is_and_bounds_a_what_if() {
    let target = json!({ "apiVersion": "apps/v1", "kind": "Deployment", "name": "web" });
    let spec = json!({ "spec": { "scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 6 } });
    let cluster = || with_objects([object("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec.clone())]);
    let untouched = play(&cluster());
    assert_eq!((untouched.actions().count(), untouched.run.horizontal.len()), (0, 0));
    assert_says(&untouched.run, &["HorizontalPodAutoscalers 1, CronJobs 0"]);

    let scaled = what_if(cluster(), Change::Scale("deployment/web".into(), 20));
    assert_eq!((scaled.last().nodes_of("web").len(), scaled.run.horizontal.len()), (6, 1));
}

#[test]
fn a_cluster_s_cron_job_runs_as_long_as_its_last_job_did_with_the_cluster_s_priorities_and_limits() {
    let cron_job = |name: &str, class: &str| {
        let pod = json!({ "spec": { "priorityClassName": class, "containers": [{ "name": "main" }] } });
        let spec = json!({ "schedule": "*/30 * * * *", "jobTemplate": { "spec": { "template": pod } } });
        let status =
            json!({ "lastScheduleTime": "2025-01-01T00:00:00Z", "lastSuccessfulTime": "2025-01-01T00:07:00Z" });
        object("batch/v1", "CronJob", name, json!({ "spec": spec, "status": status }))
    };
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high", json!({ "value": 0 }))
        .patched(json!({ "metadata": { "namespace": null } }));
    let limits = json!({ "spec": { "limits": [{ "type": "Container", "defaultRequest": { "cpu": "2" } }] } });
    let objects =
        [cron_job("report", "high"), cron_job("odd", "gone"), class, object("v1", "LimitRange", "all", limits)];
    let mut scenario = with_objects(objects);
    scenario.set_duration(Duration::from_mins(50));
    let played = play(&scenario);

    // Only its default request makes it need a node.
    assert_eq!(played.run.steps[0].added, 1);
    let runs = |seen: &&Seen| seen.pods.keys().any(|pod| pod.starts_with("report"));
    let start = played.passes.iter().find(runs).unwrap().at;
    let end = played.passes.iter().find(|seen| seen.at > start && !runs(seen)).unwrap().at;
    assert_eq!(((end - start) / 60.0).round(), 7.0);
    let warnings = played.run.warnings.join("\n");
    assert_says(&warnings, &["CronJob/default/odd is not played: there is no PriorityClass \"gone\""]);
    assert!(!warnings.contains("report"), "{warnings}");
}
