//! The lab has no containers, so this runs a process for each pod of the install, with the pod's arguments, variables
//! and service account, and a stand-in for each pod of the stock autoscaler.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bellows_client::Api;
use hyper::Method;
use tokio::task::JoinSet;

use super::stock;
use crate::harness::*;
use crate::operator_cluster::OperatorCluster;
use crate::terminal::BELLOWS;

pub struct Kubelet {
    is_broken: Arc<AtomicBool>,
    _task: JoinSet<()>,
}

struct Runner {
    client: kube::Client,
    dir: PathBuf,
    admin_kubeconfig: Value,
    processes: BTreeMap<String, tokio::process::Child>,
    ending: Vec<tokio::process::Child>,
    stand_ins: BTreeMap<String, JoinSet<()>>,
}

impl Kubelet {
    pub fn start(cluster: &OperatorCluster) -> Self {
        let mut runner = Runner {
            client: cluster.client(),
            dir: cluster.dir().into(),
            admin_kubeconfig: cluster.user.json("oc config view --raw"),
            processes: BTreeMap::new(),
            ending: Vec::new(),
            stand_ins: BTreeMap::new(),
        };
        let (is_broken, mut task) = (Arc::new(AtomicBool::new(false)), JoinSet::new());
        let flag = is_broken.clone();
        task.spawn(async move {
            loop {
                runner.sync(flag.load(Ordering::Relaxed)).await;
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        });
        Kubelet { is_broken, _task: task }
    }

    /// While it is broken, every process of bellows is killed and none starts.
    pub fn break_bellows(&self, is_broken: bool) {
        self.is_broken.store(is_broken, Ordering::Relaxed);
    }
}

impl Runner {
    async fn sync(&mut self, is_broken: bool) {
        let api = Api::new(self.client.clone());
        let Ok(Some(pods)) = api.find(&format!("/api/v1/namespaces/{NAMESPACE}/pods")).await else { return };
        let is_running =
            |pod: &&Value| pod["status"]["phase"] == "Running" && pod["metadata"]["deletionTimestamp"].is_null();
        let pods: BTreeMap<&str, &Value> =
            items(&pods["items"]).iter().filter(is_running).map(|pod| (name(pod), pod)).collect();

        self.stand_ins.retain(|pod, _| pods.contains_key(&**pod));
        self.processes.retain(|_, process| !is_broken && process.try_wait().unwrap().is_none());
        for (_, process) in self.processes.extract_if(.., |pod, _| !pods.contains_key(&**pod)) {
            Command::new("sh").args(["-c", &format!("kill {}", process.id().unwrap())]).status().unwrap();
            self.ending.push(process);
        }
        for (pod_name, pod) in pods {
            let app = text(&pod["metadata"]["labels"]["k8s-app"]);
            if app == "cluster-autoscaler" && !self.stand_ins.contains_key(pod_name) {
                let autoscaler = stock::autoscale(self.client.clone(), pod_name.to_owned());
                self.stand_ins.entry(pod_name.into()).or_default().spawn(autoscaler);
            } else if app.starts_with("bellows-") && !is_broken && !self.processes.contains_key(pod_name) {
                let started = self.start(&api, pod).await;
                self.processes.extend(started.map(|process| (pod_name.to_owned(), process)));
            }
        }
    }

    async fn start(&self, api: &Api, pod: &Value) -> Option<tokio::process::Child> {
        let (account, container) = (text(&pod["spec"]["serviceAccountName"]), &pod["spec"]["containers"][0]);
        let path = format!("/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token");
        let mut kubeconfig = self.admin_kubeconfig.clone();
        let token = api.write(Method::POST, &path, &json!({ "spec": {} })).await.ok()?;
        kubeconfig["users"][0]["user"] = json!({ "token": token["status"]["token"] });
        let file = self.dir.join(format!("{}.kubeconfig", name(pod)));
        fs::write(&file, kubeconfig.to_string()).unwrap();

        let mut command = tokio::process::Command::new(BELLOWS);
        command.arg0(text(&container["command"][0])).args(items(&container["args"]).iter().map(text)).env_clear();
        for variable in items(&container["env"]) {
            let is_name = variable["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.name";
            command.env(text(&variable["name"]), if is_name { name(pod) } else { text(&variable["value"]) });
        }
        command.env("KUBECONFIG", file).env("HEALTH_PORT", "0").env("BIND_ADDRESS", "127.0.0.1");
        command.args((account == "bellows-autoscaler").then_some("--address=127.0.0.1:0"));
        let log = File::options().create(true).append(true).open(self.dir.join(format!("{account}.log"))).unwrap();
        Some(command.stderr(log).kill_on_drop(true).spawn().unwrap())
    }
}
