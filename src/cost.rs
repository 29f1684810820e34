//! `bellows cost`: it reads a cluster or its dumps, and writes to none.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bellows_explain::{Case, Extent, Style};
use bellows_ingest::settings::policy;
use bellows_output::Stdout;
use clap::{Args, ColorChoice, ValueEnum};

use crate::explain::is_coloured;
use crate::input::{Extra, Input, as_text};

#[derive(Args)]
#[command(after_help = "Examples:
  bellows cost
  bellows cost --from must-gather.tar.gz --policy policy.yaml
  bellows cost -o html > cost.html")]
pub struct Command {
    #[command(flatten)]
    input: Input,
    /// Use this policy, such as one that `bellows prices --policy` wrote, in place of the cluster's
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Play each saving to its end in the simulator, also for a large cluster. That may take minutes
    #[arg(long)]
    thorough: bool,
    /// Show every row of every list
    #[arg(long)]
    all: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// With auto, only on a terminal and unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Csv,
    /// One page with charts, which loads nothing
    Html,
}

pub fn run(Command { input, policy, thorough, all, output, color }: Command) -> Result<()> {
    let policy = policy.map(|file| policy::read_file(&file)).transpose().map_err(as_text)?;
    let (mut dump, source) = input.read(&[], Extra::Nothing)?;
    ensure!(
        dump.snapshot.nodes().next().is_some(),
        "no node was read, so there is nothing to price; {}",
        source.refused.first().map_or("give the output of `oc get nodes -o json` with --from", String::as_str)
    );
    if let Some(text) = policy {
        dump.context.replace_policy(text);
    }
    let cost = Case::new(dump, source, &[]).map_err(as_text)?.cost(thorough);
    ensure!(
        !cost.bill.total.is_zero(),
        "no node has a size or a known instance type, so none can be priced; give the whole output of `oc get nodes -o json`"
    );
    let style = Style { colour: is_coloured(color), ..Style::default() };
    let text = match output {
        Format::Text => cost.text(&style, if all { Extent::Everything } else { Extent::Screen }),
        Format::Json => serde_json::to_string_pretty(&cost)? + "\n",
        Format::Html => bellows_report::cost_page(&cost),
        Format::Csv => return Ok(cost.write_csv(Stdout)?),
    };
    Ok(Stdout.write_all(text.as_bytes())?)
}
