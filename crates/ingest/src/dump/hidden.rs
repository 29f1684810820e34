//! A providerSpec may hold scripts, keys and account numbers, so a snapshot has only which of its texts are equal.

use std::collections::HashMap;
use std::sync::Arc;

use bellows_core::model::{Field, Fields, LABELS_FIELD, MachineSpec, Object, Str, TAINTS_FIELD};
use serde_json::Value;

/// What a snapshot says of a machine anyway.
const SHOWN: [&str; 11] = [
    LABELS_FIELD,
    TAINTS_FIELD,
    "availabilityZone",
    "failureDomain",
    "flavor",
    "instanceType",
    "machineType",
    "region",
    "version",
    "vmSize",
    "zone",
];

/// Numbers the texts as they come.
#[derive(Default)]
pub(super) struct HiddenTexts(HashMap<Str, usize>);

impl HiddenTexts {
    pub fn hide_in(&mut self, object: &mut Object) {
        let spec = match object {
            Object::Machine(machine) => &mut machine.spec,
            Object::Group(group) => &mut group.spec,
            _ => return,
        };
        let MachineSpec { fields, boot_image, minor } = Arc::make_mut(spec);
        [fields, boot_image, minor].into_iter().for_each(|fields| self.hide_fields(fields));
    }

    /// The saved state names both values of each difference that a replacement turned out to have.
    pub fn hide_in_memory(&mut self, json: &mut String) {
        let Ok(mut saved) = serde_json::from_str::<Value>(json) else { return };
        let groups = saved.get_mut("groups").and_then(Value::as_array_mut).into_iter().flatten();
        let lists = groups.filter_map(|group| group.pointer_mut("/1/rotation/lastingDifferences")?.as_array_mut());
        let mut is_changed = false;
        for difference in lists.flatten().filter_map(Value::as_object_mut) {
            let path = difference.get("field").and_then(Value::as_str).unwrap_or_default();
            if SHOWN.iter().any(|shown| path.starts_with(shown) || path.rsplit('.').next() == Some(shown)) {
                continue;
            }
            for (_, value) in difference.iter_mut().filter(|(side, _)| matches!(side.as_str(), "machine" | "template"))
            {
                let Some(mut field) = value.as_str().map(|text| Field::Text(text.into())) else { continue };
                self.hide(&mut field);
                (*value, is_changed) = (field.to_string().into(), true);
            }
        }
        if is_changed {
            *json = saved.to_string();
        }
    }

    fn hide_fields(&mut self, fields: &mut Fields) {
        fields.iter_mut().filter(|(name, _)| !SHOWN.contains(&&***name)).for_each(|(_, field)| self.hide(field));
    }

    fn hide(&mut self, field: &mut Field) {
        let is_private = field.is_private();
        match field {
            Field::Text(_) if !is_private => {}
            Field::Text(text) => {
                let next = self.0.len() + 1;
                *field = Field::hidden(*self.0.entry(text.clone()).or_insert(next));
            }
            Field::List(items) => items.iter_mut().for_each(|item| self.hide(item)),
            Field::Map(fields) => self.hide_fields(fields),
        }
    }
}
