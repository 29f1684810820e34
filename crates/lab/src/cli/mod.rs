//! `bellows lab`: a lab that outlives the command, kept by a supervisor process.

mod down;
mod example;
mod status;
mod supervisor;
mod up;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use bellows_output::Stdout;
use clap::{Args, Subcommand, ValueEnum};
use include_dir::Dir;
use serde::Serialize;

use crate::folder::Folder;
use crate::programs::user_folder;

/// Run a real local control plane with simulated machines
#[derive(Debug, Args)]
pub struct Command {
    /// Folder for the lab's credentials, data and logs [default: ~/.local/state/bellows/lab]
    #[arg(long, global = true, env = "BELLOWS_LAB_DIR")]
    dir: Option<PathBuf>,
    /// Output format
    #[arg(short, long, global = true, value_enum, default_value_t = Output::Text)]
    output: Output,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// Start a lab in the background, and return once it is ready
    Up(up::Flags),
    /// Stop the lab and remove its files
    Down,
    /// Show whether the lab runs, and how to reach it
    Status,
    #[command(hide = true)]
    Supervise { options: String },
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Output {
    Text,
    Json,
}

impl Output {
    fn print(self, report: &(impl Serialize + std::fmt::Display)) -> Result<()> {
        let text = match self {
            Self::Text => report.to_string(),
            Self::Json => serde_json::to_string_pretty(report)?,
        };
        Ok(writeln!(Stdout, "{text}")?)
    }
}

/// Runs `bellows lab`. Call it outside any async runtime, and mount it as `lab`: `up` runs this executable again.
/// `examples` has a folder for each built-in scenario.
pub fn run(command: Command, examples: &Dir) -> Result<()> {
    let Command { dir, output, action } = command;
    let folder = match dir {
        Some(dir) => Folder::at(&dir)?,
        None => Folder::at(&user_folder("XDG_STATE_HOME", ".local/state")?.join("lab"))?,
    };
    match action {
        Action::Up(flags) => output.print(&up::up(&folder, flags, examples)?),
        Action::Down => output.print(&down::down(&folder)?),
        Action::Status => output.print(&status::Status::of(&folder)),
        Action::Supervise { options } => supervisor::supervise(&folder, serde_json::from_str(&options)?),
    }
}
