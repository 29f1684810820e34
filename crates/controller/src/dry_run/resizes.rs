//! Holds each real resize against the one that was planned for its group, for the log and the metrics.

use std::collections::BTreeMap;
use std::time::Duration;

use bellows_client::{Registry, log};
use bellows_core::model::ObjectId;
use bellows_core::{Action, Memory, Time};

use super::RealResize;
use crate::observe::Pass;
use crate::observe::series::DRY_RESIZES;

/// The time that the other autoscaler gets to scale a group up, and to drain a node and scale its group down.
pub(super) const SCALE_UP_TIME: Duration = Duration::from_secs(2 * 60);
const SCALE_DOWN_TIME: Duration = Duration::from_secs(15 * 60);

#[derive(Default)]
pub(super) struct Resizes(BTreeMap<ObjectId, PlannedResize>);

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
        if self.grows_to().is_some() { SCALE_UP_TIME } else { SCALE_DOWN_TIME }
    }
}

impl Resizes {
    pub fn compare(&mut self, pass: &Pass, real: &[RealResize], memory: &mut Memory, registry: &Registry) {
        let Pass { plan, now, .. } = *pass;
        let record = |result: &str, message: String| {
            registry.add(DRY_RESIZES, &[("result", result)], 1);
            log::info!(0, "Dry run: {message}");
        };
        for &RealResize { ref group, from, to } in real {
            // The delay after a scale-up runs for us as it does for the other autoscaler.
            if to > from {
                memory.note_scale_up(group, now);
            }
            let real = format!("{group} really went {from} -> {to}");
            match self.0.remove(group) {
                None => record("unplanned", format!("{real}, where bellows planned no resize")),
                Some(planned) if planned.grows_to().map_or(to < from, |wanted| wanted == to) => {
                    record("same", format!("{real}, as bellows planned"));
                }
                Some(planned) => record("different", format!("{real}, where bellows would {}", planned.action)),
            }
        }
        for (group, planned) in &mut self.0 {
            if !planned.overdue && now.since(planned.since) >= planned.timeout() {
                planned.overdue = true;
                record("not_made", format!("{group} was not resized, where bellows would {}", planned.action));
            }
        }
        self.0.retain(|_, planned| now.since(planned.last) < planned.timeout());

        for action in &plan.actions {
            let group = match action {
                Action::Grow { resize, .. } | Action::Shrink { resize, .. } => Some(&resize.group),
                Action::Taint { node, .. } => plan.report.node(&node.key.name).and_then(|node| node.group.as_ref()),
                _ => None,
            };
            if let Some(group) = group {
                let (since, overdue) =
                    self.0.get(group).map_or((now, false), |planned| (planned.since, planned.overdue));
                self.0.insert(group.clone(), PlannedResize { action: action.clone(), since, last: now, overdue });
            }
        }
    }
}
