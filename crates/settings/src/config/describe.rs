//! `bellows config describe`, in the layout of `rosa describe autoscaler`.

use bellows_core::report::printable;
use serde_json::Value;

use super::table::{SETTINGS, Setting, Type};
use crate::json::{items, put};

const HEADINGS: [(&str, &str); 2] = [("resourceLimits.", "Resource Limits:"), ("scaleDown.", "Scale Down:")];

pub fn text(resource: &Value) -> String {
    let (mut lines, mut section) = (vec![String::new()], None);
    let row = |label: &str, value: &str| format!("{:<43}{value}", format!("{label}:"));
    for Setting { kind, field, label, absent, .. } in SETTINGS {
        let heading = HEADINGS.iter().find(|(prefix, _)| field.starts_with(prefix)).map(|(_, heading)| *heading);
        if std::mem::replace(&mut section, heading) != heading {
            lines.extend(heading.map(String::from));
        }
        let label = if heading.is_some() { format!(" - {label}") } else { (*label).to_owned() };
        let value = field.split('.').fold(&resource["spec"], |parent, name| &parent[name]);
        let shown = match kind {
            _ if value.is_null() => (*absent).to_owned(),
            Type::Bool | Type::Switch => if *value == true || *value == "Enabled" { "Yes" } else { "No" }.to_owned(),
            Type::Gpus => {
                lines.extend(items(value).first().map(|_| format!("{label}:")));
                for gpu in items(value) {
                    let [accelerator, min, max] = ["type", "min", "max"].map(|name| word(&gpu[name]));
                    lines.push(format!("  - Type: {accelerator}\n   - Min:  {min}\n   - Max:  {max}"));
                }
                continue;
            }
            _ => word(value),
        };
        // The CRD fills this one in, and rosa has no row for it.
        if !shown.is_empty() && (*field, &*shown) != ("enforceNodeGroupMinSize", "No") {
            lines.push(row(&label, &shown));
        }
    }
    for (at, condition) in items(&resource["status"]["conditions"]).iter().enumerate() {
        lines.extend((at == 0).then(|| "Status:".to_owned()));
        let [kind, status, message] = ["type", "status", "message"].map(|name| word(&condition[name]));
        lines.push(row(&format!(" - {kind}"), &format!("{status}: {message}")));
    }
    lines.join("\n") + "\n"
}

pub fn data(mut resource: Value) -> Value {
    put(&mut resource, &["metadata", "managedFields"], None);
    resource
}

fn word(value: &Value) -> String {
    match value {
        Value::String(text) => printable(text),
        Value::Array(entries) => entries.iter().map(word).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn it_has_rosas_layout_and_shows_what_holds_for_an_absent_field() {
        let gpus = json!([{ "type": "t4", "min": 0, "max": 2 }]);
        let spec = json!({ "balancingIgnoredLabels": ["a", "b"], "resourceLimits": { "gpus": gpus } });
        let expected = "
Balance Similar Node Groups:               No
Skip Nodes With Local Storage:             Yes
Log Verbosity:                             1
Labels Ignored For Node Balancing:         a, b
Ignore DaemonSets Utilization:             No
Maximum Pod Grace Period:                  600
Pod Priority Threshold:                    -10
Resource Limits:
 - Maximum Nodes:                          0
 - Minimum Number of Cores:                0
 - Maximum Number of Cores:                Unlimited
 - Minimum Memory (GiB):                   0
 - Maximum Memory (GiB):                   Unlimited
 - GPU Limitations:
  - Type: t4
   - Min:  0
   - Max:  2
Scale Down:
 - Enabled:                                Yes
 - Node Utilization Threshold:             0.5
";
        assert_eq!(super::text(&json!({ "spec": spec })), expected);
    }
}
