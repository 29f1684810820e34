//! The part of kustomize that the examples need, so that they play with no other program.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bellows_ingest::manifests::{self, Manifest};
use bellows_platform::manifest::{name, namespace, text};
use regex_lite::Regex;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Map, Value};

use super::read::document;
use super::{closest, merge};

const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// Bounds both a loop of bases and bases that multiply.
const MAX_FILES: usize = 2_000;
const MAX_DEPTH: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Kustomization {
    resources: Vec<PathBuf>,
    bases: Vec<PathBuf>,
    namespace: Option<String>,
    replicas: Vec<Replicas>,
    patches: Vec<Patch>,
    patches_strategic_merge: Vec<PathBuf>,
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    #[serde(rename = "metadata")]
    _metadata: IgnoredAny,
    #[serde(rename = "images")]
    _images: IgnoredAny,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Replicas {
    name: String,
    count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Patch {
    path: Option<PathBuf>,
    patch: Option<String>,
    target: Option<Target>,
}

/// Each field is a regular expression for the whole value.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Target {
    group: Option<String>,
    version: Option<String>,
    kind: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
}

pub(super) fn file_in(folder: &Path) -> Option<PathBuf> {
    FILE_NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// Fails for whatever needs the real kustomize.
pub(super) fn build(path: &Path) -> Result<Vec<Manifest>> {
    expand(path, 0, &mut 0)
}

fn expand(path: &Path, depth: usize, files: &mut usize) -> Result<Vec<Manifest>> {
    *files += 1;
    let shown = path.display();
    ensure!(depth <= MAX_DEPTH, "{shown}: bases are nested over {MAX_DEPTH} deep; look for one that includes itself");
    ensure!(*files <= MAX_FILES, "{shown}: past the limit of {MAX_FILES} resources");
    let Some(file) = file_in(path) else { return Ok(manifests::read(path)?) };
    let mut fields: Map<String, Value> = document(&file)?;
    // A heading whose entries are all commented out.
    fields.retain(|_, value| !value.is_null());
    let kustomization =
        Kustomization::deserialize(Value::Object(fields)).with_context(|| file.display().to_string())?;
    let mut objects = Vec::new();
    for resource in kustomization.bases.iter().chain(&kustomization.resources) {
        objects.extend(expand(&path.join(resource), depth + 1, files)?);
    }
    transform(path, kustomization, &mut objects).with_context(|| file.display().to_string())?;
    Ok(objects)
}

fn transform(folder: &Path, kustomization: Kustomization, objects: &mut Vec<Manifest>) -> Result<()> {
    let Kustomization { namespace, replicas, patches, patches_strategic_merge, .. } = kustomization;
    let by_file = patches_strategic_merge.into_iter().map(|path| Patch { path: Some(path), ..Patch::default() });
    for (index, patch) in by_file.chain(patches).enumerate() {
        apply(folder, &patch, objects).with_context(|| format!("patch {}", index + 1))?;
    }
    for Manifest { object, .. } in objects.iter_mut().filter(|manifest| !crate::world::is_global(&manifest.object)) {
        namespace
            .iter()
            .for_each(|namespace| merge(object, &serde_json::json!({ "metadata": { "namespace": namespace } })));
    }
    for Replicas { name: wanted, count } in replicas {
        let is_scalable = |object: &Value| {
            matches!(text(&object["kind"]), "Deployment" | "ReplicaSet" | "StatefulSet" | "ReplicationController")
        };
        let (found, others): (Vec<_>, Vec<_>) = (objects.iter_mut().map(|manifest| &mut manifest.object))
            .filter(|object| is_scalable(object))
            .partition(|object| name(object) == wanted);
        ensure!(
            !found.is_empty(),
            "replicas: there is no workload {wanted:?}{}",
            closest(&wanted, others.iter().map(|o| name(o)))
        );
        found.into_iter().for_each(|object| merge(object, &serde_json::json!({ "spec": { "replicas": count } })));
    }
    Ok(())
}

fn apply(folder: &Path, patch: &Patch, objects: &mut Vec<Manifest>) -> Result<()> {
    let yaml = match (&patch.path, &patch.patch) {
        (Some(path), None) => manifests::read_text(&folder.join(path))?,
        (None, Some(inline)) => inline.clone(),
        _ => bail!("give either path or patch"),
    };
    let selects = patch.target.as_ref().map(Target::matcher).transpose()?;
    for mut body in serde_saphyr::from_str_multiple::<Value, Vec<_>>(&yaml)?.into_iter().filter(|body| !body.is_null())
    {
        let (kind, wanted, home) = (body["kind"].clone(), name(&body).to_owned(), namespace(&body).to_owned());
        let is_named = |object: &Value| {
            object["kind"] == kind && name(object) == wanted && (home.is_empty() || namespace(object) == home)
        };
        let is_meant = |object: &Value| selects.as_ref().map_or_else(|| is_named(object), |selects| selects(object));
        if selects.is_none() && !objects.iter().any(|manifest| is_named(&manifest.object)) {
            ensure!(body.is_object(), "a list of operations needs a target");
            bail!(
                "there is no {} {wanted:?}{}",
                text(&kind),
                closest(&wanted, objects.iter().map(|m| name(&m.object)))
            );
        }
        if body["$patch"] == "delete" {
            objects.retain(|manifest| !is_meant(&manifest.object));
            continue;
        }
        // With a target, the patch's own name is only a placeholder.
        body.as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|key, _| key != "kind" && key != "apiVersion"));
        body.get_mut("metadata")
            .and_then(Value::as_object_mut)
            .into_iter()
            .for_each(|m| m.retain(|key, _| key != "name" && key != "namespace"));
        for Manifest { object, .. } in objects.iter_mut().filter(|manifest| is_meant(&manifest.object)) {
            match &body {
                Value::Object(_) => merge(object, &body),
                operations => json_patch::patch(object, &json_patch::Patch::deserialize(operations)?)?,
            }
        }
    }
    Ok(())
}

impl Target {
    fn matcher(&self) -> Result<impl Fn(&Value) -> bool + use<>> {
        let compile = |pattern: &Option<String>| {
            pattern.as_ref().map(|pattern| Regex::new(&format!("^(?:{pattern})$"))).transpose()
        };
        let patterns = [&self.group, &self.version, &self.kind, &self.namespace, &self.name].map(compile);
        let patterns = patterns.into_iter().collect::<Result<Vec<_>, _>>().context("target")?;
        Ok(move |object: &Value| {
            let api_version = text(&object["apiVersion"]);
            let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
            let values = [group, version, text(&object["kind"]), namespace(object), name(object)];
            patterns
                .iter()
                .zip(values)
                .all(|(pattern, value)| pattern.as_ref().is_none_or(|pattern| pattern.is_match(value)))
        })
    }
}
