//! Runs the real `bellows run` for the Deployment that the operator makes. Its pods are simulated, like all others.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use kube::runtime::watcher::watch_object;
use kube::{Api, Client};
use tokio::time::{sleep, timeout};

use crate::NAMESPACE;
use crate::control_plane::Process;
use crate::folder::{AUTOSCALER_KUBECONFIG, Folder};
use crate::programs::AUTOSCALER;

const DEPLOYMENT: &str = "cluster-autoscaler-default";
/// How often a process that has ended is started again.
const CHECK: Duration = Duration::from_secs(2);

pub struct AutoscalerRunner {
    pub program: PathBuf,
    pub folder: Folder,
}

impl AutoscalerRunner {
    pub async fn follow(self, client: Client) {
        let mut versions = pin!(watch_object(Api::<Deployment>::namespaced(client, NAMESPACE), DEPLOYMENT));
        let (mut wanted, mut running) = (None, None::<Process>);
        loop {
            match timeout(CHECK, versions.next()).await {
                Ok(Some(Ok(deployment))) => {
                    let spec = deployment.and_then(|deployment| deployment.spec);
                    let template = spec.filter(|spec| spec.replicas != Some(0)).map(|spec| spec.template);
                    if let Some(mut old) = running.take_if(|_| template != wanted) {
                        // It hands its lease back, which spares the next one minutes.
                        old.terminate().await;
                    }
                    wanted = template;
                }
                Ok(Some(Err(error))) => {
                    tracing::warn!("cannot follow {DEPLOYMENT}: {error:#}");
                    sleep(super::engine::RETRY).await;
                }
                Ok(None) => return,
                Err(_) => drop(running.take_if(|process| process.ensure_running().inspect_err(warn).is_err())),
            }
            if let (Some(template), None) = (&wanted, &running) {
                running = self.start(template).inspect_err(warn).ok();
            }
        }
    }

    fn start(&self, template: &PodTemplateSpec) -> Result<Process> {
        let container = template.spec.as_ref().and_then(|pod| pod.containers.first()).context("it has no container")?;
        let kubeconfig = format!("--kubeconfig={AUTOSCALER_KUBECONFIG}");
        let given = container.args.iter().flatten().map(String::as_str);
        let flags: Vec<&str> =
            ["run", "--address=127.0.0.1:0"].into_iter().chain(given).chain([&*kubeconfig]).collect();
        let variables = container.env.iter().flatten();
        let variables: BTreeMap<_, _> =
            variables.filter_map(|set| Some((set.name.clone(), set.value.clone()?))).collect();
        tracing::info!("starting the autoscaler of {DEPLOYMENT}");
        Process::spawn_with(AUTOSCALER, &self.program, &flags, &variables, &self.folder)
    }
}

fn warn(error: &anyhow::Error) {
    tracing::warn!("{DEPLOYMENT}: {error:#}");
}
