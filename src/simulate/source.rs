//! Where a simulation starts: a scenario, a built-in example, or a real cluster.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use bellows_client::Connection;
use bellows_simulator::Scenario;
use bellows_simulator::scenario::Cluster;
use clap::{ArgGroup, Args};

use crate::input::played::{example, example_names};
use crate::input::{self, Extra};

#[derive(Args)]
#[group(skip)]
#[command(group = ArgGroup::new("source").required(true))]
pub struct Source {
    /// A scenario's folder or file; or a folder of manifests, a kustomization, a chart, or - for standard input.
    #[arg(group = "source")]
    path: Option<PathBuf>,
    /// Play a built-in example.
    #[arg(long, value_name = "NAME", group = "source", value_parser = example_names())]
    example: Option<String>,
    /// Start from a dump or snapshot. Repeat it for a dump in several parts.
    #[arg(long, value_name = "PATH", group = "source")]
    from: Vec<PathBuf>,
    /// Start from the live cluster, which is only read.
    #[arg(long, group = "source")]
    live: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Source {
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.path.iter().chain(&self.from).chain(&self.connection.kubeconfig)
    }

    pub fn load(&self) -> Result<Scenario> {
        let names_a_cluster = self.connection.kubeconfig.is_some() || self.connection.context.is_some();
        ensure!(self.live || !names_a_cluster, "--kubeconfig and --context apply only to --live");
        if let Some(name) = &self.example {
            return example(name);
        }
        if let Some(path) = &self.path {
            return Scenario::read(path);
        }
        let (mut dump, source) = if self.live {
            input::live(&self.connection, &[], Extra::Manifests)?
        } else {
            input::dumps(&self.from, Extra::Manifests)?
        };
        // What a live cluster lacks follows from what it refused.
        dump.gaps.retain(|_| !source.live);
        Ok(Scenario::of_cluster(source.name, Cluster::from(dump).lacking(source.refused)))
    }
}
