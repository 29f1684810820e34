//! What a lab is started with.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use crate::{Operator, Platform, Release};

/// Settings for [`Lab::start`](crate::Lab::start).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Options {
    /// Where credentials, data and logs go. They stay after the lab ends. `None` is a temporary folder, which does not.
    pub dir: Option<PathBuf>,
    /// The first place to look for programs; see [`programs::locate`](crate::programs::locate).
    pub bin_dir: Option<PathBuf>,
    /// Folders or files of CRDs to install instead of the lab's own.
    pub crds: Vec<PathBuf>,
    /// Roles and bindings to apply instead of the lab's own.
    pub rbac: Option<PathBuf>,
    /// Time from a created instance to its node, unless an annotation says otherwise.
    pub boot_time: Duration,
    /// Whether to run OpenShift's DaemonSets on every node.
    pub daemon_sets: bool,
    /// Serves and simulates Cluster API too, in this version.
    pub cluster_api: Option<ClusterApiVersion>,
    /// Runs the operator, and the autoscaler that it deploys. Without `crds`, the operator's own are installed.
    pub operator: Option<Operator>,
    /// Takes the autoscaler's role, arguments and variables and the Kubernetes version from this OpenShift release,
    /// and keeps an audit log.
    pub release: Option<Release>,
    /// The cloud that the Infrastructure names, and whose disk driver runs. A Machine follows its own providerSpec.
    pub platform: Platform,
}

/// A version of `cluster.x-k8s.io`. A lab has no conversion webhook, so it serves exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum ClusterApiVersion {
    #[value(name = "v1beta1")]
    V1Beta1,
    #[value(name = "v1beta2")]
    V1Beta2,
}

impl ClusterApiVersion {
    /// The version as it appears in `apiVersion`.
    pub fn name(self) -> &'static str {
        match self {
            Self::V1Beta1 => "v1beta1",
            Self::V1Beta2 => "v1beta2",
        }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dir: None,
            bin_dir: None,
            crds: Vec::new(),
            rbac: None,
            boot_time: Duration::from_secs(10),
            daemon_sets: true,
            cluster_api: None,
            operator: None,
            release: None,
            platform: Platform::default(),
        }
    }
}
