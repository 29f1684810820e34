//! Orders around machines that are given up, as the fault simulation found them wrong.

use std::time::Duration;

use bellows_core::model::*;
use bellows_core::{Action, Config, Memory, Snapshot, plan};

use crate::build::*;

fn grows(actions: &[Action]) -> bool {
    actions.iter().any(|action| matches!(action, Action::Grow { .. }))
}

/// A group with one machine that has long been without a node, and a pending pod.
fn with_overdue_machine(replicas: u32, mark: Option<Mark>) -> Snapshot {
    let (mut cluster, sick) = (Snapshot::default(), Group { replicas, ..group("sick", 0, 1) });
    let overdue = Machine { mark, ..machine(&sick, "sick-0", Default::default()) };
    cluster.add_machine(overdue);
    cluster.add_group(sick);
    cluster.add_pod(pod("web-0", 3000));
    cluster
}

#[test]
fn a_group_does_not_grow_back_over_a_machine_that_it_has_just_given_up() {
    let mut cluster = with_overdue_machine(0, Some(Mark::Ours));
    let orders = |cluster: &Snapshot| grows(&plan(cluster, &Config::default(), Memory::default(), NOW).0.actions);
    assert!(!orders(&cluster));
    cluster.remove(&ObjectId::new(Kind::Machine, key("sick-0")));
    assert!(orders(&cluster));
}

#[test]
fn a_machine_counts_against_the_limit_until_its_withdrawal_is_confirmed() {
    let (mut cluster, mut config) = (with_overdue_machine(1, None), Config::default());
    config.limits.max_nodes = Some(1);
    cluster.add_group(group("well", 0, 1));
    let (first, memory) = plan(&cluster, &config, Memory::default(), NOW);
    assert!(matches!(first.actions[..], [Action::Shrink { .. }]), "{:?}", first.actions);
    assert_eq!(plan(&cluster, &config, memory, NOW).0.actions, []);
}

#[test]
fn an_order_that_is_still_under_way_is_not_taken_for_lost() {
    let (mut cluster, config) = (Snapshot::default(), Config::default());
    cluster.add_group(group("g", 0, 5));
    cluster.add_pod(pod("web-0", 3000));
    let (first, mut memory) = plan(&cluster, &config, Memory::default(), NOW);
    let later = NOW + Duration::from_mins(2);
    assert!(grows(&plan(&cluster, &config, memory.clone(), later).0.actions));
    memory.keep_waiting(&first.actions[0], later);
    assert_eq!(plan(&cluster, &config, memory, later).0.actions, []);
}

#[test]
fn a_booting_machine_of_no_known_group_counts_as_large_as_a_node_of_its_type() {
    let (mut cluster, mut known) = (Snapshot::default(), group("g", 0, 5));
    known.blueprint.labels.set(keys::INSTANCE_TYPE[0], "large");
    let blueprint = Blueprint { instance_type: Some("large".into()), ..Blueprint::default() };
    let stray = Machine { blueprint, ..machine(&group("unreadable", 0, 5), "stray", NOW) };
    cluster.add_machine(stray);
    cluster.add_running(known, 1);
    cluster.add_pod(pod("web-0", 3000).on("g-0"));
    cluster.add_pod(pod("web-1", 3000));
    let orders = |cores| {
        let mut config = Config::default();
        config.limits.cores.max = cores;
        grows(&plan(&cluster, &config, Memory::default(), NOW).0.actions)
    };
    assert_eq!((orders(11), orders(12)), (false, true));
}
