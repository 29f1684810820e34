//! Manifests from YAML and JSON files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The objects in a file, or in a folder's `.yaml`, `.yml` and `.json` files in name order. Lists are unpacked.
pub fn read_manifests(path: &Path) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for file in manifest_files(path).with_context(|| format!("cannot read {}", path.display()))? {
        let read = || parse(&fs::read_to_string(&file)?);
        objects.extend(read().with_context(|| format!("cannot read {}", file.display()))?);
    }
    Ok(objects)
}

pub fn parse(yaml: &str) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for mut document in serde_saphyr::from_str_multiple::<Value, Vec<Value>>(yaml)? {
        match document.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => objects.extend(items),
            _ if document.is_null() => {}
            _ => objects.push(document),
        }
    }
    ensure!(objects.iter().all(|object| object["kind"].is_string()), "a document has no kind");
    Ok(objects)
}

fn manifest_files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|ending| ["yaml", "yml", "json"].iter().any(|e| ending == *e)));
    files.sort();
    Ok(files)
}
