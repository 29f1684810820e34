//! `bellows shadow` and `bellows verdict`: a dry run beside the cluster's autoscaler, and what came of it.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use bellows_client::{Api, Connection};
use bellows_explain::verdict::Verdict;
use bellows_explain::{Extent, Style, as_flags, printable};
use bellows_ingest::dry_run;
use bellows_ingest::dump::Resolved;
use bellows_output::Stdout;
use clap::{Args, ColorChoice, ValueEnum};

use crate::explain::is_coloured;
use crate::input::live::Reader;
use crate::input::{as_text, block_on};

#[derive(Args)]
#[command(after_help = "It runs until it is stopped, and goes on with the same file when it is started again.

Examples:
  bellows shadow week.jsonl
  bellows shadow week.jsonl --set scale-down-utilization-threshold=0.6
  bellows verdict week.jsonl")]
pub struct Shadow {
    /// The file to append to
    file: PathBuf,
    /// Give bellows another value of an autoscaler flag than the cluster's autoscaler has
    #[arg(long, value_name = "FLAG=VALUE")]
    set: Vec<String>,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
#[command(after_help = "Examples:
  bellows verdict week.jsonl
  bellows verdict week.jsonl -o html > verdict.html
  oc logs deployment/bellows-dry-run | bellows verdict -")]
pub struct Command {
    /// What `bellows shadow` wrote, or the log of `bellows run --dry-run`; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Show every difference, not only those that cost or save most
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
    /// One page, which loads nothing
    Html,
}

pub fn shadow(Shadow { file, set, connection }: Shadow) -> Result<()> {
    let overrides = as_flags(&set).map_err(as_text)?;
    let (namespace, reader) = block_on(async {
        let mut reader = Reader::new(Api::new(connection.client().await?));
        let found = reader.find_autoscaler(&set).await?;
        Ok((reader.find_pod(&set, found).await?.namespace, reader))
    })?;
    let Resolved { invocation, source, passed_over, .. } =
        reader.context().resolve(&overrides).map_err(as_text).context("--set")?;
    let passed_over = passed_over.iter().map(|what| format!("passing over {what}"));
    reader.refused().into_iter().chain(passed_over).for_each(|line| eprintln!("warning: {}", printable(line)));

    // Port 0 is any that is free.
    let usual = [format!("--namespace={namespace}"), "--address=127.0.0.1:0".into()];
    let own = [
        Some("--dry-run".into()),
        Some(format!("--dry-run-record={}", file.to_str().context("the file's name is not UTF-8")?)),
        connection.kubeconfig.map(|path| format!("--kubeconfig={}", path.display())),
        connection.context.map(|name| format!("--context={name}")),
    ];
    let variables = invocation.environment.unwrap_or_default().variables;
    let arguments = usual.into_iter().chain(invocation.arguments).chain(own.into_iter().flatten());
    bellows_controller::run_with(arguments.collect(), |name| variables.get(name).cloned(), &source.to_string())
}

pub fn verdict(Command { files, all, output, color }: Command) -> Result<()> {
    let (lines, unreadable) = dry_run::read(&files).map_err(as_text)?;
    let (verdict, style) = (Verdict::of(&lines, unreadable), Style { colour: is_coloured(color), ..Style::default() });
    let text = match output {
        Format::Text => verdict.text(&style, if all { Extent::Everything } else { Extent::Screen }),
        Format::Json => serde_json::to_string_pretty(&verdict)? + "\n",
        Format::Html => bellows_report::verdict_page(&verdict),
    };
    Ok(Stdout.write_all(text.as_bytes())?)
}
