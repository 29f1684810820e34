//! The manifest of a derived group: its source's, with another instance type and without what belongs to the source alone.
//!
//! It has no owner reference, since the machine-config-operator leaves the boot image of an owned MachineSet to age.

use bellows_core::derived::stable_hash;
use bellows_core::model::{Derivation, Str, keys};
use bellows_platform::cloud;
use bellows_platform::keys::{self as platform, CAPACITY_LABELS};
use bellows_platform::manifest::{annotation, entries, extend, name, provider_spec};
use serde_json::{Value, json};

/// A label, whose value is the source's name.
pub const DERIVED_FROM: &str = "bellows.dev/derived-from";
/// An annotation, with the [`Derivation`] as JSON.
const DERIVATION: &str = "bellows.dev/derivation";
/// An annotation, with a hash of the boot image that the source had when it was last copied.
const SOURCE_IMAGE: &str = "bellows.dev/source-boot-image";
const SET_LABEL: &str = "machine.openshift.io/cluster-api-machineset";
const CLUSTER_LABEL: &str = "machine.openshift.io/cluster-api-cluster";

/// Parts of the labels by which a tool takes an object for its own, and prunes it if it does not know it.
const TRACKING_LABELS: [&str; 7] = [
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "argocd.argoproj.io/",
    "toolkit.fluxcd.io/",
    "helm.sh/",
    "hive.openshift.io/",
    "applyset.kubernetes.io/",
];
/// The starts of the annotations that hold for any instance type. Sizes are left for the provider to fill in.
const KEPT_ANNOTATIONS: [&str; 10] = [
    "machine.openshift.io/autoscaling-options-",
    "machine.openshift.io/maxPods",
    CAPACITY_LABELS,
    platform::CAPACITY_TAINTS,
    platform::CAPACITY_DISK,
    platform::CAPACITY_PODS,
    platform::BOOT_TIME,
    platform::RESERVED_CPU,
    platform::RESERVED_MEMORY,
    platform::MAX_PODS,
];

fn kept(fields: &Value, is_kept: impl Fn(&str) -> bool) -> Value {
    Value::Object(
        entries(fields).filter(|(key, _)| is_kept(key)).map(|(key, value)| (key.clone(), value.clone())).collect(),
    )
}

fn is_untracked(key: &str) -> bool {
    !TRACKING_LABELS.iter().any(|part| key.contains(part))
}

/// All that a derived group takes over.
fn inherited(source: &Value) -> Value {
    let metadata = &source["metadata"];
    let annotations = kept(&metadata["annotations"], |key| KEPT_ANNOTATIONS.iter().any(|start| key.starts_with(start)));
    let mut spec = kept(&source["spec"], |key| !["replicas", "selector"].contains(&key));
    for pointer in ["/template/metadata", "/template/spec/metadata"] {
        if let Some(metadata) = spec.pointer_mut(pointer) {
            *metadata = kept(metadata, |key| ["labels", "annotations"].contains(&key));
        }
    }
    json!({ "metadata": { "labels": kept(&metadata["labels"], is_untracked), "annotations": annotations }, "spec": spec })
}

fn hash(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    format!("{:016x}", stable_hash(&sorted.to_string()))
}

pub(crate) fn revision(source: &Value) -> Str {
    hash(&inherited(source)).into()
}

/// `None` unless bellows created the set. A copy that somebody made of such a set has another name.
pub fn derivation(set: &Value) -> Option<Derivation> {
    let found: Derivation = serde_json::from_str(annotation(set, DERIVATION)?).ok()?;
    (found.name() == name(set)).then_some(found)
}

fn boot_image_pointer(set: &Value) -> Option<String> {
    let within = cloud::of(provider_spec(set)).boot_image(provider_spec(set))?;
    Some(format!("/spec/template/spec/providerSpec/value{within}"))
}

