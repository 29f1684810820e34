//! What an empty group's first node will be like.

use bellows_core::model::keys;
use bellows_core::report::Origin;
use serde_json::{Value, json};

use crate::rig::*;

const LEAST_WASTE: &str = "--expander=least-waste";

#[test]
fn an_empty_group_grows_for_the_pod_that_selects_its_label_and_tolerates_its_taint() {
    for batch_nodes_seen in [0, 1] {
        let taint = json!({ "key": "batch", "value": "true", "effect": "NoSchedule" });
        let batch = group("batch", 0, 5, batch_nodes_seen).labelled("pool", "batch").spec(json!({ "taints": [taint] }));
        let aimed = deployment("aimed", 1, "1").selecting("pool", "batch").spec(json!({ "tolerations": [taint] }));
        let played = case([batch, group("general", 1, 1, 1), deployment("filler", 1, "4")])
            .at("1m", json!({ "scale": { "batch": 0 } }))
            .apply_at("2m", [aimed, deployment("other", 1, "3500m")])
            .play("10m");
        assert_eq!(played.sizes("batch"), [1]);
        assert!(played.resized_at("batch", 1) < seconds("2m1s"));
        assert_eq!(played.last().nodes_of("aimed").len(), 1);
        assert_says(played.last().refusal("other", "batch"), &["taint batch=true:NoSchedule"]);
        assert_says(played.last().refusal("other", "general"), &["maximum of 1"]);
    }
}

/// An empty group whose nodes keep `reserved` and the eviction threshold from pods.
fn offering(name: &str, instance_type: &str, capacity: &str, reserved: &str) -> Value {
    let group = group(name, 0, 3, 0).of_type(instance_type).annotated("lab.bellows.dev/memory-capacity", capacity);
    group.annotated("lab.bellows.dev/reserved-memory", reserved)
}

fn wanting(memory: &str) -> Value {
    deployment("big", 1, "1").asking(json!({ "cpu": "1", "memory": memory }))
}

#[test]
fn the_usual_reservation_keeps_a_node_from_being_added_for_a_pod_it_cannot_hold() {
    let groups =
        [offering("small", "m6i.xlarge", "16Gi", "1436Mi"), offering("large", "m6i.2xlarge", "32Gi", "1948Mi")];
    let played = case(groups.into_iter().chain([wanting("15Gi")])).flags(LEAST_WASTE).play("10m");
    assert_eq!((played.sizes("small"), played.sizes("large"), played.pending()), (vec![], vec![1], 0));
}

#[test]
fn an_unusual_reservation_costs_one_node_and_is_remembered_after_it_is_gone() {
    let groups = [offering("small", "m6i.xlarge", "16Gi", "6Gi"), offering("large", "m6i.2xlarge", "32Gi", "6Gi")];
    let played = case(groups.into_iter().chain([wanting("12Gi")]))
        .flags(LEAST_WASTE)
        .at("50m", json!({ "autoscaler": "restart" }))
        .at("1h", json!({ "scale": { "big": 3 } }))
        .play("70m");
    assert_eq!(played.seen("10m").nodes_of("big").len(), 1);
    assert_eq!((played.sizes("small"), played.sizes("large"), played.pending()), (vec![1, 0], vec![1, 2], 0));
}

#[test]
fn a_daemon_set_is_counted_however_its_request_comes_about() {
    let daemon = |resources: Value| {
        let spec = json!({ "containers": [{ "name": "agent", "resources": resources }], "tolerations": [{ "operator": "Exists" }] });
        of_kind("DaemonSet", deployment("agent", 0, "0"))
            .spec(spec)
            .patched(json!({ "metadata": { "namespace": "agents" } }))
    };
    let defaults = json!({
        "apiVersion": "v1", "kind": "LimitRange", "metadata": { "name": "defaults", "namespace": "agents" },
        "spec": { "limits": [{ "type": "Container", "defaultRequest": { "cpu": "600m" } }] },
    });
    let (request, limit) = (json!({ "requests": { "cpu": "600m" } }), json!({ "limits": { "cpu": "600m" } }));
    for daemons in [vec![daemon(request)], vec![daemon(limit)], vec![daemon(json!({})), defaults]] {
        for large_max in [5, 0] {
            let groups = [group("small", 0, 5, 0), group("large", 0, large_max, 0).of_type("m6i.2xlarge"), bystander()];
            let all = groups.into_iter().chain(daemons.clone()).chain([deployment("wide", 1, "3600m")]);
            let played = case(all).flags(LEAST_WASTE).play("40m");
            assert_eq!(played.sizes("small"), [0; 0]);
            match large_max {
                0 => assert_says(played.last().refusal("wide", "small"), &["3400m cpu usable against 3600m asked"]),
                _ => assert_eq!((played.sizes("large"), played.pending()), (vec![1], 0)),
            }
        }
    }
}

