use bellows_core::report::Limit;

use super::*;

#[test]
fn a_group_stays_within_its_bounds() {
    let (mut case, group) = (Case::with([]), group_id("g"));
    case.grow(5);
    assert_eq!(case.spoilt(|case| case.grow(6)), Violation::OverMaximum { group: group.clone(), size: 6, max: 5 });

    let mut case = Case::with([]);
    ["g-0", "g-1", "g-2"].into_iter().for_each(|node| case.already_tainted(node));
    case.shrink(1, &["g-0", "g-1"]);
    let found = case.spoilt(|case| case.shrink(0, &["g-0", "g-1", "g-2"]));
    assert_eq!(found, Violation::UnderMinimum { group, size: 0, min: 1 });
}

#[test]
fn removals_under_way_count_against_the_minimum() {
    let mut case = Case::with([]);
    case.already_tainted("g-0");
    case.begin_removal("g-1");
    let found = case.spoilt(|case| case.begin_removal("g-2"));
    assert_eq!(found, Violation::UnderMinimum { group: group_id("g"), size: 0, min: 1 });
}

#[test]
fn a_resize_names_what_was_read() {
    let mut case = Case::with([]);
    case.grow(4);
    assert_eq!(
        case.spoilt(|case| case.edit_group(|group| group.generation += 1)),
        Violation::NotAsRead { object: key("g") }
    );
    assert_eq!(
        case.spoilt(|case| case.plan.actions.extend_from_within(..)),
        Violation::ResizedTwice { group: group_id("g") }
    );
    assert_eq!(
        case.spoilt(|case| _ = case.cluster.set_synced(Kind::Machine, false)),
        Violation::Unsynced { kind: Kind::Machine }
    );
}

#[test]
fn booting_machines_count_against_every_limit() {
    let mut booting = Group { replicas: 1, ..group("h", 0, 5) };
    booting.declared.labels.set(keys::ACCELERATOR, "t4");
    booting.declared.nominal.set("nvidia.com/gpu", 1);
    let past = |limit: fn(&mut Config)| {
        let mut case = Case::with([]);
        case.edit_node("g-0", |node| {
            node.labels.set(keys::ACCELERATOR, "t4");
            node.allocatable.set("nvidia.com/gpu", 1);
        });
        limit(&mut case.config);
        case.grow(4);
        match case.spoilt(|case| case.cluster.add_group(booting.clone())) {
            Violation::PastLimit { limit, total, .. } => (limit, total),
            other => panic!("{other}"),
        }
    };
    assert_eq!(past(|config| config.limits.max_nodes = Some(4)), (Limit::Nodes, 5));
    assert_eq!(past(|config| config.limits.cores.max = 16), (Limit::Cores, 20));
    assert_eq!(past(|config| config.limits.memory.max = 64 * GIB), (Limit::Memory, 80 * GIB));
    let gpus = past(|config| config.limits.gpus.push(("t4".into(), bellows_core::config::Range { min: 0, max: 2 })));
    assert_eq!(gpus, (Limit::Gpu { accelerator: "t4".into() }, 3));
}

#[test]
fn the_cluster_keeps_its_minimum() {
    let mut case = Case::with([]);
    case.config.limits.cores.min = 8;
    case.begin_removal("g-0");
    assert_eq!(
        case.spoilt(|case| case.begin_removal("g-1")),
        Violation::PastLimit { limit: Limit::Cores, total: 4, bound: 8 }
    );
}
