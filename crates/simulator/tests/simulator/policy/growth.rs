//! Which nodes are added, and which moves made, while the load changes.

use bellows_core::model::keys::ZONE;
use bellows_core::report::ChoiceReason;
use bellows_testkit::day::{Service, cluster};
use bellows_testkit::machine_types::{MachineType, Prices};

use super::*;

/// Every type in each zone, OpenShift's DaemonSets, and a service of 1 CPU and 3Gi a pod.
fn offered(zones: &[&str], rules: Value) -> Vec<Value> {
    let web = deployment("web", 0, "1").asking(json!({ "cpu": "1", "memory": "3Gi" }));
    [cluster(&MachineType::all(Prices::List), zones, rules), vec![web]].concat()
}

fn with_daemons(manifests: Vec<Value>) -> Case {
    case(manifests).with(json!({ "platformDaemonSets": true }))
}

/// From 45 pods, which fill three of the largest nodes, to 135 in three hours.
fn rising(manifests: Vec<Value>) -> Case {
    let ramp = json!({ "from": 45, "to": 135, "every": "2m" });
    with_daemons(manifests).with(json!({ "load": [{ "workload": "web", "until": "3h", "ramp": ramp }] }))
}

/// The groups that grew after so many minutes.
fn grown_after(played: &Played, minutes: f64) -> Vec<String> {
    let group = |(at, action): (f64, &Action)| match action {
        Action::Grow { resize, .. } if at > minutes * 60.0 => Some(resize.group.key.name.to_string()),
        _ => None,
    };
    played.actions().filter_map(group).collect()
}

#[test]
fn a_rising_load_gets_large_nodes_of_its_own_shape_and_the_reason_has_numbers() {
    let played = rising(offered(&["a"], json!({}))).play("3h");
    assert_eq!(grown_after(&played, 30.0), ["m6i-4xlarge-a"; 5]);
    let choices = played.actions().filter_map(|(_, action)| match action {
        Action::Grow { purpose, .. } => purpose.choice(),
        _ => None,
    });
    let last = choices.last().unwrap();
    assert!(matches!(last.reason, ChoiceReason::Growth { is_rise: true, .. }));
    let words = ["m6i.4xlarge at 0.768 an hour was chosen over c6i.xlarge at 0.170", "in 1h36m", "14.1 cores at 0.054"];
    assert_says(last, &words);
}

#[test]
fn a_named_expander_takes_no_notice_of_the_rise() {
    for expander in ["least-waste", "price"] {
        let played = rising(offered(&["a"], json!({}))).flags(&format!("--expander={expander}")).play("2h");
        let grown = grown_after(&played, 30.0);
        assert!(grown.len() > 10 && grown.iter().all(|group| group.contains("i-xlarge")), "{grown:?}");
    }
}

#[test]
fn one_more_pod_in_a_still_cluster_gets_a_small_node_however_large_the_cluster() {
    for pods in [15, 150] {
        let steps = with_daemons(offered(&["a"], json!({}))).at("0s", json!({ "scale": { "web": pods } }));
        let played = steps.at("1h", json!({ "scale": { "web": pods + 1 } })).play("70m");
        assert_eq!(grown_after(&played, 30.0), ["c6i-xlarge-a"], "{pods}");
    }
}

#[test]
fn pods_that_spread_get_large_nodes_in_zones_that_stay_balanced() {
    let spread = json!([{
        "maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": { "matchLabels": { "app": "web" } },
    }]);
    let mut manifests = offered(&["a", "b", "c"], json!({}));
    let web = manifests.pop().unwrap().spec(json!({ "topologySpreadConstraints": spread }));
    let played = rising([manifests, vec![web]].concat()).play("190m");
    assert!(grown_after(&played, 60.0).iter().all(|group| group.starts_with("m6i-4xlarge")));
    let cores = |zone: &str| {
        let nodes = played.last().nodes.iter().filter(|node| node.label(ZONE).unwrap().ends_with(zone));
        nodes.map(|node| node.capacity.cores()).sum::<i64>()
    };
    let cores = ["a", "b", "c"].map(cores);
    assert!(cores.iter().max().unwrap() - cores.iter().min().unwrap() <= 16, "{cores:?}");
    assert_eq!(played.pending(), 0);
}

#[test]
fn a_day_costs_less_by_default_than_with_least_waste_and_less_again_with_steering() {
    let services = Service::seeded(1, 8, 30);
    let load: Vec<_> = services.iter().map(|service| service.load(86_400, 600)).collect();
    let day = |rules, flags| {
        let manifests = [offered(&["a"], rules), services.iter().map(|service| service.deployment(0)).collect()];
        let scenario = with_daemons(manifests.concat()).with(json!({ "load": load })).flags(flags).read("24h");
        scenario.unwrap().play(Default::default()).unwrap().summary
    };
    let (least_waste, default) = (day(json!({}), "--expander=least-waste"), day(json!({}), ""));
    let steered = day(json!({ "steering": { "enabled": true } }), "");
    assert!(default.cost < least_waste.cost * 0.9 && steered.cost < default.cost * 0.97);
    assert!(steered.evictions < default.evictions);
}

#[test]
fn consolidation_waits_while_the_load_moves_and_acts_once_it_is_still() {
    let mut manifests = oversized("consolidation: {enabled: true}");
    manifests.extend([
        group("other", 0, 9, 0).labelled("pool", "other"),
        deployment("batch", 0, "1").selecting("pool", "other"),
    ]);
    let load = json!([{ "workload": "batch", "until": "3h", "ramp": { "from": 0, "to": 32 } }]);
    let late = case(manifests).flags("--scale-down-enabled=false").with(json!({ "load": load }));
    let played = late.at("2h", json!({ "flags": ["--scale-down-enabled=true"] })).play("12h");
    assert!(eviction_times(&played)[0] > seconds("3h"), "{:?}", eviction_times(&played));
    assert_eq!(played.sizes("large"), [0]);
}
