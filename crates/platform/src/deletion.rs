//! Which Machines a set deletes when it has too many.

use std::cmp::Ordering;

use serde_json::Value;

use crate::manifest::{annotation, name, text};

const MARKS: [&str; 2] = ["machine.openshift.io/delete-machine", "machine.openshift.io/cluster-api-delete-machine"];

/// Indices into `machines`, first to be deleted first, under a set's `spec.deletePolicy`.
///
/// A marked Machine **ties** with one that has an error, and the name decides. Lowering the replicas by one can
/// therefore remove a Failed Machine and leave the marked one. Cluster API's mark comes first, as it does since 1.9.
pub fn deletion_order(machines: &[&Value], delete_policy: &str) -> Vec<usize> {
    let mut order: Vec<usize> = (0..machines.len()).collect();
    order.sort_by(|&a, &b| {
        let (a, b) = (machines[a], machines[b]);
        let priority = match (goes_first(a), goes_first(b)) {
            (false, false) => by_policy(a, b, delete_policy),
            (a, b) => b.cmp(&a),
        };
        has_cluster_api_mark(b).cmp(&has_cluster_api_mark(a)).then(priority).then_with(|| name(a).cmp(name(b)))
    });
    order
}

fn has_cluster_api_mark(machine: &Value) -> bool {
    annotation(machine, "cluster.x-k8s.io/delete-machine").is_some()
}

fn goes_first(machine: &Value) -> bool {
    let marked = MARKS.iter().any(|mark| annotation(machine, mark).is_some_and(|value| !value.is_empty()));
    marked || ["errorReason", "errorMessage", "failureMessage"].iter().any(|field| !machine["status"][field].is_null())
}

fn by_policy(a: &Value, b: &Value, delete_policy: &str) -> Ordering {
    // Kubernetes writes times in UTC and whole seconds, so they sort as text.
    let oldest_first = text(&a["metadata"]["creationTimestamp"]).cmp(text(&b["metadata"]["creationTimestamp"]));
    match delete_policy {
        "Oldest" => oldest_first,
        "Newest" => oldest_first.reverse(),
        _ => a["status"]["nodeRef"].is_object().cmp(&b["status"]["nodeRef"].is_object()),
    }
}
