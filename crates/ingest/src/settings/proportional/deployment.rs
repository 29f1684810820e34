//! Recognises cluster-proportional-autoscaler, or bellows in its place, by how it is started.

use serde_json::Value;

use super::Settings;
use crate::objects::decode::wire::{items, text};
use crate::settings::flags::invocation::{expand, values_of, words};

/// The original's name, under which the image has bellows too.
pub const PROGRAM: &str = "cluster-proportional-autoscaler";

/// Whether these arguments, given to an image's entry point, are meant for the original. Its Helm chart sets no
/// `command`, so they are all that bellows has to go by.
pub fn are_its_arguments(arguments: &[impl AsRef<str>]) -> bool {
    let has = |flag| arguments.iter().any(|argument| argument.as_ref().split('=').next() == Some(flag));
    arguments.first().is_some_and(|first| first.as_ref().starts_with('-')) && has("--configmap") && has("--target")
}

/// `None` unless the Deployment runs either program. An error says why its settings cannot be known.
pub fn of_deployment(deployment: &Value) -> Option<Result<Settings, String>> {
    let containers = items(&deployment["spec"]["template"]["spec"]["containers"]);
    let (container, arguments) = containers.iter().find_map(|container| Some((container, arguments(container)?)))?;
    let values = values_of(container, text(&deployment["metadata"]["namespace"]));
    let expanded = arguments.into_iter().map(|argument| {
        expand(argument, &values)
            .ok_or_else(|| format!("the value of {argument:?} is not in the Deployment; write it out"))
    });
    Some(expanded.collect::<Result<Vec<_>, _>>().and_then(|arguments| {
        Settings::read(arguments, |name| values.get(name)?.clone()).map_err(|error| error.to_string())
    }))
}

fn arguments(container: &Value) -> Option<Vec<&str>> {
    let words: Vec<_> = words(container).collect();
    let (program, rest) = if items(&container["command"]).is_empty() {
        let image = text(&container["image"]);
        ([PROGRAM, "bellows"].into_iter().find(|name| image.contains(name))?, &words[..])
    } else {
        (words[0].rsplit('/').next()?, &words[1..])
    };
    match (program, rest) {
        ("bellows", ["proportional", flags @ ..]) => Some(flags.to_vec()),
        ("bellows", _) if are_its_arguments(rest) => Some(rest.to_vec()),
        _ => (program == PROGRAM).then(|| rest.to_vec()),
    }
}
