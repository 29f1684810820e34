//! The one way in which a command finds what the cluster's autoscaler goes by: its settings, policy and saved state.

use std::fmt;

use bellows_core::memory::journal::Entry;
use bellows_core::memory::{MEMORY_KEY, Saved, VERSION};
use bellows_core::policy::{CONFIG_MAP as POLICY, KEY as POLICY_KEY, LAST_GOOD_KEY, Policy};
use serde::Serialize;

use super::Context;
use crate::history::{self, Archive};
use crate::settings::flags::{FlagError, Invocation, Settings, flag_name};
use crate::settings::policy;
use crate::settings::resources::{ClusterAutoscaler, Installation};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum ArgumentsOrigin {
    ClusterAutoscaler,
    Deployment,
    /// No Deployment was seen, as for a static pod.
    Pod,
    Scenario,
    Defaults,
}

/// Displays as a sentence without its full stop.
#[derive(Clone, Copy, Debug)]
pub struct SettingsSource {
    pub origin: ArgumentsOrigin,
    /// The resource is a BellowsAutoscaler.
    pub beside: bool,
}

pub struct Resolved {
    /// With the overrides, and without the arguments that bellows refuses.
    pub invocation: Invocation,
    pub source: SettingsSource,
    /// With the policy in force.
    pub settings: Settings,
    pub policy: Option<String>,
    /// `None` where bellows has saved none, as under the stock autoscaler.
    pub saved: Option<Saved>,
    /// What was found and could not be used.
    pub passed_over: Vec<String>,
}

impl Context {
    /// Each override is an autoscaler flag as `--name=value`, and beats what the cluster says. Only those can fail.
    pub fn resolve(&self, overrides: &[String]) -> Result<Resolved, FlagError> {
        let (mut invocation, origin) = self.invocation();
        let mut passed_over = invocation.drop_unusable();
        invocation.arguments.extend_from_slice(overrides);
        let mut settings = invocation.settings()?;
        // The operator's arguments always have some that do nothing, and none of them is the user's to change.
        passed_over.extend(settings.warnings.iter().filter(|_| origin != ArgumentsOrigin::ClusterAutoscaler).cloned());

        let saved = self.status(&settings.namespace).and_then(|status| status.data.get(MEMORY_KEY));
        let saved = saved.and_then(|json| {
            read_saved(json).map_err(|why| passed_over.push(format!("the autoscaler's saved state: {why}"))).ok()
        });
        let (policy, bad_edit) = self.policy_in_force(&settings.namespace);
        passed_over.extend(bad_edit);
        let (policy, parsed) = policy.unzip();
        settings.config.policy = parsed.unwrap_or_default();
        let source = SettingsSource { origin, beside: self.cluster_autoscaler.as_ref().is_some_and(|it| it.beside) };
        Ok(Resolved { invocation, source, settings, policy: policy.map(str::to_owned), saved, passed_over })
    }

    /// How the autoscaler is started. The arguments are those of a valid ClusterAutoscaler with those that the
    /// Deployment adds, else the Deployment's, else the pod's. The variables are the Deployment's or the pod's.
    pub fn invocation(&self) -> (Invocation, ArgumentsOrigin) {
        let running = self.running();
        match self.resource_arguments() {
            Some(arguments) => {
                let arguments = [arguments, self.added_arguments()].concat();
                (Invocation { arguments, ..running }, ArgumentsOrigin::ClusterAutoscaler)
            }
            None if self.pod.is_some() => (running, ArgumentsOrigin::Pod),
            None if self.deployment_arguments.is_some() => (running, ArgumentsOrigin::Deployment),
            None => (running, ArgumentsOrigin::Defaults),
        }
    }

    /// The running arguments that the resource does not explain: those of the release, and those that an administrator
    /// has added, for a flag without a field or after the operator's own.
    pub fn added_arguments(&self) -> Vec<String> {
        let (running, explained) = (self.running(), self.resource_arguments().unwrap_or_default());
        let count = |all: &[String], flag: &str| all.iter().filter(|argument| flag_name(argument) == flag).count();
        let of_release = running.release_arguments();
        let is_added = |(at, argument): &(usize, &String)| {
            let flag = flag_name(argument);
            // A field that has just been taken out of the resource is still in the Deployment.
            let has_field = !explained.is_empty() && ClusterAutoscaler::OPTIONAL_FLAGS.contains(&flag);
            let owned = count(&explained, flag);
            of_release.contains(argument)
                || (count(&running.arguments[..*at], flag) >= owned && (owned > 0 || !has_field))
        };
        running.arguments.iter().enumerate().filter(is_added).map(|(_, argument)| argument.clone()).collect()
    }

