//! The simulated half of the lab: machine controllers, a cloud and kubelets.
//!
//! ```text
//! watches ─ World ─ a controller's `step` ─ writes ─ API server
//! ```
//! A controller reads one object in the cache, `World`, and says what to write and when to requeue it. It does no
//! I/O; `engine` does, and calls it again whenever the object or one related to it changes.

mod api_kind;
mod autoscaler;
mod cluster_api;
mod conditions;
mod engine;
mod kubelet;
mod machine;
mod machine_api;
mod node_health;
mod removal;
mod replicas;
mod scheduler_profile;

use std::path::PathBuf;
use std::sync::Mutex;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use kube::api::ApiResource;
use kube::{Client, Config};
use serde_json::Value;
use tokio::sync::oneshot;

pub use self::autoscaler::AutoscalerRunner;
use self::engine::{Kind, Step};
use crate::control_plane::Scheduler;
use crate::folder::append_private;

pub struct Settings {
    pub boot_time: Duration,
    /// The API server's version, which the kubelets report as theirs.
    pub kubernetes: String,
    /// The custom resources that exist. Only their controllers run.
    pub served: Vec<ApiResource>,
    pub log: PathBuf,
}

/// The thread that runs the controllers. It also owns the scheduler and the autoscaler, and restarts them on a change.
pub struct Simulation {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

impl Simulation {
    /// Returns once every watch has caught up.
    pub async fn start(
        config: Config,
        settings: Settings,
        scheduler: Scheduler,
        runner: Option<AutoscalerRunner>,
    ) -> Result<Self> {
        let log = tracing_subscriber::fmt().with_writer(Mutex::new(append_private(&settings.log)?)).finish();
        let failure = format!("the simulated controllers did not start; see {}", settings.log.display());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let (stop, stopped) = oneshot::channel();
        let (announce_ready, ready) = oneshot::channel();
        let simulate = async move {
            let client = Client::try_from(config)?;
            tokio::spawn(scheduler_profile::follow(client.clone(), settings.served.clone(), scheduler));
            if let Some(runner) = runner {
                tokio::spawn(runner.follow(client.clone()));
            }
            tokio::select! {
                () = engine::run(client, settings, announce_ready) => {}
                _ = stopped => {}
            }
            anyhow::Ok(())
        };
        let thread = thread::Builder::new().name("bellows-lab".to_owned()).spawn(move || {
            let _log = tracing::subscriber::set_default(log);
            if let Err(error) = runtime.block_on(simulate) {
                tracing::error!("{error:#}");
            }
        })?;
        let simulation = Self { stop: Some(stop), thread: Some(thread) };
        tokio::time::timeout(Duration::from_secs(60), ready).await.ok().and_then(Result::ok).context(failure)?;
        Ok(simulation)
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        self.stop.take();
        // A panic on that thread has been printed already.
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// Runs the controller of the object's kind.
fn control(step: &mut Step, kind: Kind, object: &Value) -> Result<()> {
    match kind {
        Kind::Pod => kubelet::step(step, object),
        Kind::Node => node_health::step(step, object),
        Kind::Machine => machine::step(step, &machine_api::MachineApi, object),
        Kind::MachineSet => machine_api::step_set(step, object),
        Kind::CapiMachine => machine::step(step, &cluster_api::ClusterApi, object),
        Kind::CapiMachineSet => cluster_api::step_set(step, object),
        Kind::MachineDeployment => cluster_api::step_deployment(step, object),
        Kind::MachinePool => cluster_api::step_pool(step, object),
        Kind::MachineTemplate | Kind::DaemonSet | Kind::Event => Ok(()),
    }
}
