//! The lab's role for the autoscaler against those that OpenShift ships.

use std::collections::BTreeSet;
use std::path::Path;

use bellows_lab::{Lab, NAMESPACE, Options, Release, autoscaler_roles, read_manifests};
use bellows_platform::manifest::{items, name, namespace, text};
use bellows_testkit::lab::*;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};
use kube::api::{Patch, PatchParams};
use kube::config::Kubeconfig;
use kube::{Api, Client};
use serde_json::{Value, json};

/// Every `[namespace, group, resource, verb, name]` that the objects bind to the autoscaler. An empty name means any.
fn grants(objects: &[Value]) -> BTreeSet<[String; 5]> {
    let mut grants = BTreeSet::new();
    for binding in objects.iter().filter(|o| items(&o["subjects"]).iter().any(|s| s["name"] == "cluster-autoscaler")) {
        let role = &binding["roleRef"];
        let role = objects.iter().find(|o| o["kind"] == role["kind"] && role["name"] == name(o)).unwrap();
        for rule in items(&role["rules"]) {
            let each = |field: &str| items(&rule[field]).iter().map(text).collect::<Vec<_>>();
            let names = Some(each("resourceNames")).filter(|names| !names.is_empty()).unwrap_or(vec![""]);
            for group in each("apiGroups") {
                for resource in each("resources") {
                    for verb in each("verbs") {
                        let grant = |name| [namespace(binding), group, resource, verb, name].map(str::to_owned);
                        grants.extend(names.iter().copied().map(grant));
                    }
                }
            }
        }
    }
    grants
}

#[test]
fn each_releases_role_equals_the_one_that_it_ships() {
    for release in ["4.14", "4.16", "4.18", "4.20", "4.22"] {
        let Some(shipped) = bellows_testkit::shared(&format!("data/releases/{release}/rbac.yaml")) else { return };
        let ours = grants(&autoscaler_roles(release.parse().unwrap()).unwrap());
        assert!(ours.len() > 90);
        assert_eq!(ours, grants(&read_manifests(&shipped).unwrap()), "{release}");
    }
}

#[test]
fn the_main_branchs_role_lacks_only_two_kinds_that_openshift_does_not_use() {
    let Some(stock) = bellows_testkit::shared("data/stock-rbac.yaml") else { return };
    let cluster_api = Path::new(env!("CARGO_MANIFEST_DIR")).join("manifests/autoscaler-cluster-api-rbac.yaml");
    let mut ours = grants(&[autoscaler_roles(Release::MAIN).unwrap(), read_manifests(&cluster_api).unwrap()].concat());
    ours.retain(|[_, _, resource, ..]| !["machinepools", "devmachinetemplates"].contains(&&**resource));
    assert_eq!(ours, grants(&read_manifests(&stock).unwrap()));
}

#[test]
fn a_release_gets_the_nearest_kubernetes_that_is_packaged() {
    let versions = |name: &str| name.parse::<Release>().map(|release| (release.kubernetes(), release.package()));
    for (release, own, packaged) in [("4.14", 27, 29), ("4.16", 29, 29), ("4.20", 33, 33), ("main", 36, 34)] {
        assert_eq!(versions(release), Ok((own, format!("kubernetes-server=1.{packaged}"))));
    }
    assert_eq!(versions("4.13").unwrap_err(), "use a release from 4.14 to 4.23, or main");
}

#[tokio::test]
async fn the_autoscalers_kubeconfig_is_held_to_its_releases_role_and_audited() {
    let lab = Lab::start(Options { release: "4.14".parse().ok(), ..quick() }).await.unwrap();
    let client = Client::try_from(Kubeconfig::read_from(lab.autoscaler_kubeconfig()).unwrap()).unwrap();
    let is_forbidden = |error| matches!(error, kube::Error::Api(status) if status.is_forbidden());
    let (nodes, all) = (Api::<Node>::all(client.clone()), Default::default());
    assert!(nodes.list(&all).await.unwrap().items.is_empty());
    assert!(is_forbidden(nodes.patch("any", &PatchParams::default(), &Patch::Merge(json!({}))).await.unwrap_err()));
    assert!(is_forbidden(Api::<Secret>::namespaced(client.clone(), NAMESPACE).list(&all).await.unwrap_err()));
    assert!(is_forbidden(Api::<ConfigMap>::namespaced(client, NAMESPACE).list(&all).await.unwrap_err()));

    let codes = async || {
        let events = lab.audit_events("cluster-autoscaler").unwrap();
        events.iter().filter_map(|event| event["responseStatus"]["code"].as_u64()).collect::<Vec<_>>()
    };
    eventually("the audited answers", vec![200, 403, 403, 403], codes).await;
}
