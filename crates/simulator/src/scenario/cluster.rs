//! A real cluster as the start of a scenario.

use std::path::Path;

use anyhow::Result;
use bellows_core::memory::{MEMORY_KEY, Saved, VERSION};
use bellows_core::{Config, Memory, Snapshot, Time};
use bellows_ingest::dump::{self, ArgumentsOrigin, Dump};
use bellows_ingest::objects::Provider;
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
    /// Its ClusterAutoscaler, Scheduler and policy, as far as they are known.
    pub(crate) settings: Vec<Value>,
    pub(crate) warnings: Vec<String>,
    pub(crate) config: Option<Config>,
}

impl Cluster {
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Cluster> {
        Ok(dump::read(paths, |_| {})?.into())
    }

    /// Runs its autoscaler with this configuration, whatever the cluster and the steps say.
    pub fn configured(self, config: Config) -> Cluster {
        Cluster { config: Some(config), ..self }
    }

    /// Adds why parts of it could not be read.
    pub fn lacking(mut self, causes: Vec<String>) -> Cluster {
        self.warnings.extend(causes);
        self
    }
}

impl From<Dump> for Cluster {
    fn from(Dump { mut snapshot, context, time, gaps, broken, .. }: Dump) -> Cluster {
        let (now, namespace) = (time.unwrap_or(DEFAULT_START), Provider::MACHINE_API_NAMESPACE);
        let lacks = gaps.iter().map(|gap| format!("the dump is incomplete: {gap}"));
        let mut warnings: Vec<_> = lacks.chain(broken.iter().map(ToString::to_string)).collect();
        let (mut invocation, origin) = context.invocation();
        warnings.extend(invocation.drop_unusable().into_iter().map(|what| format!("passing over {what}")));
        invocation.decoder(&invocation.settings().unwrap_or_default()).restrict(&mut snapshot);
        let mut settings = Vec::new();
        match (origin, &context.cluster_autoscaler) {
            (ArgumentsOrigin::ClusterAutoscaler, Some(resource)) => {
                let mut manifest = json!({ "apiVersion": "autoscaling.openshift.io/v1", "kind": "ClusterAutoscaler" });
                merge(&mut manifest, &json!({ "metadata": { "name": resource.name }, "spec": resource.spec }));
                settings.push(manifest);
                invocation.arguments = context.running().release_arguments();
                invocation.drop_unusable();
            }
            (ArgumentsOrigin::Deployment, _) => {}
            _ => warnings.push("the autoscaler's settings were not found, so the defaults apply".into()),
        }
        let scheduler =
            |profile| json!({ "kind": "Scheduler", "metadata": { "name": "cluster" }, "spec": { "profile": profile } });
        settings.extend(context.scheduler_profile.as_ref().map(scheduler));
        let (policy, bad_edit) = context.policy_in_force(namespace);
        warnings.extend(bad_edit.map(|what| format!("passing over {what}")));
        settings.extend(context.policy(namespace).zip(policy).map(|(map, text)| {
            let data = json!({ bellows_core::policy::KEY: text });
            json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": map.key, "data": data })
        }));
        let saved =
            context.status(namespace).and_then(|map| serde_json::from_str::<Saved>(map.data.get(MEMORY_KEY)?).ok());
        let memory =
            saved.filter(|saved| saved.version <= VERSION).map(|saved| Memory::resume(saved, now)).unwrap_or_default();
        Cluster { snapshot, now, memory, invocation, settings, warnings, config: None }
    }
}
