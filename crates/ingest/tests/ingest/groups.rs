use std::time::Duration;

use bellows_core::model::*;
use bellows_ingest::objects::TemplateKind;
use bellows_ingest::settings::flags::Settings;
use serde_json::{Value, json};

use crate::{decoded, sample, yaml};

const MIN: &str = "machine.openshift.io/cluster-api-autoscaler-node-group-min-size";
const MAX: &str = "machine.openshift.io/cluster-api-autoscaler-node-group-max-size";

fn annotated(pairs: &[(&str, &str)]) -> Box<Group> {
    let mut set = sample("MachineSet", "worker");
    for (key, value) in pairs {
        set["metadata"]["annotations"][key.replace("cap/", "capacity.cluster-autoscaler.kubernetes.io/")] =
            json!(value);
    }
    decoded!(Group, set)
}

#[test]
fn a_machine_set_declares_its_node() {
    let group = annotated(&[]);
    assert_eq!((group.generation, &group.scaling), (7, &Scaling::Auto(Bounds { min: 1, max: 4 })));
    assert_eq!((group.replicas_manager, group.warnings), (Some("argocd".into()), vec![]));
    let node = group.declared;
    assert_eq!((node.nominal.cores(), node.nominal.memory, node.nominal.gpus()), (4, 16 * GIB, 1));
    assert_eq!((node.zone, node.root_disk), (Some("us-east-1a".into()), Some(120 * GIB)));
    assert_eq!(node.labels, Labels::from_iter([("pool", "shop"), ("kubernetes.io/arch", "arm64")]));
}

#[test]
fn each_cloud_names_its_zone_in_its_own_way() {
    for (spec, zone, is_spot) in [
        ("{kind: AzureMachineProviderSpec, vmSize: D4, location: eastus, zone: '2'}", Some("eastus-2"), false),
        ("{kind: GCPMachineProviderSpec, zone: us-west1-a, preemptible: true}", Some("us-west1-a"), true),
        ("{kind: OpenstackProviderSpec, availabilityZone: nova}", Some("nova"), false),
        ("{instanceType: m5, placement: {availabilityZone: xxxxxxxxxx}, spotMarketOptions: {}}", None, true),
    ] {
        let mut set = sample("MachineSet", "worker");
        set["spec"]["template"]["spec"]["providerSpec"]["value"] = yaml(spec);
        let node = decoded!(Group, set).declared;
        assert_eq!(
            (node.zone.as_deref(), node.labels.has("machine.openshift.io/interruptible-instance")),
            (zone, is_spot)
        );
    }
}

#[test]
fn bad_bounds_make_the_group_invalid_and_name_the_annotation() {
    for (key, value, blamed) in [(MIN, "one", MIN), (MAX, "-1", MAX), (MIN, "5", MAX), (MAX, "", MAX)] {
        let Scaling::Invalid(why) = annotated(&[(key, value)]).scaling else { panic!("{key}={value} passed") };
        assert!(why.contains(blamed), "{why}");
    }
    assert_eq!(annotated(&[(MIN, "0"), (MAX, "0")]).scaling, Scaling::Manual);
}

#[test]
fn only_true_keeps_booting_machines_and_any_other_word_is_a_warning() {
    for (value, keeps, warnings) in [("true", true, 0), ("false", false, 0), ("yes", false, 1)] {
        let group = annotated(&[("bellows.dev/keep-booting-machines", value)]);
        assert_eq!((group.options.keeps_booting_machines, group.warnings.len()), (keeps, warnings), "{value}");
    }
}

#[test]
fn any_other_bad_annotation_is_a_warning() {
    let group = annotated(&[
        ("cap/memory", "16GB"),
        ("cap/cpu", "7500m"),
        ("cap/taints", "dedicated=all:NoSchedule, gpu:NoExecute,oops"),
        ("cap/csi-driver", "ebs=25,efs=0"),
        ("machine.openshift.io/autoscaling-options-scaledownunneededtime", "2M"),
        ("machine.openshift.io/autoscaling-options-scaledownutilizationthreshold", "NaN"),
    ]);
    assert!(matches!(group.scaling, Scaling::Auto(_)));
    assert_eq!((group.declared.nominal.milli_cpu, group.declared.nominal.memory), (7500, 0));
    let taints: Vec<_> = group.declared.taints.iter().map(Taint::to_string).collect();
    assert_eq!(taints, ["dedicated=all:NoSchedule", "gpu:NoExecute"]);
    assert_eq!(group.declared.attach_limits, [("ebs".into(), 25)]);
    assert_eq!(group.options, GroupOptions { unneeded_time: Some(Duration::from_secs(120)), ..Default::default() });
    let [memory, taint, threshold] = &group.warnings[..] else { panic!("{:?}", group.warnings) };
    assert!(memory.contains("/memory: \"16GB\"") && taint.contains("\"oops\"") && threshold.contains("threshold"));
}

