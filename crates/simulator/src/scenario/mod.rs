//! A scenario: where the cluster starts, what happens to it, and what is expected.

mod cluster;
mod demand;
mod format;
mod kustomize;
mod limits;
mod names;
mod patch;
mod read;
mod render;
mod trace;
mod values;

use std::sync::Arc;
use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::Bounds;
use bellows_ingest::manifests::Manifest;
pub use cluster::Cluster;
pub(crate) use demand::{Demand, sine};
pub(crate) use format::Expect;
pub use format::{Control, Fault, NewGroup};
pub(crate) use limits::{MAX_NODES, MAX_PODS};
pub(crate) use names::{Name, closest, pick};
pub(crate) use patch::merge;
pub use render::{build, left_out};
use serde_json::Value;
pub(crate) use trace::Task;
pub use values::Period;
pub(crate) use values::{Amount, Within};

/// The name of a scenario's file in its folder.
pub const FILE_NAME: &str = "scenario.yaml";

/// Monday, 5 January 2026, 00:00 UTC.
const DEFAULT_START: Time = Time(1_767_571_200_000);
const DEFAULT_BOOT_TIME: Duration = Duration::from_secs(210);
/// How long a run goes on after its last step, unless it is told.
const TIME_AFTER_LAST_STEP: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Scenario {
    pub name: String,
    pub description: String,
    pub seed: u64,
    /// Each is one more step, for a run to compare with the plain one.
    pub variants: Vec<Step>,
    pub(crate) duration: Option<Duration>,
    pub(crate) cluster: Option<Arc<Cluster>>,
    pub(crate) start: Step,
    pub(crate) start_time: Time,
    pub(crate) boot: Boot,
    pub(crate) platform_daemon_sets: bool,
    pub(crate) steps: Vec<Step>,
    pub(crate) load: Vec<Load>,
    pub(crate) expect: Option<Expect>,
    /// What was left out when it was read.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct Boot {
    pub time: Duration,
    pub jitter: Duration,
}

#[derive(Clone, Debug, Default)]
pub struct Step {
    pub at: Duration,
    pub name: String,
    pub changes: Vec<Change>,
    /// Where it was written, for errors.
    pub(crate) origin: String,
    pub(crate) expect: Option<Expect>,
}

impl Step {
    /// A step from the command line, which errors name by its `name`.
    pub fn new(at: Duration, name: String, changes: Vec<Change>) -> Step {
        Step { at, origin: name.clone(), name, changes, expect: None }
    }
}

/// Objects are named `NAME`, `KIND/NAME` or `KIND/NAMESPACE/NAME`.
#[derive(Clone, Debug)]
pub enum Change {
    Apply(Arc<[Manifest]>),
    Patch(String, Value),
    /// A dotted path into the ClusterAutoscaler's spec, or under `policy.` into the policy.
    Set(String, Value),
    Flags(Vec<String>),
    AddGroup(NewGroup),
    Bounds(String, Bounds),
    Fail(String, Fault),
    LoseZone(String),
    Interrupt(String, u32),
    Taint(String, String),
    Delete(String),
    Scale(String, u32),
    Autoscaler(Control),
}

#[derive(Clone)]
pub(crate) struct Load {
    pub origin: String,
    pub workload: Option<String>,
    pub start: Duration,
    pub until: Duration,
    pub wave: Wave,
}

#[derive(Clone)]
pub(crate) enum Wave {
    Ramp {
        from: u32,
        to: u32,
        every: Duration,
    },
    Cycle {
        min: u32,
        max: u32,
        period: Duration,
        peak: Duration,
        every: Duration,
    },
    Jobs {
        pods: u32,
        every: Duration,
        run_time: [Duration; 2],
    },
    /// In order of time.
    Trace(Arc<[Task]>),
    /// What a HorizontalPodAutoscaler measures.
    Demand(Arc<Demand>),
}

impl Scenario {
    fn empty(name: String) -> Scenario {
        Scenario {
            name,
            description: String::new(),
            seed: 0,
            variants: Vec::new(),
            duration: None,
            cluster: None,
            start: Step::default(),
            start_time: DEFAULT_START,
            boot: Boot { time: DEFAULT_BOOT_TIME, jitter: DEFAULT_BOOT_TIME / 10 },
            platform_daemon_sets: true,
            steps: Vec::new(),
            load: Vec::new(),
            expect: None,
            warnings: Vec::new(),
        }
    }

    /// A scenario in which nothing happens to a cluster, until steps are added.
    pub fn of_cluster(name: String, cluster: Cluster) -> Scenario {
        let (start_time, cluster) = (cluster.now, Some(Arc::new(cluster)));
        Scenario { start_time, cluster, platform_daemon_sets: false, ..Scenario::empty(name) }
    }

    pub fn duration(&self) -> Duration {
        self.duration.unwrap_or(self.steps.last().map_or(Duration::ZERO, |step| step.at) + TIME_AFTER_LAST_STEP)
    }

    /// The objects that are in place at the start.
    pub fn manifests(&self) -> impl Iterator<Item = &Value> {
        let applied = self.start.changes.iter().filter_map(|change| match change {
            Change::Apply(manifests) => Some(manifests.iter()),
            _ => None,
        });
        applied.flatten().map(|manifest| &manifest.object)
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Cuts the run short, or lets it go on. Expectations are dropped, since they were made for another run.
    pub fn set_duration(&mut self, duration: Duration) {
        self.duration = Some(duration);
        self.steps.retain(|step| step.at <= duration);
        self.drop_expectations();
    }

    /// Adds a step after any others of its time. Expectations are dropped, since they were made for another run.
    pub fn add(&mut self, step: Step) {
        self.steps.insert(self.steps.partition_point(|other| other.at <= step.at), step);
        self.drop_expectations();
    }

    fn drop_expectations(&mut self) {
        self.steps.iter_mut().for_each(|step| step.expect = None);
        self.expect = None;
    }
}

/// The JSON Schema of [`FILE_NAME`].
pub fn schema() -> Value {
    schemars::schema_for!(format::File).to_value()
}
