//! Manifests from YAML and JSON files.

use std::path::Path;

use anyhow::Result;
use bellows_ingest::manifests::{self, Manifest};
use serde_json::Value;

/// The objects in a file, or in a folder's `.yaml`, `.yml` and `.json` files in name order. Lists are unpacked.
pub fn read_manifests(path: &Path) -> Result<Vec<Value>> {
    Ok(objects(manifests::read(path)?))
}

pub fn parse(yaml: &str) -> Result<Vec<Value>> {
    Ok(objects(manifests::parse(Path::new("a built-in manifest"), yaml)?))
}

fn objects(manifests: Vec<Manifest>) -> Vec<Value> {
    manifests.into_iter().map(|manifest| manifest.object).collect()
}
