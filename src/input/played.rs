//! A scenario in place of a cluster, for `history` and `top`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use bellows_simulator::scenario::Period;
use bellows_simulator::{Frame, Scenario};
use clap::Args;
use clap::builder::PossibleValuesParser;

use crate::EXAMPLES;

#[derive(Args)]
pub struct Played {
    /// Play a scenario, not the cluster: its folder or file, or a folder of manifests
    #[arg(long, global = true, value_name = "PATH", conflicts_with_all = ["from", "kubeconfig", "context", "example", "set"])]
    scenario: Option<PathBuf>,
    /// Play a built-in example
    #[arg(long, global = true, value_name = "NAME", value_parser = example_names(), conflicts_with_all = ["from", "kubeconfig", "context", "set"])]
    example: Option<String>,
    /// The moment of the scenario, from its start
    #[arg(long, global = true, value_name = "TIME")]
    pub at: Option<Period>,
}

pub fn example_names() -> PossibleValuesParser {
    PossibleValuesParser::new(EXAMPLES.dirs().filter_map(|folder| folder.path().to_str()))
}

pub fn example(name: &str) -> Result<Scenario> {
    let folder = tempfile::tempdir().context("cannot make a temporary folder")?;
    EXAMPLES.extract(folder.path()).context("cannot unpack the examples")?;
    Scenario::read(&folder.path().join(name))
}

impl Played {
    /// `None` unless one is named.
    pub fn scenario(&self) -> Result<Option<Scenario>> {
        let named =
            self.example.as_deref().map(example).or(self.scenario.as_deref().map(|path: &Path| Scenario::read(path)));
        anyhow::ensure!(named.is_some() || self.at.is_none(), "--at applies only to --scenario and --example");
        named.transpose()
    }

    /// The cluster at `--at`, or else at the end.
    pub fn frame(&self, scenario: &Scenario) -> Result<Frame> {
        let mut shown = None;
        scenario.show(self.at.map_or(Duration::MAX, |at| at.0), &mut |frame| {
            shown = Some(frame);
            None
        })?;
        shown.context("the scenario has no moment to show")
    }
}
