//! Cluster dumps: must-gather, `oc adm inspect`, Insights, `kubectl cluster-info dump`, support bundles, plain `get`
//! output and our own snapshots. `docs/dumps.md` has the formats and the limits.
//!
//! ```text
//! source (folders, archives) -> json | yaml (one object at a time) -> file (which type?) -> Collector -> Dump
//! ```

mod collector;
mod context;
mod events;
mod file;
mod gaps;
mod hidden;
mod json;
mod layout;
mod resolved;
mod saved;
mod saved_v1;
mod source;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use bellows_core::model::Kind;
use bellows_core::{Snapshot, Time};
pub use collector::Collector;
pub use context::{ConfigMap, Context, Deployment, Managed, Platform};
pub use events::{EVENT_SOURCE, Event};
pub use gaps::Gap;
pub use resolved::{ArgumentsOrigin, Resolved, SettingsSource};

pub use crate::manifests::Error;
use crate::objects::Decoder;

/// The largest single object. The API server stores none above 1.5 MiB.
pub const MAX_OBJECT_BYTES: usize = 32 << 20;
/// The most that one file or archive may hold, uncompressed.
pub const MAX_FILE_BYTES: u64 = 64 << 30;
/// How many layers of tar and gzip may lie around a file.
pub const MAX_ARCHIVE_DEPTH: usize = 6;

/// A cluster at one moment.
#[derive(Clone, Debug, Default)]
pub struct Dump {
    /// Where `gaps` make a removal unsafe to call, a kind is marked as not synced, so that no plan removes a node.
    pub snapshot: Snapshot,
    pub context: Context,
    /// When it was taken: the latest time that it shows, which is within a node heartbeat of the truth.
    pub time: Option<Time>,
    /// Distinct objects read, finished pods among them.
    pub counts: BTreeMap<Kind, usize>,
    /// The kinds of which it has an object or a list, be it an empty one.
    pub kinds: BTreeSet<Kind>,
    /// What it lacks.
    pub gaps: Vec<Gap>,
    /// Files that could not be read to their end, each with its first fault. What could be read of them is used.
    pub broken: Vec<Error>,
}

/// What is read beyond the planner's objects and the settings. A snapshot holds none of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extra {
    #[default]
    Nothing,
    /// The autoscaler's.
    Events,
    /// Objects of the [`SIMULATED_TYPES`].
    Manifests,
}

/// What makes, sizes and ranks pods in a simulation, as API version, kind and plural. Those that others need come first.
pub const SIMULATED_TYPES: [(&str, &str, &str); 4] = [
    ("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses"),
    ("v1", "LimitRange", "limitranges"),
    ("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers"),
    ("batch/v1", "CronJob", "cronjobs"),
];

/// How far a read has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    pub file: &'a Path,
    pub objects: u64,
}

/// Reads files, folders and archives into one dump. The path `-` is standard input. `progress` is called at each file
/// and every few hundred objects.
///
/// Fails if a path cannot be opened, or holds nothing that bellows reads.
pub fn read(paths: &[impl AsRef<Path>], progress: impl FnMut(Progress<'_>)) -> Result<Dump, Error> {
    read_with(Extra::Nothing, paths, progress)
}

/// Like [`read`], and takes more.
pub fn read_with(
    extra: Extra,
    paths: &[impl AsRef<Path>],
    mut progress: impl FnMut(Progress<'_>),
) -> Result<Dump, Error> {
    let mut read_all = |decoder| {
        let mut collector = Collector::new(decoder);
        collector.extra = extra;
        paths.iter().try_for_each(|path| collector.read_path(path.as_ref(), &mut progress))?;
        Ok(collector.finish())
    };
    let dump = read_all(Decoder::default())?;
    // Objects of a renamed Cluster API that came before the autoscaler's Deployment were not recognised.
    let decoder = Decoder { capi_group: dump.context.cluster_api_group(), ..Decoder::default() };
    let is_repeatable = |path: &Path| path != Path::new("-") && (path.is_file() || path.is_dir());
    if decoder != Decoder::default() && paths.iter().all(|path| is_repeatable(path.as_ref())) {
        return read_all(decoder);
    }
    Ok(dump)
}
