//! Resizes while a machine has failed or is about to be deleted, or a node's taint is being lifted.

use std::time::Duration;

use bellows_core::model::*;
use bellows_core::{Action, Config, Memory, Outcome, Snapshot, plan};

use bellows_testkit::model::*;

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
fn a_group_does_not_grow_back_over_a_node_that_has_yet_to_go() {
    for mark in [Some(Mark::Ours), None] {
        let (mut cluster, set) = (Snapshot::default(), group("g", 0, 5));
        cluster.add_running(set.clone(), 1);
        let going = Machine { mark, ..cluster.machines().next().unwrap().clone() };
        cluster.add_node(Node { taints: vec![taint(keys::DELETION_TAINT)], ..cluster.node("g-0").unwrap().clone() });
        cluster.add_machine(going.clone());
        cluster.add_group(Group { replicas: 0, ..set });
        cluster.add_pod(pod("web-0", 3000));
        let orders = |cluster: &Snapshot| grows(&plan(cluster, &Config::default(), Memory::default(), NOW).0.actions);
        assert!(!orders(&cluster));
        cluster.add_machine(Machine { deleting: true, ..going });
        assert!(orders(&cluster));
    }
}

#[test]
fn a_machine_counts_against_the_limit_until_its_withdrawal_is_confirmed() {
    let (mut cluster, mut config) = (with_overdue_machine(1, None), Config::default());
    config.limits.max_nodes = Some(1);
    cluster.add_group(group("well", 0, 1));
    let (first, memory) = plan(&cluster, &config, Memory::default(), NOW);
    assert!(matches!(first.actions[..], [Action::Shrink { .. }]), "{:?}", first.actions);
    assert_eq!(plan(&cluster, &config, memory.clone(), NOW).0.actions, []);
    // Deleted by somebody else, it is replaced unless our resize is applied first.
    cluster.remove(&ObjectId::new(Kind::Machine, key("sick-0")));
    assert_eq!(plan(&cluster, &config, memory, NOW).0.actions, []);
}

/// A cluster of one empty node, whose taint the watch has not shown.
fn after_a_taint(outcome: &Outcome) -> (Snapshot, Config, Memory) {
    let (mut cluster, mut config) = (Snapshot::default(), Config::default());
    config.scale_down.unneeded_time = Duration::ZERO;
    cluster.add_running(group("g", 0, 5), 1);
    let (first, mut memory) = plan(&cluster, &config, Memory::default(), NOW);
    let taint = first.actions.iter().find(|action| matches!(action, Action::Taint { .. })).unwrap();
    memory.record(taint, outcome, &config, NOW);
    (cluster, config, memory)
}

#[test]
fn a_node_is_room_again_as_soon_as_its_taint_is_refused() {
    for outcome in [Outcome::Stale("status 429".into()), Outcome::Failed("status 403".into())] {
        let (mut cluster, config, memory) = after_a_taint(&outcome);
        cluster.add_pod(pod("web-0", 3000));
        assert!(!grows(&plan(&cluster, &config, memory, NOW).0.actions));
    }
}

#[test]
fn a_taint_that_the_watch_does_not_show_is_lifted_before_its_node_counts_as_room() {
    for outcome in [Outcome::Done, Outcome::Unknown("connection reset".into())] {
        let (mut cluster, config, memory) = after_a_taint(&outcome);
        let later = NOW + Duration::from_secs(300);
        let (second, mut memory) = plan(&cluster, &config, memory, later);
        let [release @ Action::Release { .. }] = &second.actions[..] else { panic!("{:?}", second.actions) };
        cluster.add_pod(pod("web-0", 3000));
        let mut refused = memory.clone();
        refused.record(release, &Outcome::Failed("status 403".into()), &config, later);
        assert!(grows(&plan(&cluster, &config, refused, later).0.actions));
        memory.record(release, &Outcome::Done, &config, later);
        assert!(!grows(&plan(&cluster, &config, memory, later).0.actions));
    }
}

fn taint_first_node(cluster: &mut Snapshot, key: &str, removal_note: Option<RemovalNote>) {
    let mut node = Node::clone(cluster.nodes().next().unwrap());
    node.taints.push(taint(key));
    cluster.add_node(Node { removal_note, ..node });
}

/// A cluster whose one node has a taint that an earlier autoscaler left, and a pod that is pending.
fn with_leftover_taint(milli_cpu: i64) -> Snapshot {
    let (mut cluster, set) = (Snapshot::default(), group("g", 0, 5));
    cluster.add_running(set, 1);
    taint_first_node(&mut cluster, keys::DELETION_TAINT, None);
    cluster.add_pod(pod("held-0", 1000).on("g-0"));
    cluster.add_pod(pod("web-0", milli_cpu));
    cluster
}

