//! Which objects the planner needs, and on which server they are.

use std::collections::BTreeSet;

use bellows_client::{Api, Collection};
use bellows_core::model::Kind;
use bellows_core::policy;
use bellows_ingest::objects::{Decoder, PRIORITY_CONFIG_MAP, Provider, TemplateKind};
use bellows_ingest::settings::flags::Settings;
use kube::Client;

/// Machines and their owners are in the management cluster, and all else in the workload cluster.
#[derive(Clone)]
pub struct Servers {
    pub workload: Api,
    pub management: Api,
}

impl Servers {
    pub fn one(client: Client) -> Self {
        let api = Api::new(client);
        Servers { workload: api.clone(), management: api }
    }

    pub(crate) fn of(&self, kind: Kind) -> &Api {
        let is_managed =
            kind.is_group() || matches!(kind, Kind::Machine | Kind::CapiMachine | Kind::InfrastructureTemplate);
        if is_managed { &self.management } else { &self.workload }
    }
}

/// The default reads everything that any autoscaler might.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Its provider, namespace and auto-discovery narrow what is read.
    pub decoder: Decoder,
    pub without_provisioning_requests: bool,
    /// `None` takes the version that the server prefers.
    pub cluster_api_version: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Source {
    pub kind: Kind,
    pub collection: Collection,
}

impl Source {
    pub fn cluster_versions() -> Self {
        Source { kind: Kind::ClusterVersion, collection: Scope::default().collection(Kind::ClusterVersion) }
    }

    pub fn templates(kind: TemplateKind, namespace: &str) -> Self {
        // A reference keeps the version that it was written with, which may no longer be served.
        let collection = Collection::discovered(&kind.api_group, &kind.kind).within(namespace);
        Source { kind: Kind::InfrastructureTemplate, collection }
    }
}

const ALWAYS: [(Kind, &str, &str); 18] = [
    (Kind::Node, "v1", "nodes"),
    (Kind::Pod, "v1", "pods"),
    (Kind::Namespace, "v1", "namespaces"),
    (Kind::ReplicationController, "v1", "replicationcontrollers"),
    (Kind::PersistentVolumeClaim, "v1", "persistentvolumeclaims"),
    (Kind::PersistentVolume, "v1", "persistentvolumes"),
    (Kind::DaemonSet, "apps/v1", "daemonsets"),
    (Kind::ReplicaSet, "apps/v1", "replicasets"),
    (Kind::StatefulSet, "apps/v1", "statefulsets"),
    (Kind::Job, "batch/v1", "jobs"),
    (Kind::PodDisruptionBudget, "policy/v1", "poddisruptionbudgets"),
    (Kind::StorageClass, "storage.k8s.io/v1", "storageclasses"),
    (Kind::CsiNode, "storage.k8s.io/v1", "csinodes"),
    (Kind::CsiDriver, "storage.k8s.io/v1", "csidrivers"),
    (Kind::CsiStorageCapacity, "storage.k8s.io/v1", "csistoragecapacities"),
    (Kind::ResourceClaim, "resource.k8s.io/v1", "resourceclaims"),
    (Kind::ResourceSlice, "resource.k8s.io/v1", "resourceslices"),
    (Kind::DeviceClass, "resource.k8s.io/v1", "deviceclasses"),
];
const MACHINE_API: [(Kind, &str, &str); 2] = [
    (Kind::MachineSet, "machine.openshift.io/v1beta1", "machinesets"),
    (Kind::Machine, "machine.openshift.io/v1beta1", "machines"),
];
const PROVISIONING: [(Kind, &str, &str); 2] = [
    (Kind::PodTemplate, "v1", "podtemplates"),
    (Kind::ProvisioningRequest, "autoscaling.x-k8s.io/v1", "provisioningrequests"),
];
const CONFIG_MAPS: (Kind, &str, &str) = (Kind::ConfigMap, "v1", "configmaps");
/// Read only while the policy has nodes replaced, since the stock role does not allow it.
const CLUSTER_VERSIONS: (Kind, &str, &str) = (Kind::ClusterVersion, "config.openshift.io/v1", "clusterversions");
/// OpenShift uses only the first two.
const CLUSTER_API: [Kind; 4] =
    [Kind::CapiMachine, Kind::CapiMachineSet, Kind::CapiMachineDeployment, Kind::CapiMachinePool];

impl Scope {
    /// What an autoscaler with these settings reads.
    pub fn of(settings: &Settings) -> Self {
        Scope {
            decoder: settings.decoder(),
            without_provisioning_requests: !settings.config.provisioning.enabled,
            cluster_api_version: settings.cluster_api.version.clone(),
        }
    }

    /// Every object of a kind, except finished pods.
    pub(crate) fn collection(&self, kind: Kind) -> Collection {
        let mut fixed = ALWAYS.iter().chain(&MACHINE_API).chain(&PROVISIONING).chain([&CONFIG_MAPS, &CLUSTER_VERSIONS]);
        let Some((_, api_version, plural)) = fixed.find(|(known, ..)| *known == kind) else {
            let version = self.cluster_api_version.clone();
            return Collection { version, ..Collection::discovered(&self.decoder.capi_group, kind.name()) };
        };
        let fields = (kind == Kind::Pod).then(|| "status.phase!=Succeeded,status.phase!=Failed".into());
        Collection { fields, ..Collection::new(api_version, kind.name(), plural) }
    }

    /// Infrastructure templates are not among them: their kinds are learnt from the groups.
    pub(crate) fn sources(&self) -> Vec<Source> {
        let mut sources = Vec::new();
        let mut add = |kind, namespace: Option<&str>| {
            let collection = Collection { namespace: namespace.map(str::to_owned), ..self.collection(kind) };
            sources.push(Source { kind, collection });
        };
        ALWAYS.iter().for_each(|(kind, ..)| add(*kind, None));
        if !self.without_provisioning_requests {
            PROVISIONING.iter().for_each(|(kind, ..)| add(*kind, None));
        }
        if self.decoder.provider != Some(Provider::ClusterApi) {
            MACHINE_API.iter().for_each(|(kind, ..)| add(*kind, Some(Provider::MACHINE_API_NAMESPACE)));
        }
        match self.decoder.provider {
            Some(Provider::MachineApi) => {}
            Some(Provider::OpenShift) => {
                CLUSTER_API[..2].iter().for_each(|kind| add(*kind, Some(Provider::CLUSTER_API_NAMESPACE)));
            }
            _ => {
                let named: Option<BTreeSet<&str>> =
                    self.decoder.discovery.iter().map(|spec| spec.namespace.as_deref()).collect();
                let named = named.filter(|names| !names.is_empty());
                for namespace in named.map_or(vec![None], |names| names.into_iter().map(Some).collect()) {
                    CLUSTER_API.iter().for_each(|kind| add(*kind, namespace));
                }
            }
        }
        let namespace = self.decoder.namespace.as_deref().unwrap_or(Provider::MACHINE_API_NAMESPACE);
        for name in [PRIORITY_CONFIG_MAP, policy::CONFIG_MAP] {
            let collection = self.collection(Kind::ConfigMap).within(namespace).named(name);
            sources.push(Source { kind: Kind::ConfigMap, collection });
        }
        sources
    }
}

/// The infrastructure templates that an object refers to, if it is a Cluster API group.
pub(crate) fn templates_of(kind: Kind, json: &str) -> Option<Source> {
    let group: serde_json::Value =
        (kind.is_group() && kind.is_cluster_api()).then(|| serde_json::from_str(json).ok()).flatten()?;
    Some(Source::templates(TemplateKind::of(&group)?, group["metadata"]["namespace"].as_str()?))
}
