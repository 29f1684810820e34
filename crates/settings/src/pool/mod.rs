//! `bellows pool`: groups of machines as rosa shows them, one pool across several zones.

mod edit;
mod list;
mod members;

use anyhow::Result;
use clap::{Args, Subcommand};

use crate::session::Common;

/// Show machine pools, and change their sizes and bounds
#[derive(Debug, Args)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, Subcommand)]
enum Action {
    /// List the pools
    List {
        /// Show empty columns too
        #[arg(long)]
        all: bool,
    },
    /// Change a pool. What is not given stays
    Edit(edit::Flags),
}

/// Runs `bellows pool`. Call it outside any async runtime.
pub fn run(Command { action, common }: Command) -> Result<()> {
    common.with_cluster(async |session| match (&action, session.managed().await?) {
        (Action::List { .. }, Some(managed)) if managed.is_hosted => {
            managed.refer(session, &["list", "machinepools"], Vec::new())
        }
        (Action::List { all }, _) => list::print(session, &members::pools(session).await?, *all),
        (Action::Edit(flags), Some(managed)) => flags.refer(session, &managed).await,
        (Action::Edit(flags), None) => session.commit(flags.changes(session, &members::pools(session).await?)?).await,
    })
}
