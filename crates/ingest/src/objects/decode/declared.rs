//! What a group or machine declares about its node: in its spec, and in the scale-from-zero annotations.

use std::sync::Arc;

use bellows_core::catalog::Constraint;
use bellows_core::model::{self, DeclaredNode, Effect, Infrastructure, Labels, MIB, Object, ObjectKey, Str, keys};
use bellows_platform::cloud::{self, Cloud};
use serde::Deserialize;
use serde_json::Value;

use super::selectors::{Taint, effect, taints};
use super::wire::{Amounts, Manifest, Meta, Named, Pairs, present};
use super::{MACHINE_API, provider, spec};
use crate::units::{BadValue, parse_milli, parse_quantity};

pub(crate) const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io";

/// The spec of a Machine of either API, or of a group's template.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    #[serde(rename = "providerID")]
    pub provider_id: Option<Str>,
    #[serde(rename = "authoritativeAPI")]
    pub authority: Str,
    metadata: Option<Meta>,
    taints: Option<Vec<Taint>>,
    provider_spec: Option<ProviderSpec>,
    failure_domain: Option<Str>,
    version: Option<Str>,
    infrastructure_ref: Option<Named>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProviderSpec {
    value: Value,
}

impl MachineSpec {
    fn provider_spec(&self) -> &Value {
        self.provider_spec.as_ref().map_or(&Value::Null, |spec| &spec.value)
    }

    pub fn cloud(&self) -> &'static dyn Cloud {
        cloud::of(self.provider_spec())
    }

    /// What it is compared in, for drift.
    pub fn fields(&self, is_cluster_api: bool) -> Arc<model::MachineSpec> {
        let (labels, taints) = (self.metadata.as_ref().map(|meta| &meta.labels), self.taints.as_deref().map(taints));
        Arc::new(match is_cluster_api {
            true => spec::of_cluster_api(self.version.as_ref(), self.failure_domain.as_ref()),
            false => spec::of_machine_api(self.provider_spec(), labels, &taints.unwrap_or_default()),
        })
    }

    pub fn constraints(&self) -> Vec<Constraint> {
        self.cloud().constraints(self.provider_spec())
    }
}

/// `machine_labels` are the Machine's own, of which Cluster API passes some on to the node.
pub fn from_spec(spec: &MachineSpec, machine_labels: &Pairs, namespace: &Str, is_cluster_api: bool) -> DeclaredNode {
    let mut declared =
        DeclaredNode { taints: taints(spec.taints.as_deref().unwrap_or(&[])), ..DeclaredNode::default() };
    if is_cluster_api {
        declared.labels = machine_labels.0.iter().filter(|(key, _)| reaches_node(key)).cloned().collect();
        declared.zone = spec.failure_domain.as_ref().and_then(present);
        let template = spec.infrastructure_ref.as_ref().and_then(|reference| present(&reference.name));
        declared.infrastructure = template.map(|name| ObjectKey::new(namespace.clone(), name));
    } else {
        declared.labels = spec.metadata.as_ref().map(|meta| meta.labels.labels()).unwrap_or_default();
        declared.csi_zone_key = spec.cloud().csi_zone_key().map(Into::into);
        provider::read(spec.cloud().read(spec.provider_spec()), &mut declared);
        if machine_labels.under(MACHINE_API, "os-id").is_some_and(|os| &**os == "Windows") {
            add_windows(&mut declared);
        }
    }
    declared
}

/// What the Windows Machine Config Operator has every kubelet register with.
fn add_windows(declared: &mut DeclaredNode) {
    declared.labels.set(keys::OS[0], keys::WINDOWS);
    let taint = model::Taint { key: "os".into(), value: "Windows".into(), effect: Effect::NoSchedule };
    if !declared.taints.contains(&taint) {
        declared.taints.push(taint);
    }
}

fn reaches_node(label: &str) -> bool {
    let domain = label.split_once('/').map_or(label, |(domain, _)| domain);
    let is_within = |parent| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    domain == "node-role.kubernetes.io"
        || is_within("node-restriction.kubernetes.io")
        || is_within("node.cluster.x-k8s.io")
}

/// Reads a group's annotations, and notes those that it has to pass over.
pub struct Annotations<'a> {
    pub all: &'a Pairs,
    pub warnings: Vec<Str>,
}

