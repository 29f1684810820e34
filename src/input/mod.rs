//! A cluster as `explain`, `cost`, `snapshot` and `simulate` read it: live, or from dumps. Nothing here writes to one.

mod live;
mod progress;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use bellows_client::Connection;
use bellows_explain::{Source, printable};
use bellows_ingest::dump::{self, Dump};
use clap::{Args, ValueHint};

use self::progress::Progress;

#[derive(Args)]
pub struct Input {
    /// Read a dump, not the cluster: a file, a folder, a tar.gz, or - for standard input. May be repeated
    #[arg(long, global = true, value_name = "PATH", value_hint = ValueHint::AnyPath, conflicts_with_all = ["kubeconfig", "context"])]
    from: Vec<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

impl Input {
    pub fn read(&self, overrides: &[String]) -> Result<(Dump, Source)> {
        if self.from.is_empty() { live(&self.connection, overrides) } else { dumps(&self.from) }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.from.iter().chain(&self.connection.kubeconfig)
    }

    /// The options that choose the same input again.
    pub fn options(&self) -> Vec<String> {
        let paths = self
            .from
            .iter()
            .map(|path| ("--from", path))
            .chain(self.connection.kubeconfig.iter().map(|path| ("--kubeconfig", path)));
        let context = self.connection.context.iter().map(|name| format!("--context={name}"));
        paths.map(|(option, path)| format!("{option}={}", path.display())).chain(context).collect()
    }
}

/// The overrides are autoscaler flags, which may say where its state is kept.
pub fn live(connection: &Connection, overrides: &[String]) -> Result<(Dump, Source)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(live::read(connection, overrides, &mut Progress::new())).map_err(as_text)
}

pub fn dumps(paths: &[PathBuf]) -> Result<(Dump, Source)> {
    let mut progress = Progress::new();
    let dump = dump::read(paths, |step| progress.show(step.objects, step.file.display())).map_err(as_text)?;
    let name =
        |path: &PathBuf| if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
    Ok((dump, Source { name: paths.iter().map(name).collect::<Vec<_>>().join(", "), ..Source::default() }))
}

/// An error may quote a name from a dump, or a server's words.
pub fn as_text(error: impl Into<anyhow::Error>) -> anyhow::Error {
    anyhow!(printable(format_args!("{:#}", error.into())))
}
