//! A cluster as the commands that answer questions read it: live, or from dumps. Nothing here writes to one.

pub mod live;
pub mod played;
mod progress;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use bellows_client::Connection;
use bellows_explain::{Source, Style, printable};
pub use bellows_ingest::dump::Extra;
use bellows_ingest::dump::{self, Dump};
use clap::{Args, ColorChoice, ValueHint};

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
    pub fn read(&self, overrides: &[String], extra: Extra) -> Result<(Dump, Source)> {
        self.live().map_or_else(|| dumps(&self.from, extra), |connection| live(connection, overrides, extra))
    }

    /// `None` for dumps.
    pub fn live(&self) -> Option<&Connection> {
        self.from.is_empty().then_some(&self.connection)
    }

    /// How to print an answer about this input, with these overrides.
    pub fn style(&self, overrides: &[String], colour: ColorChoice) -> Style {
        let command = crate::plugin::program().iter().chain(&["explain"]).map(|word| word.to_string());
        let invocation = command.chain(self.options()).chain(overrides.iter().map(|flag| format!("--set={flag}")));
        Style { colour: crate::explain::is_coloured(colour), invocation: invocation.collect(), ..Style::default() }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.from.iter().chain(&self.connection.kubeconfig)
    }

    /// The options that choose the same input again.
    fn options(&self) -> Vec<String> {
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
pub fn live(connection: &Connection, overrides: &[String], extra: Extra) -> Result<(Dump, Source)> {
    block_on(live::read(connection, overrides, extra, &mut Progress::new()))
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work).map_err(as_text)
}

pub fn dumps(paths: &[PathBuf], extra: Extra) -> Result<(Dump, Source)> {
    let mut progress = Progress::new();
    let show = |step: dump::Progress<'_>| progress.show(step.objects, step.file.display());
    let dump = dump::read_with(extra, paths, show).map_err(as_text)?;
    let name =
        |path: &PathBuf| if path == Path::new("-") { "standard input".into() } else { path.display().to_string() };
    Ok((dump, Source { name: paths.iter().map(name).collect::<Vec<_>>().join(", "), ..Source::default() }))
}

/// An error may quote a name from a dump, or a server's words.
pub fn as_text(error: impl Into<anyhow::Error>) -> anyhow::Error {
    anyhow!(printable(format_args!("{:#}", error.into())))
}
