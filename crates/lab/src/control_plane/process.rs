//! A child process that cannot outlive this one.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};

use crate::folder::{Folder, append_private};
use crate::programs::Program;

/// Leaves a watcher on standard input, then becomes the program. Only we hold the other end of that pipe, so it
/// closes however we die, and the watcher kills its own process group: an id that cannot have been reused.
const WATCHDOG: &str =
    r#"umask 077; exec 3<&0; (read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-"#;

const START_TIMEOUT: Duration = Duration::from_secs(120);
const GRACE_PERIOD: Duration = Duration::from_secs(30);
const LOG_TAIL_LINES: usize = 15;

pub struct Process {
    name: &'static str,
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Runs `executable` inside the folder, so flags can name the lab's files without a path.
    pub fn spawn(program: Program, executable: &Path, flags: &[&str], folder: &Folder) -> Result<Self> {
        Self::spawn_with(program, executable, flags, &BTreeMap::new(), folder)
    }

    pub fn spawn_with(
        program: Program,
        executable: &Path,
        flags: &[&str],
        variables: &BTreeMap<String, String>,
        folder: &Folder,
    ) -> Result<Self> {
        let log = folder.log(program);
        let output = append_private(&log).with_context(|| format!("cannot write {}", log.display()))?;
        // The program inherits the lock with its output, and so holds it until it ends.
        output.lock()?;
        let child = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "bellows-lab-guard"])
            .arg(executable)
            .args(flags)
            .current_dir(folder.path())
            // Proxy settings and etcd's own variables would override the flags.
            .env_clear()
            // A lab is short of CPU sooner than of memory, so Go collects garbage less often.
            .env("GOGC", "300")
            // Older etcd refuses to start on Arm without this.
            .envs(cfg!(target_arch = "aarch64").then_some(("ETCD_UNSUPPORTED_ARCH", "arm64")))
            .envs(variables)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()
            .with_context(|| format!("cannot start {}", executable.display()))?;
        Ok(Self { name: program.name, child, log })
    }

    /// Polls `ready`, and fails with the end of the log if the program exits or takes too long.
    pub async fn wait_until<F: Future<Output = bool>>(&mut self, ready: impl Fn() -> F) -> Result<()> {
        let deadline = Instant::now() + START_TIMEOUT;
        while !tokio::time::timeout(Duration::from_secs(2), ready()).await.unwrap_or(false) {
            self.ensure_running()?;
            if Instant::now() > deadline {
                bail!("{} was not ready after {START_TIMEOUT:?}; {}", self.name, self.log_tail());
            }
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
        self.ensure_running()
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("{} ended ({status}); {}", self.name, self.log_tail()),
            None => Ok(()),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Asks the program to end, and kills it if it has not in time. Returns whether it ended well.
    pub async fn terminate(&mut self) -> bool {
        // The id is ours until the child has been waited for.
        if self.ensure_running().is_ok() {
            let _ = Command::new("/bin/sh").args(["-c", &format!("kill -s TERM {}", self.id())]).status();
        }
        let deadline = Instant::now() + GRACE_PERIOD;
        while matches!(self.child.try_wait(), Ok(None)) && Instant::now() < deadline {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.stop();
        self.child.wait().is_ok_and(|status| status.success())
    }

    /// Kills the program and waits for it. A lab's data is disposable, so nothing needs a graceful stop.
    pub fn stop(&mut self) {
        // Either call fails only if the process is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    fn log_tail(&self) -> String {
        let log = fs::read(&self.log).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let lines: Vec<&str> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n");
        format!("{} ends with:\n{tail}", self.log.display())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.stop();
    }
}
