//! The operator's cache: what it watches, and what it keeps of it.

use std::collections::BTreeMap;
use std::sync::Arc;

use bellows_client::status::Growth;
use bellows_client::{Collection, Endpoint};
use bellows_core::memory::STATUS_CONFIG_MAP;
use bellows_core::model::{Kind, ObjectKey};
pub use bellows_ingest::objects::edit::{items, text};
use bellows_ingest::settings::resources::{TargetRef, beside};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::environment::Environment;

pub const GROUP: &str = "autoscaling.openshift.io";
pub const CLUSTER_OPERATOR: &str = "cluster-autoscaler";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// Beside the stock operator, this is the BellowsAutoscaler.
    ClusterAutoscaler,
    MachineAutoscalers,
    Groups(Kind),
    Deployment,
    Service,
    ServiceMonitor,
    PrometheusRule,
    NetworkPolicies,
    Webhooks,
    AutoscalerStatus,
    Infrastructure,
    FeatureGate,
    ClusterVersion,
    ApiServer,
    ClusterOperator,
    MachineApiOperator,
    StockAutoscaler,
    StockDeployment,
    AutoscalerLease,
}

pub fn sources(environment: &Environment) -> Vec<(Source, Collection)> {
    let (namespace, deployment) = (&*environment.namespace, environment.deployment());
    let kind = |api_version: &str, kind: &str| Collection::new(api_version, kind, &format!("{}s", kind.to_lowercase()));
    let owned = |api_version, name| kind(api_version, name).within(namespace).named(&deployment);
    let config = |name, object| kind("config.openshift.io/v1", name).named(object);
    let watched = &*environment.watch_namespace;
    let mut sources = vec![
        (Source::ClusterAutoscaler, kind(&format!("{GROUP}/v1"), "ClusterAutoscaler").named(&environment.name)),
        (Source::MachineAutoscalers, kind(&format!("{GROUP}/v1beta1"), "MachineAutoscaler").within(watched)),
        (Source::Groups(Kind::MachineSet), kind("machine.openshift.io/v1beta1", "MachineSet").within(namespace)),
        (Source::Deployment, owned("apps/v1", "Deployment")),
        (Source::Service, owned("v1", "Service")),
        (Source::ServiceMonitor, owned("monitoring.coreos.com/v1", "ServiceMonitor")),
        (Source::PrometheusRule, owned("monitoring.coreos.com/v1", "PrometheusRule")),
        (
            Source::NetworkPolicies,
            Collection::new("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies").within(namespace),
        ),
        (Source::AutoscalerStatus, kind("v1", "ConfigMap").within(namespace).named(STATUS_CONFIG_MAP)),
        (Source::Infrastructure, config("Infrastructure", "cluster")),
        (Source::FeatureGate, config("FeatureGate", "cluster")),
        (Source::ClusterVersion, config("ClusterVersion", "version")),
        (Source::ApiServer, config("APIServer", "cluster")),
        (Source::ClusterOperator, config("ClusterOperator", CLUSTER_OPERATOR)),
        (Source::MachineApiOperator, config("ClusterOperator", "machine-api")),
    ];
    for kind in [Kind::CapiMachineDeployment, Kind::CapiMachineSet, Kind::CapiMachinePool] {
        let groups = Collection::discovered("cluster.x-k8s.io", kind.name());
        sources.push((Source::Groups(kind), groups.within(environment.cluster_api_namespace(watched))));
    }
    // Older roles may not read these.
    sources.retain(|(source, _)| match source {
        Source::FeatureGate | Source::NetworkPolicies => environment.since(21),
        Source::ApiServer | Source::ClusterVersion => environment.since(22),
        _ => true,
    });
    if environment.beside {
        use Source::*;
        // These stay the stock operator's business.
        sources.retain(|(source, _)| {
            !matches!(
                source,
                ClusterAutoscaler | MachineAutoscalers | Groups(_) | ApiServer | ClusterOperator | MachineApiOperator
            )
        });
        sources.extend([
            (ClusterAutoscaler, kind(beside::API_VERSION, beside::KIND).named(&environment.name)),
            (StockAutoscaler, kind(&format!("{GROUP}/v1"), "ClusterAutoscaler").named(&environment.name)),
            (StockDeployment, kind("apps/v1", "Deployment").within(namespace).named(beside::STOCK_DEPLOYMENT)),
            (AutoscalerLease, kind("coordination.k8s.io/v1", "Lease").within(namespace).named(beside::LEASE)),
        ]);
    }
    if environment.webhooks {
        let configurations = kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
        sources.push((Source::Webhooks, configurations.named(GROUP)));
    }
    sources
}

impl Source {
    /// No stock role may read every kind of Cluster API, so a kind is watched only once a MachineAutoscaler names it.
    pub fn on_demand(self) -> Option<Kind> {
        if let Source::Groups(kind) = self { Some(kind).filter(|kind| kind.is_cluster_api()) } else { None }
    }

