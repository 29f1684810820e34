//! Logging through `tracing`, in klog's two formats, because people search and parse the stock autoscaler's logs.
//!
//! Nothing is written until [`start`] is called.

use std::fmt;
use std::sync::atomic::{AtomicI64, Ordering};

use bellows_core::report::printable;
use jiff::Timestamp;
use serde_json::json;
#[doc(hidden)]
pub use tracing;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
pub use tracing_subscriber::fmt::writer::{BoxMakeWriter as Output, MakeWriterExt};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

pub use crate::{klog_info as info, klog_warn as warn};

static VERBOSITY: AtomicI64 = AtomicI64::new(-1);

/// Logs a formatted message if `--v` is at least the first argument.
#[macro_export]
#[doc(hidden)]
macro_rules! klog_info {
    ($verbosity:literal, $($message:tt)+) => {
        if $crate::log::enabled($verbosity) {
            $crate::log::tracing::info!(v = $verbosity as u64, $($message)+)
        }
    };
}

/// Logs a formatted warning.
#[macro_export]
#[doc(hidden)]
macro_rules! klog_warn {
    ($($message:tt)+) => { $crate::log::tracing::warn!($($message)+) };
}

pub fn start(verbosity: u32, json: bool, output: Output) {
    VERBOSITY.store(verbosity.into(), Ordering::Relaxed);
    // Only the first call in a process takes effect.
    let _ = tracing::subscriber::set_global_default(subscriber(json, output));
}

pub fn enabled(verbosity: u32) -> bool {
    i64::from(verbosity) <= VERBOSITY.load(Ordering::Relaxed)
}

/// Libraries are left out, since their errors reach the log through ours. A full disk is no reason to stop scaling.
fn subscriber(json: bool, output: Output) -> impl Subscriber + Send + Sync {
    let lines = tracing_subscriber::fmt::layer().log_internal_errors(false).event_format(Klog { json });
    tracing_subscriber::registry()
        .with(lines.with_writer(output))
        .with(Targets::new().with_target("bellows", Level::INFO))
}

struct Klog {
    json: bool,
}

#[derive(Default)]
struct Fields {
    message: String,
    verbosity: u64,
}

impl Visit for Fields {
    fn record_u64(&mut self, _: &Field, verbosity: u64) {
        self.verbosity = verbosity;
    }

    fn record_debug(&mut self, _: &Field, message: &dyn fmt::Debug) {
        self.message = format!("{message:?}");
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Klog {
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut line: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut fields = Fields::default();
        event.record(&mut fields);
        let source = event.metadata();
        let file = source.file().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let caller = format!("{file}:{}", source.line().unwrap_or(0));
        let (letter, severity) = if *source.level() == Level::WARN { ('W', "warning") } else { ('I', "info") };
        let now = Timestamp::now();
        if self.json {
            let milliseconds = now.as_microsecond() as f64 / 1000.0;
            let entry = json!({
                "ts": milliseconds, "caller": caller, "msg": fields.message, "v": fields.verbosity, "severity": severity,
            });
            return writeln!(line, "{entry}");
        }
        // A cloud's error text or an annotation must not start a line of its own.
        let message = printable(fields.message);
        writeln!(line, "{letter}{} {:7} {caller}] {message}", now.strftime("%m%d %H:%M:%S%.6f"), std::process::id())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::sync::Mutex;

    use super::*;

    const MESSAGE: &str = "no stock\nI0101 \x1b[0m";

    fn logged(json: bool) -> String {
        let (mut reader, writer) = std::io::pipe().unwrap();
        tracing::subscriber::with_default(subscriber(json, Output::new(Mutex::new(writer))), || {
            warn!("{MESSAGE}");
            tracing::warn!(target: "kube_client", "from a library");
        });
        let mut text = String::new();
        reader.read_to_string(&mut text).unwrap();
        text
    }

    #[test]
    fn a_message_is_one_line_in_either_format() {
        let text = logged(false);
        let header: String = text.chars().take(22).map(|c| if c.is_ascii_digit() { '0' } else { c }).collect();
        assert_eq!(header, "W0000 00:00:00.000000 ");
        assert!(text.ends_with("] no stock\\nI0101 \\u{1b}[0m\n") && text.contains(" log.rs:"), "{text}");
        let entry: serde_json::Value = serde_json::from_str(&logged(true)).unwrap();
        assert_eq!((&entry["msg"], &entry["v"], &entry["severity"]), (&json!(MESSAGE), &json!(0), &json!("warning")));
        assert!(entry["ts"].as_f64().unwrap() > 1e12, "milliseconds since the epoch");
    }
}
