//! `bellows cost`, `prices` and `derive` as commands, without a cluster.

mod bill;
mod derive;
mod fetch;
mod import;

use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

/// A folder to run commands in, with no cluster or proxy to reach.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        Folder(TempDir::new().unwrap())
    }

    fn write(&self, name: &str, text: impl ToString) {
        std::fs::write(self.0.path().join(name), text.to_string()).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run(&self, line: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bellows"));
        command.env_clear().env("HOME", self.0.path()).current_dir(&self.0);
        command.args(shlex::split(line).unwrap()).output().unwrap()
    }

    #[track_caller]
    fn printed(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.run(line);
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap()
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.printed(&format!("{line} -o json"))).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, words: &[&str]) {
        let Output { status, stderr, .. } = self.run(line);
        let error = String::from_utf8_lossy(&stderr);
        assert!(!status.success() && words.iter().all(|word| error.contains(word)), "{line}: {error}");
    }
}
