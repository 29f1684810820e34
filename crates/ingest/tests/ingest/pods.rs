use std::time::Duration;

use bellows_core::model::*;
use bellows_ingest::objects::{DecodeError, Decoder};
use serde_json::Value;

use crate::{decode, decoded, sample, yaml};

fn manifest(metadata: &str, rest: &str) -> Value {
    yaml(&format!("{{apiVersion: v1, kind: Pod, metadata: {{name: p, namespace: shop, {metadata}}}, {rest}}}"))
}

fn pod(rest: &str) -> Pod {
    decoded!(Pod, manifest("labels: {app: web, hash: v2}", rest))
}

fn asking(cpu: &str) -> String {
    format!("resources: {{requests: {{cpu: {cpu}}}}}")
}

#[test]
fn requests_are_summed_as_the_scheduler_does() {
    let (one, two, five) = (asking("1"), asking("2"), asking("5"));
    let sidecar = format!("{{restartPolicy: Always, {two}}}");
    for (spec, milli_cpu) in [
        (format!("containers: [{{{one}}}, {{{two}}}]"), 3000),
        (format!("containers: [{{{one}}}], initContainers: [{{{five}}}, {{{two}}}]"), 5000),
        (format!("containers: [{{{one}}}], initContainers: [{sidecar}]"), 3000),
        (format!("containers: [{{{one}}}], initContainers: [{sidecar}, {{{five}}}]"), 7000),
        (format!("containers: [{{{one}}}], initContainers: [{{{five}}}, {sidecar}]"), 5000),
        (format!("containers: [{{{one}}}], overhead: {{cpu: 250m}}, {two}"), 2250),
        ("containers: [{}], resources: {limits: {cpu: 3}}".into(), 3000),
        ("containers: [{resources: {limits: {cpu: 2}}}]".into(), 2000),
        ("containers: [{resources: {limits: {cpu: 2}, requests: {cpu: 0}}}]".into(), 0),
    ] {
        assert_eq!(pod(&format!("spec: {{{spec}}}")).shape.requests, Resources::new(milli_cpu, 0, 0, 1), "{spec}");
    }
}

#[test]
fn a_resize_holds_the_larger_size_unless_it_is_infeasible() {
    let cpu = |wanted, actual, conditions| {
        let status = format!("containerStatuses: [{{name: a, {}}}], conditions: [{conditions}]", asking(actual));
        pod(&format!("spec: {{containers: [{{name: a, {}}}]}}, status: {{{status}}}", asking(wanted)))
            .shape
            .requests
            .cores()
    };
    assert_eq!([cpu("1", "2", ""), cpu("9", "2", "")], [2, 9]);
    assert_eq!(cpu("9", "2", "{type: PodResizePending, status: 'True', reason: Infeasible}"), 2);
}

#[test]
fn the_state_is_the_first_that_applies() {
    let refused = "conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]";
    assert_eq!(pod("spec: {}").state, PodState::Queued);
    assert_eq!(pod(&format!("status: {{{refused}}}")).state, PodState::Unschedulable);
    assert_eq!(pod(&format!("status: {{{refused}, nominatedNodeName: a}}")).state, PodState::Nominated("a".into()));
    assert_eq!(pod("spec: {schedulingGates: [{name: quota}]}").state, PodState::Gated("quota".into()));
    assert_eq!(pod("spec: {nodeName: b}, status: {nominatedNodeName: a}").state, PodState::Bound("b".into()));
    assert_eq!(decode(&manifest("", "spec: {nodeName: b}, status: {phase: Succeeded}")), None);
}

#[test]
fn nulls_and_unknown_fields_change_nothing() {
    let loose =
        "spec: {affinity: null, tolerations: [null], novel: [1], containers: [{resources: null}]}, status: null";
    assert_eq!(pod(loose), pod("spec: {containers: [{}]}"));
    let labels = decoded!(Pod, manifest("labels: {a: null, b: 3, c: true}", "status: null")).identity.labels.clone();
    assert_eq!(labels, Labels::from_iter([("a", ""), ("b", "3"), ("c", "true")]));
}

#[test]
fn an_unreadable_pod_stays_on_its_node_and_names_the_field() {
    let pod = pod(&format!("spec: {{nodeName: a, containers: [{{{}}}]}}", asking("lots")));
    assert_eq!(pod.node().map(|node| &**node), Some("a"));
    let why = pod.attributes.unreadable.as_deref().unwrap();
    assert!(why.starts_with("spec.containers[0].resources.requests.cpu: \"lots\" is not a quantity"), "{why}");
    assert!(matches!(Decoder::default().decode(Kind::Pod, "{}"), Err(DecodeError::Nameless(Kind::Pod))));
    assert!(matches!(Decoder::default().decode(Kind::Pod, "{"), Err(DecodeError::Syntax(_))));
}

