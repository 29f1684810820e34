//! The snapshot keeps indexes between passes. Each has to follow every change.

use bellows_core::model::*;
use bellows_core::{Config, Memory, Snapshot, plan};

use bellows_testkit::model::*;

#[test]
fn a_pods_budgets_follow_their_selectors() {
    let (mut cluster, pod) = (Snapshot::default(), pod("web-1", 100));
    let id = |name| ObjectId::new(Kind::PodDisruptionBudget, key(name));
    let budget = |labels: &[&str]| {
        let selector = labels.iter().map(|app| Requirement::equals("app".into(), (*app).into())).collect();
        Object::Budget(Budget { selector: Some(Selector(selector)), allowed: 1, is_short: false })
    };
    let covering =
        |cluster: &Snapshot| cluster.budgets_of(&pod).map(|(key, _)| &*key.name).collect::<Vec<_>>().join(" ");
    cluster.put(id("b"), budget(&["other"]));
    cluster.put(ObjectId::new(Kind::PodDisruptionBudget, ObjectKey::new("elsewhere", "c")), budget(&[]));
    assert_eq!(covering(&cluster), "");
    cluster.put(id("b"), budget(&["web"]));
    assert_eq!(covering(&cluster), "b");
    cluster.put(id("a"), budget(&[]));
    assert_eq!(covering(&cluster), "a b");
    cluster.remove(&id("b"));
    assert_eq!(covering(&cluster), "a");
}

#[test]
fn a_node_keeps_its_pods_and_group_as_nodes_come_and_go() {
    let mut cluster = Snapshot::default();
    cluster.add_running(group("g", 0, 5), 2);
    cluster.add_pod(pod("web-1", 1000).on("g-0"));
    let seen = |cluster: &Snapshot| {
        let nodes = plan(cluster, &Config::default(), Memory::default(), NOW).0.report.nodes;
        nodes
            .iter()
            .map(|node| format!("{} {} {}", node.name, node.group.is_some(), node.utilization.cpu))
            .collect::<Vec<_>>()
    };
    assert_eq!(seen(&cluster), ["g-0 true 0.25", "g-1 true 0"]);

    let (id, first) = (|name| ObjectId::new(Kind::Node, ObjectKey::global(name)), cluster.node("g-0").unwrap().clone());
    cluster.remove(&id("g-0"));
    assert_eq!(seen(&cluster), ["g-1 true 0"]);
    cluster.put(id("a"), Object::Node(Node { name: "a".into(), ..Node::default() }.into()));
    cluster.put(id("g-0"), Object::Node(first.into()));
    assert_eq!(seen(&cluster), ["a false 0", "g-0 true 0.25", "g-1 true 0"]);
}
