//! `bellows lab down`.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::supervisor::State;
use crate::folder::{Folder, STOP_REQUEST};
use crate::programs::ALL;

const STOP_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stopped {
    dir: PathBuf,
    was_running: bool,
}

pub fn down(folder: &Folder) -> Result<Stopped> {
    let stopped = Stopped { dir: folder.path().to_owned(), was_running: folder.is_claimed() };
    if !folder.is_marked() {
        return Ok(stopped);
    }
    if stopped.was_running {
        stop_supervisor(folder)?;
    }
    let ended = soon(|| !folder.is_claimed() && !ALL.into_iter().any(|program| folder.is_running(program)));
    ensure!(ended, "the lab in {} has not ended; `bellows lab status` shows what still runs", folder.path().display());
    folder.remove()?;
    Ok(stopped)
}

fn stop_supervisor(folder: &Folder) -> Result<()> {
    folder.write(STOP_REQUEST, "")?;
    if soon(|| !folder.is_claimed()) {
        return Ok(());
    }
    let state = State::read(folder).context("this lab belongs to a running program, such as a test; end that first")?;
    // The lock on the folder is held by the process that wrote the id, so the id is still its own.
    if folder.is_claimed() {
        Command::new("/bin/sh").args(["-c", &format!("kill -s KILL {}", state.pid)]).status()?;
    }
    Ok(())
}

fn soon(condition: impl Fn() -> bool) -> bool {
    let deadline = Instant::now() + STOP_TIMEOUT;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(20));
    }
    true
}

impl fmt::Display for Stopped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = if self.was_running { "Stopped the lab" } else { "No lab was running" };
        write!(f, "{words} in {}.", self.dir.display())
    }
}
