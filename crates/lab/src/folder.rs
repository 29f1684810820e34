//! The folder that holds one lab's files.
//!
//! The lab writes only the names listed here, and removes only those, so the folder may be shared with other files.
//! Whether something runs is told by file locks, which the kernel drops with their holder, never by process ids.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{self, Path, PathBuf};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::programs::{ALL, Program};

pub const ADMIN_KUBECONFIG: &str = "admin.kubeconfig";
pub const AUTOSCALER_KUBECONFIG: &str = "autoscaler.kubeconfig";
pub const OPERATOR_KUBECONFIG: &str = "operator.kubeconfig";
pub const OPERATOR_TLS: &str = "operator-tls";
pub const EXAMPLES: &str = "lab-examples";
pub const AUDIT: &str = "lab-audit";
pub const CA_CERT: &str = "ca.crt";
pub const SERVER_CERT: &str = "server.crt";
pub const SERVER_KEY: &str = "server.key";
pub const TOKEN_KEY: &str = "tokens.key";
pub const TOKEN_PUBLIC_KEY: &str = "tokens.pub";
pub const SCHEDULER_CONFIG: &str = "kube-scheduler.json";
pub const SIMULATION_LOG: &str = "simulation.log";
pub const SUPERVISOR_STATE: &str = "supervisor.json";
pub const STOP_REQUEST: &str = "stop-requested";
pub const ETCD_DATA: &str = "etcd-data";
// etcd wants its addresses to look like `host:port`, even those of sockets.
pub const ETCD_SOCKET: &str = "etcd-clients:0";
pub const ETCD_PEER_SOCKET: &str = "etcd-peers:0";

const FOLDERS: [&str; 4] = [ETCD_DATA, AUDIT, OPERATOR_TLS, EXAMPLES];
const FILES: [&str; 14] = [
    ADMIN_KUBECONFIG,
    AUTOSCALER_KUBECONFIG,
    OPERATOR_KUBECONFIG,
    CA_CERT,
    SERVER_CERT,
    SERVER_KEY,
    TOKEN_KEY,
    TOKEN_PUBLIC_KEY,
    SCHEDULER_CONFIG,
    SIMULATION_LOG,
    SUPERVISOR_STATE,
    STOP_REQUEST,
    ETCD_SOCKET,
    ETCD_PEER_SOCKET,
];

/// Marks the folder as a lab's, and is locked while that lab runs.
const MARKER: &str = "bellows-lab.lock";
/// The marker's content when the folder itself is ours to remove.
const MADE_BY_LAB: &str = "This folder was made by bellows lab.\n";

#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

/// The sole right to run a lab in a folder, until dropped.
pub struct Claim {
    _locked_marker: File,
}

impl Folder {
    pub fn at(path: &Path) -> Result<Self> {
        Ok(Self(path::absolute(path).context("the lab's folder needs a name")?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn log(&self, program: Program) -> PathBuf {
        self.file(&format!("{}.log", program.name))
    }

    /// Whether a lab has been started here and not cleaned up.
    pub fn is_marked(&self) -> bool {
        self.file(MARKER).exists()
    }

    pub fn is_claimed(&self) -> bool {
        is_locked(&self.file(MARKER))
    }

    /// A program holds the lock on its log for as long as it lives.
    pub fn is_running(&self, program: Program) -> bool {
        is_locked(&self.log(program))
    }

    /// Takes the folder for a new lab, and clears what an earlier one left.
    pub fn claim(&self) -> Result<Claim> {
        let is_new = !self.0.exists();
        if !self.is_marked()
            && let Some(foreign) = self.own_paths().find(|path| path.symlink_metadata().is_ok())
        {
            bail!("{} was not made by a lab, and would be overwritten; choose another folder", foreign.display());
        }
        let mut marker = (DirBuilder::new().recursive(true).mode(0o700).create(&self.0))
            .and_then(|()| append_private(&self.file(MARKER)))
            .with_context(|| format!("cannot write to the folder {}", self.0.display()))?;
        // Someone who only asks whether a lab runs holds the lock for an instant.
        let mut attempts = 0..10;
        while marker.try_lock().is_err() {
            if attempts.next().is_none() {
                bail!("a lab is already running in {}; `bellows lab down` stops it", self.0.display());
            }
            thread::sleep(Duration::from_millis(10));
        }
        if is_new {
            marker.write_all(MADE_BY_LAB.as_bytes())?;
        }
        self.clear()?;
        Ok(Claim { _locked_marker: marker })
    }

    /// Writes a file that only the user can read.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.file(name);
        let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&path);
        file.and_then(|mut file| file.write_all(content.as_ref()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Removes the lab's files, and the folder too if the lab made it and nothing else is in it.
    pub fn remove(&self) -> Result<()> {
        let _claim = self.claim()?;
        let made_by_lab = fs::read_to_string(self.file(MARKER))? == MADE_BY_LAB;
        fs::remove_file(self.file(MARKER))?;
        if made_by_lab && fs::read_dir(&self.0)?.next().is_none() {
            fs::remove_dir(&self.0)?;
        }
        Ok(())
    }

    fn clear(&self) -> Result<()> {
        for path in self.own_paths() {
            let is_folder = FOLDERS.iter().any(|name| path.ends_with(name));
            let removed = if is_folder { fs::remove_dir_all(&path) } else { fs::remove_file(&path) };
            if let Err(error) = removed
                && error.kind() != ErrorKind::NotFound
            {
                return Err(error).with_context(|| format!("cannot remove {}", path.display()));
            }
        }
        Ok(())
    }

    fn own_paths(&self) -> impl Iterator<Item = PathBuf> {
        let logs = ALL.map(|program| self.log(program));
        FILES.into_iter().chain(FOLDERS).map(|name| self.file(name)).chain(logs)
    }
}

/// Opens a file for appending that only the user can read.
pub fn append_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path)
}

fn is_locked(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}