#[test]
fn no_node_is_added_for_a_pod_that_fits_a_node_whose_taint_is_being_lifted() {
    let (cluster, config) = (with_leftover_taint(2000), Config::default());
    let (first, mut memory) = plan(&cluster, &config, Memory::default(), NOW);
    let [release @ Action::Release { .. }] = &first.actions[..] else { panic!("{:?}", first.actions) };
    memory.record(release, &Outcome::Done, &config, NOW);
    let after = |seconds| plan(&cluster, &config, memory.clone(), NOW + Duration::from_secs(seconds)).0.actions;
    assert!(!grows(&after(59)));
    assert!(grows(&after(60)), "a taint that sticks stops no scale-up");
}

#[test]
fn pods_wait_for_a_late_retry_of_a_release_and_not_between_retries() {
    let (cluster, config) = (with_leftover_taint(2000), Config::default());
    // Tries the release, with no scale-up beside it, and says whether the next pass scales up, however late a burst
    // makes it.
    let scales_up_after = |outcome: &Outcome, memory: &mut Memory, seconds| {
        let now = NOW + Duration::from_secs(seconds);
        let (tried, after) = plan(&cluster, &config, memory.clone(), now);
        let [release @ Action::Release { .. }] = &tried.actions[..] else { panic!("{:?}", tried.actions) };
        *memory = after;
        memory.record(release, outcome, &config, now);
        grows(&plan(&cluster, &config, memory.clone(), now + Duration::from_secs(2)).0.actions)
    };
    for (outcome, ends_the_wait) in [
        (Outcome::Failed("status 403".into()), true),
        (Outcome::Stale("status 503".into()), false),
        (Outcome::Unknown("connection reset".into()), false),
    ] {
        let memory = &mut Memory::default();
        let scales_up = [0, 30, 90, 120].map(|seconds| scales_up_after(&outcome, memory, seconds));
        assert_eq!(scales_up, [ends_the_wait, ends_the_wait, true, true], "{outcome:?}");
        assert!(!scales_up_after(&Outcome::Done, memory, 150));
    }
}

#[test]
fn the_wait_for_a_node_begins_only_once_its_taint_may_be_lifted() {
    let (cluster, config) = (with_leftover_taint(2000), Config::default());
    let (mut blind, mut paused) = (with_leftover_taint(2000), config.clone());
    blind.set_synced(Kind::Machine, false);
    paused.policy.pause = true;
    for (held_cluster, held_config) in [(&blind, &config), (&cluster, &paused)] {
        let (held, memory) = plan(held_cluster, held_config, Memory::default(), NOW);
        assert_eq!(held.actions, []);
        let actions = plan(&cluster, &config, memory, NOW + Duration::from_secs(90)).0.actions;
        assert!(matches!(actions[..], [Action::Release { .. }]), "{actions:?}");
    }
}

#[test]
fn a_removal_is_not_given_up_for_a_group_that_is_yet_to_be_listed() {
    let (mut cluster, config, set) = (Snapshot::default(), Config::default(), group("g", 0, 5));
    cluster.add_running(set.clone(), 1);
    let listed = cluster.groups().next().unwrap().clone();
    taint_first_node(&mut cluster, keys::DELETION_TAINT, Some(RemovalNote::Tainted));
    cluster.remove(&set.id);
    cluster.set_synced(set.id.kind, false);
    let (_, memory) = plan(&cluster, &config, Memory::default(), NOW);

    cluster.add_group(listed);
    cluster.set_synced(set.id.kind, true);
    let actions = plan(&cluster, &config, memory, NOW + Duration::from_secs(10)).0.actions;
    assert!(matches!(actions[..], [Action::Shrink { .. }]), "{actions:?}");
}

#[test]
fn a_drain_that_is_found_after_a_restart_goes_on_and_waits_only_so_long_for_a_used_up_budget() {
    let next_steps = |allowed| {
        let mut cluster = Snapshot::default();
        cluster.add_running(group("g", 1, 5), 2);
        taint_first_node(&mut cluster, keys::DELETION_TAINT, Some(RemovalNote::Tainted));
        cluster.add_pod(pod("web-0", 100).on("g-0"));
        cluster.add_budget("web", allowed);
        let mut memory = Memory::default();
        [0, 10, 200].map(|seconds| {
            let now = NOW + Duration::from_secs(seconds);
            let (plan, next) = plan(&cluster, &Config::default(), std::mem::take(&mut memory), now);
            memory = next;
            plan.actions.iter().find_map(|action| match action {
                Action::Evict { .. } => Some("evict"),
                Action::Release { .. } => Some("release"),
                _ => None,
            })
        })
    };
    // The budget may have been used up by the drain's own eviction before the restart.
    assert_eq!(next_steps(0), [None, None, Some("release")]);
    assert_eq!(next_steps(1)[..2], [None, Some("evict")]);
}

