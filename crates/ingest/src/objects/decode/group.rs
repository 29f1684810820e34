//! MachineSets of both APIs, MachineDeployments and MachinePools.

use bellows_core::model::{Bounds, Group, GroupOptions, Kind, Object, Scaling, Str};
use serde::Deserialize;
use serde_json::Value;

use super::Decoder;
use super::declared::{self, Annotations, MachineSpec};
use super::wire::{Condition, Manifest, Meta, Pairs, items, present, text};
use crate::objects::derive;
use crate::units::{BadValue, parse_duration};

pub(crate) const MIN_SIZE: &str = "cluster-api-autoscaler-node-group-min-size";
pub(crate) const MAX_SIZE: &str = "cluster-api-autoscaler-node-group-max-size";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    replicas: Option<u32>,
    template: Manifest<MachineSpec>,
    cluster_name: Str,
    paused: bool,
    #[serde(rename = "authoritativeAPI")]
    authority: Str,
    #[serde(rename = "providerIDList")]
    provider_ids: Vec<Str>,
    failure_domains: Vec<Str>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    replicas: u32,
    #[serde(rename = "authoritativeAPI")]
    authority: Str,
    conditions: Vec<Condition>,
    /// Where Cluster API `v1beta1` keeps the newer conditions.
    v1beta2: Option<Box<Status>>,
}

impl Status {
    /// The only sign on a group that its Cluster is paused.
    fn is_paused(&self) -> bool {
        Condition::holding(&self.conditions, "Paused").is_some()
            || self.v1beta2.as_deref().is_some_and(Status::is_paused)
    }
}

pub fn group(decoder: &Decoder, kind: Kind, manifest: Manifest<Spec, Status>, tree: &Value) -> Option<Object> {
    let Manifest { metadata, spec, status, .. } = manifest;
    let (api_group, is_cluster_api) = (decoder.api_group(kind), kind.is_cluster_api());
    let mut annotations = Annotations { all: &metadata.annotations, warnings: Vec::new() };
    let mut declared =
        declared::from_spec(&spec.template.spec, &spec.template.metadata.labels, &metadata.namespace, is_cluster_api);
    if let [only] = &spec.failure_domains[..] {
        declared.zone.get_or_insert_with(|| only.clone());
    }
    annotations.add_to(&mut declared, is_cluster_api);
    let revision = metadata.annotations.get("machinedeployment.clusters.x-k8s.io/revision");
    let parent = metadata.owner(Kind::CapiMachineDeployment).filter(|_| kind == Kind::CapiMachineSet);
    let is_paused = spec.paused
        || metadata.deletion_timestamp.is_some()
        || (is_cluster_api && status.is_paused())
        || is_paused(kind, &metadata, [&spec.authority, &status.authority]);
    let mut group = Group {
        id: metadata.id(kind),
        uid: metadata.uid.clone(),
        generation: metadata.generation,
        replicas: spec.replicas.unwrap_or(1),
        observed_replicas: status.replicas,
        scaling: Scaling::Manual,
        paused: is_paused,
        declared,
        options: options(&mut annotations, api_group),
        parent: parent.map(|parent| (parent, revision.and_then(|number| number.parse().ok()).unwrap_or(0))),
        provider_ids: spec.provider_ids,
        replicas_manager: replicas_manager(tree),
        cluster_name: present(&spec.cluster_name).or(metadata.labels.under(api_group, "cluster-name").cloned()),
        labels: metadata.labels.labels(),
        warnings: annotations.warnings,
        revision: Str::default(),
        constraints: Vec::new(),
        derivation: None,
        spec: spec.template.spec.fields(is_cluster_api),
    };
    if !is_cluster_api {
        (group.revision, group.derivation) = (derive::revision(tree), derive::derivation(tree));
        group.constraints = spec.template.spec.constraints();
    }
    if decoder.discovers(&group) {
        group.scaling = match bounds(&metadata.annotations, api_group) {
            // The planner gives it its source's maximum.
            _ if group.derivation.is_some() && !is_paused => Scaling::Auto(Bounds { min: 0, max: 0 }),
            Ok(Bounds { max: 0, .. }) => Scaling::Manual,
            _ if is_paused => Scaling::Paused,
            Ok(bounds) => Scaling::Auto(bounds),
            Err(why) => Scaling::Invalid(why.into()),
        };
    }
    Some(Object::Group(Box::new(group)))
}

