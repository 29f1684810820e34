//! The real programs: etcd, kube-apiserver, kube-scheduler and kube-controller-manager.

mod api_server;
pub mod audit;
mod controller_manager;
mod credentials;
mod process;
mod scheduler;

use std::path::PathBuf;

use anyhow::Result;

pub use api_server::{ApiServer, free_port};
pub use controller_manager::start_controller_manager;
pub use process::Process;
pub use scheduler::Scheduler;

use crate::Options;
use crate::programs::{API_SERVER, CONTROLLER_MANAGER, ETCD, SCHEDULER, locate, locate_in_package};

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
    pub fn locate(options: &Options) -> Result<Self> {
        let bin_dir = options.bin_dir.as_deref();
        let kubernetes = |program| match options.release {
            Some(release) => locate_in_package(program, bin_dir, &release.package()),
            None => locate(program, bin_dir),
        };
        Ok(Self {
            etcd: locate(ETCD, bin_dir)?,
            api_server: kubernetes(API_SERVER)?,
            scheduler: kubernetes(SCHEDULER)?,
            controller_manager: kubernetes(CONTROLLER_MANAGER)?,
        })
    }
}
