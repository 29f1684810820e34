//! The lab's role for the autoscaler against the one that OpenShift ships.

mod common;

use std::collections::BTreeSet;
use std::path::Path;

use bellows_lab::{Lab, NAMESPACE, read_manifests};
use bellows_platform::manifest::{items, name, namespace, text};
use common::*;
use k8s_openapi::api::core::v1::{Node, Secret};
use kube::api::{Patch, PatchParams};
use kube::config::Kubeconfig;
use kube::{Api, Client};
use serde_json::json;

/// Every `[namespace, group, resource, verb, name]` that a file binds to the autoscaler. An empty name means any.
fn grants(file: &Path) -> BTreeSet<[String; 5]> {
    let objects = read_manifests(file).unwrap();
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
fn our_role_grants_nothing_beyond_the_stock_role() {
    let Some(stock) = shared_data("stock-rbac.yaml") else { return };
    let stock = grants(&stock);
    let beyond_stock = |file: &str| {
        let ours = grants(&Path::new(env!("CARGO_MANIFEST_DIR")).join("manifests").join(file));
        assert!(!ours.is_empty());
        ours.difference(&stock)
            .map(|[_, _, resource, verb, _]| format!("{verb} {resource}"))
            .collect::<Vec<_>>()
            .join(", ")
    };
    assert_eq!(beyond_stock("autoscaler-rbac.yaml"), "");
    // OpenShift uses neither of these kinds.
    assert_eq!(
        beyond_stock("autoscaler-cluster-api-rbac.yaml"),
        "get machinepools, list machinepools, update machinepools, watch machinepools, \
         get devmachinetemplates, list devmachinetemplates, watch devmachinetemplates"
    );
}

#[tokio::test]
async fn the_autoscalers_kubeconfig_is_held_to_its_role() {
    let lab = Lab::start(quick()).await.unwrap();
    let client = Client::try_from(Kubeconfig::read_from(lab.autoscaler_kubeconfig()).unwrap()).unwrap();
    let is_forbidden = |error| matches!(error, kube::Error::Api(status) if status.is_forbidden());
    let nodes = Api::<Node>::all(client.clone());
    assert!(nodes.list(&Default::default()).await.unwrap().items.is_empty());
    assert!(is_forbidden(nodes.patch("any", &PatchParams::default(), &Patch::Merge(json!({}))).await.unwrap_err()));
    assert!(is_forbidden(Api::<Secret>::namespaced(client, NAMESPACE).list(&Default::default()).await.unwrap_err()));
}
