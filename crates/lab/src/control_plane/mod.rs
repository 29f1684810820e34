//! The real programs: etcd, kube-apiserver, kube-scheduler and kube-controller-manager.

mod api_server;
mod controller_manager;
mod credentials;
mod process;
mod scheduler;

use std::path::{Path, PathBuf};

use anyhow::Result;

pub use api_server::{ApiServer, free_port};
pub use controller_manager::start_controller_manager;
pub use process::Process;
pub use scheduler::Scheduler;

use crate::programs::{API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, locate};

/// Requests per second allowed to the scheduler and the controllers. Their defaults would make a burst take minutes.
const QPS: u32 = 2000;

/// Where the four programs are.
#[derive(Clone)]
pub struct Programs {
    etcd: PathBuf,
    api_server: PathBuf,
    scheduler: PathBuf,
    controller_manager: PathBuf,
}

impl Programs {
    pub fn locate(bin_dir: Option<&Path>) -> Result<Self> {
        Ok(Self {
            etcd: locate(ETCD, bin_dir)?,
            api_server: locate(API_SERVER, bin_dir)?,
            scheduler: locate(SCHEDULER, bin_dir)?,
            controller_manager: locate(CONTROLLER_MANAGER, bin_dir)?,
        })
    }
}
