//! `--dry-run`: logs what would have been done, and compares it with what another autoscaler does.

use std::collections::BTreeMap;
use std::time::Duration;

use bellows_client::{Registry, log};
use bellows_core::model::ObjectId;
use bellows_core::{Action, Memory, Outcome, Time};

use crate::observe::series::{DRY_ACTIONS, DRY_RESIZES};
use crate::observe::{Pass, action_name, autoscaled_groups};

/// An action that is planned again within this time is logged and counted only once.
const SAME_ACTION: Duration = Duration::from_secs(30);
/// The time that the other autoscaler gets to scale a group up, and to drain a node and scale its group down.
const RESIZE_TIMEOUTS: [Duration; 2] = [Duration::from_secs(2 * 60), Duration::from_secs(15 * 60)];

#[derive(Default)]
pub(crate) struct DryRun {
    /// When each action, by its wording, was last planned.
    logged: BTreeMap<String, Time>,
    sizes: BTreeMap<ObjectId, u32>,
    planned_resizes: BTreeMap<ObjectId, PlannedResize>,
}

struct PlannedResize {
    action: Action,
    since: Time,
    last: Time,
    overdue: bool,
}

impl PlannedResize {
    fn grows_to(&self) -> Option<u32> {
        if let Action::Grow { resize, .. } = &self.action { Some(resize.to) } else { None }
    }

    fn timeout(&self) -> Duration {
        RESIZE_TIMEOUTS[usize::from(self.grows_to().is_none())]
    }
}

impl DryRun {
    pub fn record_pass(&mut self, pass: &Pass, memory: &mut Memory, registry: &Registry) {
        let Pass { plan, config, now, .. } = *pass;
        self.compare(pass, memory, registry);
        self.logged.retain(|_, last| now.since(*last) < SAME_ACTION);
        for action in &plan.actions {
            // Nothing was written, so the planner goes on from the cluster as it is.
            memory.record(action, &Outcome::Stale("a dry run".into()), config, now);
            // The other autoscaler's taints are not left over, and ours were never set.
            if matches!(action, Action::Release { .. } | Action::SoftTaint { on: false, .. }) {
                continue;
            }
            // Steering follows from taints that were never set, so it would come again every 30 s.
            if matches!(action, Action::SteeringTaint { .. } | Action::SetDeletionCost { .. }) {
                continue;
            }
            if self.logged.insert(action.to_string(), now).is_none() {
                log::info!(0, "Dry run: would {action}");
                registry.add(DRY_ACTIONS, &[("action", action_name(action))], 1);
            }
            let group = match action {
                Action::Grow { resize, .. } | Action::Shrink { resize, .. } => Some(&resize.group),
                Action::Taint { node, .. } => {
                    plan.report.nodes.iter().find(|found| found.name == node.key.name).and_then(|n| n.group.as_ref())
                }
                _ => None,
            };
            if let Some(group) = group {
                let (since, overdue) =
                    self.planned_resizes.get(group).map_or((now, false), |planned| (planned.since, planned.overdue));
                self.planned_resizes
                    .insert(group.clone(), PlannedResize { action: action.clone(), since, last: now, overdue });
            }
        }
    }

    fn compare(&mut self, pass: &Pass, memory: &mut Memory, registry: &Registry) {
        let Pass { plan, snapshot, config, now } = *pass;
        let record = |result: &str, message: String| {
            registry.add(DRY_RESIZES, &[("result", result)], 1);
            log::info!(0, "Dry run: {message}");
        };
        let groups = autoscaled_groups(&plan.report).filter_map(|(group, _)| snapshot.group(&group.id));
        let before = std::mem::replace(&mut self.sizes, groups.map(|g| (g.id.clone(), g.replicas)).collect());
        for (group, &to) in &self.sizes {
            let Some(&from) = before.get(group).filter(|from| **from != to) else { continue };
            let real = format!("{group} really went {from} -> {to}");
            let Some(planned) = self.planned_resizes.remove(group) else {
                record("unplanned", format!("{real}, where bellows planned no resize"));
                continue;
            };
            if planned.grows_to().map_or(to < from, |wanted| wanted == to) {
                record("same", format!("{real}, as bellows planned"));
            } else {
                record("different", format!("{real}, where bellows would {}", planned.action));
            }
            if to > from && planned.grows_to().is_some() {
                // The delay after a scale-up now runs for us as it does for the other autoscaler.
                memory.record(&planned.action, &Outcome::Done, config, now);
            }
        }
        for (group, planned) in &mut self.planned_resizes {
            if !planned.overdue && now.since(planned.since) >= planned.timeout() {
                planned.overdue = true;
                record("not_made", format!("{group} was not resized, where bellows would {}", planned.action));
            }
        }
        self.planned_resizes.retain(|_, planned| now.since(planned.last) < planned.timeout());
    }
}
