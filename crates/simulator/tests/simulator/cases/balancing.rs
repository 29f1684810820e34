//! Similar node groups, spread constraints and minimum sizes.

use std::collections::BTreeSet;

use bellows_core::model::{Bounds, Scaling, keys};
use serde_json::{Value, json};

use crate::rig::*;

const BALANCE: &str = "--balance-similar-node-groups";

fn zone_group(letter: &str, max: u32) -> Value {
    group(letter, 1, max, 1).in_zone(letter)
}

fn spread_over(keys: &[&str], replicas: usize) -> Value {
    let rule = |key| json!({ "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": { "matchLabels": { "app": "web" } } });
    deployment("web", replicas, "3")
        .spec(json!({ "topologySpreadConstraints": Value::from_iter(keys.iter().map(rule)) }))
}

#[test]
fn spread_over_zones_and_hosts_adds_one_node_for_each_pod() {
    let groups = ["a", "b", "c"].map(|letter| zone_group(letter, 60));
    let played = case(groups.into_iter().chain([spread_over(&[keys::ZONE[0], keys::HOSTNAME], 3)]))
        .flags(BALANCE)
        .at("1m", json!({ "scale": { "web": 50 } }))
        .play("9m");
    let mut sizes = played.final_sizes();
    sizes.sort_unstable();
    assert_eq!((sizes, played.run.steps[1].added), (vec![16, 17, 17], 47));
    assert_eq!(BTreeSet::from_iter(played.last().nodes_of("web")).len(), 50);
}

#[test]
fn groups_that_differ_by_a_few_kibibytes_and_their_zone_labels_are_similar() {
    let slimmer = zone_group("c", 30).annotated("lab.bellows.dev/memory-capacity", "16879608Ki");
    let played =
        case([zone_group("a", 30), zone_group("b", 30), slimmer, deployment("web", 12, "3")]).flags(BALANCE).play("5m");
    assert_eq!((played.final_sizes(), played.pending()), (vec![4, 4, 4], 0));
}

#[test]
fn an_empty_group_that_advertises_more_memory_than_nodes_have_is_still_similar() {
    let groups = [zone_group("a", 30), zone_group("b", 30), group("c", 0, 30, 0).in_zone("c")];
    let groups = groups.map(|group| group.annotated("lab.bellows.dev/memory-capacity", "15907Mi"));
    let played = case(groups.into_iter().chain([deployment("web", 12, "3")])).flags(BALANCE).play("5m");
    assert_eq!((played.final_sizes(), played.pending()), (vec![4, 4, 4], 0));
}

#[test]
fn a_hard_zone_spread_gets_its_nodes_in_one_pass() {
    let deployment_in = |zone: &str| {
        let annotations = json!({
            "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size": "1",
            "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": "10",
            "capacity.cluster-autoscaler.kubernetes.io/cpu": "4", "capacity.cluster-autoscaler.kubernetes.io/memory": "16Gi",
        });
        let head = json!({ "apiVersion": "cluster.x-k8s.io/v1beta1", "kind": "MachineDeployment", "metadata": { "name": zone, "annotations": annotations } });
        head.spec(json!({ "failureDomain": zone }))
    };
    let played = case([deployment_in("a"), deployment_in("b"), spread_over(&[keys::ZONE[0]], 2)])
        .flags(BALANCE)
        .at("1m", json!({ "scale": { "web": 12 } }))
        .play("4m1s");
    assert_eq!(played.resizes("a"), played.resizes("b"));
    assert_eq!((played.sizes("a"), played.pending()), (vec![6], 0));
}

#[test]
fn a_group_under_its_minimum_grows_for_pods_and_to_the_minimum_only_if_that_is_enforced() {
    for (pods, enforced, size) in [(4, false, 4), (4, true, 6), (2, true, 6), (2, false, 2)] {
        let flags = format!("--enforce-node-group-min-size={enforced}");
        let played = case([group("g", 6, 10, 2), deployment("web", pods, "3")]).flags(&flags).play("5m");
        let group = played.seen("1s").group("g");
        assert_eq!((group.replicas, &group.scaling), (size, &Scaling::Auto(Bounds { min: 6, max: 10 })));
        assert_eq!((played.final_sizes(), played.pending()), (vec![size], 0));
    }
}
