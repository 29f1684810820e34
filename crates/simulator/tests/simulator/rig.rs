//! Short builders for scenarios, and questions to ask of a played one.
//!
//! A node has 4 CPU, 16Gi and 110 pods to give, runs no DaemonSet, and is ready three minutes after it is ordered.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bellows_core::model::Node;
use bellows_core::report::{GroupReport, NodeReport, NodeVerdict, PodVerdict, Refusal, Report};
use bellows_core::{Action, Plan, check};
use bellows_simulator::scenario::Period;
use bellows_simulator::{Options, Pass, Run, Scenario};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "openshift-machine-api";

pub trait Edit: Sized {
    /// With a JSON merge patch applied.
    fn patched(self, patch: Value) -> Value;

    fn annotated(self, key: &str, value: &str) -> Value {
        self.patched(json!({ "metadata": { "annotations": { key: value } } }))
    }

    /// Patches the spec of a workload's pods, or of a group's machines.
    fn spec(self, patch: Value) -> Value {
        self.patched(json!({ "spec": { "template": { "spec": patch } } }))
    }

    fn pods_annotated(self, key: &str, value: &str) -> Value {
        self.patched(json!({ "spec": { "template": { "metadata": { "annotations": { key: value } } } } }))
    }

    fn labelled(self, key: &str, value: &str) -> Value {
        self.spec(json!({ "metadata": { "labels": { key: value } } }))
    }

    fn selecting(self, key: &str, value: &str) -> Value {
        self.spec(json!({ "nodeSelector": { key: value } }))
    }

    fn asking(self, requests: Value) -> Value {
        self.spec(json!({ "containers": [{ "name": "main", "resources": { "requests": requests } }] }))
    }

    fn provider(self, patch: Value) -> Value {
        self.spec(json!({ "providerSpec": { "value": patch } }))
    }

    fn of_type(self, instance_type: &str) -> Value {
        let group = self.provider(json!({ "instanceType": instance_type }));
        group.patched(json!({ "metadata": { "annotations": { "lab.bellows.dev/memory-capacity": null } } }))
    }

    fn in_zone(self, letter: &str) -> Value {
        self.provider(json!({ "placement": { "availabilityZone": format!("us-east-1{letter}") } }))
    }
}

impl Edit for Value {
    fn patched(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }
}

pub fn group(name: &str, min: u32, max: u32, replicas: u32) -> Value {
    let provider = json!({
        "kind": "AWSMachineProviderConfig", "instanceType": "m6i.xlarge",
        "placement": { "region": "us-east-1", "availabilityZone": "us-east-1a" },
    });
    json!({
        "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet",
        "metadata": { "name": name, "namespace": NAMESPACE, "annotations": {
            "machine.openshift.io/cluster-api-autoscaler-node-group-min-size": min.to_string(),
            "machine.openshift.io/cluster-api-autoscaler-node-group-max-size": max.to_string(),
            "lab.bellows.dev/reserved-cpu": "0", "lab.bellows.dev/reserved-memory": "0",
            "lab.bellows.dev/memory-capacity": "16484Mi", "lab.bellows.dev/max-pods": "110",
        } },
        "spec": { "replicas": replicas, "template": { "spec": { "providerSpec": { "value": provider } } } },
    })
}

/// A group of one node that no workload tolerates, and that is not autoscaled.
pub fn bystander() -> Value {
    group("bystander", 0, 0, 1).spec(json!({ "taints": [{ "key": "reserved", "effect": "NoSchedule" }] }))
}

pub fn deployment(name: &str, replicas: u32, cpu: &str) -> Value {
    let (metadata, labels) = (json!({ "name": name, "namespace": "default" }), json!({ "app": name }));
    let spec = json!({ "replicas": replicas, "template": { "metadata": { "labels": labels } } });
    json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec })
        .asking(json!({ "cpu": cpu }))
}

