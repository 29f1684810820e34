//! The manifests of derived groups, and which may be derived.

use bellows_core::Snapshot;
use bellows_core::derived::Offers;
use bellows_core::model::{Derivation, Group, Object};
use bellows_ingest::objects::derive;
use bellows_ingest::settings::policy;
use bellows_testkit::manifests::Edit;
use serde_json::{Value, json};

use crate::{decoded, yaml};

const PROVIDER: &str = "/spec/template/spec/providerSpec/value";

/// As Argo CD, Hive and the provider leave it.
fn lived_in() -> Value {
    yaml("
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: w
  namespace: openshift-machine-api
  uid: '1'
  resourceVersion: '7'
  finalizers: [example.com/hold]
  ownerReferences: [{kind: MachinePool, name: pool}]
  labels: {machine.openshift.io/cluster-api-cluster: c, app.kubernetes.io/instance: infra, hive.openshift.io/managed: 'true'}
  annotations:
    argocd.argoproj.io/tracking-id: infra
    kubectl.kubernetes.io/last-applied-configuration: '{}'
    autoscaling.openshift.io/machineautoscaler: openshift-machine-api/w
    machine.openshift.io/cluster-api-autoscaler-node-group-min-size: '1'
    machine.openshift.io/cluster-api-autoscaler-node-group-max-size: '5'
    machine.openshift.io/vCPU: '4'
    machine.openshift.io/memoryMb: '16384'
    machine.openshift.io/GPU: '0'
    capacity.cluster-autoscaler.kubernetes.io/cpu: '4'
    capacity.cluster-autoscaler.kubernetes.io/labels: kubernetes.io/arch=amd64,node.kubernetes.io/instance-type=m6i.xlarge
spec:
  replicas: 3
  selector: {matchLabels: {machine.openshift.io/cluster-api-cluster: c, machine.openshift.io/cluster-api-machineset: w}}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-cluster: c, machine.openshift.io/cluster-api-machineset: w, app.kubernetes.io/instance: infra}
    spec:
      metadata: {labels: {team: a}}
      providerSpec:
        value: {kind: AWSMachineProviderConfig, instanceType: m6i.xlarge, ami: {id: ami-1}, marketType: OnDemand, capacityReservationId: cr-1}
status: {replicas: 3}
")
}

fn on(provider: &str) -> Value {
    lived_in().spec(json!({ "providerSpec": null })).provider(yaml(provider))
}

fn group(set: &Value) -> Group {
    *decoded!(Group, set)
}

fn derivation(source: &Value, instance_type: &str, spot: bool) -> Derivation {
    Derivation { source: "w".into(), instance_type: instance_type.into(), spot, revision: group(source).revision }
}

fn derived(source: &Value, instance_type: &str, spot: bool) -> Value {
    derive::create(source, &derivation(source, instance_type, spot), 2)
}

