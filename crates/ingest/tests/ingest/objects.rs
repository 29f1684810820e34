use bellows_core::model::*;
use bellows_ingest::Decoder;
use bellows_ingest::units::parse_time;
use serde_json::json;

use crate::{decode, decoded, sample};

#[test]
fn a_node_keeps_its_size_state_and_machine() {
    let mut manifest = sample("Node", "node-a");
    let node = decoded!(Node, manifest);
    assert_eq!((node.capacity.cores(), &node.allocatable), (4, &Resources::new(3500, 15 * GIB, 0, 250)));
    assert_eq!(node.machine, Some(ObjectKey::new("openshift-machine-api", "worker-a")));
    assert_eq!((node.is_ready(), Ok(node.readiness_since)), (true, parse_time("2026-01-02T15:01:00Z")));

    manifest["status"]["conditions"].as_array_mut().unwrap().push(json!({ "type": "DiskPressure", "status": "True" }));
    manifest["spec"]["providerID"] = json!("xxxxxxxx");
    manifest["metadata"]["annotations"] = json!({
        "cluster.x-k8s.io/machine": "m", "cluster.x-k8s.io/cluster-namespace": "fleet",
        "cluster-autoscaler.kubernetes.io/scale-down-disabled": "true",
        "delay-deletion.cluster-autoscaler.kubernetes.io/backup": "",
    });
    let node = decoded!(Node, manifest);
    assert_eq!((node.is_ready(), node.scale_down_disabled, node.delays_deletion), (false, true, true));
    assert_eq!((node.provider_id, node.machine), (None, Some(ObjectKey::new("fleet", "m"))));

    manifest["spec"]["taints"][0]["effect"] = json!("Sometimes");
    assert!(decoded!(Unreadable, manifest).starts_with("spec.taints[0].effect: unknown variant `Sometimes`"));
}

#[test]
fn a_kind_of_another_api_group_is_not_ours() {
    let decoder = Decoder::default();
    assert_eq!(decoder.kind_of("config.openshift.io/v1", "Node"), None);
    assert_eq!(decoder.kind_of("hive.openshift.io/v1", "MachinePool"), None);
    assert_eq!(decoder.kind_of("cluster.x-k8s.io/v1beta1", "Machine"), Some(Kind::CapiMachine));
    assert_eq!(decoder.kind_of("", "Machine"), Some(Kind::Machine));
}

#[test]
fn a_budget_allows_nothing_while_its_status_lags() {
    let mut manifest = sample("PodDisruptionBudget", "web");
    assert_eq!(decoded!(Budget, manifest).allowed, 1);
    (manifest["metadata"]["generation"], manifest["spec"]["selector"]) = (json!(3), json!({}));
    assert_eq!(decoded!(Budget, manifest), Budget { selector: Some(Selector::default()), allowed: 0 });
    manifest["apiVersion"] = json!("policy/v1beta1");
    assert_eq!(decoded!(Budget, manifest).selector, None);
}

#[test]
fn storage_is_read() {
    let claim = decoded!(Claim, sample("PersistentVolumeClaim", "data"));
    assert_eq!((claim.volume, claim.size, claim.exclusive), (Some("pv-1".into()), 8 * GIB, true));
    let volume = decoded!(Volume, sample("PersistentVolume", "pv-1"));
    assert_eq!(volume.zones, ["us-east-1a".into(), "us-east-1b".into()]);
    assert_eq!((volume.driver, volume.available), (Some("ebs.csi.aws.com".into()), false));
    let class = decoded!(StorageClass, sample("StorageClass", "gp3"));
    assert!(class.waits_for_consumer);
    assert_eq!(
        class.allowed_topologies.unwrap().0[0].labels.0[0].to_string(),
        "topology.kubernetes.io/zone=us-east-1a"
    );
    assert_eq!(decoded!(AttachLimits, sample("CSINode", "node-a")).0, [("ebs.csi.aws.com".into(), 25)]);
}

#[test]
fn devices_are_counted_and_anything_finer_is_flagged() {
    let mut manifest = sample("ResourceClaim", "gpu");
    let plain = DeviceClaim { requests: vec![("gpu".into(), 2)], ..DeviceClaim::default() };
    assert_eq!(decoded!(DeviceClaim, manifest), plain);
    manifest["spec"]["devices"]["requests"][0] = json!({ "deviceClassName": "gpu", "count": 2, "selectors": [{}] });
    assert_eq!(decoded!(DeviceClaim, manifest), DeviceClaim { selective: true, ..plain });
    assert_eq!(decoded!(DeviceSlice, sample("ResourceSlice", "node-a-gpus")).devices, 2);

    let mut manifest = sample("DeviceClass", "gpu");
    for (expression, driver, selective) in [
        (r#"device.driver == "a""#, Some("a"), false),
        ("device.driver=='a' && device.attributes['a'].type == 'gpu'", Some("a"), true),
        ("device.driver == 'a' || device.driver == 'b'", None, true),
    ] {
        manifest["spec"]["selectors"][0]["cel"]["expression"] = json!(expression);
        assert_eq!(decoded!(DeviceClass, manifest), DeviceClass { driver: driver.map(Str::from), selective });
    }
}

#[test]
fn only_the_priority_config_map_is_a_table() {
    let mut manifest = sample("ConfigMap", bellows_ingest::PRIORITY_CONFIG_MAP);
    let table = decoded!(Priorities, manifest);
    assert_eq!([table.of("MachineSet/a/spot-1"), table.of("MachineSet/a/b")], [Some(50), Some(10)]);
    let elsewhere = Decoder { namespace: Some("kube-system".into()), ..Decoder::default() };
    assert_eq!(elsewhere.decode_value(&manifest).unwrap().object, None);
    assert_eq!(decode(&sample("ConfigMap", "settings")), None);
    for broken in ["10: ['(']", "high: [a]", ""] {
        manifest["data"]["priorities"] = json!(broken);
        assert!(decoded!(Unreadable, manifest).starts_with("data.priorities: "), "{broken}");
    }
}
