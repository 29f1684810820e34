//! The arguments and variables with which a Deployment starts its autoscaler.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{FlagError, Settings, deciding_arguments, variables};
use crate::objects::Decoder;
use crate::objects::decode::wire::{items, text};

/// Only what bears on decisions is kept, so it holds no credential.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Invocation {
    /// Each as `--flag=value`.
    pub arguments: Vec<String>,
    /// `None` where no Deployment was seen, or a snapshot did not record it.
    pub environment: Option<Environment>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    /// Those that the autoscaler reads.
    pub variables: BTreeMap<String, String>,
    /// The variables and arguments whose values are not in the Deployment, and which are therefore left out.
    pub unknown: Vec<String>,
}

impl Invocation {
    /// `None` unless the Deployment runs an autoscaler. Also gives a JSON pointer to the list with its last argument.
    pub fn of_deployment(deployment: &Value) -> Option<(Invocation, String)> {
        let (invocation, list) = Invocation::of_spec(&deployment["spec"]["template"]["spec"], &deployment["metadata"])?;
        Some((invocation, format!("/spec/template/spec/containers/{list}")))
    }

    /// `None` unless the pod runs an autoscaler now.
    pub fn of_pod(pod: &Value) -> Option<Invocation> {
        let is_running =
            pod["metadata"]["deletionTimestamp"].is_null() && ["", "Running"].contains(&text(&pod["status"]["phase"]));
        Some(Invocation::of_spec(&pod["spec"], &pod["metadata"]).filter(|_| is_running)?.0)
    }

    fn of_spec(spec: &Value, metadata: &Value) -> Option<(Invocation, String)> {
        let mut containers = items(&spec["containers"]).iter().enumerate();
        let (at, container) = containers.find(|(_, container)| is_autoscaler(container))?;
        let values = values_of(container, text(&metadata["namespace"]));
        let mut environment = Environment::default();
        for name in variables::NAMES {
            match values.get(name) {
                Some(Some(value)) => drop(environment.variables.insert(name.into(), value.clone())),
                Some(None) => environment.unknown.push(name.into()),
                None => {}
            }
        }
        if !items(&container["envFrom"]).is_empty() {
            environment.unknown.push("envFrom".into());
        }
        let mut arguments = Vec::new();
        for argument in deciding_arguments(words(container)) {
            match expand(&argument, &values) {
                Some(expanded) => arguments.push(expanded),
                None => environment.unknown.push(argument),
            }
        }
        let list = if items(&container["args"]).is_empty() { "command" } else { "args" };
        Some((Invocation { arguments, environment: Some(environment) }, format!("{at}/{list}")))
    }

    /// What `bellows run` would make of it.
    pub fn settings(&self) -> Result<Settings, FlagError> {
        Settings::read(&self.arguments, |name| self.environment.as_ref()?.variables.get(name).cloned())
    }

    /// Removes the arguments that bellows refuses, since another build of the autoscaler may take them. Returns what
    /// is left out and why, unknown values included.
    pub fn drop_unusable(&mut self) -> Vec<String> {
        let unknown = self.environment.iter().flat_map(|environment| &environment.unknown);
        let mut dropped: Vec<_> =
            unknown.map(|what| format!("the autoscaler's {what}: its value is not in the Deployment")).collect();
        while let Err(error) = self.settings() {
            let (before, prefix) = (self.arguments.len(), format!("--{}=", error.flag));
            self.arguments.retain(|argument| !argument.starts_with(&prefix));
            if self.arguments.len() == before {
                self.arguments.clear();
            }
            dropped.push(format!("the autoscaler's argument {error}"));
        }
        dropped
    }

    /// The arguments that tell one release's operator from another's, and that no ClusterAutoscaler shows.
    pub fn release_arguments(&self) -> Vec<String> {
        let flags = ["--cloud-provider=", "--scale-up-from-zero-default-arch="];
        self.arguments.iter().filter(|argument| flags.iter().any(|flag| argument.starts_with(flag))).cloned().collect()
    }

    /// A decoder that discovers the groups which this autoscaler scales, given its [`settings`](Self::settings).
    /// Arguments without their variables do not say which API that is, so then it takes the groups of both.
    pub fn decoder(&self, settings: &Settings) -> Decoder {
        let is_known = self.environment.as_ref().is_some_and(|environment| environment.unknown.is_empty())
            && self.arguments.iter().any(|argument| argument.starts_with("--cloud-provider="));
        Decoder { provider: is_known.then_some(settings.provider), ..settings.decoder() }
    }
}

pub(crate) fn words(container: &Value) -> impl Iterator<Item = &str> {
    items(&container["command"]).iter().chain(items(&container["args"])).map(text)
}

fn is_autoscaler(container: &Value) -> bool {
    let program = words(container).next().and_then(|path| path.rsplit('/').next());
    let is_named = |name| program == Some(name) || container["name"] == name;
    let has = |wanted: &[&str]| words(container).any(|word| wanted.contains(&word));
    // A dry run decides nothing.
    (is_named("cluster-autoscaler") || (is_named("bellows") && has(&["run"]))) && !has(&["--dry-run", "--dry-run=true"])
}

/// `None` stands for a value that is kept elsewhere, as in a Secret.
type Values<'a> = BTreeMap<&'a str, Option<String>>;

pub(crate) fn values_of<'a>(container: &'a Value, namespace: &str) -> Values<'a> {
    let mut values = Values::new();
    for variable in items(&container["env"]) {
        let source = &variable["valueFrom"];
        let is_namespace = source["fieldRef"]["fieldPath"] == "metadata.namespace" && !namespace.is_empty();
        let value = match source {
            Value::Null => expand(text(&variable["value"]), &values),
            _ => is_namespace.then(|| namespace.to_owned()),
        };
        values.insert(text(&variable["name"]), value);
    }
    values
}

/// Far longer than any setting. Variables that refer to each other can double in length at each step.
const LONGEST_VALUE: usize = 64 << 10;

/// Replaces `$(NAME)` and `$$` as the kubelet does. `None` if a value is not known.
pub(crate) fn expand(mut rest: &str, values: &Values) -> Option<String> {
    let mut expanded = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        let value;
        (value, rest) = match after.strip_prefix('(').and_then(|inner| inner.split_once(')')) {
            Some((name, after)) => (values.get(name)?.as_deref()?, after),
            None => ("$", after.strip_prefix('$').unwrap_or(after)),
        };
        expanded.extend([before, value]);
        if expanded.len() > LONGEST_VALUE {
            return None;
        }
    }
    Some(expanded + rest)
}