/// Whether a group or Machine is paused by an annotation, or by the `authoritativeAPI` of its spec or status.
pub(super) fn is_paused(kind: Kind, meta: &Meta, authorities: [&str; 2]) -> bool {
    (kind.is_cluster_api() && meta.annotations.get("cluster.x-k8s.io/paused").is_some())
        || authorities.iter().any(|api| !matches!(*api, "" | "MachineAPI"))
}

fn bounds(annotations: &Pairs, api_group: &str) -> Result<Bounds, String> {
    let size = |name| match annotations.under(api_group, name).map(|value| declared::count(value.trim())) {
        Some(size) => size.map(|size| Some(size as u32)).map_err(|why| format!("annotation {api_group}/{name}: {why}")),
        None => Ok(None),
    };
    match (size(MIN_SIZE)?.unwrap_or(0), size(MAX_SIZE)?) {
        (min, None) if min > 0 => Err(format!("annotation {api_group}/{MAX_SIZE} is missing; set it to {min} or more")),
        (min, Some(max)) if max < min => {
            Err(format!("annotation {api_group}/{MAX_SIZE} is {max}, under the minimum; set it to {min} or more"))
        }
        (min, max) => Ok(Bounds { min, max: max.unwrap_or(0) }),
    }
}

fn options(annotations: &mut Annotations, api_group: &str) -> GroupOptions {
    let key = |name| format!("autoscaling-options-{name}");
    let mut ratio = |name| {
        annotations.parse(api_group, &key(name), |text| {
            let ratio = text.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio));
            ratio.ok_or_else(|| BadValue::new(text, "a number from 0 to 1"))
        })
    };
    let thresholds = (ratio("scaledownutilizationthreshold"), ratio("scaledowngpuutilizationthreshold"));
    let mut span = |name| annotations.parse(api_group, &key(name), |text| parse_duration(&text.to_lowercase()));
    GroupOptions {
        utilization_threshold: thresholds.0,
        gpu_utilization_threshold: thresholds.1,
        unneeded_time: span("scaledownunneededtime"),
        unready_time: span("scaledownunreadytime"),
        provision_time: span("maxnodeprovisiontime"),
        startup_time: span("maxnodestartuptime"),
        keeps_booting_machines: annotations
            .parse("bellows.dev", "keep-booting-machines", |text| {
                text.parse().map_err(|_| BadValue::new(text, "true or false"))
            })
            .unwrap_or(false),
    }
}

fn replicas_manager(group: &Value) -> Option<Str> {
    let entries = items(&group["metadata"]["managedFields"]).iter();
    let owners = entries.filter(|entry| entry["fieldsV1"]["f:spec"].get("f:replicas").is_some());
    owners.max_by_key(|entry| text(&entry["time"])).map(|entry| text(&entry["manager"]).into())
}

/// The type of the infrastructure template that a Cluster API group names, which is what has to be watched for it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TemplateKind {
    pub api_group: String,
    /// `v1beta2` references leave the version to discovery.
    pub version: Option<String>,
    pub kind: String,
}

impl TemplateKind {
    pub fn of(group: &Value) -> Option<TemplateKind> {
        let reference = &group["spec"]["template"]["spec"]["infrastructureRef"];
        let (api_group, version) = match text(&reference["apiVersion"]).split_once('/') {
            Some((api_group, version)) => (api_group, Some(version.to_owned())),
            None => (reference["apiGroup"].as_str()?, None),
        };
        Some(TemplateKind { api_group: api_group.to_owned(), version, kind: reference["kind"].as_str()?.to_owned() })
    }
}