#[test]
fn a_group_that_is_paused_or_changing_api_is_not_scaled() {
    for (mut group, [outer, inner], value) in [
        (sample("MachineSet", "worker"), ["spec", "authoritativeAPI"], json!("ClusterAPI")),
        (sample("MachineSet", "worker"), ["status", "authoritativeAPI"], json!("Migrating")),
        (sample("MachineDeployment", "pool"), ["spec", "paused"], json!(true)),
    ] {
        group[outer][inner] = value;
        assert_eq!(decoded!(Group, group).scaling, Scaling::Paused);
    }
}

#[test]
fn a_cluster_api_group_leads_to_its_template() {
    let mut manifest = sample("MachineDeployment", "pool");
    let node = decoded!(Group, manifest).declared;
    assert_eq!((node.zone, node.infrastructure), (Some("zone-b".into()), Some(ObjectKey::new("fleet", "small"))));
    assert_eq!(node.labels, Labels::from_iter([(keys::WORKER_ROLE, ""), ("a.node.cluster.x-k8s.io/pool", "blue")]));
    assert_eq!(TemplateKind::of(&manifest).map(|of| (of.kind, of.version)), Some(("DevMachineTemplate".into(), None)));
    let template = decoded!(Infrastructure, sample("DevMachineTemplate", "small"));
    assert_eq!((template.capacity.cores(), template.labels), (2, Labels::from_iter([(keys::ARCH[0], "arm64")])));

    manifest["kind"] = json!("MachineSet");
    manifest["metadata"]["ownerReferences"] = json!([{ "kind": "MachineDeployment", "name": "above" }]);
    manifest["metadata"]["annotations"]["machinedeployment.clusters.x-k8s.io/revision"] = json!("3");
    let set = decoded!(Group, manifest);
    let parent = ObjectId::new(Kind::CapiMachineDeployment, ObjectKey::new("fleet", "above"));
    assert_eq!((set.scaling, set.parent), (Scaling::Manual, Some((parent, 3))));
}

#[test]
fn the_provider_and_discovery_choose_the_groups() {
    let scales = |provider: &str, specs: &[&str], group: &Value| {
        let specs = specs.iter().map(|spec| format!("--node-group-auto-discovery=clusterapi:{spec}"));
        let decoder = Settings::parse(specs.chain([format!("--cloud-provider={provider}")])).unwrap().decoder();
        matches!(decoder.decode_value(group).unwrap().object, Some(Object::Group(g)) if g.scaling != Scaling::Manual)
    };
    let (set, pool) = (sample("MachineSet", "worker"), sample("MachineDeployment", "pool"));
    assert!(scales("openshift", &["namespace=other"], &set) && !scales("clusterapi", &[], &set));
    assert!(scales("clusterapi", &[], &pool) && !scales("openshift", &[], &pool));
    assert!(scales("clusterapi", &["namespace=other", "clusterName=prod,team=blue"], &pool));
    assert!(!scales("clusterapi", &["namespace=fleet,team=red"], &pool));
}

#[test]
fn a_machines_problem_is_told_in_the_providers_words() {
    let refused = "reason: MachineCreationFailed, status: 'False', message: why";
    let no_stock = format!("{{providerStatus: {{conditions: [{{type: MachineCreation, {refused}}}]}}}}");
    for (api, status, kind) in [
        ("machine.openshift.io/v1beta1", "{phase: Failed, errorMessage: why}", Some(ProblemKind::Failed)),
        ("machine.openshift.io/v1beta1", "{phase: Provisioning, errorMessage: why}", Some(ProblemKind::Erring)),
        ("machine.openshift.io/v1beta1", &no_stock, Some(ProblemKind::NoInstance)),
        ("machine.openshift.io/v1beta1", &no_stock.replacen('{', "{nodeRef: {name: a}, ", 1), None),
        ("cluster.x-k8s.io/v1beta1", "{failureMessage: why}", Some(ProblemKind::Failed)),
        ("cluster.x-k8s.io/v1beta2", "{deprecated: {v1beta1: {failureMessage: why}}}", Some(ProblemKind::Failed)),
        (
            "cluster.x-k8s.io/v1beta2",
            &format!("{{conditions: [{{type: InfrastructureReady, {refused}}}]}}"),
            Some(ProblemKind::NoInstance),
        ),
        (
            "cluster.x-k8s.io/v1beta2",
            "{conditions: [{type: InfrastructureReady, status: 'False', reason: NotReady}]}",
            None,
        ),
    ] {
        let machine =
            json!({ "apiVersion": api, "kind": "Machine", "metadata": { "name": "m" }, "status": yaml(status) });
        let problem = decoded!(Machine, machine).problem.map(|problem| (problem.kind, problem.message));
        assert_eq!(problem, kind.map(|kind| (kind, "why".into())), "{status}");
    }
}
