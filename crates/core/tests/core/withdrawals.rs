//! Orders around machines that are given up, as the fault simulation found them wrong.

use std::time::Duration;

use bellows_core::action::{Cause, Departure, Resize, Stale};
use bellows_core::model::*;
use bellows_core::{Action, Config, Memory, Outcome, Snapshot, plan};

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
fn a_group_does_not_grow_back_over_a_drained_node_that_has_yet_to_go() {
    let (mut cluster, set) = (Snapshot::default(), group("g", 0, 5));
    cluster.add_running(set.clone(), 1);
    let marked = Machine { mark: Some(Mark::Ours), ..cluster.machines().next().unwrap().clone() };
    cluster.add_node(Node { taints: vec![taint(keys::DELETION_TAINT)], ..cluster.node("g-0").unwrap().clone() });
    cluster.add_machine(marked.clone());
    cluster.add_group(Group { replicas: 0, ..set });
    cluster.add_pod(pod("web-0", 3000));
    let orders = |cluster: &Snapshot| grows(&plan(cluster, &Config::default(), Memory::default(), NOW).0.actions);
    assert!(!orders(&cluster));
    cluster.add_machine(Machine { deleting: true, ..marked });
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
    assert_a_stray_counts_four_cores(Snapshot::default(), Some("large"));
}

#[test]
fn a_booting_machine_of_an_unreadable_group_counts_as_the_largest_node_if_it_names_no_type() {
    let mut cluster = Snapshot::default();
    cluster.put(group("unreadable", 0, 5).id, Object::Unreadable("bad".into()));
    assert_a_stray_counts_four_cores(cluster, None);
}

