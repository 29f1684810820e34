//! The cluster that a scenario runs in: one snapshot, changed in place by models of everything that acts on a real one.
//!
//! Time jumps from event to event. At each instant the controllers and the scheduler run until nothing moves.

mod admission;
mod adopt;
mod apply;
mod autoscaler;
mod budgets;
mod changes;
mod claims;
mod cron_jobs;
mod derived;
mod event_queue;
mod frames;
mod groups;
mod hpa;
mod load;
mod machines;
mod nodes;
mod play;
mod pods;
mod proportional;
mod record;
mod settings;
mod unplayed;
mod workloads;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
pub(crate) use apply::is_global;
pub use autoscaler::Pass;
use autoscaler::{Autoscaler, Requeue};
use bellows_core::model::{Bounds, ObjectId, ObjectKey, Pod, Str};
use bellows_core::{Snapshot, Time};
use bellows_ingest::objects::Decoder;
use event_queue::{Event, EventQueue};
pub use frames::Frame;
pub use play::Options;
use rustc_hash::FxHashMap;
use serde_json::Value;

use crate::outcome::{Clock, Totals};
use crate::scenario::{Boot, Fault, MAX_NODES, MAX_PODS, Name, Scenario};
use crate::scheduler::{Scheduler, WorkloadId};

/// How old the nodes are that exist at the start.
const INITIAL_AGE: Duration = Duration::from_hours(24);

struct World {
    origin: Time,
    now: Time,
    /// Set while the start is put in place: machines join at once, and nothing is counted.
    settling: bool,
    seed: u64,
    boot: Boot,
    serial: u64,
    /// Instances so far, which numbers their addresses.
    launched: u64,
    event_queue: EventQueue,
    snapshot: Snapshot,
    decoder: Decoder,
    manifests: BTreeMap<Name, Value>,
    settings: settings::Settings,
    autoscaler: Autoscaler,
    scheduler: Scheduler,

    node_groups: BTreeMap<ObjectId, groups::NodeGroup>,
    /// From MachineAutoscalers and steps. They win over a group's annotations.
    bounds: BTreeMap<ObjectKey, Bounds>,
    instances: BTreeMap<ObjectId, machines::Instance>,
    /// The faults that derived groups get when they are created: their own, or those of their zone.
    coming_faults: BTreeMap<ObjectId, Fault>,
    zone_faults: BTreeMap<Str, Fault>,

    daemons: BTreeMap<ObjectKey, Pod>,
    workloads: Vec<workloads::Workload>,
    workload_ids: BTreeMap<Name, WorkloadId>,
    /// By the last part of their names, deleted ones included.
    namesakes: FxHashMap<String, Vec<WorkloadId>>,
    touched: BTreeSet<WorkloadId>,
    workload_pods: FxHashMap<ObjectKey, pods::WorkloadPod>,
    nominations: Vec<pods::Nomination>,
    disruption_budgets: BTreeMap<ObjectKey, budgets::DisruptionBudget>,
    budgets_stale: bool,
    drivers: Vec<load::Driver>,
    proportional: proportional::Proportional,
    hpas: hpa::Hpas,
    cron_jobs: cron_jobs::CronJobs,
    has_due_jobs: bool,

    totals: Totals,
    recording: record::Recording,
    warnings: BTreeSet<String>,
}

impl World {
    fn new(scenario: &Scenario) -> World {
        World {
            origin: scenario.start_time,
            now: scenario.start_time,
            settling: false,
            seed: scenario.seed,
            boot: scenario.boot,
            serial: 0,
            launched: 0,
            event_queue: EventQueue::default(),
            snapshot: Snapshot::default(),
            decoder: Decoder::default(),
            manifests: BTreeMap::new(),
            settings: Default::default(),
            autoscaler: Autoscaler::default(),
            scheduler: Scheduler::new(scenario.seed),
            node_groups: BTreeMap::new(),
            bounds: BTreeMap::new(),
            instances: BTreeMap::new(),
            coming_faults: BTreeMap::new(),
            zone_faults: BTreeMap::new(),
            daemons: BTreeMap::new(),
            workloads: Vec::new(),
            workload_ids: BTreeMap::new(),
            namesakes: FxHashMap::default(),
            touched: BTreeSet::new(),
            workload_pods: FxHashMap::default(),
            nominations: Vec::new(),
            disruption_budgets: BTreeMap::new(),
            budgets_stale: false,
            drivers: Vec::new(),
            proportional: Default::default(),
            hpas: Default::default(),
            cron_jobs: Default::default(),
            has_due_jobs: false,
            totals: Totals::default(),
            recording: Default::default(),
            warnings: scenario.warnings.iter().cloned().collect(),
        }
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn new_uid(&mut self) -> Str {
        let serial = self.next_serial();
        format!("{:x}-{serial}", self.origin.0).into()
    }

    /// The creation time of a machine or node that appears now.
    fn creation_time(&self) -> Time {
        if self.settling { Time(self.now.0 - INITIAL_AGE.as_millis() as i64) } else { self.now }
    }

    /// Handles what is due, and lets the controllers and the scheduler answer until nothing moves.
    fn settle(&mut self) -> Result<()> {
        loop {
            while let Some(event) = self.event_queue.pop_due(self.now) {
                match event {
                    Event::Machine(id) => self.advance_machine(&id),
                    Event::UnreadyTooLong(node) => self.clear_unready_node(&node),
                    Event::PodReady(key, serial) => self.make_pod_ready(&key, serial),
                    Event::PodStops(key, serial) => self.stop_pod(&key, serial),
                    Event::PodFinishes(key, serial) => self.finish_pod(&key, serial),
                    Event::Load(index) => self.drive(index),
                    Event::Proportional => {}
                    Event::HpaSync => self.sync_hpas(),
                    Event::CronJob(name) => self.make_due(&name),
                    Event::Reclaimed(id) => self.reclaim(&id),
                }
            }
            self.start_due_jobs()?;
            if std::mem::take(&mut self.budgets_stale) {
                self.match_budgets();
            }
            while let Some(workload) = self.touched.pop_first() {
                self.reconcile(workload);
                self.update_budgets(workload);
                self.check_size()?;
            }
            if !self.schedule()
                && !self.scale_proportionally()?
                && self.event_queue.next_time().is_none_or(|next| next > self.now)
            {
                return self.check_size();
            }
        }
    }

    fn check_size(&self) -> Result<()> {
        let at = Clock(self.elapsed());
        ensure!(
            self.workload_pods.len() <= MAX_PODS,
            "at {at} the cluster is past the limit of {MAX_PODS} pods; lower the load"
        );
        ensure!(
            self.instances.len() <= MAX_NODES,
            "at {at} the cluster is past the limit of {MAX_NODES} nodes; set maxNodesTotal"
        );
        Ok(())
    }
}
