//! Commands as a user types them at the root of the checkout.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use bellows_lab::programs::{self, HELM, OC};
use serde_json::Value;

pub const BELLOWS: &str = env!("CARGO_BIN_EXE_bellows");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Terminal {
    pub home: PathBuf,
    pub kubeconfig: PathBuf,
}

#[derive(Debug)]
pub struct Ran {
    pub succeeded: bool,
    pub out: String,
    pub err: String,
}

impl Terminal {
    /// `line` starts with `bellows`, `oc` or `helm`, and `~` in it is the home folder.
    pub fn command(&self, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let program = match &*words[0] {
            "bellows" => PathBuf::from(BELLOWS),
            "oc" => programs::locate(OC, None).unwrap(),
            "helm" => programs::locate(HELM, None).unwrap(),
            other => panic!("{other} is not a known program"),
        };
        let mut command = Command::new(program);
        command.args(words[1..].iter().map(|word| word.replace('~', self.home.to_str().unwrap())));
        command.current_dir(ROOT).env_clear().env("HOME", &self.home).env("KUBECONFIG", &self.kubeconfig);
        command
    }

    pub fn feed(&self, line: &str, input: &str) -> Ran {
        let mut child =
            self.command(line).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ran { succeeded: output.status.success(), out, err }
    }

    /// What a command that has to succeed prints.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let ran = self.feed(line, "");
        assert!(ran.succeeded, "{line}: {}", ran.err);
        ran.out
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} -o json"))).unwrap()
    }

    /// Runs a command that has to fail with these words, and returns its standard output.
    #[track_caller]
    pub fn refused(&self, line: &str, words: &str) -> String {
        let ran = self.feed(line, "");
        assert!(!ran.succeeded && ran.err.contains(words), "{line} should fail with {words:?}: {ran:?}");
        ran.out
    }

    pub fn oc_apply(&self, manifest: &Value) -> Ran {
        self.feed("oc apply -f -", &manifest.to_string())
    }

    /// The words of each line that a command prints.
    #[track_caller]
    pub fn table(&self, line: &str) -> Vec<String> {
        self.run(line).lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }
}

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(ROOT).join(path)
}
