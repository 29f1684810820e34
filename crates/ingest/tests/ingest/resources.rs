use std::collections::BTreeSet;
use std::time::Duration;

use bellows_core::model::{Bounds, Scaling};
use bellows_ingest::settings::resources::{ClusterAutoscaler, Installation, MachineAutoscaler, Release, release};
use serde_json::json;

use crate::{decoded, sample, yaml};

fn autoscaler(spec: &str) -> ClusterAutoscaler {
    ClusterAutoscaler::from_value(&json!({ "metadata": { "name": "default" }, "spec": yaml(spec) })).unwrap()
}

#[test]
fn the_arguments_are_the_stock_operators_in_its_order() {
    let resource = autoscaler(
        "{startupTaints: [warm], maxPodGracePeriod: 60, maxNodeProvisionTime: 20m, podPriorityThreshold: -5,
          resourceLimits: {maxNodesTotal: 0, cores: {min: 8, max: 80}, memory: {min: 4, max: 128},
                           gpus: [{type: t4, min: 0, max: 2}]},
          scaleDown: {enabled: true, delayAfterAdd: 1m, delayAfterDelete: 2m, delayAfterFailure: 3m, unneededTime: 4m,
                      utilizationThreshold: '0.40', cordonNodeBeforeTerminating: Disabled},
          scaleUp: {newPodScaleUpDelay: 5s}, balanceSimilarNodeGroups: false, ignoreDaemonsetsUtilization: true,
          skipNodesWithLocalStorage: false, balancingIgnoredLabels: [rack], logVerbosity: 4,
          expanders: [Priority, LeastWaste], enforceNodeGroupMinSize: Enabled, scanInterval: 3s}",
    );
    let installation = Installation {
        cluster_api: true,
        provisioning_requests: true,
        extra_arguments: vec!["--force-ds".into()],
        ..Installation::on("GCP")
    };
    let expected = "--logtostderr --record-duplicated-events --cloud-provider=openshift \
        --namespace=openshift-machine-api --leader-elect-lease-duration=137s --leader-elect-renew-deadline=107s \
        --leader-elect-retry-period=26s --max-bulk-soft-taint-count=0 --kube-api-content-type=application/json \
        --node-group-auto-discovery=clusterapi:namespace=openshift-cluster-api --enable-provisioning-requests=true \
        --startup-taint=warm --max-graceful-termination-sec=60 --max-node-provision-time=20m \
        --expendable-pods-priority-cutoff=-5 --max-nodes-total=0 --cores-total=8:80 --memory-total=4:128 \
        --gpu-total=t4:0:2 --scale-down-enabled=true --scale-down-delay-after-add=1m \
        --scale-down-delay-after-delete=2m --scale-down-delay-after-failure=3m --scale-down-unneeded-time=4m \
        --scale-down-utilization-threshold=0.40 --cordon-node-before-terminating=false --new-pod-scale-up-delay=5s \
        --balance-similar-node-groups=false --balancing-ignore-label=topology.gke.io/zone \
        --ignore-daemonsets-utilization=true --skip-nodes-with-local-storage=false --balancing-ignore-label=rack \
        --v=4 --expander=priority,least-waste --enforce-node-group-min-size=true --scan-interval=3s --force-ds";
    assert_eq!(resource.arguments(&installation), expected.split(' ').collect::<Vec<_>>());
    let flags = |resource: &ClusterAutoscaler| -> BTreeSet<String> {
        let arguments = resource.arguments(&installation).into_iter();
        arguments.map(|argument| argument.split('=').next().unwrap().to_owned()).collect()
    };
    assert_eq!(Vec::from_iter(&flags(&resource) - &flags(&autoscaler("{}"))), ClusterAutoscaler::OPTIONAL_FLAGS);
    let settings = resource.settings(&installation).unwrap();
    assert_eq!(
        (settings.scan_interval, settings.warnings, resource.warnings()),
        (Duration::from_secs(3), vec![], vec![])
    );
}

