//! The state of one run, and what is known of each autoscaler process in it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Display;
use std::hash::{DefaultHasher, Hash};
use std::sync::{Arc, Mutex};

use bellows_testkit::Rng;
use tokio::sync::oneshot;
use tokio::task::{self, AbortHandle};

use crate::rules::{Lowering, Rule};
use crate::setup::{FAULTY_GROUP, GroupFault, Setup};
use crate::store::{KINDS, Kind, Object, Store, Versions};

pub type Shared = Arc<Mutex<World>>;

pub struct World {
    pub setup: Setup,
    pub rng: Rng,
    pub store: Store,
    pub processes: Vec<Process>,
    pub is_faulty_period: bool,
    pub serial: u64,
    /// By machine: when it is to take its next step.
    pub due: BTreeMap<String, i64>,
    /// By set: until when its controller is slow.
    pub stalled: BTreeMap<String, i64>,
    /// By kind and name: an autoscaler's last resize, or the last deletion taint that it set or lifted, and when.
    pub ordered: BTreeMap<(Kind, String), (Arc<Object>, i64)>,
    /// By set: an autoscaler's decrease that the set's controller has yet to carry out.
    pub lowerings: BTreeMap<String, Lowering>,
    /// The pods that stand in for evicted ones.
    pub successors: BTreeSet<String>,
    /// The tainted nodes that stock would not remove, and the successors of the pods evicted from such nodes.
    pub consolidated: BTreeSet<String>,
    pub moved_pods: Vec<String>,
    /// The pods of a rush that have yet to be made.
    pub pods_to_come: usize,
    /// Writes that scale, as opposed to those of leases, events and the status.
    pub writes: usize,
    pub last_write: i64,
    pub record: Record,
}

/// What came of a run.
#[derive(Default)]
pub struct Record {
    pub broken: Option<(Rule, String)>,
    /// How often each kind of fault and write occurred.
    pub counts: BTreeMap<&'static str, u32>,
    /// Over every request and its time.
    pub digest: DefaultHasher,
    pub prints: bool,
}

#[derive(Default)]
pub struct Process {
    pub identity: String,
    pub task: Option<AbortHandle>,
    pub stop: Option<oneshot::Sender<()>>,
    /// How far its clock is ahead.
    pub offset: i64,
    /// The sum of its clock's jumps forward.
    pub skipped: i64,
    /// When its clock last jumped ahead.
    pub last_jump: Option<i64>,
    /// Until when it cannot reach the lease.
    pub cut_off: i64,
    /// Until when its watch of the sets delivers nothing.
    pub sets_held: i64,
    /// The task of that watch, which is the first to list the sets.
    pub sets_watcher: Option<task::Id>,
    /// How far its watches had come, and when.
    pub heard: Vec<(i64, Versions)>,
    /// Its current run of requests for actions. Every decision that it is acting on was made within it.
    pub busy: (i64, i64),
    /// By the task of an action: the version at which it last listed a group's machines.
    pub listed: HashMap<task::Id, u64>,
    /// By node or machine: until when it may be tainting or marking it, for all that it knows.
    pub doubts: BTreeMap<(Kind, String), i64>,
    /// The versions of single objects that it was given.
    pub read: BTreeSet<u64>,
}

impl Process {
    pub fn hear(&mut self, kind: Kind, version: u64, now: i64) {
        let mut versions = self.heard.last().map_or([0; KINDS.len()], |(_, versions)| *versions);
        versions[kind as usize] = version;
        self.heard.push((now, versions));
    }

    pub fn crash(&mut self) {
        self.task.take().iter().for_each(AbortHandle::abort);
    }
}

impl World {
    pub fn new(seed: u64, setup: Setup, prints: bool) -> Self {
        World {
            setup,
            rng: Rng::new(seed),
            store: Store::new(),
            processes: Vec::new(),
            is_faulty_period: false,
            serial: 0,
            due: BTreeMap::new(),
            stalled: BTreeMap::new(),
            ordered: BTreeMap::new(),
            lowerings: BTreeMap::new(),
            successors: BTreeSet::new(),
            consolidated: BTreeSet::new(),
            moved_pods: Vec::new(),
            pods_to_come: 0,
            writes: 0,
            last_write: 0,
            record: Record { prints, ..Record::default() },
        }
    }

    pub fn note(&mut self, what: &'static str, detail: impl Display) {
        *self.record.counts.entry(what).or_default() += 1;
        (self.store.now(), what).hash(&mut self.record.digest);
        if self.record.prints {
            eprintln!("{:.3} {what}: {detail}", jiff::Timestamp::from_millisecond(self.store.now()).unwrap());
        }
    }

    pub fn fail(&mut self, rule: Rule, why: String) {
        self.note("BROKEN", format_args!("{rule:?}: {why}"));
        self.record.broken.get_or_insert((rule, why));
    }

    pub fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn group_fault(&self, set: &str) -> Option<GroupFault> {
        let is_faulty_too = self.setup.derived.is_some_and(|derived| derived.is_faulty && derived.name == set);
        self.setup.group_fault.filter(|_| set == FAULTY_GROUP || is_faulty_too)
    }

    /// From `low` to `high` milliseconds.
    pub fn span(&mut self, low: i64, high: i64) -> i64 {
        self.rng.roll(low as u32, high as u32).into()
    }

    pub fn any(&mut self, kind: Kind, suits: impl Fn(&Object) -> bool) -> Option<Arc<Object>> {
        let found: Vec<_> = self.store.current.all(kind).filter(|object| suits(object)).cloned().collect();
        (!found.is_empty()).then(|| self.rng.pick(&found))
    }
}
