//! `bellows lab` as a user runs it. Given `lab` as its first argument, this program is that command.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use bellows_platform::manifest::text;
use clap::Parser;
use serde_json::{Value, json};

#[derive(Parser)]
enum Cli {
    Lab(bellows_lab::Command),
}

fn main() -> anyhow::Result<()> {
    if env::args().nth(1).is_some_and(|first| first == "lab") {
        let Cli::Lab(command) = Cli::parse();
        return bellows_lab::run(command, &include_dir::Dir::new("", &[]));
    }
    // As much of the test harness's command line as runners need.
    let has = |flag| env::args().any(|argument| argument == flag);
    match (has("--ignored"), has("--list")) {
        (true, _) => {}
        (false, true) => println!("cli: test"),
        (false, false) => {
            a_missing_program_is_named();
            down_ends_everything_and_keeps_other_files();
            a_release_says_which_kubernetes_stands_in();
            println!("test cli ... ok");
        }
    }
    Ok(())
}

fn lab(dir: &Path, action: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["lab", action, "-o", "json", "--dir"]).arg(dir);
    // This program is not the whole of bellows.
    command.args((action == "up").then_some("--no-operator"));
    command
}

/// The report, or the error message.
fn run(command: &mut Command) -> Result<Value, String> {
    let output = command.output().unwrap();
    match output.status.success() {
        true => Ok(serde_json::from_slice(&output.stdout).unwrap()),
        false => Err(String::from_utf8(output.stderr).unwrap()),
    }
}

fn a_missing_program_is_named() {
    let empty = tempfile::tempdir().unwrap();
    let places = ["PATH", "BELLOWS_LAB_BIN", "XDG_CACHE_HOME"].map(|variable| (variable, empty.path()));
    let error = run(lab(empty.path(), "up").envs(places)).unwrap_err();
    assert!(error.contains("etcd is missing") && error.contains("micromamba"), "{error}");
}

fn a_release_says_which_kubernetes_stands_in() {
    let folder = tempfile::tempdir().unwrap();
    let dir = &folder.path().join("lab");
    assert!(run(lab(dir, "up").args(["--release", "4.9"])).unwrap_err().contains("from 4.14 to"));
    let up = run(lab(dir, "up").args(["--release", "4.14"]).env_remove("BELLOWS_LAB_BIN")).unwrap();
    assert!(up["release"] == "4.14" && text(&up["kubernetes"]).starts_with("v1.29."), "{up}");
    let status = Command::new(env::current_exe().unwrap()).args(["lab", "status", "--dir"]).arg(dir).output().unwrap();
    let status = String::from_utf8(status.stdout).unwrap();
    for words in ["has Kubernetes 1.27", "CAPI_GROUP=machine.openshift.io", "--cloud-provider=clusterapi"] {
        assert!(status.contains(words), "{status}");
    }
    run(&mut lab(dir, "down")).unwrap();
    assert!(!dir.exists());
}

/// If an assertion fails, the folder is deleted, which ends the lab too.
fn down_ends_everything_and_keeps_other_files() {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path();
    fs::write(dir.join("notes.txt"), "mine").unwrap();
    for kill_supervisor in [false, true] {
        let up = run(&mut lab(dir, "up")).unwrap();
        assert_eq!(up["state"], "running");
        assert_eq!(run(&mut lab(dir, "status")).unwrap(), up);
        assert!(run(&mut lab(dir, "up")).unwrap_err().contains("already running"));
        let address = text(&up["server"]).trim_start_matches("https://");
        assert!(TcpStream::connect(address).is_ok());

        if kill_supervisor {
            let kill = format!("kill -s KILL {}", up["supervisorPid"]);
            assert!(Command::new("/bin/sh").args(["-c", &kill]).status().unwrap().success());
        }
        run(&mut lab(dir, "down")).unwrap();
        assert!(TcpStream::connect(address).is_err());
        let left: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["notes.txt"]);
    }
    assert_eq!(run(&mut lab(dir, "down")).unwrap()["wasRunning"], json!(false));
}
