//! Which groups make up a pool, and which MachineAutoscaler each has.

use std::collections::BTreeMap;

use anyhow::Result;
use bellows_client::{Collection, Endpoint};
use bellows_core::model::{Group, Kind, Object, Scaling};
use bellows_ingest::objects::{Decoder, Provider};
use bellows_ingest::settings::resources::{MachineAutoscaler, bound_keys};
use serde_json::Value;

use crate::json::text;
use crate::session::{AUTOSCALING, Session};

const POOL_LABELS: [&str; 2] = ["bellows.dev/pool", "hive.openshift.io/machine-pool"];
const CLUSTER_LABEL: &str = "machine.openshift.io/cluster-api-cluster";

/// By ID. The members of each are in order of name.
pub type Pools = BTreeMap<String, Vec<Member>>;

pub struct Member {
    pub object: Value,
    pub group: Group,
    /// Every MachineAutoscaler that names the group, oldest first.
    pub autoscalers: Vec<Value>,
}

impl Member {
    pub fn name(&self) -> &str {
        &self.group.id.key.name
    }

    pub fn endpoint(&self) -> Endpoint {
        let plural = format!("{}s", self.group.id.kind.name().to_lowercase());
        Endpoint { api_version: text(&self.object["apiVersion"]).into(), plural }
    }

    /// From its MachineAutoscaler, or else from annotations that were set by hand.
    pub fn bounds(&self) -> Option<(i64, i64)> {
        match (self.autoscalers.first().map(|resource| &resource["spec"]), &self.group.scaling) {
            (Some(spec), _) => Some((spec["minReplicas"].as_i64().unwrap_or(0), spec["maxReplicas"].as_i64()?)),
            (None, Scaling::Manual) => None,
            (None, _) => {
                let [min, max] =
                    bound_keys(&self.object).map(|key| text(&self.object["metadata"]["annotations"][key]).parse().ok());
                Some((min.unwrap_or(0), max?))
            }
        }
    }

    /// The pool's name, from a label or else from the installer's naming scheme: `<cluster>-<pool>-<zone>`.
    fn pool(&self) -> &str {
        let labels = &self.object["metadata"]["labels"];
        POOL_LABELS.iter().find_map(|key| labels[key].as_str()).unwrap_or_else(|| {
            let (name, zone) = (self.name(), self.group.declared.zone.as_deref());
            let name = zone.and_then(|zone| name.strip_suffix(zone)?.strip_suffix('-')).unwrap_or(name);
            labels[CLUSTER_LABEL]
                .as_str()
                .and_then(|cluster| name.strip_prefix(cluster)?.strip_prefix('-'))
                .unwrap_or(name)
        })
    }
}

pub fn autoscalers() -> Endpoint {
    Endpoint { api_version: format!("{AUTOSCALING}/v1beta1"), plural: "machineautoscalers".into() }
}

/// OpenShift's operator watches one namespace, also for the groups of Cluster API.
pub fn autoscalers_namespace(of_groups: &str) -> &str {
    if of_groups == Provider::CLUSTER_API_NAMESPACE { Provider::MACHINE_API_NAMESPACE } else { of_groups }
}

pub async fn pools(session: &Session<'_>) -> Result<Pools> {
    let (namespace, Endpoint { api_version, plural }) = (&session.options.namespace, autoscalers());
    let resources = Collection::new(&api_version, "MachineAutoscaler", &plural);
    let mut resources = session.list(&resources.within(autoscalers_namespace(namespace))).await?;
    resources.retain(|resource| resource["metadata"]["deletionTimestamp"].is_null());
    resources.sort_by_key(|resource| text(&resource["metadata"]["creationTimestamp"]).to_owned());
    let mut by_target = BTreeMap::<_, Vec<_>>::new();
    for resource in resources {
        if let Ok(target) = MachineAutoscaler::from_value(&resource).and_then(|read| read.target()) {
            by_target.entry((target.kind, target.key.name)).or_default().push(resource);
        }
    }
    let mut pools = Pools::new();
    for kind in [Kind::MachineSet, Kind::CapiMachineDeployment, Kind::CapiMachineSet, Kind::CapiMachinePool] {
        let api_group = if kind.is_cluster_api() { "cluster.x-k8s.io" } else { "machine.openshift.io" };
        let listed = session.list(&Collection::discovered(api_group, kind.name()).within(namespace)).await;
        // The right to one machine API is enough to see its pools.
        for object in if kind.is_cluster_api() && !pools.is_empty() { listed.unwrap_or_default() } else { listed? } {
            match Decoder::default().decode_as(kind, &object)?.object {
                Some(Object::Group(group)) if group.parent.is_some() || group.derivation.is_some() => {}
                Some(Object::Group(group)) => {
                    let autoscalers = by_target.remove(&(kind, group.id.key.name.clone())).unwrap_or_default();
                    let member = Member { autoscalers, group: *group, object };
                    pools.entry(member.pool().to_owned()).or_default().push(member);
                }
                _ => eprintln!("warning: {} {} cannot be read", kind.name(), text(&object["metadata"]["name"])),
            }
        }
    }
    Ok(pools)
}
