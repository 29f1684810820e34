//! Log lines in klog's two forms, because people search and parse the stock autoscaler's logs.
//!
//! Nothing is written until [`start`] is called.

use std::fmt::{Display, Write as _};
use std::io::Write;
use std::panic::Location;
use std::sync::{Mutex, OnceLock};

use jiff::Timestamp;
use serde_json::json;

struct Logger {
    verbosity: u32,
    json: bool,
    outputs: Mutex<Vec<Box<dyn Write + Send>>>,
}

static LOGGER: OnceLock<Logger> = OnceLock::new();

pub fn start(verbosity: u32, json: bool, outputs: Vec<Box<dyn Write + Send>>) {
    LOGGER.get_or_init(|| Logger { verbosity, json, outputs: Mutex::new(outputs) });
}

pub fn enabled(verbosity: u32) -> bool {
    LOGGER.get().is_some_and(|logger| verbosity <= logger.verbosity)
}

#[track_caller]
pub fn info(verbosity: u32, message: impl Display) {
    write(Line { severity: 'I', verbosity, caller: Location::caller(), message: &message });
}

#[track_caller]
pub fn warn(message: impl Display) {
    write(Line { severity: 'W', verbosity: 0, caller: Location::caller(), message: &message });
}

fn write(line: Line) {
    let Some(logger) = LOGGER.get().filter(|logger| line.verbosity <= logger.verbosity) else { return };
    let text = if logger.json { line.json(Timestamp::now()) } else { line.text(Timestamp::now()) };
    for output in logger.outputs.lock().unwrap().iter_mut() {
        // A full disk or a closed pipe is no reason to stop scaling.
        let _ = output.write_all(text.as_bytes());
    }
}

struct Line<'a> {
    severity: char,
    verbosity: u32,
    caller: &'a Location<'a>,
    message: &'a dyn Display,
}

impl Line<'_> {
    fn caller(&self) -> String {
        format!("{}:{}", self.caller.file().rsplit('/').next().unwrap_or_default(), self.caller.line())
    }

    fn text(&self, at: Timestamp) -> String {
        let (time, process) = (at.strftime("%m%d %H:%M:%S%.6f"), std::process::id());
        let mut line = format!("{}{time} {process:7} {}] ", self.severity, self.caller());
        // A cloud's error text or an annotation must not start a line of its own.
        for letter in self.message.to_string().chars() {
            let _ =
                if letter.is_control() { write!(line, "{}", letter.escape_default()) } else { line.write_char(letter) };
        }
        line + "\n"
    }

    fn json(&self, at: Timestamp) -> String {
        let line = json!({
            "ts": at.as_microsecond() as f64 / 1000.0,
            "caller": self.caller(),
            "msg": self.message.to_string(),
            "v": self.verbosity,
            "severity": if self.severity == 'W' { "warning" } else { "info" },
        });
        format!("{line}\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_one_line_in_either_form() {
        let line =
            Line { severity: 'W', verbosity: 0, caller: Location::caller(), message: &"no stock\nI0101 \x1b[0m" };
        let at = "2026-01-02T15:04:05.1Z".parse().unwrap();
        let text = line.text(at);
        assert!(text.starts_with("W0102 15:04:05.100000 "), "{text}");
        assert!(text.ends_with("] no stock\\nI0101 \\u{1b}[0m\n") && text.contains(" log.rs:"), "{text}");
        let json: serde_json::Value = serde_json::from_str(&line.json(at)).unwrap();
        assert_eq!((&json["msg"], &json["ts"]), (&json!("no stock\nI0101 \x1b[0m"), &json!(1767366245100.0)));
    }
}
