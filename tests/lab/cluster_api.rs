//! Cluster API's groups: each kind and version, two clusters, rollouts, and OpenShift's two APIs side by side.

use bellows_lab::ClusterApiVersion::{self, V1Beta1, V1Beta2};
use bellows_platform::keys::{CAPACITY_CPU, CAPACITY_MEMORY};

use crate::harness::*;

const LABEL: &str = "node.cluster.x-k8s.io/group";

struct ApiGroups {
    cluster: TestCluster,
    version: ClusterApiVersion,
    namespace: &'static str,
}

impl ApiGroups {
    async fn start(version: ClusterApiVersion, namespace: &'static str, mut options: Options) -> Self {
        options.cluster_api = Some(version);
        options.crds.extend(third_party().map(|data| data.join("crds/cluster-api")));
        let cluster = TestCluster::start(options).await;
        cluster.add([json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": namespace } })]).await;
        let template_version = if third_party().is_some() { V1Beta2 } else { version };
        let template = json!({
            "apiVersion": format!("infrastructure.cluster.x-k8s.io/{}", template_version.name()),
            "kind": "DevMachineTemplate", "metadata": { "name": "small", "namespace": namespace },
            "spec": { "template": { "spec": { "backend": { "inMemory": {} } } } },
            "status": { "capacity": { "cpu": "4", "memory": "16Gi" } },
        });
        cluster.add([template]).await;
        ApiGroups { cluster, version, namespace }
    }

    fn url(&self, plural: &str) -> String {
        format!("/apis/cluster.x-k8s.io/{}/namespaces/{}/{plural}", self.version.name(), self.namespace)
    }

    fn group(&self, kind: &str, name: &str, replicas: usize) -> Value {
        let (field, api) = match self.version {
            V1Beta1 => ("apiVersion", "infrastructure.cluster.x-k8s.io/v1beta1"),
            V1Beta2 => ("apiGroup", "infrastructure.cluster.x-k8s.io"),
        };
        let machine = json!({
            "clusterName": "lab", "bootstrap": { "dataSecretName": "none" },
            "infrastructureRef": { field: api, "kind": "DevMachineTemplate", "name": "small" },
        });
        let mut spec = json!({ "clusterName": "lab", "replicas": replicas });
        spec["template"] = json!({ "metadata": { "labels": { LABEL: name } }, "spec": machine });
        if kind != "MachinePool" {
            spec["selector"] = json!({ "matchLabels": { LABEL: name } });
        }
        let metadata =
            json!({ "name": name, "namespace": self.namespace, "annotations": bounds("cluster.x-k8s.io", 0, 5) });
        json!({ "apiVersion": format!("cluster.x-k8s.io/{}", self.version.name()), "kind": kind, "metadata": metadata, "spec": spec })
    }
}

fn work_for(group: &str, replicas: usize) -> Value {
    selecting(deployment(group, replicas, "3"), json!({ LABEL: group }))
}

/// OpenShift's role covers neither MachinePools nor the lab's infrastructure templates.
fn wider_role() -> Options {
    Options { rbac: None, ..stock() }
}

#[tokio::test]
async fn every_kind_grows_from_zero_and_shrinks_in_v1beta1() {
    grow_and_shrink(V1Beta1).await;
}

#[tokio::test]
async fn every_kind_grows_from_zero_and_shrinks_in_v1beta2() {
    grow_and_shrink(V1Beta2).await;
}

async fn grow_and_shrink(version: ClusterApiVersion) {
    let capi = ApiGroups::start(version, "fleet", wider_role()).await;
    let cluster = &capi.cluster;
    let kinds = [("MachineDeployment", "deployment"), ("MachinePool", "pool"), ("MachineSet", "set")];
    let mut foreign = capi.group("MachineSet", "foreign", 0);
    foreign["spec"]["clusterName"] = "another".into();
    let paused = annotated(capi.group("MachineSet", "paused", 0), "cluster.x-k8s.io/paused", "");
    cluster.add(kinds.map(|(kind, name)| capi.group(kind, name, 0)).into_iter().chain([foreign, paused])).await;
    cluster.add(["deployment", "pool", "set", "foreign", "paused"].map(|name| work_for(name, 2))).await;

    let discovery = "--node-group-auto-discovery=clusterapi:namespace=fleet,clusterName=lab";
    let autoscaler =
        Autoscaler::start(cluster, &format!("--cloud-provider=clusterapi {discovery} {QUICK_SCALE_DOWN}")).await;
    cluster.await_pods(6, 4).await;
    autoscaler.settle().await;
    assert_eq!(autoscaler.nodes_ordered().await, 6.0);

    let mut busy = Vec::new();
    for (_, name) in kinds {
        scale(cluster, DEPLOYMENTS, name, 1).await;
        eventually("pods", 1, async || cluster.nodes_of(name).await.len()).await;
        busy.extend(cluster.nodes_of(name).await);
    }
    eventually("nodes", busy, async || names(cluster, NODES, "").await).await;
    assert_eq!(cluster.sizes_at(&capi.url("machinedeployments")).await, [1]);
    assert_eq!(cluster.sizes_at(&capi.url("machinepools")).await, [1]);
    // The deployment's own set, then `foreign`, `paused` and `set`.
    assert_eq!(cluster.sizes_at(&capi.url("machinesets")).await, [1, 0, 0, 1]);
}

#[tokio::test]
async fn a_group_in_a_rollout_scales_up_but_not_down() {
    let capi = ApiGroups::start(V1Beta2, "fleet", wider_role()).await;
    let (cluster, deployments) = (&capi.cluster, capi.url("machinedeployments"));
    cluster.add(["other", "rolling"].map(|name| capi.group("MachineDeployment", name, 1))).await;
    cluster.await_nodes(2).await;
    let old = names(cluster, NODES, &format!("{LABEL}=rolling")).await;
    // The rollout lasts for as long as its new machine does not join.
    annotate(cluster, &deployments, "rolling", FAILURE, Some("never-joins")).await;
    let change = json!({ "spec": { "template": { "spec": { "bootstrap": { "dataSecretName": "new" } } } } });
    patch(cluster, &deployments, "rolling", change).await;
    eventually("machines", 3, async || names(cluster, &capi.url("machines"), "").await.len()).await;

    let autoscaler = Autoscaler::start(cluster, &format!("--cloud-provider=clusterapi --v=2 {QUICK_SCALE_DOWN}")).await;
    eventually("nodes", old.clone(), async || names(cluster, NODES, "").await).await;
    autoscaler.child.await_log(&format!("Node {} cannot be removed: its group is in a rollout", old[0])).await;
    autoscaler.settle().await;
    assert_eq!((cluster.sizes_at(&deployments).await, cluster.removal_marks().await), (vec![0, 1], vec![]));

    cluster.add([work_for("rolling", 4)]).await;
    eventually("growth", true, async || cluster.sizes_at(&deployments).await[1] > 1).await;
}

#[tokio::test]
async fn machines_may_live_in_a_management_cluster() {
    let management = ApiGroups::start(V1Beta2, "fleet", wider_role()).await;
    let workload = Lab::start(stock()).await.unwrap();
    management.cluster.add([management.group("MachineDeployment", "hosted", 0)]).await;
    workload.apply(work_for("hosted", 2)).await.unwrap();

    let cloud_config = management.cluster.autoscaler_kubeconfig().display();
    let autoscaler =
        Autoscaler::start(&workload, &format!("--cloud-provider=clusterapi --cloud-config={cloud_config}")).await;
    eventually("replicas", [2], async || management.cluster.sizes_at(&management.url("machinedeployments")).await)
        .await;
    autoscaler.settle().await;
    assert_eq!(autoscaler.nodes_ordered().await, 2.0);
    assert_eq!(names(&workload, CONFIG_MAPS, "").await, ["cluster-autoscaler-status"]);
    assert_eq!(names(&management.cluster, CONFIG_MAPS, "").await, [""; 0]);
}

/// The stock role may write neither this set's scale nor read its template, so it is sized by its annotations.
#[tokio::test]
async fn on_openshift_the_machine_set_of_the_authoritative_api_is_scaled() {
    let capi =
        ApiGroups::start(V1Beta2, "openshift-cluster-api", Options { release: Some(Release::MAIN), ..stock() }).await;
    let (cluster, sets) = (&capi.cluster, capi.url("machinesets"));
    // OpenShift's CRD has the field only under a feature gate.
    let crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    let mut versions = get(cluster, crds, "machinesets.machine.openshift.io").await["spec"]["versions"].take();
    if let Some(fields) = versions[0].pointer_mut("/schema/openAPIV3Schema/properties/spec/properties") {
        fields["authoritativeAPI"] = json!({ "type": "string" });
    }
    patch(cluster, crds, "machinesets.machine.openshift.io", json!({ "spec": { "versions": versions } })).await;
    let mut machine_api_set = group("migrated", (0, 5), 0);
    machine_api_set["spec"]["authoritativeAPI"] = "ClusterAPI".into();
    eventually("the field", true, async || cluster.apply(machine_api_set.clone()).await.is_ok()).await;
    let cluster_api_set =
        annotated(annotated(capi.group("MachineSet", "migrated", 0), CAPACITY_CPU, "4"), CAPACITY_MEMORY, "16Gi");
    cluster.add([cluster_api_set, deployment("web", 2, "3")]).await;

    let discovery = "--node-group-auto-discovery=clusterapi:namespace=openshift-cluster-api";
    let autoscaler = Autoscaler::start(cluster, &format!("{discovery} {QUICK_SCALE_DOWN}")).await;
    cluster.await_pods(2, 0).await;
    assert_eq!((cluster.sizes().await, cluster.sizes_at(&sets).await), (vec![0], vec![2]));
    scale(cluster, DEPLOYMENTS, "web", 0).await;
    cluster.await_nodes(0).await;
    let complaints = autoscaler.child.log().matches("Not allowed to watch DevMachineTemplate").count();
    assert_eq!(complaints, usize::from(third_party().is_some()));
    assert_eq!(cluster.answered_with(403, "cluster-autoscaler"), [""; 0]);
}
