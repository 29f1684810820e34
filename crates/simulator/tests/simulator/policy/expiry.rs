use std::collections::BTreeSet;

use bellows_simulator::{Options, Pass};
use bellows_testkit::expiry::{ExpiryBudgets, expiring_fleet};

use super::*;

const DAY: f64 = 86_400.0;

#[test]
fn nodes_that_were_born_together_expire_apart_and_only_in_the_named_groups() {
    let groups = [group("g", 6, 9, 6), group("other", 1, 5, 1)];
    let rules = policy("expiry: {after: 11d, groups: [g]}");
    let played = case(groups.into_iter().chain([deployment("web", 7, "3"), rules])).play("12d");
    let expired = removed_for(&played, RemovalReason::Expired);
    // The nodes are a day old at the start.
    assert!(expired.iter().all(|(at, _)| (8.9 * DAY..10.01 * DAY).contains(at)), "{expired:?}");
    let hours: BTreeSet<_> = expired.iter().map(|(at, _)| (at / 3600.0) as u32).collect();
    assert_eq!((expired.len(), hours.len(), played.sizes("other")), (6, 6, vec![]));
    assert_eq!((played.final_sizes(), played.run.summary.wait.worst), (vec![6, 1], 0.0));
}

/// The benchmark `expiry` plays the same with 1,000 nodes.
#[test]
fn a_fleet_expires_within_its_budgets_and_no_pod_waits_for_a_boot() {
    let scenario = case(expiring_fleet(60)).read("31d").unwrap();
    let mut budgets = ExpiryBudgets::default();
    let mut watch = |Pass { snapshot, plan, now, .. }: Pass<'_>| budgets.check(snapshot, &plan.actions, now);
    let summary = scenario.play(Options { moments: false, watch: Some(&mut watch) }).unwrap().summary;
    assert_eq!((summary.expired_nodes, summary.wait.worst), (60, 0.0));
    assert_eq!(budgets.passed, [""; 0]);
}
