//! `bellows lab up`.

use std::env;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{ArgAction, Args};
use include_dir::Dir;

use super::example::Example;
use super::status::Status;
use super::supervisor::Outcome;
use crate::control_plane::Programs;
use crate::folder::Folder;
use crate::{ClusterApiVersion, Operator, Options, Platform, Release};

#[derive(Debug, Args)]
pub struct Flags {
    /// Folder to search for etcd and the Kubernetes programs before PATH
    #[arg(long, value_name = "DIR", env = "BELLOWS_LAB_BIN")]
    bin_dir: Option<PathBuf>,
    /// Run as this OpenShift release (4.14 to 4.23, or main): its arguments, variables, role and Kubernetes version
    #[arg(long, value_name = "4.N")]
    release: Option<Release>,
    /// Stand in for a cluster on aws, azure, gcp or vsphere, and move the example's machines there
    #[arg(long, value_name = "CLOUD", default_value = "aws")]
    platform: Platform,
    /// Install the CRDs in this folder instead of the lab's own (repeatable)
    #[arg(long, value_name = "DIR")]
    crds: Vec<PathBuf>,
    /// Apply these roles and bindings instead of the lab's own
    #[arg(long, value_name = "FILE")]
    rbac: Option<PathBuf>,
    /// Time from a created instance to its node
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    boot_time: Duration,
    /// Do not run OpenShift's DaemonSets on the nodes
    #[arg(long = "no-daemon-sets", action = ArgAction::SetFalse)]
    daemon_sets: bool,
    /// Serve and simulate Cluster API too, in this version
    #[arg(long, value_name = "VERSION")]
    cluster_api: Option<ClusterApiVersion>,
    /// Do not run the operator, nor the autoscaler that it deploys
    #[arg(long = "no-operator", action = ArgAction::SetFalse)]
    operator: bool,
    /// Start with the cluster of a built-in example, such as playground
    #[arg(long, value_name = "NAME")]
    example: Option<String>,
}

pub fn up(folder: &Folder, flags: Flags, examples: &Dir) -> Result<Status> {
    let Flags { bin_dir, release, platform, crds, rbac, boot_time, daemon_sets, cluster_api, operator, example } =
        flags;
    let operator = operator.then_some(Operator::new(env::current_exe()?));
    let options =
        Options { dir: None, bin_dir, crds, rbac, boot_time, daemon_sets, cluster_api, operator, release, platform };
    // Any installation happens here, where the user can see it.
    Programs::locate(&options)?;
    let example = example.map(|name| Example::find(examples, name, options.bin_dir.as_deref())).transpose()?;

    let mut supervisor = Command::new(env::current_exe()?)
        .args(["lab", "supervise", "--dir"])
        .arg(folder.path())
        .arg(serde_json::to_string(&options)?)
        // Its own process group keeps the terminal's signals from it.
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start the lab's supervisor")?;
    let mut line = String::new();
    BufReader::new(supervisor.stdout.take().context("the supervisor has no output")?).read_line(&mut line)?;
    match serde_json::from_str::<Outcome>(&line) {
        Ok(Ok(())) => {
            example.map(|example| example.apply(folder, platform)).transpose()?;
            Ok(Status::of(folder))
        }
        Ok(Err(reason)) => {
            supervisor.wait()?;
            bail!(reason)
        }
        Err(_) => bail!("the supervisor ended before the lab was ready ({})", supervisor.wait()?),
    }
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    bellows_core::units::duration(text).ok_or("use a duration such as 10s or 3m30s")
}
