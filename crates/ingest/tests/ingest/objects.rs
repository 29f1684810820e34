use bellows_core::model::*;
use bellows_ingest::objects::Decoder;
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
    assert_eq!(decoded!(Budget, manifest), Budget { selector: Some(Selector::default()), ..Budget::default() });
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
fn device_requests_are_read_in_each_version_and_what_is_not_modelled_is_flagged() {
    let mut manifest = sample("ResourceClaim", "gpu");
    let two = DeviceOption { name: "gpu".into(), class: "gpu".into(), count: Some(2), ..DeviceOption::default() };
    let exact = DeviceDemand { requests: vec![vec![two.clone()]], ..DeviceDemand::default() };
    assert_eq!(decoded!(DeviceClaim, manifest).demand, exact);
    manifest["spec"]["devices"]["requests"][0] = json!({ "name": "gpu", "deviceClassName": "gpu", "count": 2 });
    assert_eq!(decoded!(DeviceClaim, manifest).demand, exact);

    let all = json!({ "name": "any", "deviceClassName": "gpu", "allocationMode": "All" });
    manifest["spec"]["devices"]["requests"][0] = json!({ "name": "gpu", "firstAvailable": [all] });
    assert_eq!(
        decoded!(DeviceClaim, manifest).demand.requests,
        [[DeviceOption { name: "gpu/any".into(), count: None, ..two }]]
    );
    for unmodelled in [
        json!({ "requests": [{ "exactly": { "capacity": { "requests": { "memory": "1Gi" } } } }] }),
        json!({ "constraints": [{ "distinctAttribute": "example.com/numa" }] }),
    ] {
        manifest["spec"]["devices"] = unmodelled;
        assert!(decoded!(DeviceClaim, manifest).demand.unmodelled);
    }
}

/// A device of the driver `gpu.example.com`, written as `v1beta1` has it.
fn gpu() -> std::sync::Arc<Device> {
    let mut manifest = sample("ResourceSlice", "node-a-gpus");
    let attributes = json!({
        "model": { "string": "A100" }, "index": { "int": 3 }, "ecc": { "bool": true },
        "driverVersion": { "version": "550.54.15+build" }, "resource.kubernetes.io/pcieRoot": { "string": "pci0" },
    });
    let basic = json!({ "attributes": attributes, "capacity": { "memory": { "value": "40Gi" } } });
    manifest["spec"]["devices"] = json!([{ "name": "a", "basic": basic }]);
    decoded!(DeviceSlice, manifest).devices[0].1.clone()
}

#[test]
fn device_selectors_have_the_functions_of_kubernetes() {
    let gpu = gpu();
    for (expression, matches) in [
        ("device.driver == 'gpu.example.com' && ATTRIBUTES.ecc && ATTRIBUTES.index < 4", true),
        ("cel.bind(gpu, ATTRIBUTES, gpu.model.lowerAscii().startsWith('a1') && gpu.model.matches('^A[0-9]+$'))", true),
        ("device.attributes['resource.kubernetes.io'].pcieRoot in ['pci1', 'pci2']", false),
        ("has(device.attributes['other.example.com'].model)", false),
        ("ATTRIBUTES.?slots.orValue(1) == 1", true),
        ("MEMORY.compareTo(quantity('40960Mi')) == 0 && MEMORY == quantity('40Gi')", true),
        ("MEMORY.isGreaterThan(quantity('43G'))", false),
        ("MEMORY.sub(quantity('39Gi')).add(1).asInteger() == 1073741825 && !quantity('1500m').isInteger()", true),
        ("ATTRIBUTES.driverVersion.isLessThan(semver('550.100.0')) && ATTRIBUTES.driverVersion.major() == 550", true),
        ("ATTRIBUTES.driverVersion == semver('550.54.15')", true),
    ] {
        let expression = expression.replace("ATTRIBUTES", "device.attributes['gpu.example.com']");
        let expression = expression.replace("MEMORY", "device.capacity[\"gpu.example.com\"].memory");
        assert_eq!(gpu.matches(&expression.as_str().into()), Ok(matches), "{expression}");
    }
}

#[test]
fn a_device_selector_that_is_broken_or_too_costly_is_an_error() {
    let ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    let endless = (0..9).fold("true".to_owned(), |inner, depth| format!("{ten}.all(x{depth}, {inner})"));
    let nested = format!("{}true{}", "(".repeat(4000), ")".repeat(4000));
    let (chained, long) = (format!("true{}", " == true".repeat(1200)), format!("'{}' == ''", "x".repeat(11_000)));
    let selected = format!("device{}", ".a".repeat(5000));
    for expression in [
        "",
        "device.driver ==",
        "device.driver",
        "device.attributes['gpu.example.com'].slots > 1",
        &endless,
        &nested,
        &long,
        &selected,
    ] {
        assert!(gpu().matches(&expression.into()).is_err(), "{expression:.80}");
    }
    assert_ne!(gpu().matches(&chained.into()), Ok(false));
    // Both kinds of nesting at once, around the limit.
    for depth in [8, 48, 95] {
        let chain = " == true".repeat(96 / depth);
        let both = (0..depth).fold("true".to_owned(), |inner, _| format!("[{inner}{chain}][0]"));
        assert_ne!(gpu().matches(&both.into()), Ok(false));
    }
}

#[test]
fn only_the_priority_config_map_is_a_table() {
    let mut manifest = sample("ConfigMap", bellows_ingest::objects::PRIORITY_CONFIG_MAP);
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
