//! The `bellows` command: it parses the command line and hands over to the crate that does the job.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A node autoscaler for OpenShift and Cluster API.
#[derive(Parser)]
#[command(name = "bellows", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// A real local control plane with simulated machines.
    Lab(bellows_lab::Command),
}

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Lab(command) => bellows_lab::run(command),
    };
    result.map_or_else(
        |error: anyhow::Error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
