//! A lab with the operator in it, and the resources that the operator reads.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use bellows_lab::Operator;

use crate::harness::*;
use crate::terminal::{BELLOWS, Terminal};

pub const CLUSTER_AUTOSCALERS: &str = "/apis/autoscaling.openshift.io/v1/clusterautoscalers";
pub const MACHINE_AUTOSCALERS: &str =
    "/apis/autoscaling.openshift.io/v1beta1/namespaces/openshift-machine-api/machineautoscalers";
pub const OWN_DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/openshift-machine-api/deployments";
pub const WEBHOOKS: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations";
pub const AUTOSCALER: &str = "cluster-autoscaler-default";
const LOG_TAIL_LINES: usize = 30;

/// It shows the ends of its logs if the test has failed.
pub struct OperatorCluster {
    pub inner: TestCluster,
    pub user: Terminal,
}

impl Deref for OperatorCluster {
    type Target = TestCluster;

    fn deref(&self) -> &TestCluster {
        &self.inner
    }
}

/// The stock roles and our CRDs.
pub fn operated(environment: &[(&str, &str)]) -> Options {
    let environment = environment.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
    Options { crds: Vec::new(), operator: Some(Operator { program: BELLOWS.into(), environment }), ..stock() }
}

/// The stock roles and every stock CRD.
pub fn all_stock(environment: &[(&str, &str)]) -> Options {
    Options {
        crds: third_party().map(|data| data.join("crds/openshift")).into_iter().collect(),
        ..operated(environment)
    }
}

impl OperatorCluster {
    pub async fn start(options: Options) -> Self {
        let inner = TestCluster::start(options).await;
        OperatorCluster {
            user: Terminal { home: inner.dir().into(), kubeconfig: inner.admin_kubeconfig().into() },
            inner,
        }
    }

    pub fn log(&self, program: &str) -> String {
        fs::read_to_string(self.dir().join(format!("{program}.log"))).unwrap_or_default()
    }

    /// A kubeconfig with the token of a service account.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> PathBuf {
        let token = self.user.run(&format!("oc create token {account} -n {namespace}"));
        let mut kubeconfig = self.user.json("oc config view --raw");
        kubeconfig["users"][0]["user"] = json!({ "token": token.trim() });
        let file = self.dir().join(format!("{account}.kubeconfig"));
        fs::write(&file, kubeconfig.to_string()).unwrap();
        file
    }

    /// The binary under one of the names that it has in the image.
    pub fn program(&self, name: &str) -> PathBuf {
        let program = self.dir().join(name);
        if !program.exists() {
            std::os::unix::fs::symlink(BELLOWS, &program).unwrap();
        }
        program
    }

    /// The bounds that a MachineSet's annotations give, such as `1..4`, or `..` for none.
    pub async fn bounds_of(&self, set: &str) -> String {
        let set = get(self, SETS, set).await;
        let key = |end| format!("machine.openshift.io/cluster-api-autoscaler-node-group-{end}-size");
        ["min", "max"].map(|end| annotation(&set, &key(end)).unwrap_or_default()).join("..")
    }

    pub async fn await_bounds(&self, set: &str, bounds: &str) {
        eventually(&format!("the bounds of {set}"), bounds, async || self.bounds_of(set).await).await;
    }

    /// Waits until a resource's condition has this reason, and returns its message.
    pub async fn await_reason(&self, url: &str, name: &str, kind: &str, reason: &str) -> String {
        let read = async || condition(&get(self, url, name).await, kind).clone();
        eventually(&format!("{kind} of {name}"), reason, async || read().await["reason"].clone()).await;
        text(&read().await["message"]).into()
    }

    pub async fn await_operator_event(&self, reason: &str, words: &str) {
        let is_it = |event: &Value| event["reason"] == reason && text(&event["message"]).contains(words);
        let is_there = async || list(self, "/api/v1/events", "").await.iter().any(is_it);
        eventually(&format!("a {reason} event with {words:?}"), true, is_there).await;
    }

    /// The arguments in the autoscaler's Deployment, with a space after each.
    pub async fn arguments(&self) -> String {
        let deployment = get(self, OWN_DEPLOYMENTS, AUTOSCALER).await;
        items(&container(&deployment)["args"]).iter().map(|argument| format!("{} ", text(argument))).collect()
    }

    pub async fn await_argument(&self, argument: &str) {
        eventually(argument, true, async || self.arguments().await.contains(&format!("{argument} "))).await;
    }
}

impl Drop for OperatorCluster {
    fn drop(&mut self) {
        for program in ["operator", "autoscaler", "simulation", "bellows-operator", "bellows-autoscaler"]
            .into_iter()
            .filter(|_| std::thread::panicking())
        {
            let log = self.log(program);
            let skipped = log.lines().count().saturating_sub(LOG_TAIL_LINES);
            log.lines().skip(skipped).for_each(|line| eprintln!("{program}: {line}"));
        }
    }
}

pub fn container(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

pub fn cluster_autoscaler(spec: Value) -> Value {
    let metadata = json!({ "name": "default" });
    json!({ "apiVersion": "autoscaling.openshift.io/v1", "kind": "ClusterAutoscaler", "metadata": metadata, "spec": spec })
}

pub fn machine_autoscaler(name: &str, set: &str, (min, max): (i32, i32)) -> Value {
    let target = json!({ "apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineSet", "name": set });
    json!({
        "apiVersion": "autoscaling.openshift.io/v1beta1", "kind": "MachineAutoscaler",
        "metadata": { "name": name, "namespace": NAMESPACE },
        "spec": { "minReplicas": min, "maxReplicas": max, "scaleTargetRef": target },
    })
}

/// A MachineSet without bounds.
pub fn fixed(name: &str, replicas: usize) -> Value {
    machine_set(name, replicas, json!({}))
}

/// A control-plane node, which the autoscaler's pod needs.
pub fn master() -> Value {
    let mut set = fixed("master", 1);
    set["spec"]["template"]["metadata"]["labels"]["machine.openshift.io/cluster-api-machine-role"] = "master".into();
    set
}

/// One of OpenShift's settings, which are all named `cluster`.
pub fn setting(kind: &str, spec: Value) -> Value {
    json!({ "apiVersion": "config.openshift.io/v1", "kind": kind, "metadata": { "name": "cluster" }, "spec": spec })
}
