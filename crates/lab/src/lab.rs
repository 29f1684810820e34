//! One running lab: the order in which its parts start and end.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{Api, Client};
use serde_json::Value;
use tempfile::TempDir;

use crate::control_plane::{self, ApiServer, Process, Programs, Scheduler, audit};
use crate::controllers::{AutoscalerRunner, Settings, Simulation};
use crate::folder::{ADMIN_KUBECONFIG, AUTOSCALER_KUBECONFIG, Claim, Folder, OPERATOR_KUBECONFIG, SIMULATION_LOG};
use crate::setup::{self, Setup};
use crate::{NAMESPACE, Options, RunningOperator};

/// A running lab. Dropping it ends every process, and so does the death of the process that holds it.
///
/// The simulation has a thread of its own, so a test may block without stalling the machines.
pub struct Lab {
    // Fields drop in this order: clients of the API server before it, and files last.
    operator: Option<RunningOperator>,
    _simulation: Simulation,
    _controller_manager: Process,
    api_server: ApiServer,
    admin_kubeconfig: PathBuf,
    autoscaler_kubeconfig: PathBuf,
    folder: Folder,
    _claim: Claim,
    _temporary: Option<TempDir>,
}

impl Lab {
    /// Starts a lab with no nodes, and returns once it takes pods and machines.
    pub async fn start(options: Options) -> Result<Self> {
        let (folder, temporary) = match &options.dir {
            Some(dir) => (Folder::at(dir)?, None),
            None => {
                let temporary = TempDir::with_prefix("bellows-lab-").context("cannot create a temporary folder")?;
                (Folder::at(temporary.path())?, Some(temporary))
            }
        };
        let claim = folder.claim()?;
        let mut lab = Self::start_in(folder, claim, options).await?;
        lab._temporary = temporary;
        Ok(lab)
    }

    pub(crate) async fn start_in(folder: Folder, claim: Claim, options: Options) -> Result<Self> {
        let setup = Setup::read(&options)?;
        let wanted = options.clone();
        let programs = tokio::task::spawn_blocking(move || Programs::locate(&wanted)).await??;

        let audit_flags = if options.release.is_some() { audit::enable(&folder)? } else { Vec::new() };
        let api_server = ApiServer::start(&programs, &folder, &audit_flags).await?;
        let client = api_server.client();
        let mut scheduler = Scheduler::start(&programs, &folder)?;
        setup.install(&client).await?;
        // After the CRDs: the garbage collector looks for new kinds only every 30 s.
        let mut controller_manager = control_plane::start_controller_manager(&programs, &folder)?;
        for (file, account) in [AUTOSCALER_KUBECONFIG, OPERATOR_KUBECONFIG].into_iter().zip(setup::ACCOUNTS) {
            api_server.write_token_kubeconfig(&folder, file, &setup::token(&client, account).await?)?;
        }

        // No pod is admitted to a namespace before the controller manager has given it a service account.
        let accounts = Api::<ServiceAccount>::namespaced(client, NAMESPACE);
        controller_manager.wait_until(|| async { accounts.get("default").await.is_ok() }).await?;
        scheduler.ensure_running()?;

        let kubernetes = api_server.client().apiserver_version().await?.git_version;
        let settings = Settings {
            boot_time: options.boot_time,
            kubernetes,
            served: setup.served(),
            log: folder.file(SIMULATION_LOG),
        };
        let (operator, runner) = match &options.operator {
            Some(operator) => (
                Some(RunningOperator::start(operator, options.release, &folder, api_server.client()).await?),
                Some(AutoscalerRunner { program: operator.program.clone(), folder: folder.clone() }),
            ),
            None => (None, None),
        };
        Ok(Self {
            operator,
            _simulation: Simulation::start(api_server.config(), settings, scheduler, runner).await?,
            _controller_manager: controller_manager,
            api_server,
            admin_kubeconfig: folder.file(ADMIN_KUBECONFIG),
            autoscaler_kubeconfig: folder.file(AUTOSCALER_KUBECONFIG),
            folder,
            _claim: claim,
            _temporary: None,
        })
    }

    /// A client with every right. It never retries a request, so a refused eviction shows at once.
    pub fn client(&self) -> Client {
        self.api_server.client()
    }

    /// Kills the API server, and returns once a new one is ready at the same address. Every watch breaks.
    pub async fn restart_api_server(&mut self) -> Result<()> {
        self.api_server.restart(&self.folder).await
    }

    /// The API server's address.
    pub fn server(&self) -> &str {
        self.api_server.url()
    }

    /// The folder with the lab's logs.
    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    /// A kubeconfig with every right.
    pub fn admin_kubeconfig(&self) -> &Path {
        &self.admin_kubeconfig
    }

    /// A kubeconfig for the service account `cluster-autoscaler`.
    pub fn autoscaler_kubeconfig(&self) -> &Path {
        &self.autoscaler_kubeconfig
    }

    /// The API server's audit events for a service account, such as `cluster-autoscaler`. Needs [`Options::release`].
    pub fn audit_events(&self, account: &str) -> Result<Vec<Value>> {
        audit::events(&self.folder, account)
    }

    /// The operator, if [`Options::operator`] asked for one.
    pub fn operator(&mut self) -> Option<&mut RunningOperator> {
        self.operator.as_mut()
    }

    /// Applies a manifest of any kind, server-side, and returns the stored object.
    ///
    /// A `status` in the manifest is applied too. As with `kubectl apply`,
    /// a field that an earlier call set and this one omits is removed.
    pub async fn apply(&self, manifest: Value) -> Result<Value> {
        setup::apply(&self.client(), &manifest).await
    }
}
