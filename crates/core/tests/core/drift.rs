//! Drift that the simulator cannot make: that of Cluster API, and a difference that new machines have too.

use std::sync::Arc;

use bellows_core::model::*;
use bellows_core::{Action, Config, Memory, Outcome, Snapshot, plan};
use bellows_testkit::model::*;

fn spec(field: &str, value: &str) -> Arc<MachineSpec> {
    Arc::new(MachineSpec { fields: [(field.into(), Field::Text(value.into()))].into(), ..MachineSpec::default() })
}

fn with_drift() -> Config {
    let mut config = Config::default();
    config.policy.drift.enabled = true;
    config
}

#[test]
fn a_difference_that_the_replacement_has_too_drains_no_node_and_is_remembered() {
    let (mut cluster, config) = (Snapshot::default(), with_drift());
    let made = Group { spec: spec("tenancy", "default"), ..group("g", 1, 5) };
    let wanted = |replicas: u32| Group {
        spec: spec("tenancy", "dedicated"),
        replicas,
        generation: replicas.into(),
        ..made.clone()
    };
    cluster.add_running(made.clone(), 1);
    cluster.add_pod(pod("web", 3000).on("g-0"));
    cluster.add_group(wanted(1));
    let (first, mut memory) = plan(&cluster, &config, Memory::default(), NOW);
    assert!(matches!(first.actions[..], [Action::Grow { .. }, ..]));
    memory.record(&first.actions[0], &Outcome::Done, &config, NOW);

    // A webhook puts the old value on every Machine.
    let replacement = Machine { node: Some("g-1".into()), ..machine(&made, "g-1", NOW) };
    cluster.add_node(node(&replacement));
    cluster.add_machine(replacement);
    cluster.add_group(wanted(2));
    for minutes in [5, 6, 7] {
        let now = NOW + std::time::Duration::from_mins(minutes);
        let (later, next) = plan(&cluster, &config, Memory::resume(memory.save(now), now), now);
        assert!(later.actions.iter().all(|action| matches!(action, Action::SoftTaint { .. })), "{:?}", later.actions);
        assert_eq!((later.report.outdated, later.report.stopped_rotations), (vec![], vec![]));
        memory = next;
    }
}

#[test]
fn a_cluster_api_set_drifts_by_its_version_and_instance_type_and_a_deployment_is_left_to_its_rollout() {
    let drifted = |kind| {
        let mut cluster = Snapshot::default();
        let mut made =
            Group { id: ObjectId::new(kind, key("g")), spec: spec("version", "v1.33.0"), ..group("g", 1, 5) };
        made.declared.labels.set(keys::INSTANCE_TYPE[0], "m6i.xlarge");
        cluster.add_running(made.clone(), 1);
        let template = Infrastructure { instance_type: Some("m7i.xlarge".into()), ..Infrastructure::default() };
        cluster.add_named(Kind::InfrastructureTemplate, "new", Object::Infrastructure(template));
        made.declared.infrastructure = Some(key("new"));
        cluster.add_group(Group { spec: spec("version", "v1.34.0"), replicas: 1, ..made });
        let outdated = plan(&cluster, &with_drift(), Memory::default(), NOW).0.report.outdated;
        Vec::from_iter(outdated.iter().flat_map(|node| &node.differences).map(|found| found.field.to_string()))
    };
    assert_eq!(drifted(Kind::CapiMachineSet), ["version", "instanceType"]);
    assert_eq!(drifted(Kind::CapiMachineDeployment), [""; 0]);
}
