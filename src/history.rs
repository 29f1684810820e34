//! `bellows history`: it reads a cluster, its dumps or a scenario, and writes to none.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use bellows_core::Time;
use bellows_explain::history::Subject;
use bellows_explain::{Case, Extent};
use bellows_ingest::units::{parse_period, parse_time};
use bellows_output::Stdout;
use clap::{Args, ColorChoice, Subcommand};

use crate::explain::Format;
use crate::input::played::Played;
use crate::input::{Extra, Input, as_text};

#[derive(Args)]
#[command(after_help = "Examples:
  bellows history --since 12h
  bellows history node ip-10-0-1-17
  bellows history workload shop/web --from must-gather.tar.gz
  bellows history --example playground")]
pub struct Command {
    #[command(subcommand)]
    about: Option<About>,
    /// Only what happened within this time, such as 12h or 7d, or after a time such as 2026-01-02T18:00:00Z
    #[arg(long, global = true, value_name = "WHEN", value_parser = since)]
    since: Option<Since>,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    played: Played,
    /// An autoscaler flag that says where its state is, such as namespace=scaling
    #[arg(long, global = true, value_name = "FLAG=VALUE")]
    set: Vec<String>,
    /// Show every record, with all its nodes and workloads
    #[arg(long, global = true)]
    all: bool,
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// With auto, only on a terminal and unless NO_COLOR is set
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
}

#[derive(Subcommand)]
enum About {
    /// Why a node came and went
    #[command(alias = "nodes", alias = "no", alias = "machine")]
    Node {
        /// The node or its machine, also one that is gone. The start of a name will do
        name: String,
    },
    /// A group's scale-ups, failures and removals
    #[command(alias = "machineset", alias = "pool")]
    Group { name: String },
    /// What a pod caused, and when it waited or was evicted
    #[command(alias = "pods", alias = "po")]
    Pod(Namespaced),
    /// The same for all pods of a Deployment, StatefulSet or Job
    #[command(alias = "deployment", alias = "deploy")]
    Workload(Namespaced),
}

#[derive(Args)]
struct Namespaced {
    name: String,
    /// [default: any]
    #[arg(short, long)]
    namespace: Option<String>,
}

#[derive(Clone, Copy)]
enum Since {
    Within(Duration),
    After(Time),
}

fn since(text: &str) -> Result<Since, &'static str> {
    let since = parse_period(text).map(Since::Within).or_else(|_| parse_time(text).map(Since::After));
    since.map_err(|_| "write a length such as 90m, 12h or 7d, or a time such as 2026-01-02T18:00:00Z")
}

impl Namespaced {
    /// The namespace goes after the kind, if one is given.
    fn in_full(self) -> String {
        let (kind, name) = self.name.split_at(self.name.rfind('/').map_or(0, |at| at + 1));
        self.namespace.map_or(self.name.clone(), |namespace| format!("{kind}{namespace}/{name}"))
    }
}

pub fn run(Command { about, since, input, played, set, all, output, color }: Command) -> Result<()> {
    let subject = match about {
        None => Subject::Cluster,
        Some(About::Node { name }) => Subject::Node(name),
        Some(About::Group { name }) => Subject::Group(name),
        Some(About::Pod(pod)) => Subject::Pod(pod.in_full()),
        Some(About::Workload(workload)) => Subject::Workload(workload.in_full()),
    };
    let case = match played.scenario()? {
        Some(scenario) => Case::of_frame(played.frame(&scenario)?, format!("the scenario {}", scenario.name)),
        None => {
            let (dump, source) = input.read(&set, Extra::Events)?;
            Case::in_brief(dump, source, &set).map_err(as_text)?
        }
    };
    let since = since.map(|since| match since {
        Since::Within(length) => case.now() - length,
        Since::After(time) => time,
    });
    let extent = if all || output == Format::Json { Extent::Everything } else { Extent::Screen };
    let history = case.history(&subject, since, extent).map_err(as_text)?;
    match output {
        Format::Json => Ok(writeln!(Stdout, "{}", serde_json::to_string_pretty(&history)?)?),
        Format::Text => Ok(write!(Stdout, "{}", history.text(&input.style(&set, color)))?),
    }
}
