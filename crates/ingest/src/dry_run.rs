//! The record of a dry run: JSON lines, in a file of their own or among the log's. This is a stored format.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use bellows_core::Time;
use bellows_core::action::RemovalReason;
use bellows_core::memory::journal::WorkloadPods;
use bellows_core::model::Str;
use bellows_core::report::NodeType;
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifests::Error;

pub const VERSION: u32 = 1;
/// How every line starts.
pub const START: &str = "{\"dryRun\":";
const LONGEST_LINE: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    #[serde(rename = "dryRun")]
    pub version: u32,
    pub at: Time,
    #[serde(flatten)]
    pub observation: Observation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Observation {
    Started {
        /// Those that bear on decisions.
        arguments: Vec<String>,
        currency: Str,
        unneeded_seconds: u64,
    },
    /// The dry run still saw the whole cluster, whose nodes cost so much an hour.
    Watching {
        cost: f64,
    },
    /// A later line with the same `since` takes the place of this one.
    ScaleUp(ScaleUp),
    WouldRemove(WouldRemove),
    /// bellows would no longer remove the node.
    Needed {
        node: Str,
        why: Str,
    },
    Removed(Removed),
}

/// What each autoscaler added for the same pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScaleUp {
    pub since: Time,
    pub planned: Vec<Order>,
    pub real: Vec<Order>,
    pub workloads: Vec<WorkloadPods>,
    /// For how many pods the other ordered a node, and how much later on average.
    pub served: usize,
    pub later_seconds: f64,
    /// Pods were still waiting for an order.
    pub is_open: bool,
    /// bellows' view, if it explains a difference.
    pub why: Option<Str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    pub group: Str,
    pub nodes: u32,
    pub node_type: NodeType,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WouldRemove {
    pub node: Str,
    pub group: Str,
    pub price: f64,
    pub cause: RemovalReason,
    /// The share of the resource that is requested.
    pub resource: Str,
    pub share: f64,
    /// Its pods that would be evicted.
    pub workloads: Vec<WorkloadPods>,
    /// It would first have ordered a replacement.
    pub is_replaced: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Removed {
    pub node: Str,
    pub group: Str,
    pub price: f64,
    /// When the other autoscaler tainted it. `None` if it was seen to do no such thing, as when an instance is lost.
    pub tainted: Option<Time>,
    /// The code and the wording of what would have kept the node.
    pub blocker: Option<(Str, Str)>,
    /// What was left of bellows' timers.
    pub left_seconds: u64,
}

/// The lines in order of time, each once, and how many could not be read. The path `-` is standard input.
pub fn read(paths: &[impl AsRef<Path>]) -> Result<(Vec<Line>, usize), Error> {
    let (mut lines, mut unreadable) = (Vec::new(), 0);
    for path in paths.iter().map(AsRef::as_ref) {
        let known = lines.len();
        let result = match path == Path::new("-") {
            true => read_lines(io::stdin().lock(), &mut lines),
            false => File::open(path).and_then(|file| read_lines(file, &mut lines)),
        };
        unreadable += result.map_err(|error| Error::new(path, None, error))?;
        if lines.len() == known {
            let problem = match unreadable {
                0 => "nothing of a dry run; give the file of `bellows shadow`, or the log of `bellows run --dry-run`",
                _ => {
                    "its lines of a dry run were edited, or a later release wrote them; give them as they were written"
                }
            };
            return Err(Error::new(path, None, problem));
        }
    }
    let mut seen = rustc_hash::FxHashSet::default();
    lines.retain(|line| seen.insert(serde_json::to_string(line).unwrap_or_default()));
    lines.sort_by_key(|line| line.at);
    Ok((lines, unreadable))
}

fn read_lines(input: impl Read, lines: &mut Vec<Line>) -> io::Result<usize> {
    let mut input = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input));
    let (mut bytes, mut unreadable) = (Vec::new(), 0);
    while input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? > 0 {
        if bytes.len() as u64 == LONGEST_LINE {
            return Err(io::Error::other(format!("a line is longer than the limit of {} MiB", LONGEST_LINE >> 20)));
        }
        let text = String::from_utf8_lossy(&bytes);
        // A log in JSON has it as its message.
        let logged = text.find("{\"caller\"").and_then(|at| serde_json::from_str::<Value>(&text[at..]).ok());
        let text = logged.as_ref().and_then(|entry| entry["msg"].as_str()).unwrap_or(&text);
        // A tool on the way may have sorted the keys.
        let start = text.find(START).or_else(|| text.contains(&START[1..]).then(|| text.find('{')).flatten());
        match start.map(|at| serde_json::from_str::<Line>(&text[at..])) {
            Some(Ok(line)) if line.version <= VERSION => lines.push(line),
            Some(_) => unreadable += 1,
            None => {}
        }
        bytes.clear();
    }
    Ok(unreadable)
}
