//! A cluster with the settings and saved state found in it, and the plan that follows from them.

use std::sync::OnceLock;

use bellows_core::blockers::node::Held;
use bellows_core::memory::journal::Entry;
use bellows_core::model::{Kind, Machine, Scaling};
use bellows_core::report::{Blocker, GroupReport, Hold, Report};
use bellows_core::{Config, Memory, Plan, Snapshot, Time, plan, plan_in_detail};
use bellows_ingest::dump::{ArgumentsOrigin, Dump, Gap, Managed, Resolved, SettingsSource};
use bellows_simulator::Frame;

use crate::Error;

/// Where a dump came from.
#[derive(Clone, Debug, Default)]
pub struct Source {
    /// Paths, or a server's address.
    pub name: String,
    pub live: bool,
    /// Why parts of a live cluster could not be read.
    pub refused: Vec<String>,
}

/// Everything that answers are drawn from.
#[derive(Clone)]
pub struct Case {
    pub(crate) dump: Dump,
    pub(crate) source: Source,
    pub(crate) config: Config,
    pub(crate) settings: SettingsSource,
    /// Of the status ConfigMap.
    pub(crate) namespace: String,
    pub(crate) overrides: Vec<String>,
    /// `None` where bellows has saved none, as under the stock autoscaler.
    pub(crate) memory: Option<Memory>,
    pub(crate) saved_at: Option<Time>,
    /// The journal before the entries in the memory, and what could not be read of it. Unpacked when first needed.
    pub(crate) older_entries: OnceLock<(Vec<Entry>, Vec<String>)>,
    /// The state from which the planner starts when it tries a remedy.
    pub(crate) trial_memory: Memory,
    /// Settings and state that were found and could not be used.
    pub(crate) passed_over: Vec<String>,
    pub(crate) now: Time,
    pub(crate) plan: Plan,
}

type Planner = fn(&Snapshot, &Config, Memory, Time) -> (Plan, Memory);

impl Case {
    /// Each override is an autoscaler flag as `name=value`, and beats what the cluster says.
    pub fn new(dump: Dump, source: Source, overrides: &[String]) -> Result<Case, Error> {
        Ok(Case::unplanned(dump, source, overrides)?.planned(plan_in_detail))
    }

    /// Quicker than [`Case::new`], and enough for [`Case::top`] and [`Case::history`].
    pub fn in_brief(dump: Dump, source: Source, overrides: &[String]) -> Result<Case, Error> {
        Ok(Case::unplanned(dump, source, overrides)?.planned(plan))
    }

    /// A moment of a scenario, in brief.
    pub fn of_frame(Frame { snapshot, config, memory, now, warnings, .. }: Frame, name: String) -> Case {
        let counts = [(Kind::Node, snapshot.nodes().count()), (Kind::Pod, snapshot.pods().count())].into();
        let case = Case {
            dump: Dump { snapshot, counts, time: Some(now), ..Dump::default() },
            source: Source { name, ..Source::default() },
            config,
            settings: SettingsSource { origin: ArgumentsOrigin::Scenario, beside: false },
            namespace: String::new(),
            overrides: Vec::new(),
            memory: Some(memory),
            saved_at: Some(now),
            older_entries: OnceLock::new(),
            trial_memory: Memory::default(),
            passed_over: warnings,
            now,
            plan: Plan::default(),
        };
        case.planned(plan)
    }

    /// The same with every blocker of every node, as an answer needs it.
    #[must_use]
    pub fn in_detail(&self) -> Case {
        self.clone().planned(plan_in_detail)
    }

