//! A real cluster as the start of a scenario.

use std::path::Path;

use anyhow::Result;
use bellows_core::{Config, Memory, Snapshot, Time};
use bellows_ingest::dump::{self, ArgumentsOrigin, Dump, Extra, Resolved, SettingsSource};
use bellows_ingest::settings::flags::Invocation;
use serde_json::{Value, json};

use super::{DEFAULT_START, merge};

/// A cluster as it was found, live or in a dump.
pub struct Cluster {
    pub(crate) snapshot: Snapshot,
    pub(crate) now: Time,
    pub(crate) memory: Memory,
    /// How its autoscaler is started, without the arguments that a ClusterAutoscaler explains.
    pub(crate) invocation: Invocation,
    pub(crate) source: SettingsSource,
    /// Its ClusterAutoscaler, Scheduler and policy, as far as they are known.
    pub(crate) settings: Vec<Value>,
    /// Its HorizontalPodAutoscalers and CronJobs, after what they need.
    pub(crate) manifests: Vec<Value>,
    pub(crate) warnings: Vec<String>,
    pub(crate) config: Option<Config>,
}

impl Cluster {
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Cluster> {
        Ok(dump::read_with(Extra::Manifests, paths, |_| {})?.into())
    }

    /// Runs its autoscaler with this configuration, whatever the cluster and the steps say.
    pub fn configured(self, config: Config) -> Cluster {
        Cluster { config: Some(config), ..self }
    }

    pub(crate) fn what_moves_it(&self) -> String {
        let count = |kind: &str| self.manifests.iter().filter(|manifest| manifest["kind"] == kind).count();
        match ["HorizontalPodAutoscaler", "CronJob"].map(count) {
            [0, 0] => "No HorizontalPodAutoscaler or CronJob was read from the cluster.".into(),
            [hpas, cron_jobs] => {
                format!("Read from the cluster: HorizontalPodAutoscalers {hpas}, CronJobs {cron_jobs}.")
            }
        }
    }

    /// Adds why parts of it could not be read.
    pub fn lacking(mut self, causes: Vec<String>) -> Cluster {
        self.warnings.extend(causes);
        self
    }
}

impl From<Dump> for Cluster {
    fn from(Dump { mut snapshot, context, time, gaps, broken, .. }: Dump) -> Cluster {
        let now = time.unwrap_or(DEFAULT_START);
        let lacks = gaps.iter().map(|gap| format!("the dump is incomplete: {gap}"));
        let mut warnings: Vec<_> = lacks.chain(broken.iter().map(ToString::to_string)).collect();
        let Resolved { mut invocation, source, settings: found, policy, saved, passed_over } =
            context.resolve(&[]).expect("only overrides can fail");
        let is_repeated = |what: &String| found.warnings.contains(what);
        warnings
            .extend(passed_over.iter().filter(|what| !is_repeated(what)).map(|what| format!("passing over {what}")));
        invocation.decoder(&found).restrict(&mut snapshot);
        let mut settings = Vec::new();
        match (source.origin, &context.cluster_autoscaler) {
            (ArgumentsOrigin::ClusterAutoscaler, Some(resource)) => {
                let mut manifest = json!({ "apiVersion": "autoscaling.openshift.io/v1", "kind": "ClusterAutoscaler" });
                merge(&mut manifest, &json!({ "metadata": { "name": resource.name }, "spec": resource.spec }));
                settings.push(manifest);
                invocation.arguments = context.added_arguments();
                invocation.drop_unusable();
            }
            (ArgumentsOrigin::Defaults, _) => {
                warnings.push("the autoscaler's settings were not found, so the defaults apply".into());
            }
            _ => {}
        }
        let scheduler =
            |profile| json!({ "kind": "Scheduler", "metadata": { "name": "cluster" }, "spec": { "profile": profile } });
        settings.extend(context.scheduler_profile.as_ref().map(scheduler));
        settings.extend(context.policy(&found.namespace).zip(policy).map(|(map, text)| {
            let data = json!({ bellows_core::policy::KEY: text });
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": map.key, "data": data })
        }));
        let memory = saved.map(|saved| Memory::resume(saved, now)).unwrap_or_default();
        let manifests = context.manifests.into_values().collect();
        Cluster { snapshot, now, memory, invocation, source, settings, manifests, warnings, config: None }
    }
}
