//! Clusters as lists of manifests. A node has 4 CPU and 16Gi allocatable, and no DaemonSets.

use bellows_core::model::Kind;
use bellows_core::{Memory, Outcome, Time, plan};
use bellows_explain::{Case, Extent, Question, Source, Style};
use bellows_ingest::dump::{Collector, Dump};
use bellows_ingest::units::format_time;
use bellows_platform::manifest::{items, text};
use serde_json::{Value, json};

pub const NAMESPACE: &str = "openshift-machine-api";
pub const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io";
/// 2026-01-02 10:00:00 UTC.
const START: i64 = 1_767_348_000;

pub fn time(seconds: i64) -> Time {
    Time((START + seconds) * 1000)
}

pub fn stamp(seconds: i64) -> String {
    format_time(time(seconds))
}

pub fn node(name: &str) -> Question {
    Question::Node(name.into())
}

pub fn group(name: &str) -> Question {
    Question::Group(name.into())
}

pub fn pod(name: &str) -> Question {
    Question::Pod { namespace: None, name: name.into() }
}

#[derive(Clone, Default)]
pub struct Cluster {
    pub objects: Vec<Value>,
    /// Seconds since the start.
    pub now: i64,
    pub overrides: Vec<String>,
    /// Whether the dump may lack objects.
    pub partial: bool,
    memory: Memory,
}

impl Cluster {
    /// With a ClusterAutoscaler of this spec.
    pub fn with(spec: Value) -> Cluster {
        let mut cluster = Cluster::default();
        cluster.add("autoscaling.openshift.io/v1", "ClusterAutoscaler", "", "default")["spec"] = spec;
        cluster
    }

    pub fn new() -> Cluster {
        Cluster::with(json!({"scaleDown": {"enabled": true}}))
    }

    pub fn push(&mut self, object: Value) -> &mut Value {
        self.objects.push_mut(object)
    }

