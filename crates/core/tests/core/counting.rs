//! What counts as room, and toward the limits, while the watches lag or an object is unreadable.

use std::time::Duration;

use bellows_core::model::*;
use bellows_core::{Action, Config, Memory, Snapshot, plan};

use bellows_testkit::model::*;

#[test]
fn an_order_that_is_still_under_way_is_not_taken_for_lost() {
    let (mut cluster, config) = (Snapshot::default(), Config::default());
    cluster.add_group(group("g", 0, 5));
    cluster.add_pod(pod("web-0", 3000));
    let (first, mut memory) = plan(&cluster, &config, Memory::default(), NOW);
    let later = NOW + Duration::from_mins(2);
    assert!(grows(&plan(&cluster, &config, memory.clone(), later).0.actions));
    memory.keep_waiting(&first.actions[0], later);
    assert_eq!(plan(&cluster, &config, memory, later).0.actions, []);
}

#[test]
fn a_booting_machine_of_no_known_group_counts_as_large_as_a_node_of_its_type() {
    assert_a_stray_counts_four_cores(Snapshot::default(), Some("large"));
}

#[test]
fn a_booting_machine_of_an_unreadable_group_counts_as_the_largest_node_if_it_names_no_type() {
    let mut cluster = Snapshot::default();
    cluster.put(group("unreadable", 0, 5).id, Object::Unreadable("bad".into()));
    assert_a_stray_counts_four_cores(cluster, None);
}

fn assert_a_stray_counts_four_cores(mut cluster: Snapshot, instance_type: Option<&str>) {
    let mut known = group("g", 0, 5);
    known.declared.labels.set(keys::INSTANCE_TYPE[0], "large");
    let declared = DeclaredNode { instance_type: instance_type.map(Into::into), ..DeclaredNode::default() };
    cluster.add_machine(Machine { declared, ..machine(&group("unreadable", 0, 5), "unreadable-0", NOW) });
    cluster.add_running(known, 1);
    cluster.add_pod(pod("web-0", 3000).on("g-0"));
    cluster.add_pod(pod("web-1", 3000));
    let orders = |cores| {
        let mut config = Config::default();
        config.limits.cores.max = cores;
        grows(&plan(&cluster, &config, Memory::default(), NOW).0.actions)
    };
    assert_eq!((orders(11), orders(12)), (false, true));
}

#[test]
fn a_node_whose_taint_was_lifted_is_room_at_once() {
    let (mut cluster, mut config) = (Snapshot::default(), Config::default());
    config.scale_down.unneeded_time = Duration::ZERO;
    cluster.add_running(group("g", 0, 5), 1);
    let (first, memory) = plan(&cluster, &config, Memory::default(), NOW);
    assert!(first.actions.iter().any(|action| matches!(action, Action::Taint { .. })), "{:?}", first.actions);
    // The removal is given up before the watch shows its taint.
    cluster.add_pod(pod("early-0", 10).on("g-0"));
    let (_, memory) = plan(&cluster, &config, memory, NOW);
    let clean = cluster.node("g-0").unwrap().clone();
    cluster.add_node(Node { taints: vec![taint(keys::DELETION_TAINT)], ..clean.clone() });
    let (_, memory) = plan(&cluster, &config, memory, NOW);
    cluster.add_node(clean);
    cluster.add_pod(pod("web-0", 3000));
    assert!(!grows(&plan(&cluster, &config, memory, NOW).0.actions));
}
