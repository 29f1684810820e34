//! Edge cases of spread, namespace selectors and GPU limits.

use bellows_core::model::*;
use bellows_core::{Config, Memory, Plan, Snapshot, check, plan};

use bellows_testkit::model::*;

fn checked_plan(cluster: &Snapshot, config: &Config) -> Plan {
    let (plan, _) = plan(cluster, config, Memory::default(), NOW);
    assert_eq!(check(cluster, config, &plan, NOW), []);
    plan
}

#[test]
fn a_node_stays_if_its_pods_could_not_spread_while_it_drains() {
    let unneeded = |honours_taints| {
        let mut cluster = Snapshot::default();
        cluster.add_running(group("g", 1, 5), 2);
        for index in 0..2 {
            let web = pod(&format!("web-{index}"), 100).spreading("web", keys::HOSTNAME).on(&format!("g-{index}"));
            cluster.add_pod(web.shaped(|shape| shape.spread[0].honours_taints = honours_taints));
        }
        checked_plan(&cluster, &Config::default()).report.groups[0].unneeded
    };
    assert_eq!((unneeded(false), unneeded(true)), (0, 1));
}

#[test]
fn a_namespace_selector_that_only_excludes_selects_all_for_the_pod_being_placed() {
    let avoiding_others = |pod: Pod, app| {
        pod.avoiding(app, keys::HOSTNAME).shaped(|shape| {
            let others = Requirement { key: "team".into(), operator: Operator::NotIn, values: vec!["own".into()] };
            let pods = &mut std::sync::Arc::make_mut(&mut shape.anti_affinity[0]).pods;
            (pods.namespaces, pods.namespace_selector) = (Vec::new(), Some(Selector(vec![others])));
        })
    };
    let scales_up = |bound: Pod, pending| {
        let mut cluster = Snapshot::default();
        cluster.add_running(group("g", 1, 5), 1);
        let namespace = Namespace { labels: [("team", "own")].into_iter().collect(), node_selector: None };
        cluster.add_named(Kind::Namespace, "default", Object::Namespace(namespace));
        cluster.add_pod(bound.on("g-0"));
        cluster.add_pod(pending);
        !checked_plan(&cluster, &Config::default()).actions.is_empty()
    };
    assert!(scales_up(pod("db", 100), avoiding_others(pod("web", 100), "db")));
    assert!(!scales_up(avoiding_others(pod("db", 100), "web"), pod("web", 100)));
}

#[test]
fn a_new_node_counts_toward_the_gpu_limit_before_it_has_its_labels() {
    let scales_up = |max| {
        let (mut cluster, mut config) = (Snapshot::default(), Config::default());
        config.limits.gpus.push(("t4".into(), bellows_core::config::Range { min: 0, max }));
        let mut gpus = Group { replicas: 1, observed_replicas: 1, ..group("g", 0, 5) };
        gpus.declared.nominal.set("nvidia.com/gpu", 1);
        cluster.add_node(node(&machine(&gpus, "g-0", NOW)));
        gpus.declared.labels.set(keys::ACCELERATOR, "t4");
        cluster.add_machine(machine(&gpus, "g-0", NOW));
        cluster.add_group(gpus);
        for name in ["train-0", "train-1"] {
            cluster.add_pod(pod(name, 100).shaped(|shape| shape.requests.set("nvidia.com/gpu", 1)));
        }
        !checked_plan(&cluster, &config).actions.is_empty()
    };
    assert_eq!((scales_up(1), scales_up(2)), (false, true));
}
