//! A cluster as `explain`, `snapshot` and `simulate` read it: live, or from dumps. Nothing here writes to one.

mod live;
mod progress;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use bellows_client::Connection;
use bellows_explain::{Source, printable};
use bellows_ingest::dump::{self, Dump};

use self::progress::Progress;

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
