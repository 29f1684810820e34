//! Derived groups. The source `w` is of m6i.xlarge.

use bellows_core::Action;
use bellows_core::report::Refusal;
use serde_json::{Value, json};

use crate::rig::*;

fn deriving(types: &str, rest: &str) -> Value {
    policy(&format!("derivedGroups: [{{like: w, instanceTypes: [{types}], {rest}}}]"))
}

fn source(max: u32, replicas: u32) -> Value {
    group("w", 0, max, replicas).of_type("m6i.xlarge")
}

/// When each group was created, updated or deleted.
fn upkeep(played: &Played) -> Vec<(u32, String)> {
    let word = |(at, action): (f64, &Action)| {
        let (verb, group) = match action {
            Action::Grow { resize, .. } if resize.creation().is_some() => ("create", &resize.group),
            Action::UpdateGroup { group, .. } => ("update", group),
            Action::DeleteGroup { group, .. } => ("delete", group),
            _ => return None,
        };
        Some((at as u32 / 60, format!("{verb} {}", group.key.name)))
    };
    played.actions().filter_map(word).collect()
}

fn created(played: &Played) -> Vec<String> {
    upkeep(played).iter().filter_map(|(_, what)| what.strip_prefix("create ").map(String::from)).collect()
}

#[test]
fn only_the_chosen_type_is_created_and_it_goes_after_an_hour_without_machines() {
    let played = case([source(5, 0), deployment("web", 1, "6"), deriving("'m6i.*', c6i.2xlarge", "")])
        .at("10m", json!({ "scale": { "web": 0 } }))
        .at("50m", json!({ "autoscaler": "restart" }))
        .at("2h", json!({ "scale": { "web": 1 } }))
        .play("130m");
    let emptied = played.resized_at("w-c6i-2xlarge", 0) as u32 / 60;
    let [(0, first), (deleted_at, deletion), (120, second)] = &upkeep(&played)[..] else {
        panic!("{:?}", upkeep(&played))
    };
    assert_eq!([first, deletion, second], ["create w-c6i-2xlarge", "delete w-c6i-2xlarge", "create w-c6i-2xlarge"]);
    assert!((60..=62).contains(&(deleted_at - emptied)), "the restart keeps the timer: {emptied} {deleted_at}");
    assert_eq!((played.sizes("w"), played.pending()), (vec![], 0));
}

#[test]
fn the_source_s_own_type_needs_no_copy() {
    let played = case([source(5, 0), deployment("web", 1, "3"), deriving("m6i.xlarge, r6i.xlarge", "")]).play("10m");
    assert_eq!((played.sizes("w"), created(&played)), (vec![1], vec![]));
}

#[test]
fn a_source_and_its_derived_groups_share_its_maximum() {
    let workloads = [deployment("web", 1, "3"), deployment("big", 4, "6")];
    let played = case([source(3, 1), deriving("c6i.2xlarge", "")].into_iter().chain(workloads))
        .at("10m", json!({ "bounds": { "w": [0, 4] } }))
        .play("20m");
    assert_eq!((played.sizes("w-c6i-2xlarge"), played.pending()), (vec![2, 3], 1));
    let refusal = played.last().refusal("big", "w-c6i-2xlarge");
    assert!(matches!(refusal, Refusal::AtSharedMaximum { .. }), "{refusal}");
}

#[test]
fn a_type_that_is_sold_out_or_refused_falls_back_to_the_next() {
    for fault in ["out-of-stock", "quota"] {
        let played = case([source(1, 0), deployment("web", 0, "6"), deriving("c6i.2xlarge, m6i.2xlarge", "")])
            .at("0m", json!({ "fail": { "w-c6i-2xlarge": fault }, "scale": { "web": 1 } }))
            .play("8m");
        assert_eq!(created(&played), ["w-c6i-2xlarge", "w-m6i-2xlarge"], "{fault}");
        assert_eq!(played.pending(), 0, "{fault}");
    }
}

#[test]
fn spot_comes_first_and_falls_back_to_on_demand() {
    let played = case([source(5, 0), deployment("web", 1, "6"), deriving("c6i.2xlarge", "spot: true")])
        .at("10m", json!({ "fail": { "w-c6i-2xlarge-spot": "out-of-stock" }, "scale": { "web": 2 } }))
        .play("20m");
    assert_eq!(created(&played), ["w-c6i-2xlarge-spot", "w-c6i-2xlarge"]);
    let spot: Vec<_> = played.last().nodes.iter().map(|node| node.is_spot()).collect();
    assert_eq!((spot, played.pending()), (vec![true, false], 0));
}