    fn resource_arguments(&self) -> Option<Vec<String>> {
        let mut resource = self.cluster_autoscaler.clone().filter(|it| it.validate(ClusterAutoscaler::NAME).is_ok())?;
        // Feature gates show only in what the operator made of them.
        let passes = |flag| self.deployment_arguments.iter().flatten().any(|argument| argument.starts_with(flag));
        let mut installation = Installation {
            cluster_api: passes("--node-group-auto-discovery="),
            provisioning_requests: passes("--enable-provisioning-requests=true"),
            ..Installation::on(self.platform.as_ref().map_or("", |platform| &platform.cloud))
        };
        if let Some(key) = self.deployment.as_ref().map(|deployment| &deployment.key).or(self.pod.as_ref()) {
            installation.namespace = key.namespace.to_string();
        }
        // The operator passes no setting of a scale-down that is off, but they count once it is turned on.
        let was_on = resource.spec.scale_down.as_mut().map(|down| std::mem::replace(&mut down.enabled, true));
        let mut arguments = resource.arguments(&installation);
        let switch = arguments.iter_mut().find(|argument| argument.starts_with("--scale-down-enabled="));
        switch.zip(was_on).into_iter().for_each(|(switch, on)| *switch = format!("--scale-down-enabled={on}"));
        Some(arguments)
    }

    /// The policy that the autoscaler goes by, which after a bad edit is the last good one, and what is wrong with that
    /// edit.
    fn policy_in_force(&self, namespace: &str) -> (Option<(&str, Policy)>, Option<String>) {
        let Some(map) = self.policy(namespace) else { return (None, None) };
        let why = match map.data.get(POLICY_KEY).map(|text| (text, policy::parse(text))) {
            Some((text, Ok(policy))) => return (Some((text, policy)), None),
            Some((_, Err(why))) => why.to_string(),
            None => format!("the ConfigMap {POLICY} has no key {POLICY_KEY}"),
        };
        let saved = self.status(namespace).and_then(|status| status.data.get(LAST_GOOD_KEY));
        match saved.and_then(|text| Some((text.as_str(), policy::parse(text).ok()?))) {
            Some(good) => (Some(good), Some(format!("the policy's latest edit, for the last good one: {why}"))),
            None => (None, Some(format!("the policy: {why}"))),
        }
    }

    /// The journal's entries before those in the saved state, and what could not be read of them.
    pub fn history(&self, namespace: &str) -> (Vec<Entry>, Vec<String>) {
        let stored = self.status(namespace).and_then(|status| status.data.get(history::KEY));
        let (archive, damage) = Archive::read(stored.map_or("", String::as_str));
        let (entries, unknown) = archive.entries();
        let unknown = (unknown > 0)
            .then(|| format!("{unknown} of the history's entries, which a later release may have written"));
        (entries, damage.map(|why| format!("part of the history: {why}")).into_iter().chain(unknown).collect())
    }
}

fn read_saved(json: &str) -> Result<Saved, String> {
    let saved: Saved = serde_json::from_str(json).map_err(|error| error.to_string())?;
    if saved.version > VERSION { Err("a later version of bellows wrote it".into()) } else { Ok(saved) }
}

impl fmt::Display for SettingsSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.origin {
            ArgumentsOrigin::ClusterAutoscaler if self.beside => "Settings from the BellowsAutoscaler",
            ArgumentsOrigin::ClusterAutoscaler => "Settings from the ClusterAutoscaler",
            ArgumentsOrigin::Deployment => "Settings from the autoscaler's Deployment",
            ArgumentsOrigin::Pod => "Settings from the autoscaler's pod",
            ArgumentsOrigin::Scenario => "Settings from the scenario",
            ArgumentsOrigin::Defaults => "No settings found, so the autoscaler's defaults are used",
        })
    }
}
