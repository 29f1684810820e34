use bellows_core::report::PodVerdict;
use serde_json::json;

use super::*;

#[test]
fn the_cheapest_group_is_bought_however_its_price_is_given() {
    let spot = group("c", 0, 5, 0).provider(json!({ "spotMarketOptions": {} }));
    let groups = [group("a", 0, 5, 0), group("b", 0, 5, 0).of_type("r6i.xlarge"), spot];
    for (prices, sizes) in [
        ("{groups: {a: 0.1}}", [2, 0, 0]),
        ("{instanceTypes: {r6i.xlarge: 0.1}}", [0, 2, 0]),
        ("{csv: \"instance_type,price\\nm6i.xlarge,0.3\\nr6i.xlarge,0.2\"}", [0, 2, 0]),
        ("{spotDiscount: 60%}", [0, 0, 2]),
    ] {
        let rest = [policy(&format!("prices: {prices}")), deployment("web", 2, "3")];
        assert_eq!(case(groups.iter().cloned().chain(rest)).play("10m").final_sizes(), sizes, "{prices}");
    }
}

#[test]
fn the_shape_that_is_bought_follows_the_pods_memory() {
    for (memory, sizes) in [("2Gi", [4, 0, 0]), ("12Gi", [0, 4, 0]), ("26Gi", [0, 0, 4])] {
        let groups = ["c", "m", "r"].map(|family| group(family, 0, 20, 0).of_type(&format!("{family}6i.xlarge")));
        let pods = deployment("web", 4, "3").asking(json!({ "cpu": "3", "memory": memory }));
        assert_eq!(case(groups.into_iter().chain([pods])).play("10m").final_sizes(), sizes);
    }
}

#[test]
fn a_gpu_node_is_not_bought_for_an_ordinary_pod_even_if_it_is_cheaper() {
    let groups = [group("gpu", 0, 5, 0).of_type("g5.xlarge"), group("plain", 0, 1, 0)];
    let played = case(groups.into_iter().chain([policy("prices: {groups: {gpu: 0.01}}"), deployment("web", 2, "3")]));
    let played = played.play("10m");
    assert_eq!((played.final_sizes(), played.pending()), (vec![0, 1], 1));
}

#[test]
fn a_given_expander_outranks_the_price() {
    let manifests = [
        group("large", 0, 5, 0).of_type("m6i.4xlarge"),
        group("small", 0, 5, 0),
        policy("prices: {groups: {large: 5}}"),
        deployment("web", 4, "3"),
    ];
    assert_eq!(case(manifests.clone()).play("10m").final_sizes(), [0, 4]);
    assert_eq!(case(manifests).flags("--expander=least-nodes").play("10m").final_sizes(), [1, 0]);
}

/// On paper each of four nodes takes a small pod and a large one. The scheduler gives all the small ones to the first.
fn stranding() -> Case {
    case([group("g", 0, 20, 1), deployment("filler", 1, "4")])
        .apply_at("0s", [deployment("first", 4, "1"), deployment("second", 4, "3")])
        .with(json!({ "bootJitter": "20s" }))
}

#[test]
fn a_top_up_waits_until_the_nodes_on_their_way_have_landed() {
    let played = stranding().play("15m");
    assert_eq!((played.sizes("g"), played.pending()), (vec![5, 6], 0));
    let top_up = played.passes.iter().find(|seen| seen.at == played.resized_at("g", 6)).unwrap();
    assert_eq!(top_up.nodes.len(), 5);
    let mut verdicts = played.passes.iter().flat_map(|seen| &seen.report().pending).map(|batch| &batch.verdict);
    assert!(verdicts.any(|verdict| *verdict == PodVerdict::TopUp));
}

#[test]
fn a_new_pod_ends_the_wait_for_a_top_up() {
    let is_waiting = |seen: &&Seen| seen.report().pending.iter().any(|batch| batch.verdict == PodVerdict::TopUp);
    let at = stranding().play("15m").passes.iter().find(is_waiting).unwrap().at.ceil();
    let played = stranding().apply_at(&format!("{at}s"), [deployment("urgent", 1, "4")]).play("15m");
    assert!(played.resized_at("g", 7) < at + 1.0);
}
