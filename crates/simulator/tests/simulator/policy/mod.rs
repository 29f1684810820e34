//! What `policy.yaml` changes.

mod buying;
mod consolidation;
mod derived;
mod disruption;
mod drift;
mod endings;
mod expiry;
mod growth;
mod reserves;
mod start_first;
mod steering;
mod workloads;

use bellows_core::Action;
use bellows_core::action::RemovalReason;
use bellows_core::model::keys::DELETION_TAINT;
use serde_json::{Value, json};

use crate::rig::*;

const ON: &str = "consolidation: {enabled: true}";

/// A node of 16 cores at 56%, whose pods fit on three of 4.
fn oversized(rules: &str) -> Vec<Value> {
    let large = group("large", 0, 5, 1).of_type("m6i.4xlarge");
    vec![large, group("small", 0, 5, 0), deployment("web", 3, "3"), policy(rules)]
}

/// Why each removal was rolled back.
fn rollbacks(played: &Played) -> Vec<String> {
    let why = |(_, action): (f64, &Action)| match action {
        Action::Release { why, .. } => Some(why.to_string()),
        _ => None,
    };
    played.actions().filter_map(why).collect()
}

/// When each node was removed for this reason.
fn removed_for(played: &Played, reason: RemovalReason) -> Vec<(f64, String)> {
    let mut removed = Vec::new();
    for (at, action) in played.actions() {
        if let Action::Shrink { machines, .. } = action {
            let nodes = machines.iter().filter(|gone| gone.cause == reason).flat_map(|gone| &gone.node);
            removed.extend(nodes.map(|node| (at, node.key.to_string())));
        }
    }
    removed
}

fn ends_untainted(played: &Played) -> bool {
    played.last().nodes.iter().all(|node| node.taint(DELETION_TAINT).is_none())
}

fn eviction_times(played: &Played) -> Vec<f64> {
    played.actions().filter(|(_, action)| matches!(action, Action::Evict { .. })).map(|(at, _)| at).collect()
}
