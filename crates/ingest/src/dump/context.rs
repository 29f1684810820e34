//! What explains a cluster but is no input of the planner: settings, the platform and real usage.

use std::collections::BTreeMap;

use bellows_core::memory::{MEMORY_KEY, STATUS_CONFIG_MAP};
use bellows_core::model::{ObjectKey, Resources, Str};
use bellows_core::policy::{CONFIG_MAP as POLICY, KEY as POLICY_KEY, LAST_GOOD_KEY};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::SIMULATED_TYPES;
use crate::history;
use crate::objects::decode::wire::{Amounts, Pairs, items, text};
use crate::settings::flags::{Environment, Invocation};
use crate::settings::resources::{ClusterAutoscaler, MachineAutoscaler, beside};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Context {
    pub cluster_autoscaler: Option<ClusterAutoscaler>,
    /// By `namespace/name`.
    pub machine_autoscalers: BTreeMap<String, MachineAutoscaler>,
    /// Those of the autoscaler Deployment's arguments that bear on decisions, each as `--flag=value`.
    pub deployment_arguments: Option<Vec<String>>,
    /// Where they are.
    pub deployment: Option<Deployment>,
    /// Set if they are a pod's, for lack of a Deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod: Option<ObjectKey>,
    /// The variables that go with them. Older snapshots have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployment_environment: Option<Environment>,
    /// Status and policy ConfigMaps, by `namespace/name`. The priority expander's table is in the snapshot.
    pub config_maps: BTreeMap<String, ConfigMap>,
    /// `spec.profile` of the Scheduler, which is empty for the default.
    pub scheduler_profile: Option<String>,
    pub platform: Option<Platform>,
    /// From the metrics API, by node name.
    pub node_usage: BTreeMap<Str, Resources>,
    /// From the metrics API, by `namespace/name`.
    pub pod_usage: BTreeMap<String, Resources>,
    /// The autoscaler's events, where they were asked for. A snapshot holds none.
    #[serde(skip)]
    pub events: Vec<super::Event>,
    /// Likewise the objects of the [`SIMULATED_TYPES`], by the position of their type and by name.
    #[serde(skip)]
    pub manifests: BTreeMap<(usize, ObjectKey), Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfigMap {
    pub key: ObjectKey,
    pub data: BTreeMap<String, String>,
}

impl ConfigMap {
    /// Other keys may hold anything, and must not reach a snapshot.
    fn with_read_keys_only(mut self) -> ConfigMap {
        let read: &[&str] = if &*self.key.name == POLICY {
            &[POLICY_KEY]
        } else {
            &["status", MEMORY_KEY, LAST_GOOD_KEY, history::KEY]
        };
        self.data.retain(|name, _| read.contains(&name.as_str()));
        self
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deployment {
    pub key: ObjectKey,
    /// A JSON pointer to the list that holds the autoscaler's last argument.
    pub arguments: String,
}

/// From OpenShift's Infrastructure.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Platform {
    /// Such as `AWS`.
    pub cloud: String,
    /// The name that prefixes the cluster's MachineSets.
    pub infrastructure_name: String,
    /// The control plane, and with it the autoscaler, runs outside the cluster.
    pub hosted: bool,
    pub managed: Option<Managed>,
}

/// A service on which customers may not edit the autoscaler's resources with `oc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Managed {
    Rosa,
    Dedicated,
}

/// The types that [`Context::absorb`] reads, by API group and kind.
const TYPES: [(&str, &str); 9] = [
    (beside::GROUP, beside::KIND),
    ("autoscaling.openshift.io", "ClusterAutoscaler"),
    ("autoscaling.openshift.io", "MachineAutoscaler"),
    ("config.openshift.io", "Infrastructure"),
    ("config.openshift.io", "Scheduler"),
    ("metrics.k8s.io", "NodeMetrics"),
    ("metrics.k8s.io", "PodMetrics"),
    ("apps", "Deployment"),
    ("", "ConfigMap"),
];

impl Context {
    /// How the Deployment, or else the pod, starts the autoscaler.
    pub fn running(&self) -> Invocation {
        let arguments = self.deployment_arguments.clone().unwrap_or_default();
        Invocation { arguments, environment: self.deployment_environment.clone() }
    }

    /// The API group of Cluster API, which the Deployment may have replaced.
    pub fn cluster_api_group(&self) -> Str {
        let variables_only = Invocation { arguments: Vec::new(), ..self.running() };
        variables_only.settings().unwrap_or_default().cluster_api.group
    }

    /// The status ConfigMap: the one in `namespace`, else any.
    pub fn status(&self, namespace: &str) -> Option<&ConfigMap> {
        self.config_map(namespace, |name| name != POLICY)
    }

    /// The ConfigMap `bellows`: the one in `namespace`, else any.
    pub fn policy(&self, namespace: &str) -> Option<&ConfigMap> {
        self.config_map(namespace, |name| name == POLICY)
    }

    pub fn replace_policy(&mut self, text: String) {
        self.config_maps.retain(|_, found| &*found.key.name != POLICY);
        let key = ObjectKey::new(crate::objects::Provider::MACHINE_API_NAMESPACE, POLICY);
        let data = [(POLICY_KEY.to_owned(), text)].into();
        self.config_maps.insert(key.to_string(), ConfigMap { key, data });
    }

    fn config_map(&self, namespace: &str, is_named: impl Fn(&str) -> bool) -> Option<&ConfigMap> {
        let candidates = self.config_maps.values().filter(|found| is_named(&found.key.name));
        candidates.min_by_key(|found| &*found.key.namespace != namespace)
    }

    pub(super) fn reads(api_version: &str, kind: &str) -> bool {
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        TYPES.iter().any(|known| known.1 == kind && (api_version.is_empty() || known.0 == group))
    }

    /// Takes what it needs from an object of a type that it [`reads`](Self::reads).
    pub(super) fn absorb(&mut self, kind: &str, object: &Value) -> Result<(), String> {
        let metadata = &object["metadata"];
        let key = ObjectKey::new(text(&metadata["namespace"]), text(&metadata["name"]));
        let blame = |why: &dyn std::fmt::Display| format!("{kind} {}: {why}", key.to_string().escape_debug());
        let usage = |of: &Value| Amounts::deserialize(&of["usage"]).map(|all| all.resources()).map_err(|e| blame(&e));
        match kind {
            "ClusterAutoscaler" | beside::KIND
                if &*key.name == ClusterAutoscaler::NAME || self.cluster_autoscaler.is_none() =>
            {
                let read = ClusterAutoscaler::from_value(object).map_err(|e| blame(&e))?;
                self.offer(ClusterAutoscaler { beside: kind == beside::KIND, ..read });
            }
            "MachineAutoscaler" => {
                let resource = MachineAutoscaler::from_value(object).map_err(|e| blame(&e))?;
                self.machine_autoscalers.insert(resource.key.to_string(), resource);
            }
            "Infrastructure" => self.platform = Some(platform(&object["status"])),
            "Scheduler" => self.scheduler_profile = Some(text(&object["spec"]["profile"]).into()),
            "NodeMetrics" => drop(self.node_usage.insert(key.name.clone(), usage(object)?)),
            "PodMetrics" => {
                let mut total = Resources::default();
                for container in items(&object["containers"]) {
                    total.add(&usage(container)?, 1);
                }
                self.pod_usage.insert(key.to_string(), total);
            }
            "Deployment" => {
                if let Some((Invocation { arguments, environment }, pointer)) = Invocation::of_deployment(object) {
                    (self.deployment_arguments, self.deployment_environment) = (Some(arguments), environment);
                    (self.deployment, self.pod) = (Some(Deployment { key, arguments: pointer }), None);
                }
            }
            "ConfigMap" => {
                // The annotation gives away a status ConfigMap under another name.
                let is_stamped = metadata["annotations"]["cluster-autoscaler.kubernetes.io/last-updated"].is_string();
                if is_stamped || [STATUS_CONFIG_MAP, POLICY].contains(&&*key.name) {
                    let pairs = Pairs::deserialize(&object["data"]).map_err(|e| blame(&e))?;
                    let history =
                        object["binaryData"][history::KEY].as_str().map(|text| (history::KEY.into(), text.into()));
                    let data = pairs
                        .0
                        .iter()
                        .map(|(name, value)| (name.to_string(), value.to_string()))
                        .chain(history)
                        .collect();
                    self.config_maps.insert(key.to_string(), ConfigMap { key, data }.with_read_keys_only());
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn keep_manifest(&mut self, rank: usize, mut object: Value) {
        let key = ObjectKey::new(text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
        let (api_version, kind, _) = SIMULATED_TYPES[rank];
        // A list's items name no type, and the rest of the metadata is bulky.
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        object["metadata"] = serde_json::json!(key);
        self.manifests.insert((rank, key), object);
    }

    /// Whether a pod's name is reason enough to look for the autoscaler in it.
    pub(super) fn may_be_autoscaler(pod: &ObjectKey) -> bool {
        pod.name.contains("autoscaler") || pod.name.contains("bellows")
    }

    pub(super) fn absorb_pod(&mut self, key: &ObjectKey, pod: &Value) {
        if self.deployment_arguments.is_none()
            && let Some(Invocation { arguments, environment }) = Invocation::of_pod(pod)
        {
            (self.deployment_arguments, self.deployment_environment) = (Some(arguments), environment);
            self.pod = Some(key.clone());
        }
    }

    /// Takes a ConfigMap anew, or with `None` drops it.
    pub fn update_config_map(&mut self, key: &ObjectKey, map: Option<&Value>) -> Result<(), String> {
        self.config_maps.remove(&key.to_string());
        map.map_or(Ok(()), |map| self.absorb("ConfigMap", map))
    }

    /// Keeps the resource that is in force. The operators pass over any other name than the usual one, and a
    /// BellowsAutoscaler counts only without a ClusterAutoscaler.
    fn offer(&mut self, resource: ClusterAutoscaler) {
        let rank = |found: &ClusterAutoscaler| (found.name == ClusterAutoscaler::NAME, !found.beside);
        self.cluster_autoscaler = self.cluster_autoscaler.take().into_iter().chain([resource]).max_by_key(rank);
    }

    /// Takes over what `other` has.
    pub(super) fn merge(&mut self, other: Context) {
        if let Some(resource) = other.cluster_autoscaler {
            self.offer(resource);
        }
        if other.deployment_arguments.is_some() {
            self.deployment_arguments = other.deployment_arguments;
            (self.deployment_environment, self.pod) = (other.deployment_environment, other.pod);
        }
        self.deployment = other.deployment.or(self.deployment.take());
        self.scheduler_profile = other.scheduler_profile.or(self.scheduler_profile.take());
        self.platform = other.platform.or(self.platform.take());
        self.machine_autoscalers.extend(other.machine_autoscalers);
        self.config_maps.extend(other.config_maps.into_iter().map(|(name, map)| (name, map.with_read_keys_only())));
        self.node_usage.extend(other.node_usage);
        self.pod_usage.extend(other.pod_usage);
    }
}

fn platform(status: &Value) -> Platform {
    let details = &status["platformStatus"];
    let tags = || items(&details["aws"]["resourceTags"]).iter().chain(items(&details["gcp"]["resourceLabels"]));
    let tag = |key: &str| tags().find(|tag| tag["key"] == key).map(|tag| text(&tag["value"]));
    let service = tag("red-hat-clustertype").or((tag("red-hat-managed") == Some("true")).then_some("rosa"));
    Platform {
        cloud: details["type"].as_str().unwrap_or(text(&status["platform"])).into(),
        infrastructure_name: text(&status["infrastructureName"]).into(),
        hosted: status["controlPlaneTopology"] == "External",
        managed: service.map(|name| if name == "rosa" { Managed::Rosa } else { Managed::Dedicated }),
    }
}
