//! Carries settings between the ClusterAutoscaler and the BellowsAutoscaler.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use bellows_core::report::printable;
use bellows_ingest::settings::resources::{ClusterAutoscaler, beside};
use serde_json::{Value, json};

use super::Side;
use super::cluster::{Cluster, reference, title};
use crate::change::flatten;
use crate::json::{put, text};
use crate::session::AUTOSCALING;

/// The ClusterAutoscaler's labels and annotations. As our own they would make a GitOps tool prune our resource.
const STOCK_METADATA: &str = "bellows.dev/stock-metadata";
/// On a restored ClusterAutoscaler, the settings for which its CRD has no field.
pub const UNSUPPORTED: &str = "bellows.dev/unsupported-settings";

pub fn stock_reference() -> Value {
    reference(&format!("{AUTOSCALING}/v1"), "ClusterAutoscaler", "", ClusterAutoscaler::NAME)
}

pub fn our_reference() -> Value {
    reference(beside::API_VERSION, beside::KIND, "", ClusterAutoscaler::NAME)
}

/// The two resources as they were read. One that does not exist is null.
pub struct Resources {
    pub stock: Value,
    pub ours: Value,
}

impl Resources {
    pub async fn read(cluster: &Cluster<'_>) -> Result<Self> {
        Ok(Resources { stock: cluster.get(&stock_reference()).await?, ours: cluster.get(&our_reference()).await? })
    }

    /// The validated resource whose settings are kept. If the two differ, the user has to choose.
    pub async fn choose(&self, cluster: &Cluster<'_>) -> Result<Option<&Value>> {
        let chosen = match (self.stock.is_null(), self.ours.is_null(), cluster.options.settings_from) {
            (true, true, _) => return Ok(None),
            (false, true, _) | (false, false, Some(Side::Stock)) => &self.stock,
            (true, false, _) | (false, false, Some(Side::Bellows)) => &self.ours,
            (false, false, None) => {
                self.check_agreement(cluster).await?;
                &self.ours
            }
        };
        let checked = ClusterAutoscaler::from_value(chosen).and_then(|read| read.validate(ClusterAutoscaler::NAME));
        checked.with_context(|| format!("{} is invalid; correct it first", title(chosen)))?;
        Ok(Some(chosen))
    }

    async fn check_agreement(&self, cluster: &Cluster<'_>) -> Result<()> {
        // The stock CRD fills in and drops fields, which is no disagreement.
        let as_stock = cluster.dry_run(&self.restored(&self.ours)).await.unwrap_or_else(|_| self.ours.clone());
        let (stock, ours) = (settings(&self.stock), settings(&as_stock));
        let shown = |side: &BTreeMap<_, &Value>, path| side.get(path).map_or("not set".into(), ToString::to_string);
        let lines: String = BTreeSet::from_iter(stock.keys().chain(ours.keys()))
            .into_iter()
            .filter(|path| stock.get(*path) != ours.get(*path))
            .map(|path| printable(format!("{path}: {} (stock), {} (bellows)", shown(&stock, path), shown(&ours, path))))
            .flat_map(|line| ["\n  ".to_owned(), line])
            .collect();
        if !lines.is_empty() {
            bail!(
                "the ClusterAutoscaler and the BellowsAutoscaler differ, so nothing was changed; \
                 choose with --settings-from=stock or --settings-from=bellows{lines}"
            );
        }
        Ok(())
    }

    /// The BellowsAutoscaler with the spec of `chosen`.
    pub fn carried_over(&self, chosen: &Value) -> Value {
        let mut ours = with_spec(&self.ours, our_reference(), chosen);
        if !self.stock.is_null() {
            let metadata = &self.stock["metadata"];
            let kept = json!({ "labels": metadata["labels"], "annotations": metadata["annotations"] });
            ours["metadata"]["annotations"][STOCK_METADATA] = kept.to_string().into();
        }
        ours
    }

    /// The ClusterAutoscaler with the spec of `chosen`.
    pub fn restored(&self, chosen: &Value) -> Value {
        let mut new = stock_reference();
        let kept: Value =
            serde_json::from_str(text(&self.ours["metadata"]["annotations"][STOCK_METADATA])).unwrap_or_default();
        for part in ["labels", "annotations"] {
            new["metadata"][part] = kept[part].clone();
        }
        with_spec(&self.stock, new, chosen)
    }
}

fn with_spec(live: &Value, new: Value, chosen: &Value) -> Value {
    let mut resource = if live.is_null() { new } else { live.clone() };
    put(&mut resource, &["metadata", "namespace"], None);
    resource["spec"] = if chosen["spec"].is_null() { json!({}) } else { chosen["spec"].clone() };
    resource
}

/// A resource's settings by path, such as `spec.scaleDown.enabled`.
pub fn settings(resource: &Value) -> BTreeMap<String, &Value> {
    let mut fields = BTreeMap::new();
    flatten(vec!["spec".into()], &resource["spec"], &mut fields);
    fields.into_iter().map(|(path, value)| (path.join("."), value)).collect()
}

/// The settings of `resource` that `copy` lacks.
pub fn missing<'a>(resource: &'a Value, copy: &Value) -> BTreeMap<String, &'a Value> {
    let copied = settings(copy);
    settings(resource).into_iter().filter(|(path, _)| !copied.contains_key(path)).collect()
}