    pub fn add(&mut self, api_version: &str, kind: &str, namespace: &str, name: &str) -> &mut Value {
        let uid = format!("{kind}-{name}");
        let metadata = json!({"name": name, "namespace": namespace, "uid": uid, "creationTimestamp": stamp(-86_400)});
        self.push(json!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
    }

    pub fn get(&mut self, kind: &str, name: &str) -> &mut Value {
        self.objects.iter_mut().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
    }

    /// Its machines and nodes are called `name-0` and so on.
    pub fn group(&mut self, name: &str, (min, max): (u32, u32), replicas: u32) -> &mut Value {
        for member in (0..replicas).map(|at| format!("{name}-{at}")) {
            self.machine(name, &member)["status"] = json!({"phase": "Running", "nodeRef": {"name": member}});
            let size = json!({"cpu": "4", "memory": "16Gi", "pods": "110"});
            let node = self.add("v1", "Node", "", &member);
            node["metadata"]["labels"] = json!({"kubernetes.io/hostname": member});
            node["status"] =
                json!({"capacity": size, "allocatable": size, "conditions": [{"type": "Ready", "status": "True"}]});
        }
        let set = self.add("machine.openshift.io/v1beta1", "MachineSet", NAMESPACE, name);
        set["spec"]["replicas"] = json!(replicas);
        set["metadata"]["annotations"] = json!({
            "machine.openshift.io/cluster-api-autoscaler-node-group-min-size": min.to_string(),
            "machine.openshift.io/cluster-api-autoscaler-node-group-max-size": max.to_string(),
            format!("{CAPACITY}/cpu"): "4",
            format!("{CAPACITY}/memory"): "16Gi",
        });
        set
    }

    pub fn machine(&mut self, group: &str, name: &str) -> &mut Value {
        let machine = self.add("machine.openshift.io/v1beta1", "Machine", NAMESPACE, name);
        let owner =
            json!({"apiVersion": machine["apiVersion"], "kind": "MachineSet", "name": group, "controller": true});
        machine["metadata"]["ownerReferences"] = json!([owner]);
        machine
    }

    /// A pod of the Deployment `app` in `shop`, which is unschedulable unless it has a node.
    pub fn pod(&mut self, app: &str, cpu: &str, node: Option<&str>) -> &mut Value {
        self.pod_in("shop", app, cpu, node)
    }

    pub fn pod_in(&mut self, namespace: &str, app: &str, cpu: &str, node: Option<&str>) -> &mut Value {
        let (set, created) = (format!("{app}-5d9c"), stamp(self.now - 120));
        let number = self.objects.iter().filter(|object| object["metadata"]["labels"]["app"] == app).count();
        self.add("apps/v1", "ReplicaSet", namespace, &set);
        let pod = self.add("v1", "Pod", namespace, &format!("{set}-{number}"));
        pod["metadata"]["creationTimestamp"] = json!(created);
        pod["metadata"]["labels"] = json!({"app": app, "pod-template-hash": "5d9c"});
        pod["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": set, "controller": true}]);
        pod["spec"]["containers"] = json!([{"name": "main", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}]);
        match node {
            Some(node) => pod["spec"]["nodeName"] = json!(node),
            None => {
                pod["status"]["conditions"] =
                    json!([{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}])
            }
        }
        pod
    }

    /// Applies a JSON merge patch.
    pub fn patch(&mut self, kind: &str, name: &str, patch: Value) {
        json_patch::merge(self.get(kind, name), &patch);
    }

    pub fn config_map(&mut self, name: &str, data: Value) {
        self.add("v1", "ConfigMap", NAMESPACE, name)["data"] = data;
    }

    pub fn dump(&self) -> Dump {
        let mut collector = Collector::default();
        self.objects.iter().for_each(|object| collector.add_value(object.clone()));
        let kinds =
            [Kind::Node, Kind::Pod, Kind::DaemonSet, Kind::PodDisruptionBudget, Kind::Machine, Kind::MachineSet];
        kinds.into_iter().filter(|_| !self.partial).for_each(|kind| collector.listed(kind));
        collector.seen_at(time(self.now));
        collector.finish()
    }

    /// Runs the autoscaler once, as if its writes were made, and saves its memory where the controller does.
    pub fn autoscale(&mut self) {
        let (dump, now) = (self.dump(), time(self.now));
        let config = dump.context.invocation().0.settings().unwrap().config;
        let (plan, mut memory) = plan(&dump.snapshot, &config, std::mem::take(&mut self.memory), now);
        plan.actions.iter().for_each(|action| memory.record(action, &Outcome::Done, &config, now));
        self.config_map(
            "cluster-autoscaler-status",
            json!({"memory.json": serde_json::to_string(&memory.save(now)).unwrap()}),
        );
        self.memory = memory;
    }

    pub fn case(&self) -> Result<Case, bellows_explain::Error> {
        Case::new(self.dump(), Source { name: "a dump".into(), ..Source::default() }, &self.overrides)
    }

    pub fn text(&self, question: Question) -> String {
        self.case().unwrap().answer(&question, Extent::Screen).unwrap().text(&Style::default())
    }

    pub fn json(&self, question: Question) -> Value {
        serde_json::to_value(self.case().unwrap().answer(&question, Extent::Everything).unwrap()).unwrap()
    }

    /// The scale-ups that would be made, such as `a+1 b+2`.
    pub fn orders(&self) -> String {
        let answer = self.json(Question::Cluster);
        let size = |order: &Value, end: &str| order[end].as_u64().unwrap();
        let word =
            |order: &Value| format!("{}+{}", text(&order["group"]["name"]), size(order, "to") - size(order, "from"));
        items(&answer["cluster"]["orders"]).iter().map(word).collect::<Vec<_>>().join(" ")
    }

    /// Asserts that the answer has these phrases, however it wraps and aligns them. Returns it on one line.
    #[track_caller]
    pub fn says(&self, question: Question, phrases: &[&str]) -> String {
        let text = self.text(question);
        println!("{text}");
        let flat = text.split_whitespace().collect::<Vec<_>>().join(" ");
        for phrase in phrases {
            assert!(flat.contains(phrase), "the answer lacks: {phrase}");
        }
        flat
    }
}
