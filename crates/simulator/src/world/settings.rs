//! The autoscaler's settings, derived as on OpenShift: the ClusterAutoscaler's arguments, then any further flags.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bellows_core::Config;
use bellows_core::model::*;
use bellows_core::policy;
use bellows_ingest::dump::{ArgumentsOrigin, SettingsSource};
use bellows_ingest::objects::{Decoder, Provider};
use bellows_ingest::settings::flags::{Invocation, flag_name};
use bellows_ingest::settings::resources::{ClusterAutoscaler, Installation, MachineAutoscaler};
use bellows_platform::cloud;
use bellows_platform::manifest::{name, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::World;
use crate::scenario::{Cluster, Name, closest, merge};

#[derive(Default)]
pub(super) struct Settings {
    pub config: Config,
    pub scan_interval: Duration,
    /// Discovers the groups that the autoscaler scales.
    pub selection: Decoder,
    /// From the autoscaler's Deployment, observed or declared. A ClusterAutoscaler overrides it.
    deployed: Invocation,
    added: Vec<String>,
    after_resource: Vec<String>,
    /// Where a real cluster's settings were found.
    found_in: Option<SettingsSource>,
    /// For the journal.
    pub described: BTreeMap<Str, Str>,
    /// Takes the place of the configuration that follows from the rest.
    given: Option<Config>,
    /// The manifests that `set` has changed.
    edited: BTreeSet<Name>,
    warnings: Vec<String>,
}

/// The dotted paths of all fields that hold no map.
fn paths(value: &Value, prefix: &str) -> Vec<String> {
    match value.as_object() {
        Some(fields) => fields.iter().flat_map(|(key, field)| paths(field, &format!("{prefix}.{key}"))).collect(),
        None => vec![prefix.trim_start_matches('.').to_owned()],
    }
}

/// No setting lies deeper than three names, and the last may hold dots, as an instance type does.
fn nested(path: &str, value: &Value) -> Value {
    path.splitn(3, '.').collect::<Vec<_>>().into_iter().rev().fold(value.clone(), |inner, key| json!({ key: inner }))
}

impl World {
    pub(super) fn adopt_settings(&mut self, cluster: &Cluster) -> Result<()> {
        self.settings.deployed.clone_from(&cluster.invocation);
        self.settings.found_in = Some(cluster.source);
        // What an administrator has added comes after the operator's arguments.
        if cluster.source.origin == ArgumentsOrigin::ClusterAutoscaler {
            self.settings.after_resource.clone_from(&cluster.invocation.arguments);
        }
        self.settings.given.clone_from(&cluster.config);
        cluster.settings.iter().try_for_each(|manifest| self.apply(manifest.clone()))?;
        self.derive_settings()
    }

    /// Returns whether the object holds settings.
    pub(super) fn apply_settings(&mut self, object: &Value) -> Result<bool> {
        let holds_settings = object["kind"] != "ConfigMap" || name(object) == policy::CONFIG_MAP;
        if holds_settings {
            self.derive_settings()?;
        }
        Ok(holds_settings)
    }

    /// Takes the settings from a Deployment, if it is the autoscaler's.
    pub(super) fn apply_autoscaler_deployment(&mut self, deployment: &Value) -> Result<()> {
        let Some((mut invocation, _)) = Invocation::of_deployment(deployment) else { return Ok(()) };
        self.warnings.extend(invocation.drop_unusable().into_iter().map(|what| format!("passing over {what}")));
        self.settings.deployed = invocation;
        self.derive_settings()
    }

    pub(super) fn apply_machine_autoscaler(&mut self, object: &Value, before: &Value) -> Result<()> {
        let resource = MachineAutoscaler::from_value(object)?;
        resource.validate()?;
        let bounds = Bounds { min: resource.spec.min_replicas as u32, max: resource.spec.max_replicas as u32 };
        let target = resource.target_in(&self.snapshot)?;
        let earlier = MachineAutoscaler::from_value(before).and_then(|earlier| earlier.target_in(&self.snapshot));
        if let Some(released) = earlier.ok().filter(|earlier| *earlier != target) {
            self.set_bounds(released.key, None)?;
        }
        self.set_bounds(target.key, Some(bounds).filter(|bounds| bounds.max > 0))
    }

    pub(super) fn add_flags(&mut self, flags: &[String]) -> Result<()> {
        // A list flag adds up its values, but a later step means to replace them.
        self.settings.added.retain(|old| !flags.iter().any(|new| flag_name(new) == flag_name(old)));
        self.settings.added.extend_from_slice(flags);
        self.derive_settings()
    }

    fn platform(&self) -> Installation {
        let key = self.snapshot.groups().find_map(|group| group.declared.csi_zone_key.as_deref());
        let found = cloud::PLATFORMS.into_iter().find(|cloud| key.is_some() && cloud.csi_zone_key() == key);
        Installation::on(found.unwrap_or(cloud::DEFAULT).name())
    }

    pub(super) fn derive_settings(&mut self) -> Result<()> {
        let (mut arguments, mut warnings) = (self.settings.deployed.arguments.clone(), Vec::new());
        let mut overlay = |more: Vec<String>| {
            arguments.retain(|old| !more.iter().any(|new| flag_name(new) == flag_name(old)));
            arguments.extend(more);
        };
        for manifest in self.declared("ClusterAutoscaler") {
            let resource = ClusterAutoscaler::from_value(manifest)?;
            resource.validate(ClusterAutoscaler::NAME)?;
            warnings.extend(resource.warnings());
            overlay(resource.arguments(&self.platform()));
        }
        overlay(self.settings.deployed.release_arguments());
        overlay(self.settings.after_resource.clone());
        overlay(self.settings.added.clone());
        let invocation = Invocation { arguments, ..self.settings.deployed.clone() };
        let mut parsed = invocation.settings()?;
        self.settings.selection = invocation.decoder(&parsed);
        self.decoder.capi_group.clone_from(&parsed.cluster_api.group);
        let policy = self.policy_map().map_or("", |map| text(&map["data"][policy::KEY]));
        parsed.config.policy = bellows_ingest::settings::policy::parse(policy)?;
        self.settings.described = bellows_ingest::settings::describe(&invocation.arguments, policy);
        let scheduler = self
            .declared("Scheduler")
            .map(|scheduler| &scheduler["spec"]["profile"])
            .find(|profile| !profile.is_null() && *profile != "");
        let profile = scheduler.map(Deserialize::deserialize).transpose().context("spec.profile")?;
        self.scheduler.profile = profile.unwrap_or_default();
        warnings.extend(parsed.warnings);
        let settings = &mut self.settings;
        settings.config = settings.given.clone().unwrap_or(parsed.config);
        (settings.scan_interval, settings.warnings) = (parsed.scan_interval, warnings);
        Ok(())
    }

    /// As a sentence without its full stop.
    pub(super) fn settings_source(&self) -> String {
        let origin = match &self.settings.deployed.environment {
            _ if self.declared("ClusterAutoscaler").next().is_some() => ArgumentsOrigin::ClusterAutoscaler,
            Some(_) => ArgumentsOrigin::Deployment,
            None if self.settings.added.is_empty() => ArgumentsOrigin::Defaults,
            None => ArgumentsOrigin::Scenario,
        };
        let source = self.settings.found_in.unwrap_or(SettingsSource { origin, beside: false });
        let mut changes = self.settings.added.clone();
        changes.extend(self.settings.edited.iter().map(|name| format!("edits of {name}")));
        if changes.is_empty() { source.to_string() } else { format!("{source}, with {}", changes.join(", ")) }
    }

    fn policy_map(&self) -> Option<&Value> {
        self.declared("ConfigMap").find(|map| name(map) == policy::CONFIG_MAP)
    }

    /// Sets one field of the ClusterAutoscaler or of the policy, which is made if there is none.
    pub(super) fn set(&mut self, path: &str, value: &Value) -> Result<()> {
        let manifest = match path.strip_prefix("policy.") {
            Some(path) => self.edited_policy(path, value)?,
            None => self.edited_autoscaler(path.trim_start_matches("spec."), value)?,
        };
        self.settings.edited.insert(Name::of(&manifest));
        self.yield_to(&manifest);
        self.apply(manifest).with_context(|| path.to_owned())
    }

    /// Lets an edit of the ClusterAutoscaler take effect, where an administrator's flag would override it.
    fn yield_to(&mut self, edited: &Value) {
        let arguments = |manifest| ClusterAutoscaler::from_value(manifest).map(|it| it.arguments(&self.platform()));
        let before = self.declared("ClusterAutoscaler").next().and_then(|it| arguments(it).ok()).unwrap_or_default();
        let mut changed = arguments(edited).unwrap_or_default();
        changed.retain(|argument| edited["kind"] == "ClusterAutoscaler" && !before.contains(argument));
        self.settings.after_resource.retain(|added| changed.iter().all(|new| flag_name(new) != flag_name(added)));
    }

    fn edited_policy(&self, path: &str, value: &Value) -> Result<Value> {
        let metadata = json!({ "name": policy::CONFIG_MAP, "namespace": Provider::MACHINE_API_NAMESPACE });
        let mut map = self
            .policy_map()
            .cloned()
            .unwrap_or(json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata }));
        let mut written: Value = serde_saphyr::from_str(text(&map["data"][policy::KEY]))?;
        merge(&mut written, &json!({ "version": bellows_ingest::settings::policy::VERSION }));
        merge(&mut written, &nested(path, value));
        merge(&mut map, &json!({ "data": { policy::KEY: serde_saphyr::to_string(&written)? } }));
        Ok(map)
    }

    fn edited_autoscaler(&self, path: &str, value: &Value) -> Result<Value> {
        let range = json!({ "min": 0, "max": 0 });
        let full = json!({ "spec": { "scaleDown": { "enabled": true }, "resourceLimits": { "cores": range, "memory": range } } });
        let known = paths(&json!(ClusterAutoscaler::from_value(&full)?.spec), "");
        let is_known = known
            .iter()
            .any(|known| known.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')));
        if !is_known {
            let by_last_part =
                known.iter().find(|known| known.rsplit('.').next().is_some_and(|last| last.eq_ignore_ascii_case(path)));
            bail!(
                "a ClusterAutoscaler has no field {path:?}{}",
                closest(by_last_part.map_or(path, |known| known), &known)
            );
        }
        let new = || json!({ "apiVersion": "autoscaling.openshift.io/v1", "kind": "ClusterAutoscaler", "metadata": { "name": ClusterAutoscaler::NAME } });
        let mut manifest = self.declared("ClusterAutoscaler").next().cloned().unwrap_or_else(new);
        // The resource holds this number as text.
        let value = if path.ends_with("Threshold") && path.starts_with("scaleDown") && value.is_number() {
            json!(value.to_string())
        } else {
            value.clone()
        };
        merge(&mut manifest["spec"], &self.siblings_of(path));
        merge(&mut manifest["spec"], &nested(path, &value));
        ensure!(
            !value.is_object() || paths(&value, path).iter().all(|leaf| known.contains(leaf)),
            "{path} is given a field that it does not have"
        );
        Ok(manifest)
    }

    /// The fields that must come with the one at `path`, as they are in effect.
    fn siblings_of(&self, path: &str) -> Value {
        let config = &self.settings.config;
        let (cores, memory) = (config.limits.cores, config.limits.memory);
        match path.rsplit_once('.').map_or("", |(parent, _)| parent) {
            parent @ "scaleDown" => nested(parent, &json!({ "enabled": config.scale_down.enabled })),
            parent @ "resourceLimits.cores" => nested(parent, &json!(cores)),
            parent @ "resourceLimits.memory" => {
                nested(parent, &json!({ "min": memory.min / GIB, "max": memory.max / GIB }))
            }
            _ => json!({}),
        }
    }

    /// The manifests that `set` changed, ready to be applied.
    pub(super) fn changed_settings(&self) -> Vec<Value> {
        let edited = self.settings.edited.iter().filter_map(|name| self.manifests.get(name)).cloned();
        let clean = |mut manifest: Value| {
            let server_side = json!({ "uid": null, "resourceVersion": null, "generation": null, "creationTimestamp": null, "managedFields": null, "annotations": null });
            merge(&mut manifest, &json!({ "status": null, "metadata": server_side }));
            manifest
        };
        edited.map(clean).collect()
    }

    pub(super) fn all_warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self.warnings.iter().chain(&self.settings.warnings).cloned().collect();
        for key in self.bounds.keys().filter(|key| !self.node_groups.keys().any(|id| id.key == **key)) {
            let groups = self.node_groups.keys().map(|id| id.key.to_string());
            warnings.push(format!(
                "a MachineAutoscaler targets {key}, which does not exist{}",
                closest(&key.to_string(), groups)
            ));
        }
        for group in self.snapshot.groups() {
            let invalid = if let Scaling::Invalid(why) = &group.scaling { Some(why) } else { None };
            warnings.extend(group.warnings.iter().chain(invalid).map(|why| format!("{}: {why}", group.id)));
            if group.scaling == Scaling::Paused {
                warnings.push(format!("{} is paused, so it neither grows nor shrinks", group.id));
            }
        }
        for name in self.settings.config.policy.unmatched_groups(&self.snapshot) {
            let hint = closest(name, self.snapshot.groups().map(|group| &group.id.key.name));
            warnings.push(format!("the policy names the group {name:?}, which does not exist{hint}"));
        }
        warnings.extend(self.hpa_warnings());
        warnings.extend(self.autoscaler.last_plan.report.derivation_problems.iter().map(ToString::to_string));
        if self.group_sizes().is_empty() {
            warnings.push("no group is autoscaled; add a MachineAutoscaler, or give a group bounds".into());
        }
        warnings
    }
}
