//! A machine's nominal size, and the from-zero annotations that publish it.

use serde_json::{Value, json};

use crate::manifest::{annotation, describe, parse_annotation};
use crate::{Error, cloud, keys};

const ARCH_PREFIX: &str = "kubernetes.io/arch=";

/// The size that the cloud sells. A real node reports a little less memory.
pub struct Size {
    pub cores: u64,
    pub memory_mib: u64,
    pub gpus: u64,
    pub arch: String,
}

impl Size {
    /// The size of a Machine, or of a set's Machines: from the providerSpec, else from hand-written annotations.
    pub(crate) fn of(object: &Value) -> Result<Self, Error> {
        if let Some(size) = Self::from_provider(object) {
            return Ok(size);
        }
        let number =
            |key| parse_annotation(object, key, "a whole number", |text| text.parse::<u32>().ok().map(u64::from));
        let (Some(cores), Some(memory_mib)) = (number(keys::VCPU)?, number(keys::MEMORY_MB)?) else {
            return Err(unknown_size(object));
        };
        let arch = capacity_labels(object).find_map(|label| label.strip_prefix(ARCH_PREFIX)).unwrap_or("amd64");
        Ok(Self { cores, memory_mib, gpus: number(keys::GPU_COUNT)?.unwrap_or(0), arch: arch.to_owned() })
    }

    fn from_provider(object: &Value) -> Option<Self> {
        let (cloud, spec) = cloud::of_machine(object);
        cloud.size(&spec)
    }
}

/// Sets the from-zero annotations as the provider does, overwriting hand edits. Returns whether anything changed.
///
/// Where the size cannot be told from the providerSpec, hand-written annotations are checked and left alone.
pub fn annotate_machine_set(set: &mut Value) -> Result<bool, Error> {
    let Some(size) = Size::from_provider(set) else { return Size::of(set).map(|_| false) };
    let mut wanted = vec![(keys::VCPU, size.cores.to_string()), (keys::MEMORY_MB, size.memory_mib.to_string())];
    // A provider without instance types writes only the size.
    if cloud::of_machine(set).1.instance_type.is_some() {
        let mut labels: Vec<String> = capacity_labels(set).map(str::to_owned).collect();
        if !labels.iter().any(|label| label.starts_with(ARCH_PREFIX)) {
            labels.push(format!("{ARCH_PREFIX}{}", size.arch));
        }
        wanted.extend([(keys::GPU_COUNT, size.gpus.to_string()), (keys::CAPACITY_LABELS, labels.join(","))]);
    }
    wanted.retain(|(key, value)| annotation(set, key) != Some(value));
    for (key, value) in &wanted {
        set["metadata"]["annotations"][key] = json!(value);
    }
    Ok(!wanted.is_empty())
}

fn capacity_labels(object: &Value) -> impl Iterator<Item = &str> {
    annotation(object, keys::CAPACITY_LABELS)
        .unwrap_or_default()
        .split(',')
        .map(str::trim)
        .filter(|label| !label.is_empty())
}

fn unknown_size(object: &Value) -> Error {
    match cloud::of_machine(object).1.instance_type {
        Some(instance_type) => Error::UnknownInstanceType { object: describe(object), instance_type },
        None => Error::UnknownSize {
            object: describe(object),
            fix: "set the annotations machine.openshift.io/vCPU and machine.openshift.io/memoryMb",
        },
    }
}
