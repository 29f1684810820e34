use super::*;

/// The plan begins to remove `g-0`, whose pod `web-1` has room on `g-1`.
fn removal() -> Case {
    let mut case = Case::with([pod("web-1", 100).on("g-0")]);
    case.begin_removal("g-0");
    case.place("web-1", 1, "g-1");
    case
}

/// The plan deletes the machine `g-0`, whose node is tainted and empty.
fn deletion() -> Case {
    let mut case = Case::with([]);
    case.already_tainted("g-0");
    case.shrink(2, &["g-0"]);
    case
}

fn evict(case: &mut Case, pod: &str) {
    case.plan.actions.push(Action::Evict {
        pod: (&*case.pod(pod)).into(),
        node: "g-0".into(),
        grace_seconds: 30,
        daemon: false,
    });
    case.place(pod, 1, "g-1");
}

fn start_rollout(case: &mut Case) {
    for (name, revision) in [("old", 1), ("new", 2)] {
        case.cluster.add_group(Group { parent: Some((group_id("g"), revision)), ..group(name, 0, 0) });
    }
    case.edit_machine("g-2", |machine| machine.owner = Some(group_id("old")));
}

#[test]
fn a_moved_pod_needs_a_place() {
    assert_eq!(
        removal().spoilt(|case| _ = case.plan.trial.pop()),
        Violation::NoPlace { pod: key("web-1"), promised: 1, placed: 0 }
    );
}

#[test]
fn blockers_keep_a_node() {
    let spoilers: [fn(&mut Case); 6] = [
        |case| case.config.scale_down.enabled = false,
        |case| case.edit_node("g-0", |node| node.scale_down_disabled = true),
        |case| case.edit_group(|group| group.scaling = Scaling::Manual),
        start_rollout,
        |case| case.cluster.add(ObjectId::new(Kind::Node, ObjectKey::global("g-0")), Object::Unreadable("bad".into())),
        |case| {
            case.cluster.add_pod(pod("web-1", 100).on("g-0").with_attributes(|pod| pod.unreadable = Some("bad".into())))
        },
    ];
    for spoil in spoilers {
        assert!(matches!(removal().spoilt(spoil), Violation::NodeKept { .. }));
    }
    let found = removal().spoilt(|case| _ = case.cluster.set_synced(Kind::PodDisruptionBudget, false));
    assert_eq!(found, Violation::Unsynced { kind: Kind::PodDisruptionBudget });
}

#[test]
fn blocking_pods_keep_a_node() {
    let blockers: [fn(&mut PodAttributes); 6] = [
        |pod| pod.safe_to_evict = Some(SafeToEvict::No),
        |pod| pod.safe_to_evict = Some(SafeToEvict::OnCompletion),
        |pod| pod.controller = None,
        |pod| pod.controller = Some(Controller { kind: "Job".into(), name: "gone".into() }),
        |pod| pod.local_volume = Some("scratch".into()),
        |pod| pod.scheduler = Some("other".into()),
    ];
    for blocker in blockers {
        let found = removal().spoilt(|case| case.cluster.add_pod(pod("web-1", 100).on("g-0").with_attributes(blocker)));
        assert!(matches!(found, Violation::PodBlocked { .. }), "{found}");
    }
}

#[test]
fn a_budget_holds_back_removals() {
    let over = |disruptions, allowed| Violation::OverBudget { budget: key("web"), disruptions, allowed };
    let mut case = removal();
    case.cluster.add_budget("web", 1);
    assert_eq!(case.spoilt(|case| case.cluster.add_budget("web", 0)), over(1, 0));
    let found = case.spoilt(|case| {
        case.cluster.add_pod(pod("web-2", 100).on("g-2"));
        case.begin_removal("g-2");
        case.place("web-2", 1, "g-1");
    });
    assert_eq!(found, over(2, 1));
}

#[test]
fn evictions_need_the_taint_and_the_budget() {
    let mut case = Case::with([pod("web-1", 100).on("g-0"), pod("web-2", 100).on("g-0")]);
    case.cluster.add_budget("web", 1);
    case.already_tainted("g-0");
    evict(&mut case, "web-1");
    assert!(matches!(case.spoilt(|case| evict(case, "web-2")), Violation::OverBudget { disruptions: 2, .. }));
    assert!(matches!(
        case.spoilt(|case| case.edit_node("g-0", |node| node.taints.clear())),
        Violation::PodBlocked { .. }
    ));
    let recreated = Pod { uid: "other".into(), ..pod("web-1", 100).on("g-0") };
    assert_eq!(case.spoilt(|case| case.cluster.add_pod(recreated)), Violation::NotAsRead { object: key("web-1") });
}

#[test]
fn only_the_chosen_machine_goes() {
    let spoilers: [fn(&mut Case); 6] = [
        |case| case.shrink(1, &["g-0"]),
        |case| case.edit_machine("g-0", |machine| machine.deleting = true),
        |case| case.edit_machine("g-1", |machine| machine.deleting = true),
        |case| case.edit_machine("g-1", |machine| machine.mark = Some(Mark::Foreign)),
        |case| {
            let problem = MachineProblem { kind: ProblemKind::Failed, message: "quota".into(), since: NOW };
            case.edit_machine("g-1", |machine| machine.problem = Some(problem));
        },
        start_rollout,
    ];
    for spoil in spoilers {
        assert!(matches!(deletion().spoilt(spoil), Violation::WrongMachine { .. }));
    }
}

#[test]
fn a_machine_goes_only_tainted_and_drained() {
    assert_eq!(
        deletion().spoilt(|case| case.cluster.add_pod(pod("web", 1).on("g-0"))),
        Violation::Undrained { pod: key("web") }
    );
    assert!(matches!(
        deletion().spoilt(|case| case.edit_node("g-0", |node| node.taints.clear())),
        Violation::NodeKept { .. }
    ));
}

#[test]
fn only_our_own_mark_is_taken_off() {
    let (mut case, machine) = (Case::with([]), ObjectId::new(Kind::Machine, key("g-0")));
    case.edit_machine("g-0", |machine| machine.mark = Some(Mark::Ours));
    case.plan.actions.push(Action::Unmark { machine: machine.clone(), uid: "g-0".into(), group: None });
    let found = case.spoilt(|case| case.edit_machine("g-0", |machine| machine.mark = Some(Mark::Foreign)));
    assert_eq!(found, Violation::ForeignMark { machine });
}
