//! The `bellows` command: it parses the command line and hands over to the crate that does the job.

mod cost;
mod explain;
mod history;
mod input;
mod plugin;
mod shadow;
mod simulate;
mod top;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use bellows_ingest::settings::proportional;
use clap::{CommandFactory, Parser, Subcommand};
use include_dir::{Dir, include_dir};

static EXAMPLES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/examples");
/// What `bellows install` applies, in order.
const BESIDE: [&str; 3] = [
    include_str!("../deploy/beside/crd.yaml"),
    include_str!("../deploy/chart/files/autoscaler-roles.yaml"),
    include_str!("../deploy/beside/operator.yaml"),
];

/// A node autoscaler for OpenShift and Cluster API.
#[derive(Parser)]
#[command(name = "bellows", bin_name = plugin::program().join(" "), version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the autoscaler. It takes the stock autoscaler's flags; see `bellows run --help`.
    #[command(disable_help_flag = true)]
    Run {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
    /// Scale workloads with the cluster. It takes cluster-proportional-autoscaler's flags.
    #[command(disable_help_flag = true)]
    Proportional {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        flags: Vec<String>,
    },
    /// Tell why pods are pending and why nodes stay, for the live cluster or a dump.
    Explain(explain::Command),
    /// Tell why nodes came and went, and what else the autoscaler did.
    History(history::Command),
    /// Watch the nodes, pending pods and decisions in the terminal.
    Top(top::Command),
    /// Run beside the cluster's autoscaler with its settings, writing nothing, and record where the two differ.
    Shadow(shadow::Shadow),
    /// Sum up a shadow run or a dry run.
    Verdict(shadow::Command),
    /// Show what the nodes cost, who uses that, and what would be saved.
    Cost(cost::Command),
    Prices(bellows_settings::prices::Command),
    Derive(bellows_settings::derive::Command),
    /// Save what the planner needs, and nothing secret, for `explain --from` and `simulate`.
    Snapshot(explain::Snapshot),
    Operator(bellows_operator::Command),
    Install(bellows_settings::install::Install),
    Uninstall(bellows_settings::install::Uninstall),
    Config(bellows_settings::config::Command),
    Pool(bellows_settings::pool::Command),
    /// Play a scenario in virtual time.
    Simulate(Box<simulate::Command>),
    /// A real local control plane with simulated machines.
    Lab(bellows_lab::Command),
    /// Print the completions for a shell.
    Completion {
        shell: clap_complete::Shell,
    },
}

/// The command line, with the subcommand that the program's name stands for: the stock Deployments give none.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments.first().is_some_and(|program| Path::new(program).ends_with("cluster-autoscaler")) {
        arguments.insert(1, "run".into());
    }
    if arguments.first().is_some_and(|program| Path::new(program).ends_with(bellows_operator::PROGRAM)) {
        arguments.insert(1, "operator".into());
    }
    let flags: Vec<_> = arguments.iter().skip(1).map(|argument| argument.to_string_lossy()).collect();
    if arguments.first().is_some_and(|program| Path::new(program).ends_with(proportional::PROGRAM))
        || proportional::are_its_arguments(&flags)
    {
        arguments.insert(1, "proportional".into());
    }
    if arguments.get(1).is_some_and(|command| command == "operator") {
        arguments = bellows_operator::stock_arguments(arguments);
    }
    arguments
}

/// `proportional` reads its own flags and is meant to be small. Building the parser of every other command would page
/// in code from all over the program.
fn command(arguments: Vec<OsString>) -> Command {
    if arguments.get(1).is_some_and(|command| command == "proportional") {
        let flags = arguments[2..].iter().map(|flag| flag.to_string_lossy().into_owned());
        return Command::Proportional { flags: flags.collect() };
    }
    Cli::parse_from(arguments).command
}

fn main() -> ExitCode {
    let result = match command(arguments()) {
        Command::Run { flags } => bellows_controller::run(flags),
        Command::Proportional { flags } => bellows_proportional::run(flags),
        Command::Explain(command) => explain::run(command),
        Command::History(command) => history::run(command),
        Command::Top(command) => top::run(command),
        Command::Shadow(command) => shadow::shadow(command),
        Command::Verdict(command) => shadow::verdict(command),
        Command::Cost(command) => cost::run(command),
        Command::Prices(command) => bellows_settings::prices::run(command).map_err(input::as_text),
        Command::Derive(command) => bellows_settings::derive::run(command).map_err(input::as_text),
        Command::Snapshot(command) => explain::save(command),
        Command::Completion { shell } => plugin::complete(shell, Cli::command()),
        Command::Operator(command) => bellows_operator::run(command),
        Command::Install(command) => command.run(&BESIDE),
        Command::Uninstall(command) => command.run(&BESIDE),
        Command::Config(command) => bellows_settings::config::run(command),
        Command::Pool(command) => bellows_settings::pool::run(command),
        Command::Simulate(command) => simulate::run(*command),
        Command::Lab(command) => bellows_lab::run(command, &EXAMPLES),
    };
    result.map_or_else(
        |error: anyhow::Error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