impl<'a> Annotations<'a> {
    fn text(&self, prefix: &str, name: &str) -> Option<&'a str> {
        self.all.under(prefix, name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    fn checked<T>(&mut self, prefix: &str, name: &str, value: Result<T, BadValue>) -> Option<T> {
        value.map_err(|why| self.warnings.push(format!("annotation {prefix}/{name}: {why}").into())).ok()
    }

    pub fn parse<T>(&mut self, prefix: &str, name: &str, parse: impl Fn(&str) -> Result<T, BadValue>) -> Option<T> {
        let value = parse(self.text(prefix, name)?);
        self.checked(prefix, name, value)
    }

    fn list<T>(&mut self, name: &str, parse: impl Fn(&str) -> Option<T>, expected: &'static str) -> Vec<T> {
        let entries = self.text(CAPACITY, name).into_iter().flat_map(|list| list.split(',')).map(str::trim);
        let parse = |entry| parse(entry).ok_or_else(|| BadValue::new(entry, expected));
        entries.filter(|entry| !entry.is_empty()).filter_map(|e| self.checked(CAPACITY, name, parse(e))).collect()
    }

    /// The Machine API's older key counts only where the common one is absent, not where it is wrong.
    fn amount(&mut self, name: &str, older: &str, parse: Parser, parse_older: Parser) -> Option<i64> {
        match self.text(CAPACITY, name) {
            Some(_) => self.parse(CAPACITY, name, parse),
            None => self.parse(MACHINE_API, older, parse_older),
        }
    }

    pub fn add_to(&mut self, declared: &mut DeclaredNode, is_cluster_api: bool) {
        let mebibytes: Parser = |text| count(text).map(|count| count.saturating_mul(MIB));
        let nominal = &mut declared.nominal;
        nominal.milli_cpu = self.amount("cpu", "vCPU", parse_milli, parse_milli).unwrap_or(nominal.milli_cpu);
        nominal.memory = self.amount("memory", "memoryMb", parse_quantity, mebibytes).unwrap_or(nominal.memory);
        nominal.storage = self.parse(CAPACITY, "ephemeral-disk", parse_quantity).unwrap_or(0);
        nominal.pods = self.amount("maxPods", "maxPods", count, count).unwrap_or(0);
        let gpus = self.amount("gpu-count", "GPU", count, count).unwrap_or(0).max(nominal.gpus());
        nominal.set(keys::GPU_RESOURCES[0], 0);
        let gpu_name = self.text(CAPACITY, "gpu-type").or((!is_cluster_api).then_some(keys::GPU_RESOURCES[0]));
        let devices = self.text(CAPACITY, "dra-driver").map(|driver| format!("{}{driver}", keys::DEVICE_PREFIX));
        gpu_name.into_iter().chain(devices.as_deref()).for_each(|name| nominal.set(name, gpus));

        let labels = self.list("labels", pair, "a label of the form key=value");
        declared.labels = declared.labels.iter().map(|(k, v)| (k.clone(), v.clone())).chain(labels).collect();
        for taint in self.list("taints", taint, "a taint of the form key=value:Effect or key:Effect") {
            declared.taints.retain(|known| known.key != taint.key || known.effect != taint.effect);
            declared.taints.push(taint);
        }
        let limit = |entry: &str| pair(entry).and_then(|(driver, limit)| Some((driver, count(&limit).ok()?)));
        declared.attach_limits = self.list("csi-driver", limit, "a limit of the form driver=count");
        declared.attach_limits.retain(|(_, limit)| *limit > 0);
        declared.attach_limits.sort();
    }
}

type Parser = fn(&str) -> Result<i64, BadValue>;

pub fn count(text: &str) -> Result<i64, BadValue> {
    text.parse::<u32>().map(i64::from).map_err(|_| BadValue::new(text, "a whole number of 0 or more"))
}

fn pair(entry: &str) -> Option<(Str, Str)> {
    let (key, value) = entry.split_once('=').filter(|(key, _)| !key.is_empty())?;
    Some((key.trim().into(), value.trim().into()))
}

fn taint(entry: &str) -> Option<model::Taint> {
    let (label, name) = entry.split_once(':')?;
    let (key, value) = label.split_once('=').unwrap_or((label, ""));
    Some(model::Taint { key: present(&key.into())?, value: value.into(), effect: effect(name)? })
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TemplateStatus {
    capacity: Amounts,
    node_info: NodeInfo,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeInfo {
    architecture: Str,
    operating_system: Str,
}

pub fn infrastructure(manifest: Manifest<Value, TemplateStatus>) -> Option<Object> {
    let TemplateStatus { capacity, node_info } = manifest.status;
    let platform = [(keys::ARCH[0], node_info.architecture), (keys::OS[0], node_info.operating_system)];
    let labels: Labels = platform.into_iter().filter(|(_, value)| !value.is_empty()).collect();
    let named =
        ["instanceType", "vmSize"].into_iter().find_map(|name| manifest.spec["template"]["spec"][name].as_str());
    let instance_type = named.filter(|name| !name.is_empty()).map(Str::from);
    Some(Object::Infrastructure(Infrastructure { capacity: capacity.resources(), labels, instance_type }))
}