    fn unplanned(mut dump: Dump, source: Source, overrides: &[String]) -> Result<Case, Error> {
        let overrides = as_flags(overrides)?;
        let Resolved { invocation, source: settings_source, settings, saved, mut passed_over, .. } =
            dump.context.resolve(&overrides).map_err(Error::Override)?;
        invocation.decoder(&settings).restrict(&mut dump.snapshot);
        let unmatched = settings.config.policy.unmatched_groups(&dump.snapshot);
        passed_over.extend(unmatched.iter().map(|name| format!("the policy's group {name:?}, which does not exist")));
        let saved_at = saved.as_ref().map(|saved| saved.at);
        let now = dump.time.max(saved_at).unwrap_or_default();
        Ok(Case {
            dump,
            source,
            config: settings.config,
            settings: settings_source,
            namespace: settings.namespace,
            overrides,
            memory: saved.map(|saved| Memory::resume(saved, now)),
            saved_at,
            older_entries: OnceLock::new(),
            trial_memory: Memory::default(),
            passed_over,
            now,
            plan: Plan::default(),
        })
    }

    fn planned(mut self, planner: Planner) -> Case {
        let mut saved = self.memory.clone().unwrap_or_default();
        saved.journal = Default::default();
        // Where pods are missing, room is no sign that the scheduler disagrees.
        let before = if self.is_partial() { saved.clone() } else { saved.clone().for_one_pass() };
        let (plan, after) = planner(&self.dump.snapshot, &self.config, before, self.now);
        (self.plan, self.trial_memory) = (plan, saved.with_disputes_of(after));
        self
    }

    /// Whether bellows has saved its state in the cluster.
    pub fn has_journal(&self) -> bool {
        self.memory.is_some()
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub(crate) fn snapshot(&self) -> &Snapshot {
        &self.dump.snapshot
    }

    pub(crate) fn report(&self) -> &Report {
        &self.plan.report
    }

    pub(crate) fn autoscaled(&self) -> impl Iterator<Item = &GroupReport> {
        self.autoscaled_or_offered().filter(|group| group.exists())
    }

    /// With the derived groups that a scale-up would create.
    pub(crate) fn autoscaled_or_offered(&self) -> impl Iterator<Item = &GroupReport> {
        self.report().groups.iter().filter(|group| matches!(group.scaling, Scaling::Auto(_)))
    }

    pub(crate) fn machine_of(&self, node: &str) -> Option<&Machine> {
        let named = self.snapshot().node(node).and_then(|node| node.machine.as_ref());
        let mut machines = self.snapshot().machines().filter(|machine| !self.snapshot().is_mirror_copy(&machine.id));
        machines.find(|machine| machine.node.as_deref() == Some(node) || Some(&machine.id.key) == named)
    }

    /// Whether objects are missing, so that no node may be called removable.
    pub(crate) fn is_partial(&self) -> bool {
        self.snapshot().unsynced().next().is_some()
    }

    /// Whether the groups are missing, so that no node's group is known.
    pub(crate) fn lacks_groups(&self) -> bool {
        self.dump.gaps.iter().any(|gap| matches!(gap, Gap::Missing { kind } if kind.is_group() || [Kind::Machine, Kind::CapiMachine].contains(kind)))
    }

    pub(crate) fn managed(&self) -> Option<Managed> {
        self.dump.context.platform.as_ref()?.managed
    }

    pub(crate) fn is_openshift(&self) -> bool {
        let context = &self.dump.context;
        context.platform.is_some()
            || context.cluster_autoscaler.is_some()
            || self.snapshot().groups().any(|group| group.id.kind == Kind::MachineSet)
    }
}

/// Overrides as a user gives them, as the autoscaler's arguments.
pub fn as_flags(overrides: &[String]) -> Result<Vec<String>, Error> {
    let mut names = overrides.iter().filter_map(|flag| flag.split('=').next());
    match names.find(|name| ["spec.", "resourceLimits.", "scaleDown."].iter().any(|top| name.starts_with(top))) {
        Some(path) => Err(Error::FieldForFlag(path.into())),
        None => Ok(overrides.iter().map(|flag| format!("--{}", flag.trim_start_matches('-'))).collect()),
    }
}

/// Whether a blocker only says that objects are missing from the input.
pub(crate) fn is_lack_of_evidence(blocker: &Blocker) -> bool {
    matches!(blocker, Blocker::Held(Held { hold: Hold::Unsynced { .. } }))
}
