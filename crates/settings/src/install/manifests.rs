//! The objects that `bellows install` applies, in the order in which they are needed.

use std::path::Path;

use anyhow::{Context, Result};
use bellows_ingest::manifests;
use bellows_ingest::settings::resources::beside::check_shared_lease;
use serde_json::{Value, json};

use super::Install;
use super::cluster::NAMESPACE;
use crate::json::{items, text};

pub const OPERATOR: &str = "bellows-operator";
/// Tells these objects from those of the chart, which have the same names.
const LABEL: &str = "bellows.dev/install";
const EXTRA_ARGS: &str = "CLUSTER_AUTOSCALER_EXTRA_ARGS";

pub fn read(files: &[&str]) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for file in files {
        let yaml = file.replace("namespace: bellows", &format!("namespace: {NAMESPACE}"));
        objects.extend(manifests::parse(Path::new("deploy"), &yaml)?.into_iter().map(|manifest| manifest.object));
    }
    for object in &mut objects {
        object["metadata"]["labels"][LABEL] = "beside".into();
    }
    Ok(objects)
}

pub fn is_ours(object: &Value) -> bool {
    object["metadata"]["labels"][LABEL] == "beside"
}

pub fn container(deployment: &Value) -> &Value {
    &deployment["spec"]["template"]["spec"]["containers"][0]
}

/// Gives the operator its image and the autoscaler's extra arguments: those of the command, else those `installed`.
pub fn configure(operator: &mut Value, command: &Install, installed: &Value) -> Result<()> {
    let installed = container(installed);
    let image = command.image.as_deref().or(installed["image"].as_str()).filter(|image| !image.trim().is_empty());
    let image = image.context("give --image, an image of bellows that the cluster can pull")?;
    let extra = match &command.extra_arguments[..] {
        [] => {
            let variable = items(&installed["env"]).iter().find(|variable| variable["name"] == EXTRA_ARGS);
            variable.map_or("", |variable| text(&variable["value"])).to_owned()
        }
        given => {
            let given: Vec<_> = given.iter().filter(|argument| !argument.is_empty()).cloned().collect();
            check_shared_lease(&given).context("--extra-arg")?;
            shlex::try_join(given.iter().map(String::as_str))?
        }
    };
    let mut variables = items(&container(operator)["env"]).to_vec();
    variables.push(json!({ "name": "CLUSTER_AUTOSCALER_IMAGE", "value": image }));
    variables.extend((!extra.is_empty()).then(|| json!({ "name": EXTRA_ARGS, "value": extra })));
    let container = &mut operator["spec"]["template"]["spec"]["containers"][0];
    (container["image"], container["env"]) = (image.into(), variables.into());
    Ok(())
}

/// `wanted` as an update of `live`. What others add stays, such as a service account's pull secrets.
pub fn over(live: &Value, wanted: &Value) -> Value {
    if live.is_null() {
        return wanted.clone();
    }
    let mut next = live.clone();
    for (field, value) in wanted.as_object().into_iter().flatten().filter(|(field, _)| *field != "metadata") {
        next[field] = value.clone();
    }
    next
}
