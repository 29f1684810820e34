//! API objects to the model. Each kind has a slim type that names the fields we read, and the rest is skipped unbuilt.
//!
//! An object is first read strictly, in one pass. Only if that fails is it built as a tree, rid of its nulls and read
//! again, which also finds the path of the field at fault.

mod declared;
mod devices;
mod discovery;
mod group;
mod machine;
mod node;
mod pod;
mod provider;
mod provisioning;
mod requests;
mod scheduling;
mod selectors;
mod spec;
mod storage;
pub(crate) mod wire;
mod workload;

use bellows_core::Time;
use bellows_core::model::{Kind, Object, ObjectId, Str};
pub(crate) use declared::CAPACITY;
pub use discovery::{Discovery, Provider};
pub use group::TemplateKind;
pub(crate) use group::{MAX_SIZE, MIN_SIZE};
pub use selectors::node_selector;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use wire::{Manifest, Meta, text};

/// The priority expander's ConfigMap.
pub const PRIORITY_CONFIG_MAP: &str = "cluster-autoscaler-priority-expander";
pub(crate) const MACHINE_API: &str = "machine.openshift.io";
pub(crate) const CLUSTER_API: &str = "cluster.x-k8s.io";

#[derive(Clone, Debug, PartialEq)]
pub struct Decoded {
    pub id: ObjectId,
    pub resource_version: Str,
    /// `None` for an object that has no place in a snapshot, such as a finished pod: remove its id.
    pub object: Option<Object>,
}

/// Input that does not even say which object it is. Any lesser fault gives [`Object::Unreadable`].
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("not JSON")]
    Syntax(#[source] serde_json::Error),
    #[error("a {} has no metadata.name", .0.name())]
    Nameless(Kind),
}

/// The default takes every group of either machine API, in any namespace.
#[derive(Clone, Debug, PartialEq)]
pub struct Decoder {
    /// Groups that this provider does not serve are not autoscaled.
    pub provider: Option<Provider>,
    /// Where the priority ConfigMap is.
    pub namespace: Option<Str>,
    /// When not empty, a Cluster API group must match one of these to be autoscaled.
    pub discovery: Vec<Discovery>,
    /// The API group of Cluster API, which also prefixes its annotations.
    pub capi_group: Str,
}

impl Default for Decoder {
    fn default() -> Self {
        Decoder { provider: None, namespace: None, discovery: Vec::new(), capi_group: CLUSTER_API.into() }
    }
}

/// An object with what it says about its own type, which list items leave out.
pub(crate) struct Typed {
    pub api_version: Str,
    pub kind: Str,
    /// The last time that the object is known to have been alive.
    pub seen: Time,
    pub decoded: Decoded,
}

impl Decoder {
    /// Reads one object as the API server sends it.
    pub fn decode(&self, kind: Kind, json: &str) -> Result<Decoded, DecodeError> {
        match self.strictly(kind, &mut serde_json::Deserializer::from_str(json)) {
            Ok(typed) => named(typed.decoded),
            Err(_) => self.leniently(kind, serde_json::from_str(json).map_err(DecodeError::Syntax)?),
        }
    }

    /// Reads an object whose kind is known.
    pub fn decode_as(&self, kind: Kind, value: &Value) -> Result<Decoded, DecodeError> {
        match self.strictly(kind, value) {
            Ok(typed) => named(typed.decoded),
            Err(_) => self.leniently(kind, value.clone()),
        }
    }

    /// Reads an object by its own `apiVersion` and `kind`. `None` if it has no name, or is of no kind of the model.
    pub fn decode_value(&self, value: &Value) -> Option<Decoded> {
        self.decode_as(self.kind_of(text(&value["apiVersion"]), text(&value["kind"]))?, value).ok()
    }

