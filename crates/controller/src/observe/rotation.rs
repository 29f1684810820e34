//! Events and metrics for the nodes that have drifted or expired.

use std::collections::BTreeMap;

use bellows_client::Registry;
use bellows_core::action::{Ref, RemovalReason};
use bellows_core::model::Kind;
use bellows_core::report::RotationStatus;

use super::events::Reason::{Normal, Warning};
use super::series::{OUTDATED, STOPPED_ROTATIONS};
use super::{EventRecorder, Pass};

pub(super) fn events(recorder: &mut EventRecorder, pass: &Pass) {
    let report = &pass.plan.report;
    for stopped in &report.stopped_rotations {
        recorder.warn(None, "ReplacementStopped", format!("Drift and expiry: {stopped}"));
    }
    for outdated in &report.outdated {
        let (reason, message) = match &outdated.status {
            RotationStatus::Replacing { .. } | RotationStatus::Removing { .. } => {
                let reason = if outdated.reason == RemovalReason::Drifted { "Drifted" } else { "Expired" };
                (Normal(reason), format!("node is being replaced: {}", outdated.cause()))
            }
            // The group has one event for all its nodes.
            RotationStatus::Stopped { .. } => continue,
            status if status.is_stuck() => {
                (Warning("ReplacementBlocked"), format!("the {} node cannot be replaced: {status}", outdated.reason))
            }
            _ => continue,
        };
        if let Some(node) = pass.snapshot.node(&outdated.name).filter(|_| recorder.has_room_for_conditions()) {
            recorder.record_recurring(Kind::Node, &Ref::from(node), reason, &message);
        }
    }
}

pub(super) fn metrics(registry: &Registry, pass: &Pass) {
    let mut counts = BTreeMap::<_, f64>::new();
    for outdated in &pass.plan.report.outdated {
        *counts.entry((outdated.reason.to_string(), outdated.status.state())).or_default() += 1.0;
    }
    let series = counts.iter().map(|((reason, state), count)| ([("reason", &**reason), ("state", *state)], *count));
    registry.replace(OUTDATED, series);
    registry.set(STOPPED_ROTATIONS, &[], pass.plan.report.stopped_rotations.len() as f64);
}
