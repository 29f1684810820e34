//! Where a simulation starts: a scenario, a built-in example, or a real cluster.

use std::path::PathBuf;

use anyhow::{Context, Result};
use bellows_simulator::Scenario;
use bellows_simulator::scenario::Cluster;
use clap::builder::PossibleValuesParser;
use clap::{ArgGroup, Args};

use crate::EXAMPLES;

#[derive(Args)]
#[group(skip)]
#[command(group = ArgGroup::new("source").required(true))]
pub struct Source {
    /// A scenario's folder or file.
    #[arg(group = "source")]
    path: Option<PathBuf>,
    /// Play a built-in example.
    #[arg(long, value_name = "NAME", group = "source", value_parser = example_names())]
    example: Option<String>,
    /// Start from a dump or snapshot. Repeat it for a dump in several parts.
    #[arg(long, value_name = "PATH", group = "source")]
    from: Vec<PathBuf>,
}

fn example_names() -> PossibleValuesParser {
    PossibleValuesParser::new(EXAMPLES.dirs().filter_map(|folder| folder.path().to_str()))
}

impl Source {
    pub fn load(&self) -> Result<Scenario> {
        if let Some(name) = &self.example {
            let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
            EXAMPLES.extract(folder.path()).context("cannot unpack the examples")?;
            return Scenario::read(&folder.path().join(name));
        }
        if let Some(first) = self.from.first() {
            return Ok(Scenario::of_cluster(first.display().to_string(), Cluster::read(&self.from)?));
        }
        Scenario::read(self.path.as_deref().context("name a scenario")?)
    }
}
