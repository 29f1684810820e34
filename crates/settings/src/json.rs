//! Fields of objects from the cluster.

pub use bellows_ingest::objects::edit::{items, text};
use serde_json::Value;

/// Sets the field at a path of names, or with `None` removes it together with the maps that this empties.
pub fn put(object: &mut Value, path: &[&str], value: Option<Value>) {
    let Some((name, rest)) = path.split_first() else {
        *object = value.unwrap_or_default();
        return;
    };
    if !object.is_object() {
        *object = Value::Object(Default::default());
    }
    let is_removal = value.is_none();
    put(&mut object[name], rest, value);
    let is_empty = object[name].as_object().map_or(object[name].is_null(), |fields| fields.is_empty());
    if let Some(fields) = object.as_object_mut().filter(|_| is_removal && is_empty) {
        fields.remove(*name);
    }
}
