//! Which CRDs a lab installs. Its own check nothing and keep every field; they only make the kinds usable.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bellows_platform::manifest::{items, name, text};
use kube::api::{ApiResource, GroupVersionKind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{files, read_manifests};
use crate::{ClusterApiVersion, Options};

const CRD: &str = "CustomResourceDefinition";

/// An entry of the tables in `manifests/`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Outline {
    group: String,
    version: String,
    kind: String,
    scope: String,
    #[serde(default)]
    short_names: Vec<String>,
    /// Present on kinds with a scale subresource: where their status keeps the selector.
    selector_path: Option<String>,
    /// Heading, type and JSON path.
    #[serde(default)]
    columns: Vec<(String, String, String)>,
}

pub fn choose(options: &Options) -> Result<Vec<Value>> {
    let mut crds = Vec::new();
    if options.crds.is_empty() {
        crds = expand(include_str!("../../manifests/openshift-kinds.yaml"))?;
    }
    if let Some(operator) = options.operator.as_ref().filter(|_| options.crds.is_empty()) {
        let own = of_operator(&operator.program)?;
        crds.retain(|outline| own.iter().all(|crd| name(crd) != name(outline)));
        crds.extend(own.into_iter().chain(expand(include_str!("../../manifests/operator-kinds.yaml"))?));
    }
    for path in &options.crds {
        let found: Vec<Value> = read_manifests(path)?.into_iter().filter(|object| object["kind"] == CRD).collect();
        ensure!(!found.is_empty(), "{} holds no {CRD}", path.display());
        crds.extend(found);
    }
    let version = options.cluster_api.map(ClusterApiVersion::name);
    for crd in crds.iter_mut().filter(|crd| is_cluster_api(crd)) {
        serve_one_version(crd, version)?;
    }
    if let Some(version) = version.filter(|_| !crds.iter().any(is_cluster_api)) {
        crds.extend(expand(&include_str!("../../manifests/cluster-api-kinds.yaml").replace("$VERSION", version))?);
    }
    Ok(crds)
}

fn of_operator(program: &Path) -> Result<Vec<Value>> {
    let output = Command::new(program).args(["operator", "crds"]).output();
    let output = output.with_context(|| format!("cannot run {}", program.display()))?;
    ensure!(output.status.success(), "`{} operator crds` failed", program.display());
    files::parse(&String::from_utf8(output.stdout)?)
}

pub fn is_cluster_api(crd: &Value) -> bool {
    crd["spec"]["group"] == "cluster.x-k8s.io"
}

/// Keeps `version`, or else the stored one. Without their webhook, the others would show the wrong fields.
fn serve_one_version(crd: &mut Value, version: Option<&str>) -> Result<()> {
    let is_wanted = |entry: &&Value| version.map_or(entry["storage"] == true, |version| entry["name"] == version);
    let kept = items(&crd["spec"]["versions"]).iter().find(is_wanted).cloned();
    let mut kept =
        kept.with_context(|| format!("the CRD {} has no {} version", name(crd), version.unwrap_or("stored")))?;
    kept["served"] = json!(true);
    kept["storage"] = json!(true);
    crd["spec"]["versions"] = json!([kept]);
    crd["spec"]["conversion"] = json!({ "strategy": "None" });
    Ok(())
}

/// The resource that a CRD defines, in the version that is stored. `None` for any other manifest.
pub fn stored_resource(crd: &Value) -> Option<ApiResource> {
    let spec = (crd["kind"] == CRD).then_some(&crd["spec"])?;
    let version = items(&spec["versions"]).iter().find(|v| v["storage"] == true && v["served"] == true)?;
    let kind = GroupVersionKind::gvk(text(&spec["group"]), text(&version["name"]), text(&spec["names"]["kind"]));
    Some(ApiResource::from_gvk_with_plural(&kind, text(&spec["names"]["plural"])))
}

fn expand(table: &str) -> Result<Vec<Value>> {
    Ok(serde_saphyr::from_str::<Vec<Outline>>(table)?.into_iter().map(definition).collect())
}

fn definition(outline: Outline) -> Value {
    let Outline { group, version, kind, scope, short_names, selector_path, columns } = outline;
    let plural = format!("{}s", kind.to_lowercase());
    let mut columns: Vec<Value> =
        columns.iter().map(|(name, kind, path)| json!({ "name": name, "type": kind, "jsonPath": path })).collect();
    columns.push(json!({ "name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp" }));
    let open = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    let mut properties = json!({ "spec": open, "status": open });
    let mut subresources = json!({ "status": {} });
    if let Some(path) = selector_path {
        properties["spec"]["properties"]["replicas"] = json!({ "type": "integer", "minimum": 0, "default": 1 });
        subresources["scale"] = json!({
            "specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas", "labelSelectorPath": path,
        });
    }
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": CRD,
        "metadata": { "name": format!("{plural}.{group}") },
        "spec": {
            "group": group,
            "scope": scope,
            "names": { "kind": kind, "plural": plural, "shortNames": short_names },
            "versions": [{
                "name": version, "served": true, "storage": true,
                "schema": { "openAPIV3Schema": { "type": "object", "properties": properties } },
                "subresources": subresources,
                "additionalPrinterColumns": columns,
            }],
        },
    })
}