    /// An object that is written back is kept whole. Any other is trimmed, which also hides irrelevant changes.
    pub fn trim(self, mut object: Value) -> Value {
        let only = |paths: &[&str]| {
            let mut kept = json!({});
            for (path, value) in paths.iter().filter_map(|path| Some((path, object.pointer(path)?))) {
                *path.split('/').skip(1).fold(&mut kept, |parent, name| &mut parent[name]) = value.clone();
            }
            kept
        };
        match self {
            Source::Groups(_) => {
                let mut group = only(&[
                    "/apiVersion",
                    "/kind",
                    "/metadata/name",
                    "/metadata/namespace",
                    "/metadata/uid",
                    "/metadata/annotations",
                    "/spec/replicas",
                    "/spec/template/spec/metadata/labels",
                    "/status/readyReplicas",
                ]);
                remove(&mut group, "/metadata/annotations", "kubectl.kubernetes.io/last-applied-configuration");
                group
            }
            Source::AutoscalerStatus => autoscaler_status(&object["data"]),
            Source::ClusterVersion => only(&["/status/desired/version"]),
            Source::StockDeployment => only(&["/spec/replicas"]),
            Source::MachineApiOperator => only(&["/status/conditions"]),
            _ => {
                remove(&mut object, "/metadata", "managedFields");
                object
            }
        }
    }
}

/// From the stock document, which either autoscaler writes, and from the key on what blocks scale-up, which only
/// bellows adds.
fn autoscaler_status(data: &Value) -> Value {
    let document: Value = serde_saphyr::from_str(text(&data["status"])).unwrap_or_default();
    let groups = items(&document["nodeGroups"]).iter().map(|group| {
        let scale_up = &group["scaleUp"];
        let backoff = (scale_up["status"] == "Backoff").then(|| text(&scale_up["backoffInfo"]["errorMessage"]));
        (text(&group["name"]).to_owned(), json!({ "health": group["health"]["status"], "backoff": backoff }))
    });
    let health = &document["clusterWide"]["health"];
    json!({
        "health": health["status"],
        "nodes": health["nodeCounts"]["registered"]["total"],
        "groups": groups.collect::<Value>(),
        "growth": Growth::read(data),
    })
}

#[derive(Clone, Debug, Default)]
pub enum Store {
    #[default]
    Waiting,
    /// The server lacks the kind, or does not let us see it. The text says which.
    Unavailable(String),
    Listed(Endpoint, BTreeMap<ObjectKey, Arc<Value>>),
}

#[derive(Clone, Debug, Default)]
pub struct Cache(pub BTreeMap<Source, Store>);

impl Cache {
    /// Until then, an object that is not here may yet exist.
    pub fn is_known(&self) -> bool {
        !self.0.keys().any(|source| source.on_demand().is_none() && self.is_waiting(*source))
    }

    pub fn is_waiting(&self, source: Source) -> bool {
        matches!(self.0.get(&source), Some(Store::Waiting))
    }

    /// Fails with the reason if the source is unavailable.
    pub fn endpoint(&self, source: Source) -> Result<&Endpoint, &str> {
        match self.0.get(&source) {
            Some(Store::Listed(endpoint, _)) => Ok(endpoint),
            Some(Store::Unavailable(why)) => Err(why),
            _ => Err("it is not watched"),
        }
    }

    fn objects(&self, source: Source) -> Option<&BTreeMap<ObjectKey, Arc<Value>>> {
        if let Some(Store::Listed(_, objects)) = self.0.get(&source) { Some(objects) } else { None }
    }

    pub fn all(&self, source: Source) -> impl Iterator<Item = &Value> {
        self.objects(source).into_iter().flat_map(BTreeMap::values).map(Arc::as_ref)
    }

    pub fn get(&self, source: Source, key: &ObjectKey) -> Option<&Value> {
        self.objects(source)?.get(key).map(Arc::as_ref)
    }

    /// The object of a source that selects one by name, or null.
    pub fn one(&self, source: Source) -> &Value {
        self.all(source).next().unwrap_or(&Value::Null)
    }
}

pub fn key_of(object: &Value) -> ObjectKey {
    ObjectKey::new(text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]))
}

/// The kinds of group that a MachineAutoscaler names, now or until its last edit.
pub fn target_kinds(resource: &Value) -> impl Iterator<Item = Kind> {
    let references = [&resource["spec"]["scaleTargetRef"], &resource["status"]["lastTargetRef"]];
    references.into_iter().filter_map(|reference| TargetRef::deserialize(reference).ok()?.group_kind().ok())
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|found| found["type"] == kind).unwrap_or(&Value::Null)
}

pub fn remove(object: &mut Value, parent: &str, field: &str) {
    object.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(field));
}
