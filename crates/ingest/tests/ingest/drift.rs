//! What counts as a difference between a Machine and its template.

use bellows_core::policy::Drift;
use bellows_ingest::dump;
use bellows_ingest::settings::policy;
use bellows_platform::new_machine;
use bellows_testkit::manifests::{Edit, machine_set};
use serde_json::{Value, json};

use crate::decoded;

fn set(provider: &Value) -> Value {
    machine_set("g", 1).spec(json!({ "providerSpec": null })).provider(provider.clone())
}

fn differences(made_from: &Value, template: &Value, drift: &Drift) -> Vec<String> {
    let (machine, group) = (decoded!(Machine, new_machine(made_from, "m")), decoded!(Group, template));
    machine.spec.differences(&group.spec).iter().filter(|it| drift.counts(it)).map(ToString::to_string).collect()
}

/// With these patches of the machine's providerSpec and of the template's.
fn drift(base: &Value, machine: Value, template: Value) -> Vec<String> {
    differences(&set(base).provider(machine), &set(base).provider(template), &Drift::default())
}

fn aws() -> Value {
    json!({
        "kind": "AWSMachineProviderConfig", "instanceType": "m6i.xlarge", "ami": { "id": "ami-1" },
        "blockDevices": [{ "ebs": { "volumeSize": 120, "encrypted": true } }],
        "securityGroups": [{ "id": "sg-1" }, { "id": "sg-2" }], "userDataSecret": { "name": "worker-user-data" },
    })
}

fn azure() -> Value {
    json!({ "kind": "AzureMachineProviderSpec", "vmSize": "Standard_D4s_v5", "image": { "resourceID": "/a" } })
}

fn gcp() -> Value {
    json!({ "kind": "GCPMachineProviderSpec", "machineType": "n2-standard-4", "disks": [{ "boot": true, "image": "a" }] })
}

fn vsphere() -> Value {
    json!({ "kind": "VSphereMachineProviderSpec", "numCPUs": 4, "template": "rhcos-1" })
}

#[test]
fn what_webhooks_fill_in_and_upgrades_rewrite_is_no_drift() {
    let secrets = json!({ "credentialsSecret": { "name": "cloud" }, "metadata": { "creationTimestamp": null } });
    let managed = json!({ "userDataSecret": { "name": "worker-user-data-managed" }, "apiVersion": "v2" });
    let unset =
        json!({ "capacityReservationId": "", "metadataServiceOptions": {}, "deviceIndex": 0, "publicIp": false });
    let cases = [
        (aws(), json!({ "placement": { "region": "us-east-1" } }), json!({ "ami": { "id": "ami-2" } })),
        (aws(), json!({}), unset),
        (aws(), json!({}), json!({ "instanceType": null })),
        (
            aws(),
            json!({}),
            json!({ "securityGroups": [{ "id": "sg-2" }, { "id": "sg-1" }], "tags": [{ "name": "a" }] }),
        ),
        (aws(), json!({ "spotMarketOptions": {} }), json!({ "marketType": "Spot" })),
        (aws(), json!({ "placement": { "region": "xxxxxxxxx" } }), json!({ "placement": { "region": "us-east-1" } })),
        (azure(), json!({ "vnet": "v", "subnet": "s" }), json!({ "image": { "resourceID": "", "sku": "aro_419" } })),
        (
            gcp(),
            json!({ "tags": ["worker"], "disks": [{ "boot": true, "image": "a", "type": "pd-standard" }] }),
            json!({ "disks": [{ "boot": true, "image": "b" }], "labels": { "team": "a" } }),
        ),
        (vsphere(), json!({}), json!({ "template": "rhcos-2", "numCPUs": 4.0 })),
        (
            json!({ "kind": "NutanixMachineProviderConfig", "image": { "name": "a" } }),
            json!({}),
            json!({ "image": { "name": "b" } }),
        ),
    ];
    for (base, machine, template) in cases {
        let made_from = set(&base).provider(machine).provider(secrets.clone());
        let template = set(&base).provider(template).provider(managed.clone());
        assert_eq!(differences(&made_from, &template, &Drift::default()), [""; 0], "{template}");
    }
}