#[test]
fn a_node_that_has_lost_its_daemon_pod_does_not_make_its_group_look_roomier() {
    let daemon = of_kind("DaemonSet", deployment("agent", 0, "600m"));
    let played = case([group("small", 0, 5, 1), group("large", 0, 5, 0).of_type("m6i.2xlarge"), daemon])
        .flags("--expander=least-waste --scale-down-enabled=false")
        .at("0s", json!({ "taint": { "small": "status-taint.cluster-autoscaler.kubernetes.io/draining:NoSchedule" }, "delete": ["pod/agent-00003"] }))
        .apply_at("1m", [deployment("wide", 1, "3600m")])
        .play("10m");
    assert_eq!(played.seen("59s").nodes_of("agent"), [""; 0]);
    assert_eq!((played.sizes("small"), played.sizes("large"), played.pending()), (vec![], vec![1], 0));
}

#[test]
fn ephemeral_storage_is_read_from_the_disk_or_called_unknown() {
    let scratch =
        |size: &str| deployment("scratch", 1, "500m").asking(json!({ "cpu": "500m", "ephemeral-storage": size }));
    let with_disk = group("g", 0, 3, 0).provider(json!({ "blockDevices": [{ "ebs": { "volumeSize": 120 } }] }));
    let played = case([with_disk, scratch("1Gi")]).play("5m");
    assert_eq!((played.sizes("g"), played.pending()), (vec![1], 0));

    let declared = group("g", 0, 3, 0).annotated("capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk", "100Gi");
    let played = case([declared, scratch("200Gi")]).play("5m");
    assert_says(played.last().refusal("scratch", "g"), &["ephemeral-storage usable against 200Gi asked"]);

    let played = case([group("g", 0, 3, 0), scratch("1Gi")]).play("5m");
    assert_says(
        played.last().refusal("scratch", "g"),
        &["unknown", "capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk"],
    );
}

#[test]
fn each_architecture_wakes_its_own_group() {
    let groups = || [group("arm", 0, 3, 0).of_type("m7g.xlarge"), group("x86", 0, 3, 0)].into_iter();
    let built_for = |arch: &str| deployment(arch, 1, "1").selecting(keys::ARCH[0], arch);
    let both = case(groups().chain([built_for("arm64"), built_for("amd64")])).play("5m");
    assert_eq!((both.final_sizes(), both.pending()), (vec![1, 1], 0));
    assert_eq!(case(groups().chain([built_for("amd64")])).play("5m").final_sizes(), [0, 1]);
}

#[test]
fn an_architecture_that_nothing_declares_is_marked_as_assumed() {
    let silent = group("g", 0, 3, 0).of_type("x9.unlisted");
    let silent = silent.annotated("machine.openshift.io/vCPU", "4").annotated("machine.openshift.io/memoryMb", "16384");
    let played = case([silent, deployment("arm64", 1, "1").selecting(keys::ARCH[0], "arm64")]).play("1m");
    let template = played.last().group("g").template.clone().unwrap();
    assert_eq!(template.node.label(keys::ARCH).map(|arch| &**arch), Some("amd64"));
    assert_eq!(template.origins.labels[keys::ARCH[0]], Origin::Assumed);
    assert_eq!(played.final_sizes(), [0]);
}
