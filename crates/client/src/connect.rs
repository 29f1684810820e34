//! Finding a cluster the way kubectl does.

use std::path::PathBuf;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};

/// Which cluster to use: `--kubeconfig`, else `KUBECONFIG`, else `~/.kube/config`, else the one that we run in.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Connection {
    /// The kubeconfig file [default: KUBECONFIG, then ~/.kube/config, then the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
}

impl Connection {
    /// A client that never repeats a request by itself: a write that timed out may have been applied.
    pub async fn client(&self) -> Result<Client> {
        client(self.config().await?)
    }

    pub async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
        let Some(path) = &self.kubeconfig else {
            // A kubeconfig that was asked for and is broken must not give way to some other cluster.
            let asked_for = self.context.is_some() || std::env::var_os("KUBECONFIG").is_some_and(|v| !v.is_empty());
            return match Config::from_kubeconfig(&options).await {
                Err(error) if !asked_for => Config::incluster().map_err(|_| error),
                found => found,
            }
            .context("found no cluster; give --kubeconfig or set KUBECONFIG");
        };
        let load = async { Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await };
        load.await.with_context(|| format!("cannot use the kubeconfig {}", path.display()))
    }
}

pub fn client(mut config: Config) -> Result<Client> {
    config.default_retry = false;
    let server = config.cluster_url.clone();
    Client::try_from(config).with_context(|| format!("cannot make a client for {server}"))
}
