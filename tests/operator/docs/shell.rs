//! Runs a page's `sh` blocks as they stand, in a folder that has the files which they name.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use bellows_lab::programs::{self, HELM, KUBECTL, OC, Program};
use bellows_testkit::price_lists::*;

use crate::terminal::{BELLOWS, ROOT, in_checkout};

const JQ: Program = Program { name: "jq", package: "jq" };

/// What would run for ever is stopped once it is up, and nothing listens or asks beyond loopback.
const WRAPPER: &str = r#"#!/bin/bash
case "$1:$2" in
    run:*) set -- "$@" --address=127.0.0.1:0; up='/health-check on' ;;
    shadow:*) up='"code":"started"' ;;
    operator:) export METRICS_PORT=0; up='bellows operator' ;;
    prices:fetch) exec "$REAL" "$@" --mirror "$MIRROR" ;;
    *) exec "$REAL" "$@" ;;
esac
rm -f week.jsonl server.log
"$REAL" "$@" 2> server.log &
until cat server.log week.jsonl 2> /dev/null | grep -q "$up"; do
    kill -0 $! || { cat server.log >&2; exit 1; }
    sleep 0.2
done
sleep 1
kill $! && wait $! || { cat server.log >&2; exit 1; }
"#;

/// A test cannot build or test the program that it is part of, so those commands are only held against the workspace.
const PRELUDE: &str = r#"
cargo() {
    [[ $1 == run ]] && { shift 3; bellows "$@"; return; }
    while (($# > 1)); do
        case $1 in
            --test | --bench) command grep -qF "\"name\":\"$2\",\"src_path\"" workspace.json ;;
            -p) command grep -qF "\"name\":\"$2\",\"version\"" workspace.json ;;
        esac
        shift
    done
}
podman() { [[ $1 != build || -f $3 ]]; }
# The one that the docs use is to find nothing.
grep() { ! command grep "$@"; }
"#;

pub struct Shell {
    home: tempfile::TempDir,
    kubeconfig: PathBuf,
    mirror: String,
}

pub fn blocks(page: &str) -> Vec<String> {
    let text = fs::read_to_string(in_checkout(page)).unwrap();
    text.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0.to_owned()).collect()
}

/// Serves the clouds' price lists on loopback.
fn mirror() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head = BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
            let body = match head.collect::<String>() {
                head if head.contains("/offers/") => aws_offers("us-east-1"),
                head if head.contains("westeurope") => azure_page("Standard_D4s_v5", 0.2, "USD", None),
                _ => aws_spot(),
            };
            let body = body.to_string().replace("eastus", "westeurope");
            let _ =
                write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        }
    });
    url
}

impl Shell {
    pub fn new(kubeconfig: &Path) -> Shell {
        let shell = Shell { home: tempfile::tempdir().unwrap(), kubeconfig: kubeconfig.into(), mirror: mirror() };
        let home = shell.home.path();
        for name in ["docs", "deploy", "examples", "Containerfile"] {
            symlink(in_checkout(name), home.join(name)).unwrap();
        }
        shell.write(".cargo/bin/bellows", WRAPPER);
        fs::set_permissions(home.join(".cargo/bin/bellows"), fs::Permissions::from_mode(0o755)).unwrap();
        for program in [OC, KUBECTL, HELM, JQ] {
            symlink(programs::locate(program, None).unwrap(), home.join(".cargo/bin").join(program.name)).unwrap();
        }
        let mut metadata = Command::new(env!("CARGO"));
        let metadata =
            metadata.current_dir(ROOT).args(["metadata", "--no-deps", "--format-version=1"]).output().unwrap();
        shell.write("workspace.json", String::from_utf8(metadata.stdout).unwrap());
        shell
    }

    pub fn write(&self, path: &str, text: impl ToString) {
        let path = self.home.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.to_string()).unwrap();
    }

    /// Every command of the script has to succeed.
    pub async fn run(&self, what: &str, script: &str) {
        let (home, mut bash) = (self.home.path(), tokio::process::Command::new("bash"));
        let path = format!("{}/.cargo/bin:{}", home.display(), std::env::var("PATH").unwrap());
        bash.current_dir(home).env("HOME", home).env("PATH", path).env("KUBECONFIG", &self.kubeconfig);
        bash.env(
            "XDG_CACHE_HOME",
            std::env::var_os("XDG_CACHE_HOME").map_or(std::env::home_dir().unwrap().join(".cache"), PathBuf::from),
        );
        bash.env_remove("XDG_STATE_HOME")
            .env_remove("BELLOWS_LAB_DIR")
            .env("REAL", BELLOWS)
            .env("MIRROR", &self.mirror);
        bash.env("IMAGE", "example/bellows:1").stdin(std::process::Stdio::null());
        let script = format!("set -e -o pipefail; {PRELUDE}\ntrap 'echo \"failed: $BASH_COMMAND\" >&2' ERR\n{script}");
        let output = bash.args(["-c", &script]).output().await.unwrap();
        assert!(output.status.success(), "{what}: {}", String::from_utf8_lossy(&output.stderr));
    }

    pub async fn run_page(&self, page: &str) {
        self.run(page, &blocks(page).concat()).await;
    }
}
