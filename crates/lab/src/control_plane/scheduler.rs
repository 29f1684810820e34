//! kube-scheduler, under one of OpenShift's profiles.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::{Process, Programs, QPS};
use crate::folder::{ADMIN_KUBECONFIG, Folder, SCHEDULER_CONFIG};
use crate::programs::SCHEDULER;

pub struct Scheduler {
    process: Process,
    executable: PathBuf,
    folder: Folder,
    config: Value,
}

impl Scheduler {
    pub fn start(programs: &Programs, folder: &Folder) -> Result<Self> {
        let config = configuration("")?;
        let process = spawn(&programs.scheduler, folder, &config)?;
        Ok(Self { process, executable: programs.scheduler.clone(), folder: folder.clone(), config })
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        self.process.ensure_running()
    }

    /// Restarts the scheduler if `spec.profile` of `Scheduler/cluster` asks for another configuration.
    pub fn use_profile(&mut self, profile: &str) -> Result<()> {
        let config = configuration(profile)?;
        if config != self.config {
            self.process.stop();
            self.process = spawn(&self.executable, &self.folder, &config)?;
            self.config = config;
        }
        Ok(())
    }
}

fn spawn(executable: &Path, folder: &Folder, config: &Value) -> Result<Process> {
    folder.write(SCHEDULER_CONFIG, format!("{config:#}"))?;
    Process::spawn(SCHEDULER, executable, &[&format!("--config={SCHEDULER_CONFIG}"), "--secure-port=0"], folder)
}

fn configuration(profile: &str) -> Result<Value> {
    let none = json!({ "disabled": [{ "name": "*" }] });
    let mut profile = match profile {
        "" | "LowNodeUtilization" => json!({}),
        "HighNodeUtilization" => json!({
            "pluginConfig": [{ "name": "NodeResourcesFit", "args": { "scoringStrategy": { "type": "MostAllocated" } } }],
            "plugins": { "score": {
                "enabled": [{ "name": "NodeResourcesFit", "weight": 5 }],
                "disabled": [{ "name": "NodeResourcesBalancedAllocation" }],
            } },
        }),
        "NoScoring" => json!({ "plugins": { "preScore": none, "score": none } }),
        other => bail!("profile {other:?} is unknown; use LowNodeUtilization, HighNodeUtilization or NoScoring"),
    };
    profile["schedulerName"] = json!("default-scheduler");
    Ok(json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": { "kubeconfig": ADMIN_KUBECONFIG, "qps": QPS, "burst": QPS },
        "leaderElection": { "leaderElect": false },
        "profiles": [profile],
    }))
}