#[test]
fn an_edit_that_changes_the_machine_names_its_field() {
    let same = json!({});
    let cases = [
        (aws(), same.clone(), json!({ "instanceType": "m7i.xlarge" }), "instanceType is m6i.xlarge, and m7i.xlarge"),
        (
            aws(),
            same.clone(),
            json!({ "blockDevices": [{ "ebs": { "volumeSize": 200, "encrypted": true } }] }),
            "blockDevices.0.ebs.volumeSize is 120, and 200",
        ),
        (
            aws(),
            same.clone(),
            json!({ "securityGroups": [{ "id": "sg-1" }] }),
            "securityGroups is [{id: sg-1}, {id: sg-2}], and [{id: sg-1}]",
        ),
        (
            aws(),
            same.clone(),
            json!({ "metadataServiceOptions": { "authentication": "Required" } }),
            "metadataServiceOptions.authentication is not set, and Required",
        ),
        (aws(), json!({ "spotMarketOptions": {} }), same.clone(), "spot is true, and false"),
        (aws(), json!({ "publicIp": true }), json!({ "publicIp": false }), "publicIp is true, and false"),
        (azure(), same.clone(), json!({ "osDisk": { "diskSizeGB": 256 } }), "osDisk.diskSizeGB is not set, and 256"),
        (gcp(), json!({ "gpus": [{ "type": "t4" }] }), same.clone(), "gpus is [{type: t4}], and none"),
        (gcp(), json!({ "tags": ["a"] }), json!({ "tags": ["b"] }), "tags.0 is a, and b"),
        (vsphere(), same.clone(), json!({ "numCPUs": 8 }), "numCPUs is 4, and 8"),
        (
            json!({ "kind": "IBMCloudMachineProviderSpec", "profile": "a" }),
            same,
            json!({ "profile": "b" }),
            "profile is a, and b",
        ),
    ];
    for (base, machine, template, words) in cases {
        assert_eq!(drift(&base, machine, template), [format!("{words} in the template")]);
    }
}

#[test]
fn the_policy_adds_fields_and_takes_them_out() {
    let old = set(&aws()).spec(json!({ "taints": [{ "key": "old", "effect": "NoSchedule" }] }));
    let new =
        set(&aws()).labelled("team", "a").provider(json!({ "ami": { "id": "ami-2" }, "tags": [{ "name": "a" }] }));
    let fields = |rules: &str| {
        let found = differences(&old, &new, &policy::parse(&format!("drift: {{{rules}}}")).unwrap().drift);
        found.iter().map(|text| text.split(' ').next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(fields(""), ["metadata.labels.team"]);
    assert_eq!(fields("bootImages: true, ignore: [spec.template.spec.metadata.labels]"), ["ami.id"]);
    assert_eq!(fields("include: [taints, providerSpec.value.tags], ignore: [metadata]"), ["taints.old", "tags"]);
}

#[test]
fn an_age_that_is_surely_a_slip_is_refused() {
    let age = |text: &str| {
        policy::parse(&format!("expiry: {{after: {text}}}")).map(|it| it.expiry.map(|it| it.after.as_secs() / 3600))
    };
    assert_eq!(
        ["30d", "30D", "720h", "1d12h", "Never"].map(|text| age(text).unwrap()),
        [Some(720), Some(720), Some(720), Some(36), None]
    );
    for text in ["30", "30m", "0", "-1d", "1 month", "99999d"] {
        assert!(age(text).unwrap_err().to_string().contains("expiry.after: "), "{text}");
    }
}

#[test]
fn the_machines_of_real_clusters_have_not_drifted() {
    let Some(dumps) = crate::shared("data/dumps/must-gather-clean") else { return };
    for folder in ["must-gather-aws", "must-gather-vsphere"] {
        let snapshot = dump::read(&[dumps.join(folder)], |_| {}).unwrap().snapshot;
        let workers: Vec<_> = snapshot.machines().filter_map(|it| Some((it, snapshot.group_of(it)?))).collect();
        assert_eq!(workers.len(), 3);
        for (machine, group) in workers {
            assert!(
                machine.spec.fields.len() > 5 && machine.spec.differences(&group.spec).is_empty(),
                "{}",
                machine.id
            );
        }
    }
}
