//! The background process that holds a lab. If it is killed, the lab's programs end with it.

use std::io::{self, Write};
use std::time::Duration;
use std::{fs, process};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::folder::{Folder, STOP_REQUEST, SUPERVISOR_STATE};
use crate::{Lab, Options, Release};

/// The one line that the supervisor sends to `up`.
pub type Outcome = Result<(), String>;

/// Meaningful only while the folder is claimed.
#[derive(Serialize, Deserialize)]
pub struct State {
    pub pid: u32,
    /// Set once the lab is ready.
    pub server: Option<String>,
    /// The server's version, such as `v1.34.3`. Set with `server`.
    pub kubernetes: Option<String>,
    pub release: Option<Release>,
}

impl State {
    pub fn read(folder: &Folder) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.file(SUPERVISOR_STATE)).ok()?).ok()
    }

    fn write(&self, folder: &Folder) -> Result<()> {
        folder.write(SUPERVISOR_STATE, serde_json::to_vec(self)?).map(drop)
    }
}

pub fn supervise(folder: &Folder, options: Options) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let lab = start(folder, options).await;
        let outcome: Outcome = lab.as_ref().map(drop).map_err(|error| format!("{error:#}"));
        // This fails if `up` was interrupted, and the lab that nobody was told about ends.
        writeln!(io::stdout(), "{}", serde_json::to_string(&outcome)?)?;
        let _lab = lab?;
        stop_requested(folder).await;
        Ok(())
    })
}

async fn start(folder: &Folder, options: Options) -> Result<Lab> {
    let claim = folder.claim()?;
    let mut state = State { pid: process::id(), server: None, kubernetes: None, release: options.release };
    state.write(folder)?;
    let lab = tokio::select! {
        lab = Lab::start_in(folder.clone(), claim, options) => lab?,
        () = stop_requested(folder) => return Err(anyhow!("the lab was stopped while it started")),
    };
    state.server = Some(lab.server().to_owned());
    state.kubernetes = Some(lab.client().apiserver_version().await?.git_version);
    state.write(folder)?;
    Ok(lab)
}

/// Deleting the folder counts as a request too: `down` could no longer find the lab.
async fn stop_requested(folder: &Folder) {
    while folder.is_marked() && !folder.file(STOP_REQUEST).exists() {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}