#[test]
fn each_release_gets_its_own_arguments_and_variables() {
    let machine_api = "CAPI_GROUP=machine.openshift.io CAPI_VERSION=v1beta1";
    let (arch, soft) = ("CAPI_SCALE_ZERO_DEFAULT_ARCH=amd64", "--max-bulk-soft-taint-count=0");
    let (json, requests) = ("--kube-api-content-type=application/json", "--enable-provisioning-requests=true");
    let discovery = "--node-group-auto-discovery=clusterapi:namespace=openshift-cluster-api";
    let releases: [(&[&str], &[&str]); 5] = [
        (&["4.14.0", "4.15.9"], &[machine_api, "clusterapi", "--scale-up-from-zero-default-arch=amd64"]),
        (&["4.16.1", "4.18.0-rc.1", "v4.20"], &[machine_api, arch, "clusterapi", soft]),
        (&["4.21.0"], &[machine_api, arch, "clusterapi", soft, requests]),
        (&["4.22.0"], &[machine_api, arch, "clusterapi", soft, json, requests]),
        (&["4.23.0", "5.0.0", "0.0.1-snapshot", ""], &[arch, "openshift", soft, json, discovery, requests]),
    ];
    for (versions, expected) in releases {
        for version in versions {
            let gated = Installation { cluster_api: true, provisioning_requests: true, ..Installation::default() };
            let installation = gated.at(Release::of(version).unwrap_or(Release::NEWEST));
            let mut words: Vec<_> =
                installation.variables().iter().map(|(name, value)| format!("{name}={value}")).collect();
            let arguments = autoscaler("{}").arguments(&installation);
            words.push(arguments[2].replace("--cloud-provider=", ""));
            words.extend_from_slice(&arguments[7..arguments.len() - 1]);
            assert_eq!(words.join(" "), expected.join(" "), "{version}");
        }
    }
    let ignores_zone_id = |minor| {
        let installation = Installation::on("AWS").at(Release::v4(minor));
        autoscaler("{balanceSimilarNodeGroups: true}").arguments(&installation).concat().contains("zone-id")
    };
    assert_eq!([16, 17].map(ignores_zone_id), [false, true]);
}

#[test]
fn scale_down_turned_off_drops_its_settings() {
    let arguments = autoscaler("{scaleDown: {enabled: false, unneededTime: 1m}}").arguments(&Installation::default());
    assert_eq!(arguments[9..], ["--scale-down-enabled=false", "--v=1"]);
}

#[test]
fn validation_reports_every_fault_by_its_field() {
    let resource = autoscaler(
        "{resourceLimits: {maxNodesTotal: -1, cores: {min: 9, max: 8}, gpus: [{type: nvidia.com/gpu, min: -1, max: 2}]},
          scaleDown: {enabled: false, unneededTime: -5m, utilizationThreshold: '1.0'}, scanInterval: 0s}",
    );
    let faults = resource.validate("other").unwrap_err().0;
    let fields: Vec<_> = faults.iter().map(|fault| fault.split(':').next().unwrap()).collect();
    let expected = "metadata.name spec.resourceLimits.maxNodesTotal spec.resourceLimits.cores \
        spec.resourceLimits.gpus[0] spec.scaleDown.unneededTime spec.scanInterval spec.scaleDown.utilizationThreshold";
    assert_eq!(fields.join(" "), expected);
    assert!(resource.warnings()[0].contains("applies to no group"));
    let unquoted = json!({ "spec": { "scaleDown": { "enabled": true, "utilizationThreshold": 0.4 } } });
    let error = ClusterAutoscaler::from_value(&unquoted).unwrap_err().to_string();
    assert!(
        error.starts_with("spec.scaleDown.utilizationThreshold: ") && error.contains("expected a string"),
        "{error}"
    );
}

#[test]
fn a_machine_autoscaler_claims_its_set_and_no_other_can() {
    let (mut set, first) = (sample("MachineSet", "worker"), sample("MachineAutoscaler", "worker"));
    set["metadata"]["annotations"]["machine.openshift.io/memoryMb"] = json!("16000");
    let first = MachineAutoscaler::from_value(&first).unwrap();
    assert_eq!(first.target(), Ok(decoded!(Group, set).id));
    assert_eq!([first.apply_to(&mut set), first.apply_to(&mut set)], [Ok(true), Ok(false)]);
    assert_eq!(decoded!(Group, set).scaling, Scaling::Auto(Bounds { min: 2, max: 6 }));
    let capacity = |name| &set["metadata"]["annotations"][format!("capacity.cluster-autoscaler.kubernetes.io/{name}")];
    assert_eq!(["cpu", "memory", "gpu-type"].map(capacity), ["4", "16777216k", "nvidia.com/gpu"]);

    let (mut second, claimed) = (first.clone(), set.clone());
    second.key.name = "second".into();
    assert!(second.apply_to(&mut set).is_err() && !release(&mut set, &second.key) && set == claimed);
    assert!(release(&mut set, &first.key));
    assert_eq!(decoded!(Group, set).scaling, Scaling::Manual);

    (second.spec.max_replicas, second.spec.scale_target_ref.kind) = (1, "Deployment".into());
    assert!(second.apply_to(&mut set).unwrap_err().to_string().starts_with("spec.maxReplicas: "));
    assert!(second.target().unwrap_err().to_string().starts_with("spec.scaleTargetRef.kind: "));
}

#[test]
fn a_bellows_autoscaler_counts_only_without_a_cluster_autoscaler() {
    let (ours, stock) = (("bellows.dev/v1", "BellowsAutoscaler"), ("autoscaling.openshift.io/v1", "ClusterAutoscaler"));
    for (kinds, is_beside) in [(&[ours][..], true), (&[ours, stock], false), (&[stock, ours], false)] {
        let mut collector = bellows_ingest::dump::Collector::default();
        for (api_version, kind) in kinds {
            collector.add(api_version, kind, r#"{"metadata": {"name": "default"}}"#);
        }
        assert_eq!(collector.finish().context.cluster_autoscaler.unwrap().beside, is_beside);
    }
}
