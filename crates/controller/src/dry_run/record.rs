//! Writes a dry run's observations to the log, and to a file that outlasts the process.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use bellows_client::log;
use bellows_core::Time;
use bellows_ingest::dry_run::{Line, Observation, START, VERSION};

pub(crate) struct Record {
    file: Option<File>,
    /// The last line may be cut off, by a crash or a full disk.
    is_torn: bool,
}

impl Record {
    pub fn open(path: Option<&Path>) -> Result<Record> {
        let Some(path) = path else { return Ok(Record { file: None, is_torn: false }) };
        let open = || {
            let (file, mut start) = (File::options().create(true).read(true).append(true).open(path)?, Vec::new());
            ensure!(file.metadata()?.is_file(), "it is no file");
            (&file).take(64).read_to_end(&mut start)?;
            let is_ours = start.trim_ascii_start().iter().zip(START.bytes()).all(|(found, ours)| *found == ours);
            ensure!(is_ours, "it holds something else; name another file");
            Ok(Record { file: Some(file), is_torn: !start.is_empty() })
        };
        open().with_context(|| format!("cannot record the dry run in {}", path.display()))
    }

    pub(super) fn write(&mut self, at: Time, observation: Observation) {
        let line = serde_json::to_string(&Line { version: VERSION, at, observation }).expect("a line is plain data");
        let Some(file) = &mut self.file else { return log::info!(0, "Dry run: {line}") };
        let written = file.write_all(format!("{}{line}\n", if self.is_torn { "\n" } else { "" }).as_bytes());
        self.is_torn = written.is_err();
        if let Err(error) = written {
            log::warn!("Cannot record the dry run: {error}. The line is {line}");
        }
    }
}
