//! `--dry-run`: logs what would have been done, and compares it with what another autoscaler does.

mod record;
mod removals;
mod resizes;
mod scale_ups;

use std::collections::BTreeMap;
use std::time::Duration;

use bellows_client::{Registry, log};
use bellows_core::model::ObjectId;
use bellows_core::{Action, Config, Memory, Time};
use bellows_ingest::dry_run::Observation;
pub(crate) use record::Record;

use crate::observe::series::DRY_ACTIONS;
use crate::observe::{Pass, action_name, autoscaled_groups};

/// An action that is planned again within this time is logged and counted only once.
const SAME_ACTION: Duration = Duration::from_secs(30);
/// How much of a dry run that is killed goes uncounted.
const WATCHING_INTERVAL: Duration = Duration::from_secs(5 * 60);

pub(crate) struct DryRun {
    record: Record,
    arguments: Vec<String>,
    /// When each action, by its wording, was last planned.
    logged: BTreeMap<String, Time>,
    sizes: BTreeMap<ObjectId, u32>,
    resizes: resizes::Resizes,
    scale_ups: scale_ups::ScaleUps,
    removals: removals::Removals,
    /// When the record last said that the cluster was being watched, and what that cost at the last pass.
    watching: Option<(Time, f64)>,
}

/// A change of a group's replicas, which somebody else has made.
struct RealResize {
    group: ObjectId,
    from: u32,
    to: u32,
}

impl DryRun {
    pub fn new(record: Record, arguments: Vec<String>) -> Self {
        let (logged, sizes, resizes, scale_ups, removals) = Default::default();
        DryRun { record, arguments, logged, sizes, resizes, scale_ups, removals, watching: None }
    }

    pub fn record_pass(&mut self, pass: &Pass, memory: &mut Memory, registry: &Registry) {
        self.log_actions(pass, registry);
        // While a list is incomplete bellows would do less, which is no difference between the two.
        if pass.snapshot.unsynced().next().is_some() {
            return;
        }
        self.note_watching(pass.config, pass.plan.report.cluster.cost, pass.now);
        let real = self.real_resizes(pass);
        self.resizes.compare(pass, &real, memory, registry);
        self.scale_ups.compare(pass, &real, &mut self.record);
        self.removals.compare(pass, &mut self.record);
    }

    pub fn close(&mut self, now: Time) {
        self.scale_ups.close(now, &mut self.record);
        if let Some((_, cost)) = self.watching {
            self.record.write(now, Observation::Watching { cost });
        }
    }

    fn note_watching(&mut self, config: &Config, cost: f64, now: Time) {
        if self.watching.is_none() {
            let (arguments, currency) = (std::mem::take(&mut self.arguments), config.policy.prices.currency().into());
            let unneeded_seconds = config.scale_down.unneeded_time.as_secs();
            self.record.write(now, Observation::Started { arguments, currency, unneeded_seconds });
        }
        let last = self.watching.map(|(at, _)| at).filter(|at| now.since(*at) < WATCHING_INTERVAL);
        if last.is_none() {
            self.record.write(now, Observation::Watching { cost });
        }
        self.watching = Some((last.unwrap_or(now), cost));
    }

    fn real_resizes(&mut self, pass: &Pass) -> Vec<RealResize> {
        let groups = autoscaled_groups(&pass.plan.report).filter_map(|(group, _)| pass.snapshot.group(&group.id));
        let before = std::mem::replace(&mut self.sizes, groups.map(|g| (g.id.clone(), g.replicas)).collect());
        let resize = |(group, &to): (&ObjectId, &u32)| {
            before.get(group).filter(|from| **from != to).map(|&from| RealResize { group: group.clone(), from, to })
        };
        self.sizes.iter().filter_map(resize).collect()
    }

    fn log_actions(&mut self, pass: &Pass, registry: &Registry) {
        self.logged.retain(|_, last| pass.now.since(*last) < SAME_ACTION);
        for action in &pass.plan.actions {
            // The other autoscaler's taints are not left over, and ours were never set. Steering follows from those.
            let is_moot = matches!(
                action,
                Action::Release { .. }
                    | Action::SoftTaint { on: false, .. }
                    | Action::SteeringTaint { .. }
                    | Action::SetDeletionCost { .. }
            );
            if !is_moot && self.logged.insert(action.to_string(), pass.now).is_none() {
                log::info!(0, "Dry run: would {action}");
                registry.add(DRY_ACTIONS, &[("action", action_name(action))], 1);
            }
        }
    }
}