#[test]
fn annotations_set_the_eviction_attributes() {
    let attributes = |name: &str, value: &str| {
        let volumes =
            "[{name: ram, emptyDir: {medium: Memory}}, {name: a, emptyDir: {}}, {name: b, hostPath: {path: /}}]";
        let annotations = format!("annotations: {{cluster-autoscaler.kubernetes.io/{name}: '{value}'}}");
        decoded!(Pod, manifest(&annotations, &format!("spec: {{volumes: {volumes}}}"))).attributes
    };
    let safety =
        ["true", "false", "False", "on-completion", "True"].map(|v| attributes("safe-to-evict", v).safe_to_evict);
    assert_eq!(
        safety,
        [Some(SafeToEvict::Yes), Some(SafeToEvict::No), Some(SafeToEvict::No), Some(SafeToEvict::OnCompletion), None]
    );
    let local = ["", "a", "a, b"].map(|names| attributes("safe-to-evict-local-volumes", names).local_volume.clone());
    assert_eq!(local, [Some("a".into()), Some("b".into()), None]);
    assert_eq!(attributes("pod-scale-up-delay", "2m").scale_up_delay, Some(Duration::from_secs(120)));
    assert_eq!(attributes("daemonset-pod", "true").role, Role::Daemon);
    assert_eq!(attributes("enable-ds-eviction", "no").daemon_eviction, Some(false));
    assert_eq!(attributes("consume-provisioning-request", "batch").provisioning_request, Some("batch".into()));
    assert_eq!(
        decoded!(Pod, manifest("annotations: {kubernetes.io/config.mirror: x}", "")).attributes.role,
        Role::Mirror
    );
}

#[test]
fn label_keys_are_folded_into_selectors_once() {
    let words = |pods: &PodSelector| pods.labels.iter().flat_map(|s| &s.0).map(|r| r.to_string()).collect::<Vec<_>>();
    let rule = "topologyKey: zone, matchLabelKeys: [hash, absent], labelSelector: {matchLabels: {app: web}";
    for folded in ["", ", matchExpressions: [{key: hash, operator: In, values: [v2]}]"] {
        let spread = format!("[{{maxSkew: 2, {rule}{folded}}}}}, {{whenUnsatisfiable: ScheduleAnyway}}]");
        let anti = format!("{{requiredDuringSchedulingIgnoredDuringExecution: [{{{rule}{folded}}}}}]}}");
        let shape =
            pod(&format!("spec: {{topologySpreadConstraints: {spread}, affinity: {{podAntiAffinity: {anti}}}}}")).shape;
        let ([spread], [anti]) = (&shape.spread[..], &shape.anti_affinity[..]) else { panic!("{shape:?}") };
        assert_eq!(words(&spread.pods), ["app=web", "hash=v2"]);
        assert_eq!(
            (spread.max_skew, spread.min_domains, spread.honours_affinity, spread.honours_taints),
            (2, 1, true, false)
        );
        assert_eq!(anti.pods, spread.pods);
    }
}

#[test]
fn generated_claims_get_their_names() {
    let pod = pod("spec: {volumes: [{name: tmp, ephemeral: {}}], resourceClaims: [{name: a}, {name: b}, {name: c}]}, \
                   status: {resourceClaimStatuses: [{name: a, resourceClaimName: p-a-x1}, {name: b}]}");
    assert_eq!(*pod.claims, ["p-tmp".into()]);
    assert_eq!(*pod.device_claims, ["p-a-x1".into(), "p-c".into()]);
}

#[test]
fn a_daemon_set_gives_the_pod_that_its_controller_and_admission_would() {
    let pod = decoded!(Template, sample("DaemonSet", "agent"));
    assert_eq!((pod.key.to_string(), pod.attributes.role), ("kube-system/agent".into(), Role::Daemon));
    assert_eq!((pod.shape.requests.milli_cpu, pod.shape.priority, pod.shape.ports[0].port), (600, 2_000_001_000, 9100));
    let taint = |key: &str| Taint { key: key.into(), value: "".into(), effect: Effect::NoSchedule };
    assert!(pod.shape.placement.tolerates(&taint("node.kubernetes.io/network-unavailable")));
    assert!(!pod.shape.placement.tolerates(&taint("dedicated")));
}

#[test]
fn running_daemon_pods_share_a_shape() {
    let on = |node: &str| {
        let terms = format!("[{{matchFields: [{{key: metadata.name, operator: In, values: [{node}]}}]}}]");
        let affinity = format!("{{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: {terms}}}}}");
        let spec = format!("spec: {{nodeName: {node}, affinity: {{nodeAffinity: {affinity}}}}}");
        let owned = manifest("ownerReferences: [{kind: DaemonSet, name: agent, controller: true}]", &spec);
        (decoded!(Pod, owned).shape, pod(&spec).shape)
    };
    assert_eq!(on("a").0, on("b").0);
    assert_ne!(on("a").1, on("b").1);
}

#[test]
fn a_pod_is_ready_by_its_condition_or_else_by_its_phase() {
    let is_ready = |status: &str| pod(&format!("spec: {{nodeName: a}}, status: {{{status}}}")).is_ready();
    let with_condition = |status| format!("phase: Running, conditions: [{{type: Ready, status: '{status}'}}]");
    assert_eq!(["True", "False", "Unknown"].map(|status| is_ready(&with_condition(status))), [true, false, false]);
    assert_eq!(["", "phase: Running", "phase: Pending"].map(is_ready), [true, true, false]);
    assert!(!pod("spec: {}").is_ready());
}

#[test]
fn only_our_own_annotations_are_kept() {
    let pod = decoded!(Pod, manifest("annotations: {bellows.dev/keep: audit, example.com/note: long}", "spec: {}"));
    let kept: Vec<_> = pod.attributes.annotations.iter().map(|(key, value)| (&**key, &**value)).collect();
    assert_eq!(kept, [("bellows.dev/keep", "audit")]);
}