#[test]
fn a_node_is_not_untainted_while_its_machine_is_about_to_go() {
    let (cluster, config) = (with_leftover_taint(2000), Config::default());
    let release = plan(&cluster, &config, Memory::default(), NOW).0.actions.remove(0);
    let verify = |replicas, mark, deleting| {
        let mut live = with_leftover_taint(2000);
        live.add_group(Group { replicas, ..cluster.groups().next().unwrap().clone() });
        live.add_machine(Machine { mark, deleting, ..cluster.machines().next().unwrap().clone() });
        release.verify(&live, &config, NOW).map_err(|stale| stale.to_string())
    };
    assert_eq!(verify(1, Some(Mark::Ours), false), Ok(()));
    assert_eq!(verify(0, None, false), Ok(()));
    assert_eq!(verify(0, Some(Mark::Ours), false).unwrap_err(), "the group has 1 machines for 0 replicas");
    assert!(verify(1, None, true).is_err());
}

#[test]
fn a_pod_waits_for_a_taint_to_be_lifted_only_if_the_node_would_take_it() {
    let scales_up = |change: fn(&mut Snapshot)| {
        let (mut cluster, mut other) = (with_leftover_taint(2000), group("other", 0, 5));
        other.declared.labels.set("pool", "other");
        cluster.add_group(other);
        change(&mut cluster);
        grows(&plan(&cluster, &Config::default(), Memory::default(), NOW).0.actions)
    };
    assert!(!scales_up(|_| {}));
    assert!(!scales_up(|cluster| taint_first_node(cluster, keys::UNSCHEDULABLE_TAINT, None)));
    assert!(scales_up(|cluster| cluster.add_pod(pod("web-0", 3500))));
    assert!(scales_up(|cluster| cluster.add_pod(pod("web-0", 2000).selecting("pool", "other"))));
    assert!(scales_up(|cluster| taint_first_node(cluster, "dedicated", None)));
    assert!(scales_up(|cluster| {
        let port = |shape: &mut Shape| shape.ports.push(HostPort { port: 80, protocol: "TCP".into(), address: None });
        cluster.add_pod(pod("held-0", 1000).shaped(port).on("g-0"));
        cluster.add_pod(pod("web-0", 2000).shaped(port));
    }));
}

#[test]
fn a_withdrawal_that_keeps_failing_leaves_the_group_a_turn_to_grow() {
    let (mut cluster, config) = (with_overdue_machine(1, None), Config::default());
    cluster.add_group(Group { replicas: 1, ..group("sick", 0, 2) });
    let (first, mut memory) = plan(&cluster, &config, Memory::default(), NOW);
    let [shrink @ Action::Shrink { .. }] = &first.actions[..] else { panic!("{:?}", first.actions) };
    memory.record(shrink, &Outcome::Failed("forbidden".into()), &config, NOW);
    let after = |seconds| plan(&cluster, &config, memory.clone(), NOW + Duration::from_secs(seconds)).0.actions;
    assert!(matches!(after(10)[..], [Action::Grow { .. }]), "{:?}", after(10));
    assert!(matches!(after(20)[..], [Action::Shrink { .. }]), "{:?}", after(20));
}

#[test]
fn a_clock_far_ahead_does_not_add_and_delete_machines_without_pause() {
    let (mut cluster, config, set) = (Snapshot::default(), Config::default(), group("g", 0, 1));
    cluster.add_group(set.clone());
    cluster.add_pod(pod("web-0", 3000));
    let ahead = NOW + Duration::from_secs(2 * 60 * 60);
    let (first, mut memory) = plan(&cluster, &config, Memory::default(), ahead);
    memory.record(&first.actions[0], &Outcome::Done, &config, ahead);
    cluster.add_machine(machine(&set, "g-0", NOW));
    cluster.add_group(Group { replicas: 1, generation: set.generation + 1, ..set });

    let failed_scale_ups = |memory| plan(&cluster, &config, memory, ahead).0.failed_scale_ups.len();
    assert_eq!(failed_scale_ups(memory), 1);
    assert_eq!(failed_scale_ups(Memory::default()), 0, "found at start-up, the failure is old");
}

#[test]
fn a_node_that_joins_after_its_machine_was_given_up_is_tainted() {
    let is_tainted = |replicas, mark, deleting| {
        let (mut cluster, set) = (Snapshot::default(), Group { replicas, ..group("g", 0, 5) });
        let late = Machine { mark: Some(mark), deleting, ..machine(&set, "g-0", NOW) };
        cluster.add_node(node(&late));
        cluster.add_machine(late);
        cluster.add_group(set);
        let (plan, _) = plan(&cluster, &Config::default(), Memory::default(), NOW);
        assert_eq!(bellows_core::check(&cluster, &Config::default(), &plan, NOW), []);
        plan.actions.iter().any(|action| matches!(action, Action::Taint { .. }))
    };
    assert!(is_tainted(0, Mark::Ours, false) && is_tainted(0, Mark::Ours, true));
    assert!(!is_tainted(1, Mark::Ours, false), "the replicas were never lowered");
    assert!(!is_tainted(0, Mark::Foreign, true));
}
