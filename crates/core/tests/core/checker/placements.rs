use bellows_core::report::{PendingPods, PodVerdict};

use super::*;

/// The filter that refuses `web` on `g-0` once the cluster is spoilt.
#[track_caller]
fn refusal(mut case: Case, spoil: impl FnOnce(&mut Case)) -> &'static str {
    case.place("web", 1, "g-0");
    match case.spoilt(spoil) {
        Violation::Misfit { filter, .. } => filter,
        other => panic!("{other}"),
    }
}

#[test]
fn the_node_must_admit_the_pod() {
    let web = || Case::with([pod("web", 1000).selecting("pool", "g")]);
    let on_node = |edit: fn(&mut Node)| refusal(web(), |case| case.edit_node("g-0", edit));
    assert_eq!(on_node(|node| node.cordoned = true), "NodeUnschedulable");
    assert_eq!(on_node(|node| node.taints.push(taint("batch"))), "TaintToleration");
    assert_eq!(on_node(|node| node.labels.set("pool", "h")), "NodeAffinity");
    assert_eq!(on_node(|node| node.allocatable.milli_cpu = 999), "NodeResourcesFit");
}

#[test]
fn the_other_pods_must_admit_the_pod() {
    let beside = |web: Pod, other: Pod| refusal(Case::with([web]), |case| case.cluster.add_pod(other));
    let (web, other) = (|| pod("web", 1000), || pod("db", 1000));
    assert_eq!(beside(web(), pod("db", 3001).on("g-0")), "NodeResourcesFit");
    assert_eq!(beside(web().listening(80), other().listening(80).on("g-0")), "NodePorts");
    assert_eq!(beside(web().spreading("web", keys::HOSTNAME), pod("web-1", 1).on("g-0")), "PodTopologySpread");
    assert_eq!(beside(web().avoiding("db", ZONE), other().on("g-1")), "InterPodAffinity");
    assert_eq!(beside(web(), other().avoiding("web", ZONE).on("g-1")), "InterPodAffinity");
    assert_eq!(beside(web().joining("web", keys::HOSTNAME), pod("web-1", 1).on("g-1")), "InterPodAffinity");
}

#[test]
fn claims_must_be_served() {
    let claiming = |name| Pod { claims: ["data".into()].into(), ..pod(name, 100) };
    let mut case = Case::with([Pod { device_claims: ["gpu".into()].into(), ..claiming("web") }]);
    let claim = Claim { volume: Some("disk".into()), exclusive: true, ..Claim::default() };
    let volume = |zone: &str| {
        Object::Volume(Volume { zones: vec![zone.into()], driver: Some("ebs".into()), ..Volume::default() })
    };
    let slice = |count| {
        let device = |index: i32| Device { name: index.to_string().into(), ..Device::of_driver("gpu") };
        let devices = (0..count).map(|index| (Reach::Node("g-0".into()), device(index).into())).collect();
        Object::DeviceSlice(DeviceSlice { driver: "gpu".into(), devices, ..DeviceSlice::default() })
    };
    let requests = vec![vec![DeviceOption { class: "gpu".into(), count: Some(2), ..DeviceOption::default() }]];
    let devices = DeviceClaim { demand: DeviceDemand { requests, ..DeviceDemand::default() }, allocation: None };
    let class = DeviceClass { selectors: vec!["device.driver == 'gpu'".into()] };
    case.cluster.add_named(Kind::PersistentVolumeClaim, "data", Object::Claim(claim));
    case.cluster.add_named(Kind::PersistentVolume, "disk", volume("a"));
    case.cluster.add_named(Kind::ResourceClaim, "gpu", Object::DeviceClaim(devices));
    case.cluster.add_named(Kind::DeviceClass, "gpu", Object::DeviceClass(class));
    case.cluster.add_named(Kind::ResourceSlice, "gpus", slice(2));

    let with = |kind, name, object| refusal(case.clone(), |case| case.cluster.add_named(kind, name, object));
    assert_eq!(with(Kind::PersistentVolume, "disk", volume("b")), "VolumeBinding");
    assert_eq!(
        with(Kind::CsiNode, "g-0", Object::AttachLimits(AttachLimits(vec![("ebs".into(), 0)]))),
        "NodeVolumeLimits"
    );
    assert_eq!(with(Kind::Pod, "db", Object::Pod(claiming("db").on("g-1"))), "VolumeRestrictions");
    assert_eq!(with(Kind::ResourceSlice, "gpus", slice(1)), "DynamicResources");
}

#[test]
fn room_is_promised_once() {
    let mut case = Case::with([pod("web", 1000), pod("db", 1000)]);
    case.place("web", 4, "g-0");
    assert!(matches!(case.spoilt(|case| case.place("db", 1, "g-0")), Violation::Misfit { .. }));
}

#[test]
fn promised_room_stays() {
    let mut case = Case::with([pod("web", 1000)]);
    case.place("web", 1, "g-0");
    let withdrawn = Violation::RoomWithdrawn { node: "g-0".into() };
    assert_eq!(case.spoilt(|case| case.plan.trial.push(Step::Vacate { node: "g-0".into() })), withdrawn);
    assert_eq!(case.spoilt(|case| case.already_tainted("g-0")), withdrawn);
}

#[test]
fn a_node_is_a_spread_domain_until_it_is_drained() {
    let web = |name, node| pod(name, 100).spreading("web", keys::HOSTNAME).on(node);
    let mut case = Case::with([web("web-0", "g-0"), web("web-2", "g-2")]);
    case.begin_removal("g-0");
    case.place("web-0", 1, "g-1");
    let found = case.spoilt(|case| case.cluster.add_pod(web("web-1", "g-1")));
    assert!(matches!(found, Violation::Misfit { filter: "PodTopologySpread", .. }));
}

#[test]
fn a_pending_pod_and_a_moved_one_cannot_share_a_placement() {
    let mut case = Case::with([pod("web-1", 1000).on("g-0"), pod("web-2", 1000)]);
    case.begin_removal("g-0");
    case.place("web-1", 1, "g-1");
    let promise = PendingPods {
        pods: vec![case.pod("web-2")],
        verdict: PodVerdict::Fits { node: "g-1".into() },
        disagreement: None,
    };
    let found = case.spoilt(|case| case.plan.report.pending.push(promise));
    assert_eq!(found, Violation::NoPlace { pod: key("web-1"), promised: 2, placed: 1 });
}

#[test]
fn each_added_node_is_ordered_and_has_a_hostname_of_its_own() {
    let mut case = Case::with([pod("web", 1000).avoiding("web", keys::HOSTNAME)]);
    case.grow(5);
    for index in 0..2 {
        let place = Step::Place { pod: case.pod("web"), count: 1, on: Place::Added(index), forced: false };
        case.plan.trial.extend([Step::Add { template: case.template() }, place]);
    }
    assert_eq!(case.spoilt(|case| case.grow(4)), Violation::PhantomNodes { group: group_id("g"), added: 2, coming: 1 });
}
