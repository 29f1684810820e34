//! The planner's answers on large clusters. Their cost is the benchmark's matter.

use std::time::Duration;

use bellows_core::{Action, Config, Memory, Plan, Snapshot, check, plan};

use bellows_testkit::large::{self, LargeCluster};
use bellows_testkit::model::*;

/// The checker walks every pod for each placement, so only the smaller clusters go through it.
fn first_plan(cluster: &Snapshot) -> Plan {
    plan(cluster, &Config::default(), Memory::default(), NOW).0
}

fn growth(plan: &Plan) -> Vec<(u32, u32)> {
    let sizes =
        |action: &Action| if let Action::Grow { resize, .. } = action { Some((resize.from, resize.to)) } else { None };
    plan.actions.iter().filter_map(sizes).collect()
}

#[test]
fn thousands_of_pending_pods_get_their_nodes_in_one_pass() {
    assert_eq!(growth(&first_plan(&large::burst())), [(1, 201)]);
    assert_eq!(growth(&first_plan(&large::flood())), [(30, 230)]);
}

#[test]
fn every_spare_node_is_found_in_one_pass() {
    assert_eq!(first_plan(&large::slack()).report.groups[0].unneeded, 240);
}

#[test]
fn ten_of_fifty_groups_grow_in_one_pass() {
    let mut cluster = Snapshot::default();
    (0..50).for_each(|index| large::add_full(&mut cluster, group(&format!("g{index}"), 1, 10), 4));
    (0..10)
        .for_each(|index| cluster.add_pod(pod(&format!("app{index}"), 3000).selecting("pool", &format!("g{index}"))));
    assert_eq!(growth(&first_plan(&cluster)), [(4, 5); 10]);
}

#[test]
fn a_mixed_cluster_passes_the_checker() {
    let cluster = LargeCluster { groups: 10, pods_per_node: 5, topology: true, ..LargeCluster::FULL }.build();
    let plan = first_plan(&cluster);
    assert!(!growth(&plan).is_empty());
    assert_eq!(check(&cluster, &Config::default(), &plan, NOW), []);
}

#[test]
fn removals_begin_although_the_process_restarts_every_five_minutes() {
    let (mut cluster, config) = (Snapshot::default(), Config::default());
    large::add_full(&mut cluster, group("g", 30, 400), 240);
    cluster.add_running(group("g", 30, 400), 340);
    let mut saved = Memory::default().save(NOW);
    let first_removal = [0, 5, 10, 15].into_iter().find(|minutes| {
        let now = NOW + Duration::from_secs(minutes * 60);
        let (plan, memory) = plan(&cluster, &config, Memory::resume(saved.clone(), now), now);
        saved = memory.save(now);
        plan.actions.iter().any(|action| matches!(action, Action::Taint { .. }))
    });
    assert_eq!(first_removal, Some(10));
}
