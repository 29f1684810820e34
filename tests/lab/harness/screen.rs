//! A command in a real pseudo-terminal of 80 by 24, and what a terminal would show of it.

use std::io::{Read, Write};
use std::num::NonZero;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use pty_process::blocking::Pty;

pub struct Screen {
    pty: Arc<Pty>,
    parser: Arc<Mutex<vt100::Parser>>,
    shell: Child,
    folder: tempfile::TempDir,
}

impl Screen {
    /// Runs bellows from a shell that notes the terminal's modes before and after.
    pub fn start(arguments: &str, variables: &[(&str, &str)]) -> Screen {
        let (folder, (pty, pts)) = (tempfile::tempdir().unwrap(), pty_process::blocking::open().unwrap());
        pty.resize(pty_process::Size::new(24, 80)).unwrap();
        let script = r#"stty -g > "$OUT/before"; sh -c 'echo $$ > "$OUT/pid"; exec "$@"' sh "$@"; code=$?
            stty -g > "$OUT/after"; echo "exit code $code"; read line"#;
        let shell = pty_process::blocking::Command::new("/bin/sh")
            .args(["-c", script, "sh", env!("CARGO_BIN_EXE_bellows")])
            .args(arguments.split_whitespace())
            .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")))
            .env_clear()
            .envs([("TERM", "xterm-256color"), ("PATH", "/usr/bin:/bin")].iter().chain(variables).copied())
            .env("OUT", folder.path())
            .spawn(pts)
            .unwrap();
        let [rows, columns] = [24, 80].map(|size| NonZero::new(size).unwrap());
        let (pty, parser) = (Arc::new(pty), Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0))));
        let (input, output) = (pty.clone(), parser.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(read @ 1..) = (&*input).read(&mut buffer) {
                output.lock().unwrap().process(&buffer[..read]);
            }
        });
        Screen { pty, parser, shell, folder }
    }

    pub fn now(&self) -> vt100::Screen {
        self.parser.lock().unwrap().screen().clone()
    }

    pub fn text(&self) -> String {
        self.now().rows(0, u16::MAX).collect::<Vec<_>>().join("\n")
    }

    pub fn press(&self, keys: &str) {
        (&*self.pty).write_all(keys.as_bytes()).unwrap();
    }

    pub fn resize(&self, rows: u16, columns: u16) {
        self.parser.lock().unwrap().set_size(rows.try_into().unwrap(), columns.try_into().unwrap());
        self.pty.resize(pty_process::Size::new(rows, columns)).unwrap();
    }

    /// Waits for a screen that has each of these texts, and none of those that are written after a `!`.
    pub async fn shows(&self, texts: &[&str]) -> String {
        let deadline = Instant::now() + Duration::from_secs(90);
        loop {
            let shown = self.text();
            let holds = |text: &&str| text.strip_prefix('!').map_or(shown.contains(text), |not| !shown.contains(not));
            if texts.iter().all(holds) {
                return shown;
            }
            assert!(Instant::now() < deadline, "{texts:?} is not what this shows:\n{shown}");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    fn file(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    /// Of bellows.
    pub fn id(&self) -> u32 {
        self.file("pid").trim().parse().unwrap()
    }

    pub fn signal(&self, name: &str) {
        Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.file("pid"))]).status().unwrap();
    }

    /// Waits for the end, which must leave the terminal as it was.
    pub async fn ends_with(&self, code: u8) -> String {
        let shown = self.shows(&[&format!("exit code {code}")]).await;
        assert!(!self.now().alternate_screen() && !self.now().hide_cursor(), "{shown}");
        assert_eq!(self.file("after"), self.file("before"), "the terminal's modes");
        shown
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        if self.file("after").is_empty() {
            self.signal("KILL");
        }
        let _ = self.shell.kill();
        let _ = self.shell.wait();
    }
}
