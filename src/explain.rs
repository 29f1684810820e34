//! `bellows explain` and `bellows snapshot`: both read a cluster or its dumps, and neither writes to one.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use bellows_explain::{Case, Error, Extent, Question, printable};
use bellows_output::Stdout;
use bellows_output::file::{self, Readers};
use clap::{Args, ColorChoice, Subcommand, ValueEnum};

use crate::input::{Extra, Input, as_text};

#[derive(Args)]
#[command(after_help = "Examples:
  bellows explain
  bellows explain pod inflate -n lab-scaling
  bellows explain node ip-10-0-1-17 --from must-gather.tar.gz --from pods.json
  bellows explain --set max-nodes-total=20")]
pub struct Command {
    #[command(subcommand)]
    subject: Option<Subject>,
    #[command(flatten)]
    input: Input,
    /// Ask what would happen with another value of an autoscaler flag, such as max-nodes-total=20
    #[arg(long, global = true, value_name = "FLAG=VALUE")]
    set: Vec<String>,
    /// Show every entry of every list, with all remedies
    #[arg(long, global = true)]
    all: bool,
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// With auto, only on a terminal and unless NO_COLOR is set
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

#[derive(Subcommand)]
enum Subject {
    /// Why a pod is pending, group by group
    #[command(alias = "pods", alias = "po")]
    Pod {
        /// The pod, or the workload that it belongs to
        name: String,
        /// [default: any]
        #[arg(short, long)]
        namespace: Option<String>,
    },
    /// Why a node is there, and why it stays or when it goes
    #[command(alias = "nodes", alias = "no")]
    Node {
        /// The node or its machine. Part of a node's name will do
        name: String,
    },
    /// A group's next node, its similar groups and its history
    #[command(alias = "machineset", alias = "pool")]
    Group {
        /// The MachineSet, MachineDeployment or MachinePool. Part of its name will do
        name: String,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

#[derive(Args)]
pub struct Snapshot {
    /// The file to write, or - for standard output
    file: PathBuf,
    #[command(flatten)]
    input: Input,
}

pub fn run(Command { subject, input, set, all, output, color }: Command) -> Result<()> {
    let question = match subject {
        None => Question::Cluster,
        Some(Subject::Pod { name, namespace }) => Question::Pod { namespace, name },
        Some(Subject::Node { name }) => Question::Node(name),
        Some(Subject::Group { name }) => Question::Group(name),
    };
    let (dump, source) = input.read(&set, Extra::Nothing)?;
    let case = Case::new(dump, source, &set).map_err(as_text)?;
    let extent = if all || output == Format::Json { Extent::Everything } else { Extent::Screen };
    let style = input.style(&set, color);
    let answer = case.answer(&question, extent).map_err(|error| match &error {
        Error::Gone { node, .. } => {
            as_text(anyhow!("{error}. `{}` tells more", style.command_for("history", &["node", node])))
        }
        _ => as_text(error),
    })?;
    if output == Format::Json {
        return Ok(writeln!(Stdout, "{}", serde_json::to_string_pretty(&answer)?)?);
    }
    Ok(write!(Stdout, "{}", answer.text(&style))?)
}

pub fn is_coloured(choice: ColorChoice) -> bool {
    let is_wanted =
        std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()) && std::io::stdout().is_terminal();
    choice == ColorChoice::Always || (choice == ColorChoice::Auto && is_wanted)
}

pub fn save(Snapshot { file, input }: Snapshot) -> Result<()> {
    file::ensure_no_input(&file, input.paths())?;
    let (dump, source) = input.read(&[], Extra::Nothing)?;
    let lacks = dump.gaps.iter().map(|gap| format!("the snapshot is incomplete: {gap}"));
    let unread = dump.broken.iter().map(ToString::to_string).chain(source.refused);
    unread.chain(lacks).for_each(|line| eprintln!("warning: {}", printable(line)));
    if file == Path::new("-") {
        return Ok(dump.write(Stdout)?);
    }
    file::save(&file, Readers::Owner, |output| dump.write(output))?;
    eprintln!("Saved {} objects to {}.", dump.counts.values().sum::<usize>(), printable(file.display()));
    Ok(())
}
