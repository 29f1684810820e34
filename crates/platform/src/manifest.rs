//! Reading and editing JSON manifests, where any field may be missing.

use serde_json::Value;

use crate::Error;

/// A string field, or the empty string.
pub fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

/// A list field's items, or none.
pub fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(&[], Vec::as_slice)
}

/// A map field's entries, or none.
pub fn entries(field: &Value) -> impl Iterator<Item = (&String, &Value)> {
    field.as_object().into_iter().flatten()
}

/// `metadata.name`.
pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

/// `metadata.namespace`.
pub fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

/// An annotation's value.
pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// The object as messages name it, such as `MachineSet worker-a`.
pub fn describe(object: &Value) -> String {
    format!("{} {}", object["kind"].as_str().unwrap_or("object"), name(object))
}

/// Copies the entries of one map field into another, overwriting equal keys.
pub fn extend(target: &mut Value, source: &Value) {
    for (key, value) in entries(source) {
        target[key] = value.clone();
    }
}

/// Parses an annotation if it is present. `expected` completes the sentence "set it to ...".
pub fn parse_annotation<T>(
    object: &Value,
    key: &'static str,
    expected: &'static str,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, Error> {
    let value = &object["metadata"]["annotations"][key];
    let parsed = match value {
        Value::Null => return Ok(None),
        Value::String(text) if text.is_empty() => return Ok(None),
        Value::String(text) => parse(text),
        // A manifest read from a file has not been through the API server, which would insist on quotes.
        unquoted => parse(&unquoted.to_string()),
    };
    parsed.map(Some).ok_or_else(|| Error::BadAnnotation {
        object: describe(object),
        annotation: key,
        value: value.to_string(),
        expected,
    })
}

/// The spec of a Machine, or the one that a set gives its Machines.
pub(crate) fn machine_spec(object: &Value) -> &Value {
    object.pointer("/spec/template/spec").unwrap_or(&object["spec"])
}

/// The provider's settings of a Machine or a set.
pub fn provider_spec(object: &Value) -> &Value {
    &machine_spec(object)["providerSpec"]["value"]
}
