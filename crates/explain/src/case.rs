//! A cluster with the settings and saved state found in it, and the plan that follows from them.

use bellows_core::blockers::node::Held;
use bellows_core::memory::{MEMORY_KEY, Saved, VERSION};
use bellows_core::model::{Kind, Machine, ObjectId, Scaling};
use bellows_core::report::{Blocker, GroupReport, Hold, NodeReport, Report};
use bellows_core::{Config, Memory, Plan, Snapshot, Time, plan_in_detail};
use bellows_ingest::dump::{ArgumentsOrigin, Dump, Gap, Managed};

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
pub struct Case {
    pub(crate) dump: Dump,
    pub(crate) source: Source,
    pub(crate) config: Config,
    pub(crate) origin: ArgumentsOrigin,
    pub(crate) overrides: Vec<String>,
    /// `None` where bellows has saved none, as under the stock autoscaler.
    pub(crate) memory: Option<Memory>,
    /// The state from which the planner starts when it tries a remedy.
    pub(crate) trial_memory: Memory,
    /// Settings and state that were found and could not be used.
    pub(crate) passed_over: Vec<String>,
    pub(crate) now: Time,
    pub(crate) plan: Plan,
}

impl Case {
    /// Each override is an autoscaler flag as `name=value`, and beats what the cluster says.
    pub fn new(mut dump: Dump, source: Source, overrides: &[String]) -> Result<Case, Error> {
        let mut names = overrides.iter().filter_map(|flag| flag.split('=').next());
        if let Some(path) =
            names.find(|name| ["spec.", "resourceLimits.", "scaleDown."].iter().any(|top| name.starts_with(top)))
        {
            return Err(Error::FieldForFlag(path.into()));
        }
        let overrides: Vec<_> = overrides.iter().map(|flag| format!("--{}", flag.trim_start_matches('-'))).collect();
        let (mut invocation, origin) = dump.context.invocation();
        let mut passed_over = invocation.drop_unusable();
        invocation.arguments.extend(overrides.iter().cloned());
        let settings = invocation.settings().map_err(Error::Override)?;
        // The operator's arguments always have some that do nothing, and none of them is the user's to change.
        passed_over.extend(settings.warnings.iter().filter(|_| origin != ArgumentsOrigin::ClusterAutoscaler).cloned());
        invocation.decoder(&settings).restrict(&mut dump.snapshot);

        let saved = dump.context.status(&settings.namespace).and_then(|status| status.data.get(MEMORY_KEY));
        let saved = saved.and_then(|json| {
            read_saved(json).map_err(|why| passed_over.push(format!("the autoscaler's saved state: {why}"))).ok()
        });
        let now = dump.time.max(saved.as_ref().map(|saved| saved.at)).unwrap_or_default();
        let memory = saved.map(|saved| Memory::resume(saved, now));

        let mut config = settings.config;
        let (policy, bad_edit) = dump.context.policy_in_force(&settings.namespace);
        passed_over.extend(bad_edit);
        if let Some(Ok(policy)) = policy.map(bellows_ingest::settings::policy::parse) {
            config.policy = policy;
        }
        let unmatched = config.policy.unmatched_groups(&dump.snapshot);
        passed_over.extend(unmatched.iter().map(|name| format!("the policy's group {name:?}, which does not exist")));
        // Where pods are missing, room is no sign that the scheduler disagrees.
        let saved = memory.clone().unwrap_or_default();
        let before =
            if dump.snapshot.unsynced().next().is_none() { saved.clone().for_one_pass() } else { saved.clone() };
        let (plan, after) = plan_in_detail(&dump.snapshot, &config, before, now);
        let trial_memory = saved.with_disputes_of(after);
        Ok(Case { dump, source, config, origin, overrides, memory, trial_memory, passed_over, now, plan })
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

fn read_saved(json: &str) -> Result<Saved, String> {
    let saved: Saved = serde_json::from_str(json).map_err(|error| error.to_string())?;
    if saved.version > VERSION { Err("a later version of bellows wrote it".into()) } else { Ok(saved) }
}

pub(crate) fn group_in<'a>(report: &'a Report, id: &ObjectId) -> Option<&'a GroupReport> {
    report.groups.binary_search_by(|group| group.id.cmp(id)).ok().map(|at| &report.groups[at])
}

pub(crate) fn node_in<'a>(report: &'a Report, name: &str) -> Option<&'a NodeReport> {
    report.nodes.binary_search_by(|node| (*node.name).cmp(name)).ok().map(|at| &report.nodes[at])
}

/// Whether a blocker only says that objects are missing from the input.
pub(crate) fn is_lack_of_evidence(blocker: &Blocker) -> bool {
    matches!(blocker, Blocker::Held(Held { hold: Hold::Unsynced { .. } }))
}