#[test]
fn a_copy_has_nothing_that_belongs_to_its_source_alone() {
    let mut set = derived(&lived_in(), "c6i.2xlarge", true);
    set["metadata"]["annotations"].as_object_mut().unwrap().retain(|key, _| !key.starts_with("bellows.dev/"));
    let expected = yaml("
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: w-c6i-2xlarge-spot
  namespace: openshift-machine-api
  labels: {machine.openshift.io/cluster-api-cluster: c, bellows.dev/derived-from: w}
  annotations: {capacity.cluster-autoscaler.kubernetes.io/labels: kubernetes.io/arch=amd64}
spec:
  replicas: 2
  selector:
    matchLabels: &own {machine.openshift.io/cluster-api-cluster: c, machine.openshift.io/cluster-api-machineset: w-c6i-2xlarge-spot}
  template:
    metadata: {labels: *own}
    spec:
      metadata: {labels: {team: a}}
      providerSpec:
        value: {kind: AWSMachineProviderConfig, instanceType: c6i.2xlarge, ami: {id: ami-1}, spotMarketOptions: {}}
");
    assert_eq!(set, expected);
}

#[test]
fn each_cloud_is_asked_for_the_type_and_for_spot_in_its_own_way() {
    for (source, instance_type, spot, expected) in [
        (
            "{kind: AzureMachineProviderSpec, vmSize: Standard_D4s_v5, capacityReservationGroupID: x}",
            "Standard_E8s_v5",
            true,
            "{kind: AzureMachineProviderSpec, vmSize: Standard_E8s_v5, spotVMOptions: {}}",
        ),
        (
            "{kind: GCPMachineProviderSpec, machineType: n2-standard-4, restartPolicy: Always, onHostMaintenance: Migrate}",
            "n2-highmem-8",
            true,
            "{kind: GCPMachineProviderSpec, machineType: n2-highmem-8, preemptible: true, onHostMaintenance: Terminate}",
        ),
        (
            "{kind: GCPMachineProviderSpec, machineType: n2-standard-4, provisioningModel: Spot, onHostMaintenance: Terminate}",
            "e2-standard-8",
            false,
            "{kind: GCPMachineProviderSpec, machineType: e2-standard-8}",
        ),
        (
            "{kind: AWSMachineProviderConfig, instanceType: m6i.xlarge, marketType: Spot, spotMarketOptions: {maxPrice: '0.1'}}",
            "m6i.xlarge",
            false,
            "{kind: AWSMachineProviderConfig, instanceType: m6i.xlarge}",
        ),
    ] {
        assert_eq!(derived(&on(source), instance_type, spot).pointer(PROVIDER), Some(&yaml(expected)));
    }
}

#[test]
fn an_update_follows_the_source_and_never_reverts_a_newer_boot_image() {
    let image = |id: &str| json!({ "ami": { "id": id } });
    let follow =
        |set: &mut Value, source: &Value| derive::update(set, source, &derivation(source, "c6i.2xlarge", false));
    let mut set = derived(&lived_in(), "c6i.2xlarge", false).annotated("machine.openshift.io/vCPU", "8");
    assert!(!follow(&mut set, &lived_in().patched(json!({ "spec": { "replicas": 9 } }))));

    let source = lived_in().labelled("team", "b").provider(image("ami-2"));
    assert!(follow(&mut set, &source));
    assert_eq!(set, derived(&source, "c6i.2xlarge", false).annotated("machine.openshift.io/vCPU", "8"));

    // The machine-config-operator reaches the derived set first, and the source is edited meanwhile.
    set = set.provider(image("ami-3"));
    assert!(follow(&mut set, &source.labelled("team", "c")));
    assert_eq!(set.pointer(PROVIDER).unwrap()["ami"]["id"], "ami-3");
    assert_eq!(set["spec"]["template"]["spec"]["metadata"]["labels"]["team"], "c");
}

#[test]
fn somebody_s_copy_of_a_derived_set_is_not_ours() {
    let set = derived(&lived_in(), "c6i.2xlarge", false);
    assert!(group(&set).derivation.is_some());
    assert!(group(&set.patched(json!({ "metadata": { "name": "mine" } }))).derivation.is_none());
}

/// The names of the groups that may be derived, and then the refusals.
fn offers(source: &Value, instance_types: &str) -> Vec<String> {
    let (mut snapshot, source) = (Snapshot::default(), group(source));
    snapshot.put(source.id.clone(), Object::Group(Box::new(source)));
    let rules = policy::parse(&format!("derivedGroups: [{{like: w, instanceTypes: [{instance_types}]}}]")).unwrap();
    let Offers { groups, problems } = Offers::of(&snapshot, &rules.derived_groups);
    groups
        .iter()
        .map(|offer| offer.group.id.key.name.to_string())
        .chain(problems.iter().map(ToString::to_string))
        .collect()
}

#[test]
fn a_pattern_leaves_out_what_cannot_boot_and_a_name_is_refused_with_the_reason() {
    assert_eq!(offers(&lived_in(), "'c7g.xlarge*', 'c7i.xlarge*', M6I.XLARGE"), ["w-c7i-xlarge"]);
    let persistent = "{kind: GCPMachineProviderSpec, machineType: n2-standard-4, disks: [{type: pd-ssd, boot: true}]}";
    let premium = "{kind: AzureMachineProviderSpec, vmSize: Standard_D4s_v5, osDisk: {managedDisk: {storageAccountType: Premium_LRS}}}";
    for (source, instance_type, why) in [
        (lived_in(), "m7g.xlarge", "its boot image is for amd64"),
        (lived_in(), "n2-standard-4", "that is a type of GCP"),
        (on(persistent), "n4-standard-4", "disk"),
        (on(premium), "Standard_D4_v5", "disk"),
        (
            on("{kind: VSphereMachineProviderSpec, numCPUs: 4, memoryMiB: 16384}"),
            "m6i.xlarge",
            "only on AWS, Azure and GCP",
        ),
        (lived_in().patched(json!({ "metadata": { "annotations": null } })), "c6i.xlarge", "it is not autoscaled"),
    ] {
        let found = offers(&source, instance_type);
        assert!(found.len() == 1 && found[0].contains(why), "{instance_type}: {found:?}");
    }
}

#[test]
fn an_unknown_type_is_an_error_that_names_it() {
    for written in ["m6i.5xlarge", "m6i-xlarge", "zz9.*", "Standard_D5s_v5", "n2-standard-3"] {
        let error = policy::parse(&format!("derivedGroups: [{{like: w, instanceTypes: ['{written}']}}]"))
            .unwrap_err()
            .to_string();
        assert!(error.contains("derivedGroups[0].instanceTypes") && error.contains(written), "{error}");
    }
}