    /// An empty `api_version` stands for the kind's usual group, and for the Machine API where both have the kind.
    pub fn kind_of(&self, api_version: &str, kind: &str) -> Option<Kind> {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let capi = &*self.capi_group;
        let (found, home) = match kind {
            "Pod" => (Kind::Pod, ""),
            "Node" => (Kind::Node, ""),
            "Namespace" => (Kind::Namespace, ""),
            "ReplicationController" => (Kind::ReplicationController, ""),
            "PersistentVolumeClaim" => (Kind::PersistentVolumeClaim, ""),
            "PersistentVolume" => (Kind::PersistentVolume, ""),
            "PodTemplate" => (Kind::PodTemplate, ""),
            "ConfigMap" => (Kind::ConfigMap, ""),
            "DaemonSet" => (Kind::DaemonSet, "apps"),
            "ReplicaSet" => (Kind::ReplicaSet, "apps"),
            "StatefulSet" => (Kind::StatefulSet, "apps"),
            "Job" => (Kind::Job, "batch"),
            "PodDisruptionBudget" => (Kind::PodDisruptionBudget, "policy"),
            "StorageClass" => (Kind::StorageClass, "storage.k8s.io"),
            "CSINode" => (Kind::CsiNode, "storage.k8s.io"),
            "CSIDriver" => (Kind::CsiDriver, "storage.k8s.io"),
            "CSIStorageCapacity" => (Kind::CsiStorageCapacity, "storage.k8s.io"),
            "ResourceClaim" => (Kind::ResourceClaim, "resource.k8s.io"),
            "ResourceSlice" => (Kind::ResourceSlice, "resource.k8s.io"),
            "DeviceClass" => (Kind::DeviceClass, "resource.k8s.io"),
            "ProvisioningRequest" => (Kind::ProvisioningRequest, "autoscaling.x-k8s.io"),
            "ClusterVersion" => (Kind::ClusterVersion, "config.openshift.io"),
            "MachineSet" if group == capi => (Kind::CapiMachineSet, capi),
            "Machine" if group == capi => (Kind::CapiMachine, capi),
            "MachineSet" => (Kind::MachineSet, MACHINE_API),
            "Machine" => (Kind::Machine, MACHINE_API),
            "MachineDeployment" => (Kind::CapiMachineDeployment, capi),
            "MachinePool" => (Kind::CapiMachinePool, capi),
            _ if group.starts_with("infrastructure.") && kind.contains("Machine") && !kind.ends_with("Machine") => {
                (Kind::InfrastructureTemplate, group)
            }
            _ => return None,
        };
        (api_version.is_empty() || group == home).then_some(found)
    }

    pub(crate) fn strictly<'de, D: Deserializer<'de>>(&self, kind: Kind, input: D) -> Result<Typed, D::Error> {
        Ok(match kind {
            Kind::Pod => convert(kind, Manifest::deserialize(input)?, pod::pod),
            Kind::Node => {
                let manifest = node::NodeManifest::deserialize(input)?;
                let seen = manifest.status.heartbeat().max(manifest.metadata.created());
                Typed { seen, ..convert(kind, manifest, |node| node::node(node, &self.capi_group)) }
            }
            Kind::DaemonSet => convert(kind, Manifest::deserialize(input)?, pod::daemon_set),
            Kind::ReplicaSet | Kind::ReplicationController | Kind::StatefulSet | Kind::Job => {
                convert(kind, Manifest::deserialize(input)?, workload::workload)
            }
            Kind::PodDisruptionBudget => convert(kind, Manifest::deserialize(input)?, workload::budget),
            Kind::PersistentVolumeClaim => convert(kind, Manifest::deserialize(input)?, storage::claim),
            Kind::PersistentVolume => convert(kind, Manifest::deserialize(input)?, storage::volume),
            Kind::CsiNode => convert(kind, Manifest::deserialize(input)?, storage::attach_limits),
            Kind::CsiDriver => convert(kind, Manifest::deserialize(input)?, storage::driver),
            Kind::ResourceClaim => convert(kind, Manifest::deserialize(input)?, devices::claim),
            Kind::ResourceSlice => convert(kind, Manifest::deserialize(input)?, devices::slice),
            Kind::DeviceClass => convert(kind, Manifest::deserialize(input)?, devices::class),
            Kind::ProvisioningRequest => convert(kind, Manifest::deserialize(input)?, provisioning::request),
            Kind::InfrastructureTemplate => convert(kind, Manifest::deserialize(input)?, declared::infrastructure),
            Kind::Machine | Kind::CapiMachine => {
                convert(kind, Manifest::deserialize(input)?, |machine| machine::machine(self, kind, machine))
            }
            // These keep what we need outside `spec` and `status`.
            _ => {
                let tree = Value::deserialize(input)?;
                let blame = |error: serde_path_to_error::Error<_>| serde::de::Error::custom(error);
                let head: Manifest = serde_path_to_error::deserialize(&tree).map_err(blame)?;
                let object = match kind {
                    Kind::Namespace => workload::namespace(&head.metadata),
                    Kind::ConfigMap => workload::priorities(self, &head.metadata, &tree),
                    Kind::ClusterVersion => workload::upgrade(&tree),
                    Kind::PodTemplate => pod::pod_template(&head.metadata, read(&tree).map_err(blame)?),
                    Kind::StorageClass => storage::class(read(&tree).map_err(blame)?),
                    Kind::CsiStorageCapacity => storage::capacity(read(&tree).map_err(blame)?),
                    _ => group::group(self, kind, read(&tree).map_err(blame)?, &tree),
                };
                convert(kind, head, |_| object)
            }
        })
    }

