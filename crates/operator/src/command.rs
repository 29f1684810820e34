//! The operator's command line. Its settings are in the environment, as the stock operator's are.

use std::ffi::OsString;
use std::io::{self, Write};

use anyhow::Result;
use bellows_client::{Connection, log};
use bellows_output::Stdout;
use clap::{Args, Subcommand};

use crate::environment::Environment;
use crate::{crds, process};

/// Run the operator, which turns ClusterAutoscalers and MachineAutoscalers into a running autoscaler
#[derive(Debug, Args)]
#[command(after_long_help = Environment::HELP, args_override_self = true)]
pub struct Command {
    #[command(flatten)]
    connection: Connection,
    /// Log verbosity
    #[arg(short, long, default_value_t = 0, value_name = "LEVEL")]
    v: u32,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Print the two CustomResourceDefinitions
    Crds {
        /// Print the BellowsAutoscaler's instead, for an install beside the stock operator
        #[arg(long)]
        beside: bool,
    },
}

/// klog's flags that take a value. Like its switches, they have no effect: the log goes to standard error.
const KLOG_VALUES: [&str; 6] =
    ["log_backtrace_at", "log_dir", "log_file", "log_file_max_size", "stderrthreshold", "vmodule"];
const KLOG_SWITCHES: [&str; 6] =
    ["add_dir_header", "alsologtostderr", "logtostderr", "one_output", "skip_headers", "skip_log_headers"];

/// Rewrites the stock operator's arguments, where a long flag may have one dash, into those of [`Command`].
pub fn stock_arguments(arguments: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let (mut arguments, mut rewritten) = (arguments.into_iter(), Vec::new());
    while let Some(argument) = arguments.next() {
        let flag = argument.to_str().filter(|text| text.starts_with('-')).unwrap_or_default().trim_start_matches('-');
        match flag.split('=').next().unwrap_or_default() {
            name if KLOG_VALUES.contains(&name) && name == flag => drop(arguments.next()),
            name if KLOG_VALUES.contains(&name) || KLOG_SWITCHES.contains(&name) => {}
            "kubeconfig" | "context" | "help" => rewritten.push(format!("--{flag}").into()),
            _ => rewritten.push(argument),
        }
    }
    rewritten
}

/// Runs `bellows operator` until it is told to stop or loses its lease. Call it outside any async runtime.
pub fn run(command: Command) -> Result<()> {
    if let Some(Action::Crds { beside }) = command.action {
        return Ok(Stdout.write_all(crds::yaml(beside)?.as_bytes())?);
    }
    let environment = Environment::read(|name| std::env::var(name).ok())?;
    log::start(command.v, false, log::Output::new(io::stderr));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(process::operate(environment, command.connection))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn klog_flags_are_dropped_and_long_ones_get_their_second_dash() {
        let given = "-alsologtostderr -log_dir /tmp --stderrthreshold=INFO -kubeconfig log_dir -v=4 -typo";
        let rewritten = stock_arguments(given.split(' ').map(OsString::from));
        assert_eq!(rewritten, ["--kubeconfig", "log_dir", "-v=4", "-typo"]);
    }
}
