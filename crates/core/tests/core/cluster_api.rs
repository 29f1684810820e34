//! Where Cluster API's controllers differ: deleted machines fill replicas, and a deployment's set lags behind it.

use std::time::Duration;

use bellows_core::action::{MachineDeletion, RemovalReason, Resize, Stale};
use bellows_core::model::*;
use bellows_core::{Action, Config, Memory, Outcome, Snapshot, plan};

use bellows_testkit::model::*;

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
        let resize =
            Resize { group, uid, generation: 1, from: 1, to: 0, bounds, derivation: None, shares_maximum: false };
        let machines = vec![MachineDeletion {
            machine: marked.id,
            uid: marked.uid,
            node: None,
            cause: RemovalReason::Unregistered,
        }];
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
