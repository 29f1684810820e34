//! A fleet that expires within a month, and a watch on the budgets that it has to keep.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use bellows_core::model::keys::DELETION_TAINT;
use bellows_core::{Action, Snapshot, Time};
use bellows_platform::keys::START_TIME;
use serde_json::{Value, json};

use crate::manifests::{Edit, budget, deployment, group, policy};

const MOST_NODES: usize = 2;
const EVICTIONS_PER_HOUR: usize = 90;
const REPLICAS: usize = 20;
/// The hours of the day, in UTC, in which a drain may begin.
const WINDOW: std::ops::Range<i64> = 2..22;

/// Full nodes in three zones, born together, and services whose disruption budgets allow one pod to be missing.
pub fn expiring_fleet(nodes: usize) -> Vec<Value> {
    let zone = |(at, letter): (usize, &str)| {
        let size = ((nodes + at) / 3) as u32;
        group(letter, 1, size + 10, size).in_zone(letter)
    };
    let service = |number: usize| {
        let name = format!("service-{number}");
        [
            deployment(&name, REPLICAS, "1300m").pods_annotated(START_TIME, "15s"),
            budget(&name, json!({ "maxUnavailable": 1 })),
        ]
    };
    let rules = format!(
        "expiry: {{after: 30d}}\ndisruption: {{maxNodes: {MOST_NODES}, evictionsPerHour: {EVICTIONS_PER_HOUR}, \
         windows: [{{from: '{:02}:00', to: '{}:00'}}]}}",
        WINDOW.start, WINDOW.end
    );
    let groups = ["a", "b", "c"].into_iter().enumerate().map(zone);
    groups.chain((0..nodes * 3 / REPLICAS).flat_map(service)).chain([policy(&rules)]).collect()
}

#[derive(Default)]
pub struct ExpiryBudgets {
    /// When each drain of the last hour began, once for each of its pods.
    evictions: VecDeque<Time>,
    /// Each way in which a budget was passed.
    pub passed: Vec<&'static str>,
}

impl ExpiryBudgets {
    /// To be called with each pass.
    pub fn check(&mut self, snapshot: &Snapshot, actions: &[Action], now: Time) {
        let mut note =
            |is_passed: bool, what| self.passed.extend((is_passed && !self.passed.contains(&what)).then_some(what));
        for action in actions {
            match action {
                Action::Taint { pods, .. } => {
                    self.evictions.retain(|at| now.since(*at) < Duration::from_hours(1));
                    self.evictions.extend(pods.iter().map(|_| now));
                    note(self.evictions.len() > EVICTIONS_PER_HOUR, "evictions an hour");
                    note(!WINDOW.contains(&(now.unix_seconds() / 3600 % 24)), "the window");
                }
                Action::Evict { daemon: false, .. } => {
                    let tainted = snapshot.nodes().filter(|node| node.taint(DELETION_TAINT).is_some());
                    let draining = tainted.filter(|node| !snapshot.load(&node.name).pods.is_empty());
                    note(draining.count() > MOST_NODES, "nodes at once");
                    let mut ready = BTreeMap::<_, usize>::new();
                    for pod in snapshot.pods().filter(|pod| pod.is_ready()) {
                        *ready.entry(pod.top_owner()).or_default() += 1;
                    }
                    note(ready.values().any(|ready| *ready < REPLICAS - 1), "a PodDisruptionBudget");
                }
                _ => {}
            }
        }
    }
}