    pub(crate) fn leniently(&self, kind: Kind, mut value: Value) -> Result<Decoded, DecodeError> {
        tidy(&mut value);
        let mut track = serde_path_to_error::Track::new();
        let error = match self.strictly(kind, serde_path_to_error::Deserializer::new(&value, &mut track)) {
            Ok(typed) => return named(typed.decoded),
            Err(error) => error,
        };
        let path = track.path();
        let why: Str = if path.iter().len() == 0 { error.to_string() } else { format!("{path}: {error}") }.into();
        let field = |name: &str| Str::from(text(&value["metadata"][name]));
        let meta: Meta =
            Meta { name: field("name"), namespace: field("namespace"), uid: field("uid"), ..Meta::default() };
        let object = match kind {
            Kind::Pod => pod::unreadable(&meta, &value, why),
            _ => Some(Object::Unreadable(why)),
        };
        named(Decoded { id: meta.id(kind), resource_version: field("resourceVersion"), object })
    }
}

fn read<'de, T: Deserialize<'de>>(tree: &'de Value) -> Result<T, serde_path_to_error::Error<serde_json::Error>> {
    serde_path_to_error::deserialize(tree)
}

fn convert<S, T, F>(
    kind: Kind,
    manifest: Manifest<S, T, F>,
    build: impl FnOnce(Manifest<S, T, F>) -> Option<Object>,
) -> Typed {
    let (id, resource_version) = (manifest.metadata.id(kind), manifest.metadata.resource_version.clone());
    Typed {
        api_version: manifest.api_version.clone(),
        kind: manifest.kind.clone(),
        seen: manifest.metadata.created(),
        decoded: Decoded { id, resource_version, object: build(manifest) },
    }
}

fn named(decoded: Decoded) -> Result<Decoded, DecodeError> {
    if decoded.id.key.name.is_empty() { Err(DecodeError::Nameless(decoded.id.kind)) } else { Ok(decoded) }
}

/// To the API server a null field is an absent one, a null label an empty one, and `2.0` is 2.
pub(crate) fn tidy(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_f64() => {
            if let Ok(whole) = number.to_string().trim_end_matches(".0").parse::<i64>() {
                *value = whole.into();
            }
        }
        Value::Array(items) => {
            items.retain(|item| !item.is_null());
            items.iter_mut().for_each(tidy);
        }
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            let is_label_map = |name: &str| ["labels", "annotations", "matchLabels", "nodeSelector"].contains(&name);
            fields.iter_mut().filter(|(name, _)| !is_label_map(name)).for_each(|(_, field)| tidy(field));
        }
        _ => {}
    }
}
