//! `bellows install` and `bellows uninstall`: beside OpenShift's own operator, and back.
//!
//! The settings are in a ClusterAutoscaler, a BellowsAutoscaler or both, and the ClusterAutoscaler always wins. Each
//! command writes the new resource before it deletes the old one, and keeps no state of its own. So wherever it is
//! interrupted, the cluster has its settings and an autoscaler, and either command can be run next.
//! `docs/install.md` is the manual.

mod cluster;
mod manifests;
mod preflight;
mod resources;
mod to_bellows;
mod to_stock;

use std::time::Duration;

use anyhow::Result;
use bellows_client::{Api, Connection};
use bellows_ingest::units::parse_duration;
use clap::{Args, ValueEnum};

use self::cluster::Cluster;

/// Run bellows beside OpenShift's own operator, with the ClusterAutoscaler's settings. Run it again to upgrade
#[derive(Debug, Args)]
pub struct Install {
    /// The image of bellows [default: the one installed]
    #[arg(long)]
    image: Option<String>,
    /// One more flag for the autoscaler. Repeat it for several, or leave it empty for none [default: those installed]
    #[arg(long = "extra-arg", value_name = "FLAG", allow_hyphen_values = true)]
    extra_arguments: Vec<String>,
    /// Print the objects for a GitOps repository, and change nothing
    #[arg(long, conflicts_with = "dry_run")]
    manifests: bool,
    #[command(flatten)]
    options: Options,
}

/// Go back to the stock autoscaler with the present settings, and remove what `bellows install` added
#[derive(Debug, Args)]
pub struct Uninstall {
    #[command(flatten)]
    options: Options,
}

#[derive(Debug, Args)]
struct Options {
    /// Check everything and show the steps, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Whose settings to keep, if there is both a ClusterAutoscaler and a BellowsAutoscaler and they differ
    #[arg(long, value_enum, value_name = "WHOSE")]
    settings_from: Option<Side>,
    /// How long to wait at each step
    #[arg(long, default_value = "5m", value_parser = parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Side {
    /// The ClusterAutoscaler's
    Stock,
    /// The BellowsAutoscaler's
    Bellows,
}

impl Install {
    /// `files` are the manifests of `deploy/` that make up the install. Call it outside any async runtime.
    pub fn run(&self, files: &[&str]) -> Result<()> {
        self.options.with_cluster(async |cluster| to_bellows::run(cluster, self, files).await)
    }
}

impl Uninstall {
    /// Takes the same `files` as [`Install::run`].
    pub fn run(&self, files: &[&str]) -> Result<()> {
        self.options.with_cluster(async |cluster| to_stock::run(cluster, files).await)
    }
}

impl Options {
    fn with_cluster(&self, work: impl AsyncFnOnce(&Cluster) -> Result<()>) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime
            .block_on(async { work(&Cluster { api: Api::new(self.connection.client().await?), options: self }).await })
    }
}