fn assert_a_stray_counts_four_cores(mut cluster: Snapshot, instance_type: Option<&str>) {
    let mut known = group("g", 0, 5);
    known.blueprint.labels.set(keys::INSTANCE_TYPE[0], "large");
    let blueprint = Blueprint { instance_type: instance_type.map(Into::into), ..Blueprint::default() };
    cluster.add_machine(Machine { blueprint, ..machine(&group("unreadable", 0, 5), "unreadable-0", NOW) });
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

#[test]
fn a_machine_that_somebody_deletes_during_its_withdrawal_counts_until_that_is_confirmed() {
    let (mut cluster, mut config) = (with_overdue_machine(1, None), Config::default());
    config.limits.max_nodes = Some(1);
    cluster.add_group(group("well", 0, 1));
    let (_, memory) = plan(&cluster, &config, Memory::default(), NOW);
    cluster.remove(&ObjectId::new(Kind::Machine, key("sick-0")));
    assert_eq!(plan(&cluster, &config, memory, NOW).0.actions, []);
}

fn of_cluster_api(kind: Kind, name: &str, replicas: u32) -> Group {
    Group { id: ObjectId::new(kind, key(name)), replicas, ..group(name, 0, 5) }
}

fn machine_of_cluster_api(set: &Group, name: &str) -> Machine {
    Machine { id: ObjectId::new(Kind::CapiMachine, key(name)), ..machine(set, name, NOW) }
}

#[test]
fn a_replica_that_waits_for_a_deletion_is_expected_for_a_while_and_backs_nothing_off() {
    let (mut cluster, config) = (Snapshot::default(), Config::default());
    let set = of_cluster_api(Kind::CapiMachineSet, "g", 1);
    cluster.add_machine(Machine { deleting: true, ..machine_of_cluster_api(&set, "g-0") });
    cluster.add_group(set);
    cluster.add_pod(pod("web-0", 3000));
    let (first, memory) = plan(&cluster, &config, Memory::default(), NOW);
    assert_eq!(first.actions, []);
    let after = |minutes| plan(&cluster, &config, memory.clone(), NOW + Duration::from_mins(minutes)).0;
    assert_eq!((grows(&after(7).actions), grows(&after(8).actions)), (false, true));
    assert!(after(20).report.groups.iter().all(|group| group.backoff.is_none()));
}

#[test]
fn a_group_grows_past_stuck_deletions_and_then_takes_the_excess_back() {
    let (mut cluster, config, mut memory) = (Snapshot::default(), Config::default(), Memory::default());
    let mut set =
        Group { scaling: Scaling::Auto(Bounds { min: 1, max: 5 }), ..of_cluster_api(Kind::CapiMachineSet, "g", 1) };
    for name in ["g-0", "g-1"] {
        cluster.add_machine(Machine { deleting: true, ..machine_of_cluster_api(&set, name) });
    }
    cluster.add_group(set.clone());
    cluster.add_pod(pod("web-0", 3000));
    let mut sizes = Vec::new();
    for now in [0, 20, 21, 22, 23, 25, 40].map(|minutes| NOW + Duration::from_mins(minutes)) {
        let (plan, next) = plan(&cluster, &config, memory, now);
        memory = next;
        for action in &plan.actions {
            let (Action::Grow { resize, .. } | Action::Shrink { resize, .. }) = action else { continue };
            (set.replicas, set.generation) = (resize.to, set.generation + 1);
            cluster.add_group(set.clone());
            memory.record(action, &Outcome::Done, &config, now);
            sizes.push(resize.to);
        }
        if set.replicas == 3 {
            cluster.remove(&ObjectId::new(Kind::Pod, key("web-0")));
        }
    }
    assert_eq!(sizes, [2, 3, 1]);
}

#[test]
fn a_node_whose_taint_was_lifted_is_room_at_once() {
    let (mut cluster, mut config) = (Snapshot::default(), Config::default());
    config.scale_down.unneeded_time = Duration::ZERO;
    cluster.add_running(group("g", 0, 5), 1);
    let (first, memory) = plan(&cluster, &config, Memory::default(), NOW);
    assert!(first.actions.iter().any(|action| matches!(action, Action::Taint { .. })), "{:?}", first.actions);
    // The removal is given up before the watch shows its taint.
    cluster.add_pod(pod("early-0", 10).on("g-0"));
    let (_, memory) = plan(&cluster, &config, memory, NOW);
    let clean = cluster.node("g-0").unwrap().clone();
    cluster.add_node(Node { taints: vec![taint(keys::DELETION_TAINT)], ..clean.clone() });
    let (_, memory) = plan(&cluster, &config, memory, NOW);
    cluster.add_node(clean);
    cluster.add_pod(pod("web-0", 3000));
    assert!(!grows(&plan(&cluster, &config, memory, NOW).0.actions));
}

/// A MachineDeployment of one replica and one marked machine, whose set has not necessarily caught up.
fn deployment_with_a_set_of(replicas: u32) -> (Snapshot, Group, Machine) {
    let (mut cluster, deployment) = (Snapshot::default(), of_cluster_api(Kind::CapiMachineDeployment, "g", 1));
    let set =
        Group { parent: Some((deployment.id.clone(), 1)), ..of_cluster_api(Kind::CapiMachineSet, "g-1", replicas) };
    let marked = Machine { mark: Some(Mark::Ours), ..machine_of_cluster_api(&set, "g-1-a") };
    cluster.add_machine(marked.clone());
    cluster.add_group(set);
    cluster.add_group(deployment.clone());
    (cluster, deployment, marked)
}

#[test]
fn a_deployment_shrinks_only_once_its_set_has_its_replicas() {
    let verdict = |set_replicas| {
        let (cluster, deployment, marked) = deployment_with_a_set_of(set_replicas);
        let (group, uid, bounds) = (deployment.id, deployment.uid, Bounds { min: 0, max: 5 });
        let resize = Resize { group, uid, generation: 1, from: 1, to: 0, bounds };
        let machines = vec![Departure { machine: marked.id, uid: marked.uid, node: None, cause: Cause::Unregistered }];
        Action::Shrink { resize, machines }.verify(&cluster, &Config::default(), NOW)
    };
    assert_eq!((verdict(1), verdict(2)), (Ok(()), Err(Stale::Unsettled { machines: 1, replicas: 2 })));
}

#[test]
fn a_mark_stays_while_a_deployments_set_has_a_surplus() {
    let verdict = |set_replicas| {
        let (cluster, deployment, marked) = deployment_with_a_set_of(set_replicas);
        let unmark = Action::Unmark { machine: marked.id, uid: marked.uid, group: Some(deployment.id) };
        unmark.verify(&cluster, &Config::default(), NOW)
    };
    assert_eq!((verdict(1), verdict(0)), (Ok(()), Err(Stale::Unsettled { machines: 1, replicas: 0 })));
}