fn boot_image(set: &Value) -> &Value {
    boot_image_pointer(set).and_then(|pointer| set.pointer(&pointer)).unwrap_or(&Value::Null)
}

/// The set with nothing that marks it as bellows', and with no replicas given. `source` must be one that decodes.
pub fn plain(source: &Value, derivation: &Derivation) -> Value {
    let (mut set, own_name) = (inherited(source), derivation.name());
    (set["apiVersion"], set["kind"]) = (json!("machine.openshift.io/v1beta1"), json!("MachineSet"));
    extend(&mut set["metadata"], &kept(&source["metadata"], |key| key == "namespace"));
    set["metadata"]["name"] = json!(own_name);
    if set["metadata"]["labels"].get(SET_LABEL).is_some() {
        set["metadata"]["labels"][SET_LABEL] = json!(own_name);
    }
    let is_general = |key: &str| key != keys::SPOT && !keys::INSTANCE_TYPE.contains(&key);
    if let Some(listed) = annotation(&set, CAPACITY_LABELS) {
        let labels = listed.split(',').filter(|label| label.split('=').next().map(str::trim).is_some_and(is_general));
        set["metadata"]["annotations"][CAPACITY_LABELS] = json!(labels.collect::<Vec<_>>().join(","));
    }

    let template = &mut set["spec"]["template"];
    let mut labels = kept(&template["metadata"]["labels"], |key| is_untracked(key) && is_general(key));
    labels[SET_LABEL] = json!(own_name);
    let selector = json!({ "matchLabels": kept(&labels, |key| [SET_LABEL, CLUSTER_LABEL].contains(&key)) });
    template["metadata"]["labels"] = labels;
    if let Some(labels) = template.pointer_mut("/spec/metadata/labels") {
        *labels = kept(labels, is_general);
    }
    if let Some(spec) = template.pointer_mut("/spec/providerSpec/value") {
        cloud::of(spec).set_instance_type(spec, &derivation.instance_type, derivation.spot);
    }
    set["spec"]["selector"] = selector;
    set
}

/// The set as bellows creates it.
pub fn create(source: &Value, derivation: &Derivation, replicas: u32) -> Value {
    let mut set = plain(source, derivation);
    set["spec"]["replicas"] = json!(replicas);
    // A label's value may be shorter than a name.
    if derivation.source.len() <= 63 {
        set["metadata"]["labels"][DERIVED_FROM] = json!(derivation.source);
    }
    let notes = json!({ DERIVATION: json!(derivation).to_string(), SOURCE_IMAGE: hash(boot_image(source)) });
    extend(&mut set["metadata"]["annotations"], &notes);
    set
}

/// Takes over the source's edits. The replicas and the selector stay, and so does a boot image that somebody else has
/// written into the derived set since the last copy. Returns whether anything changed.
pub fn update(set: &mut Value, source: &Value, derivation: &Derivation) -> bool {
    let (before, mut wanted) = (set.clone(), create(source, derivation, 0));
    if annotation(set, SOURCE_IMAGE) != Some(&hash(boot_image(set)))
        && let Some(image) = boot_image_pointer(&wanted).and_then(|pointer| wanted.pointer_mut(&pointer))
    {
        *image = boot_image(set).clone();
    }
    for field in ["replicas", "selector"] {
        wanted["spec"][field] = set["spec"][field].take();
    }
    let selected = wanted["spec"]["selector"]["matchLabels"].clone();
    extend(&mut wanted["spec"]["template"]["metadata"]["labels"], &selected);
    let is_inherited = |key: &str| KEPT_ANNOTATIONS.iter().any(|start| key.starts_with(start));
    let mut annotations = kept(&set["metadata"]["annotations"], |key| !is_inherited(key));
    extend(&mut annotations, &wanted["metadata"]["annotations"]);
    (set["metadata"]["labels"], set["metadata"]["annotations"]) = (wanted["metadata"]["labels"].take(), annotations);
    set["spec"] = wanted["spec"].take();
    *set != before
}
