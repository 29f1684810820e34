//! Strategic merge patches, for the lists that matter to scheduling.

use serde_json::Value;

/// Lists whose items are merged by name. Any other list is replaced.
const KEYED_LISTS: [&str; 5] = ["containers", "initContainers", "volumes", "env", "resourceClaims"];

/// Merges `patch` into `target`. A null removes a field, and `$patch: delete` an item.
pub(crate) fn merge(target: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return target.clone_from(patch) };
    if !target.is_object() || patch["$patch"] == "replace" {
        *target = Value::Object(Default::default());
    }
    for (key, value) in fields.iter().filter(|(key, _)| *key != "$patch") {
        match (&mut target[key], value) {
            (Value::Array(items), Value::Array(patches)) if KEYED_LISTS.contains(&&**key) => {
                patches.iter().for_each(|patch| merge_item(items, patch));
            }
            _ if value.is_null() || value["$patch"] == "delete" => {
                drop(target.as_object_mut().map(|all| all.remove(key)))
            }
            (field, _) => merge(field, value),
        }
    }
}

fn merge_item(items: &mut Vec<Value>, patch: &Value) {
    match (items.iter().position(|item| item["name"] == patch["name"]), patch["$patch"] == "delete") {
        (Some(at), true) => drop(items.remove(at)),
        (Some(at), false) => merge(&mut items[at], patch),
        (None, true) => {}
        (None, false) => items.push(patch.clone()),
    }
}