#[test]
fn an_edit_of_the_source_is_taken_over_before_the_next_node() {
    let edit = json!({ "spec": { "template": { "spec": { "metadata": { "labels": { "team": "a" } } } } } });
    let later = deployment("later", 0, "6").selecting("team", "a");
    let played = case([source(5, 0), deployment("web", 1, "6"), later, deriving("c6i.2xlarge", "")])
        .at("10m", json!({ "patch": { "machineset/w": edit }, "scale": { "later": 1 } }))
        .play("20m");
    assert_eq!(upkeep(&played), [(0, "create w-c6i-2xlarge".into()), (10, "update w-c6i-2xlarge".into())]);
    assert_eq!((played.sizes("w-c6i-2xlarge"), played.pending()), (vec![1, 2], 0));
}

#[test]
fn a_type_that_the_policy_drops_keeps_its_nodes_and_grows_no_more() {
    let played = case([source(5, 0), deployment("web", 1, "6"), deriving("c6i.2xlarge", "")])
        .apply_at("10m", [policy("version: 1")])
        .at("11m", json!({ "scale": { "web": 2 } }))
        .at("30m", json!({ "scale": { "web": 0 } }))
        .play("1h");
    assert_eq!(played.seen("29m").refusal("web", "w-c6i-2xlarge"), &Refusal::Retired);
    assert_eq!(played.sizes("w-c6i-2xlarge"), [1, 0]);
    assert_eq!(upkeep(&played).last().unwrap().1, "delete w-c6i-2xlarge");
}

#[test]
fn a_set_of_the_same_name_that_is_somebody_else_s_is_left_alone() {
    let theirs = machine_set("w-c6i-2xlarge", 0).of_type("c6i.2xlarge");
    let played = case([source(5, 0), theirs, deployment("web", 1, "6"), deriving("c6i.2xlarge", "")]).play("3h");
    assert_eq!((played.actions().count(), played.pending()), (0, 1));
    assert_says(played.run.warnings.concat(), &["the MachineSet w-c6i-2xlarge exists, and bellows did not create it"]);
}

#[test]
fn consolidation_moves_to_a_derived_type_and_keeps_the_source_s_minimum() {
    let rules = policy("consolidation: {enabled: true}\nderivedGroups: [{like: w, instanceTypes: [c6a.4xlarge]}]");
    let played = case([group("w", 1, 9, 5).of_type("m6i.xlarge"), deployment("web", 5, "3"), rules]).play("3h");
    assert_eq!((played.final_sizes(), played.pending()), (vec![1, 1], 0));
}

#[test]
fn every_cloud_s_types_give_nodes_of_their_size() {
    let azure =
        json!({ "kind": "AzureMachineProviderSpec", "vmSize": "Standard_D4s_v5", "location": "eastus", "zone": "1" });
    let gcp = json!({ "kind": "GCPMachineProviderSpec", "machineType": "n2-standard-4", "region": "us-central1", "zone": "us-central1-a" });
    for (provider, instance_type, name) in
        [(azure, "Standard_E8s_v5", "w-e8s-v5"), (gcp, "n2-highmem-8", "w-n2-highmem-8")]
    {
        let source = source(5, 0).spec(json!({ "providerSpec": null })).provider(provider);
        let web = deployment("web", 1, "1").asking(json!({ "cpu": "6", "memory": "50Gi" }));
        let played = case([source, web, deriving(instance_type, "")]).play("10m");
        assert_eq!((played.sizes(name), played.pending()), (vec![1], 0));
    }
}

#[test]
fn a_spot_source_and_its_derived_groups_are_priced_alike() {
    let rules = policy(
        "prices: {instanceTypes: {m6i.xlarge: 0.192, r6i.xlarge: 0.252}}\nderivedGroups: [{like: w, instanceTypes: [r6i.xlarge]}]",
    );
    let played =
        case([source(5, 0).provider(json!({ "spotMarketOptions": {} })), deployment("web", 1, "3"), rules]).play("10m");
    assert_eq!((played.sizes("w"), created(&played)), (vec![1], vec![]));
}

#[test]
fn a_type_that_the_price_list_lacks_is_not_taken_for_a_bargain() {
    let table = json!({ "source": "a list", "date": "2026-01-02", "instanceTypes": { "m6i.xlarge": 0.306, "c6i.2xlarge": 0.524 } });
    let entry = json!({ "like": "w", "instanceTypes": ["c6i.2xlarge", "m7i.2xlarge"] });
    let rules = json!({ "priceList": { "currency": "USD", "onDemand": table }, "derivedGroups": [entry] });
    let played = case([source(5, 0), deployment("web", 1, "6"), policy(&rules.to_string())]).play("10m");
    assert_eq!(created(&played), ["w-c6i-2xlarge"]);
}
