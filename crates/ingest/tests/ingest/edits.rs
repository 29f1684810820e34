use bellows_core::Time;
use bellows_core::action::Answer;
use bellows_core::model::{Mark, ProvisioningStage, RemovalNote, keys};
use bellows_ingest::objects::edit;
use serde_json::json;

use crate::{decoded, sample};

const NOW: Time = Time(1_700_000_000_000);
const LATER: Time = Time(1_700_000_600_000);

#[test]
fn a_release_undoes_exactly_what_the_taint_did() {
    for (was_cordoned, cordon, note) in
        [(false, true, RemovalNote::Cordoned), (false, false, RemovalNote::Tainted), (true, true, RemovalNote::Tainted)]
    {
        let mut node = sample("Node", "node-a");
        if was_cordoned {
            node["spec"]["unschedulable"] = json!(true);
        }
        let before = node.clone();
        assert!(edit::taint(&mut node, cordon, NOW) && !edit::taint(&mut node, cordon, LATER));
        let seen = decoded!(Node, node);
        assert_eq!((seen.removal_note, seen.cordoned), (Some(note), cordon));
        assert_eq!(&*seen.taint(keys::DELETION_TAINT).unwrap().value, "1700000000");
        assert!(edit::release(&mut node, true) && !edit::release(&mut node, true));
        assert_eq!(node, before);
    }
}

#[test]
fn a_stock_taint_takes_its_cordon_along_only_on_request() {
    for uncordon in [false, true] {
        let mut node = sample("Node", "node-a");
        node["spec"] =
            json!({ "unschedulable": true, "taints": [{ "key": keys::DELETION_TAINT, "effect": "NoSchedule" }] });
        assert!(edit::release(&mut node, uncordon));
        let seen = decoded!(Node, node);
        assert_eq!((seen.cordoned, seen.taints), (!uncordon, vec![]));
    }
}

#[test]
fn a_soft_taint_keeps_its_time_and_its_neighbours() {
    let mut node = sample("Node", "node-a");
    assert!(edit::soft_taint(&mut node, true, NOW) && !edit::soft_taint(&mut node, true, LATER));
    assert_eq!(
        decoded!(Node, node).taints[1].to_string(),
        format!("{}=1700000000:PreferNoSchedule", keys::CANDIDATE_TAINT)
    );
    assert!(edit::soft_taint(&mut node, false, LATER));
    assert_eq!(node, sample("Node", "node-a"));
}

#[test]
fn only_our_own_mark_is_written_or_removed() {
    for (api_group, keys) in [("machine.openshift.io", 2), ("cluster.x-k8s.io", 1)] {
        let mut machine = sample("Machine", "worker-a");
        machine["apiVersion"] = json!(format!("{api_group}/v1beta1"));
        assert!(edit::mark(&mut machine, NOW) && !edit::mark(&mut machine, LATER));
        assert_eq!(decoded!(Machine, machine).mark, Some(Mark::Ours));
        assert_eq!(machine["metadata"]["annotations"].as_object().unwrap().len(), keys);
        assert!(edit::unmark(&mut machine));
        assert_eq!(decoded!(Machine, machine).mark, None);

        machine["metadata"]["annotations"][format!("{api_group}/delete-machine")] = json!("");
        assert_eq!(decoded!(Machine, machine).mark.is_some(), api_group == "cluster.x-k8s.io");
        machine["metadata"]["annotations"][format!("{api_group}/delete-machine")] = json!("true");
        let before = machine.clone();
        assert!(!edit::mark(&mut machine, NOW) && !edit::unmark(&mut machine));
        assert_eq!((decoded!(Machine, machine).mark, machine), (Some(Mark::Foreign), before));
    }
}

#[test]
fn a_resize_changes_the_replicas_alone() {
    let (mut set, mut expected) = (sample("MachineSet", "worker"), sample("MachineSet", "worker"));
    expected["spec"]["replicas"] = json!(3);
    assert!(edit::replicas(&mut set, 3) && !edit::replicas(&mut set, 3));
    assert_eq!(set, expected);
}

#[test]
fn answers_move_a_request_through_its_stages() {
    let mut request = sample("ProvisioningRequest", "batch");
    request["status"] = json!({ "conditions": [{ "type": "Theirs", "status": "True" }] });
    for (answer, now, changes, stage) in [
        (Answer::CapacityNotFound { retry: true }, NOW, true, ProvisioningStage::Open),
        (Answer::CapacityNotFound { retry: true }, LATER, false, ProvisioningStage::Open),
        (Answer::CapacityFound, NOW, true, ProvisioningStage::Booked(NOW)),
        (Answer::BookingExpired, LATER, true, ProvisioningStage::Closed(NOW)),
        (Answer::Expired, LATER, true, ProvisioningStage::Closed(LATER)),
    ] {
        assert_eq!(edit::answer(&mut request, &answer, now), changes, "{answer}");
        let seen = decoded!(ProvisioningRequest, request);
        assert_eq!((seen.stage, seen.accepted, seen.no_retry), (stage, true, true), "{answer}");
    }
    assert_eq!(request["status"]["conditions"][0], json!({ "type": "Theirs", "status": "True" }));
}
