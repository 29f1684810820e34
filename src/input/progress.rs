//! One line on a terminal that shows how far a long read has come, and is gone when it ends.

use std::fmt::Display;
use std::io::IsTerminal;
use std::time::{Duration, Instant};

use bellows_explain::printable;

/// A read that ends sooner shows nothing.
const INITIAL_DELAY: Duration = Duration::from_millis(500);
const INTERVAL: Duration = Duration::from_millis(100);
/// The line must not wrap, or it could not be erased.
const PLACE_WIDTH: usize = 48;
const ERASE: &str = "\r\x1b[K";

pub struct Progress {
    /// `None` if standard error is no terminal.
    due: Option<Instant>,
    shown: bool,
}

impl Progress {
    pub fn new() -> Self {
        Progress { due: std::io::stderr().is_terminal().then(|| Instant::now() + INITIAL_DELAY), shown: false }
    }

    pub fn show(&mut self, objects: u64, place: impl Display) {
        if self.due.is_some_and(|due| due <= Instant::now()) {
            let place = printable(place);
            let end: String = place.chars().skip(place.chars().count().saturating_sub(PLACE_WIDTH)).collect();
            eprint!("{ERASE}Read {objects} objects, at {end}");
            (self.due, self.shown) = (Some(Instant::now() + INTERVAL), true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.shown {
            eprint!("{ERASE}");
        }
    }
}