pub fn of_kind(kind: &str, workload: Value) -> Value {
    workload.patched(json!({ "kind": kind, "apiVersion": if kind == "Job" { "batch/v1" } else { "apps/v1" } }))
}

/// A pod like those of `workload`, with no owner.
pub fn pod(workload: Value) -> Value {
    let head = json!({ "apiVersion": "v1", "kind": "Pod", "metadata": workload["metadata"] });
    workload["spec"]["template"].clone().patched(head)
}

pub fn budget(app: &str, rule: Value) -> Value {
    let (metadata, spec) =
        (json!({ "name": app, "namespace": "default" }), json!({ "selector": { "matchLabels": { "app": app } } }));
    json!({ "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec.patched(rule) })
}

pub fn priority_class(name: &str, value: i32) -> Value {
    json!({ "apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": { "name": name }, "value": value })
}

/// The name of the node of the instance that was started as this one in order, from 1.
pub fn node(number: u32) -> String {
    format!("ip-10-0-0-{number}.ec2.internal")
}

pub fn seconds(time: &str) -> f64 {
    time.parse::<Period>().unwrap().0.as_secs_f64()
}

#[derive(Clone)]
pub struct Case {
    scenario: Value,
    files: BTreeMap<String, String>,
}

pub fn case(manifests: impl IntoIterator<Item = Value>) -> Case {
    let scenario = json!({ "version": 1, "start": ["start.json"], "bootTime": "3m", "bootJitter": "0s", "platformDaemonSets": false, "steps": [] });
    Case { scenario, files: BTreeMap::new() }.file("start.json", &Value::from_iter(manifests).to_string())
}

impl Case {
    pub fn file(mut self, name: &str, text: &str) -> Case {
        self.files.insert(name.into(), text.into());
        self
    }

    /// Patches scenario.yaml.
    pub fn with(self, patch: Value) -> Case {
        Case { scenario: self.scenario.patched(patch), ..self }
    }

    pub fn flags(self, flags: &str) -> Case {
        self.with(json!({ "flags": flags.split_whitespace().collect::<Vec<_>>() }))
    }

    pub fn at(mut self, time: &str, step: Value) -> Case {
        self.scenario["steps"].as_array_mut().unwrap().push(step.patched(json!({ "at": time })));
        self
    }

    pub fn apply_at(self, time: &str, manifests: impl IntoIterator<Item = Value>) -> Case {
        let name = format!("step-{}.json", self.files.len());
        self.file(&name, &Value::from_iter(manifests).to_string()).at(time, json!({ "apply": name }))
    }

    pub fn read(&self, duration: &str) -> anyhow::Result<Scenario> {
        let folder = tempfile::tempdir()?;
        let scenario = self.scenario.clone().patched(json!({ "duration": duration }));
        std::fs::write(folder.path().join("scenario.yaml"), format!("{scenario:#}"))?;
        self.files.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
        Scenario::read(folder.path()).map(|mut scenario| {
            scenario.name = "case".into();
            scenario
        })
    }

    pub fn play(&self, duration: &str) -> Played {
        play(&self.read(duration).unwrap())
    }

    /// The message with which reading or playing fails.
    pub fn error(&self) -> String {
        format!("{:#}", self.read("1h").and_then(|scenario| scenario.play(Options::default())).expect_err("an error"))
    }
}

pub fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

pub fn example(name: &str) -> Scenario {
    Scenario::read(&examples().join(name)).unwrap()
}

pub struct Seen {
    pub at: f64,
    pub plan: Plan,
    pub nodes: Vec<Node>,
    /// The node of each pod that has one, by name.
    pub pods: BTreeMap<String, String>,
}

pub struct Played {
    pub run: Run,
    pub passes: Vec<Seen>,
}

pub fn play(scenario: &Scenario) -> Played {
    let mut passes = Vec::new();
    let mut watch = |Pass { snapshot, config, plan, now, elapsed }: Pass<'_>| {
        let violations = check(snapshot, config, plan, now);
        assert!(violations.is_empty(), "at {elapsed:?}: {violations:#?}");
        let pods = snapshot.pods().filter_map(|pod| Some((pod.key.name.to_string(), pod.node()?.to_string())));
        passes.push(Seen {
            at: elapsed.as_secs_f64(),
            plan: plan.clone(),
            nodes: snapshot.nodes().cloned().collect(),
            pods: pods.collect(),
        });
    };
    let run = scenario.play(Options { moments: false, watch: Some(&mut watch) }).unwrap();
    // Shown when the test fails.
    println!("{run}");
    Played { run, passes }
}

impl Played {
    pub fn actions(&self) -> impl Iterator<Item = (f64, &Action)> {
        self.passes.iter().flat_map(|seen| seen.plan.actions.iter().map(|action| (seen.at, action)))
    }

    /// When the autoscaler asked for which size of a group.
    pub fn resizes(&self, group: &str) -> Vec<(f64, u32)> {
        let size = |action: &Action| match action {
            Action::Grow { resize, .. } | Action::Shrink { resize, .. } => {
                (&*resize.group.key.name == group).then_some(resize.to)
            }
            _ => None,
        };
        self.actions().filter_map(|(at, action)| Some((at, size(action)?))).collect()
    }

    pub fn sizes(&self, group: &str) -> Vec<u32> {
        self.resizes(group).into_iter().map(|(_, size)| size).collect()
    }

    /// When a group was first asked to have this size.
    pub fn resized_at(&self, group: &str, size: u32) -> f64 {
        self.resizes(group)
            .into_iter()
            .find(|(_, to)| *to == size)
            .unwrap_or_else(|| panic!("{group} never went to {size}"))
            .0
    }

    /// The last pass up to a time.
    pub fn seen(&self, time: &str) -> &Seen {
        self.passes.iter().rfind(|seen| seen.at <= seconds(time)).expect("a pass")
    }

    pub fn last(&self) -> &Seen {
        self.passes.last().expect("a pass")
    }

    /// The nodes of each autoscaled group at the end, in order of name.
    pub fn final_sizes(&self) -> Vec<u32> {
        self.run.steps.last().unwrap().groups.values().copied().collect()
    }

    pub fn pending(&self) -> u32 {
        self.run.steps.last().unwrap().pending
    }
}

impl Seen {
    pub fn report(&self) -> &Report {
        &self.plan.report
    }

    pub fn group(&self, name: &str) -> &GroupReport {
        self.report().groups.iter().find(|group| &*group.id.key.name == name).expect("the group")
    }

    pub fn node(&self, name: &str) -> Option<&NodeReport> {
        self.report().nodes.iter().find(|node| &*node.name == name)
    }

    /// The nodes of a workload's pods, in order of pod name.
    pub fn hosts(&self, workload: &str) -> Vec<&str> {
        let is_its = |pod: &str| pod == workload || pod.rsplit_once('-').is_some_and(|(stem, _)| stem == workload);
        self.pods.iter().filter(|(pod, _)| is_its(pod)).map(|(_, node)| &**node).collect()
    }

    pub fn why_it_stays(&self, node: &str) -> String {
        match &self.node(node).expect("the node").verdict {
            NodeVerdict::Stays { blockers } => blockers[0].to_string(),
            other => panic!("{node} does not stay: {other:?}"),
        }
    }

    pub fn verdict(&self, workload: &str) -> &PodVerdict {
        let mut batches = self.report().pending.iter();
        &batches
            .rfind(|batch| batch.pods.iter().any(|pod| pod.key.name.starts_with(workload)))
            .expect("a pending pod")
            .verdict
    }

    pub fn refusal(&self, workload: &str, group: &str) -> &Refusal {
        let PodVerdict::Stuck { refusals } = self.verdict(workload) else {
            panic!("not stuck: {:?}", self.verdict(workload))
        };
        &refusals.iter().find(|refusal| &*refusal.group.key.name == group).expect("the group").refusal
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}
