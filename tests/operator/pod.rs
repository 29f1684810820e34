//! The lab has no containers, so a Deployment's program is run here, with the Deployment's arguments, variables,
//! certificate and service account.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use k8s_openapi::ByteString;

use crate::harness::*;
use crate::operator_cluster::*;

/// The program of a Deployment, with its ports moved to free ones on loopback.
pub struct Pod {
    pub child: Child,
    /// By name.
    pub ports: BTreeMap<String, String>,
    pub variables: BTreeMap<String, String>,
}

impl Pod {
    pub async fn operator(cluster: &OperatorCluster, namespace: &str) -> Self {
        let deployment =
            get(cluster, &format!("/apis/apps/v1/namespaces/{namespace}/deployments"), "bellows-operator").await;
        let secret = text(&deployment["spec"]["template"]["spec"]["volumes"][0]["secret"]["secretName"]);
        let secret = get(cluster, &format!("/api/v1/namespaces/{namespace}/secrets"), secret).await;
        let mounted = cluster.dir().join("mounted");
        fs::create_dir(&mounted).unwrap();
        for (file, content) in secret["data"].as_object().into_iter().flatten() {
            fs::write(mounted.join(file), decoded(content)).unwrap();
        }
        let moved = |ports: &BTreeMap<String, String>| {
            let mut variables: Vec<_> =
                ports.iter().map(|(name, port)| format!("{}_PORT={port}", name.to_uppercase())).collect();
            variables.push(format!("WEBHOOKS_URL=https://127.0.0.1:{}", ports["webhooks"]));
            variables.extend(["BIND_ADDRESS=127.0.0.1".into(), format!("WEBHOOKS_CERT_DIR={}", mounted.display())]);
            (variables, Vec::new())
        };
        Pod::start(cluster, namespace, "bellows-operator", moved).await
    }

    pub async fn autoscaler(cluster: &OperatorCluster, namespace: &str) -> Self {
        let moved = |ports: &BTreeMap<String, String>| {
            (
                Vec::new(),
                vec![format!("--address=127.0.0.1:{}", ports["metrics"]), "--node-delete-delay-after-taint=1s".into()],
            )
        };
        Pod::start(cluster, namespace, AUTOSCALER, moved).await
    }

    /// `moved` gives the variables and arguments that move the ports. Returns once its probes pass.
    async fn start(
        cluster: &OperatorCluster,
        namespace: &str,
        deployment: &str,
        moved: impl Fn(&BTreeMap<String, String>) -> (Vec<String>, Vec<String>),
    ) -> Self {
        let read =
            async || get(cluster, &format!("/apis/apps/v1/namespaces/{namespace}/deployments"), deployment).await;
        eventually("available pods", 1, async || read().await["status"]["availableReplicas"].clone()).await;
        let deployment = read().await;
        let (account, container) =
            (text(&deployment["spec"]["template"]["spec"]["serviceAccountName"]), container(&deployment));
        let (file, program) =
            (cluster.kubeconfig_of(namespace, account), cluster.program(text(&container["command"][0])));

        let free = || bellows_lab::free_port().unwrap().to_string();
        let ports = items(&container["ports"]).iter().map(|port| (text(&port["name"]).to_owned(), free())).collect();
        let variable = |set: &Value| {
            let is_namespace = set["valueFrom"]["fieldRef"]["fieldPath"] == "metadata.namespace";
            (text(&set["name"]).to_owned(), if is_namespace { namespace } else { text(&set["value"]) }.to_owned())
        };
        let variables: BTreeMap<_, _> = items(&container["env"]).iter().map(variable).collect();
        let (more_variables, more_arguments) = moved(&ports);
        let mut command = Command::new("/usr/bin/env");
        command.args(variables.iter().map(|(name, value)| format!("{name}={value}"))).args(more_variables).arg(program);
        command.args(items(&container["args"]).iter().map(text)).args(more_arguments).arg("--kubeconfig").arg(file);
        let pod = Pod { child: Child::spawn(cluster, &mut command), ports, variables };

        pod.child.await_log("successfully acquired lease").await;
        assert!(container["livenessProbe"].is_object());
        for probe in ["livenessProbe", "readinessProbe"].iter().filter_map(|probe| container[probe].get("httpGet")) {
            assert_eq!(fetch(&pod.address(text(&probe["port"])), text(&probe["path"])).await.trim(), "OK");
        }
        pod
    }

    pub fn address(&self, port: &str) -> String {
        format!("127.0.0.1:{}", self.ports[port])
    }
}

pub fn decoded(base64: &Value) -> Vec<u8> {
    serde_json::from_value::<ByteString>(base64.clone()).unwrap().0
}
