//! The fields in which a Machine may drift from its group's template, sorted by how much they matter.

use bellows_core::model::{Field, Fields, LABELS_FIELD, MachineSpec, Str, TAINTS_FIELD, Taint};
use bellows_platform::cloud;
use serde_json::Value;

use super::wire::Pairs;

/// What says how the providerSpec is written, and nothing of the machine.
const TYPE_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];
/// The machine-config-operator changes the user data together with the boot image.
const USER_DATA_FIELDS: [&str; 2] = ["userDataSecret", "userData"];
const CREDENTIAL_FIELDS: [&str; 2] = ["credentialsSecret", "cloudsSecret"];

pub fn of_machine_api(provider_spec: &Value, labels: Option<&Pairs>, taints: &[Taint]) -> MachineSpec {
    let (cloud, mut provider_spec) = (cloud::of(provider_spec), provider_spec.clone());
    let is_spot = cloud.read(&provider_spec).spot;
    let image = cloud.boot_image(&provider_spec).and_then(|pointer| {
        // A list's order is no part of the name.
        let path = pointer.split('/').skip(1).filter(|part| part.parse::<usize>().is_err()).collect::<Vec<_>>();
        Some((Str::from(path.join(".")), field(&provider_spec.pointer_mut(&pointer)?.take())?))
    });
    let Some(Field::Map(mut fields)) = field(&provider_spec) else { return MachineSpec::default() };
    let mut take = |lists: &[&[&str]]| -> Fields {
        lists.iter().copied().flatten().filter_map(|name| fields.remove_entry(*name)).collect()
    };
    take(&[&TYPE_FIELDS, cloud.spot_fields()]);
    let mut boot_image = take(&[&USER_DATA_FIELDS, cloud.image_fields()]);
    let minor = take(&[&CREDENTIAL_FIELDS, cloud.tag_fields()]);
    boot_image.extend(image);
    for name in cloud.optional_fields() {
        fields.entry((*name).into()).or_insert_with(|| Field::Text("none".into()));
    }
    fields.insert("spot".into(), Field::Text(is_spot.to_string().into()));

    let labels = labels.into_iter().flat_map(|labels| labels.0.iter().cloned());
    let taints = taints.iter().map(|taint| (taint.key.clone(), format!("{}:{:?}", taint.value, taint.effect).into()));
    let map = |entries: Vec<(Str, Str)>| entries.into_iter().map(|(key, value)| (key, Field::Text(value))).collect();
    for (name, entries) in [(LABELS_FIELD, labels.collect::<Vec<_>>()), (TAINTS_FIELD, taints.collect())] {
        fields.extend((!entries.is_empty()).then(|| (name.into(), Field::Map(map(entries)))));
    }
    MachineSpec { fields, boot_image, minor }
}

/// Cluster API carries labels to its machines by itself, and keeps the rest in the infrastructure template.
pub fn of_cluster_api(version: Option<&Str>, failure_domain: Option<&Str>) -> MachineSpec {
    let named = [("version", version), ("failureDomain", failure_domain)].into_iter();
    let set =
        named.filter_map(|(name, value)| Some((name.into(), Field::Text(value.filter(|it| !it.is_empty())?.clone()))));
    MachineSpec { fields: set.collect(), ..MachineSpec::default() }
}

/// `None` for what a Go client writes in place of a field that is not set.
fn field(value: &Value) -> Option<Field> {
    match value {
        Value::Null => None,
        Value::String(text) => (!text.is_empty()).then(|| Field::Text(text.as_str().into())),
        Value::Number(number) => number.as_f64().filter(|it| *it != 0.0).map(|it| Field::Text(it.to_string().into())),
        Value::Bool(flag) => Some(Field::Text(flag.to_string().into())),
        Value::Array(items) => {
            Some(items.iter().filter_map(field).collect()).filter(|it: &Vec<_>| !it.is_empty()).map(Field::List)
        }
        Value::Object(fields) => {
            let fields = fields.iter().filter_map(|(name, value)| Some((name.as_str().into(), field(value)?)));
            Some(fields.collect::<Fields>()).filter(|it| !it.is_empty()).map(Field::Map)
        }
    }
}
