//! `status.conditions`, and the clock that stamps them.

use bellows_platform::manifest::{items, text};
use serde_json::{Value, json};

/// The present, as Kubernetes writes it.
pub fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// The condition of this type, or null.
pub fn find<'a>(object: &'a Value, kind: &str) -> &'a Value {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// `True`, `False`, `Unknown`, or empty when a node or pod has no Ready condition.
pub fn readiness(object: &Value) -> &str {
    text(&find(object, "Ready")["status"])
}

/// Sets a condition. Its time moves only when its status does, so setting it again changes nothing.
pub fn set(object: &mut Value, kind: &str, status: &str, reason: &str, message: &str) {
    let old = find(object, kind);
    let since = Some(&old["lastTransitionTime"]).filter(|time| time.is_string() && old["status"] == status);
    let since = since.cloned().unwrap_or_else(|| json!(now()));
    let mut new = json!({ "type": kind, "status": status, "lastTransitionTime": since });
    if !reason.is_empty() {
        new["reason"] = json!(reason);
        new["message"] = json!(message);
    }
    let mut all = items(&object["status"]["conditions"]).to_vec();
    match all.iter_mut().find(|condition| condition["type"] == kind) {
        Some(existing) => *existing = new,
        None => all.push(new),
    }
    object["status"]["conditions"] = Value::Array(all);
}
