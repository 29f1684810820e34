//! What a path within a dump tells: whether the file is worth reading, and the kind of objects that do not name theirs.

use std::path::Path;

use crate::manifests::has_extension;

const DOCUMENTS: [&str; 4] = ["json", "yaml", "yml", "jsonl"];

/// Folder and file names, in lower case and without dashes.
const KINDS: [(&str, &[&str]); 27] = [
    ("Node", &["node", "nodes"]),
    ("Pod", &["pod", "pods"]),
    ("DaemonSet", &["daemonsets"]),
    ("ReplicaSet", &["replicasets"]),
    ("ReplicationController", &["replicationcontrollers"]),
    ("StatefulSet", &["statefulsets"]),
    ("Deployment", &["deployments"]),
    ("Job", &["jobs"]),
    ("CronJob", &["cronjobs"]),
    ("HorizontalPodAutoscaler", &["horizontalpodautoscalers"]),
    ("PriorityClass", &["priorityclasses"]),
    ("LimitRange", &["limitranges"]),
    ("PodDisruptionBudget", &["pdb", "pdbs", "poddisruptionbudgets"]),
    ("PersistentVolumeClaim", &["pvcs", "persistentvolumeclaims"]),
    ("PersistentVolume", &["pvs", "persistentvolumes"]),
    ("StorageClass", &["storageclasses"]),
    ("CSINode", &["csinodes"]),
    ("CSIDriver", &["csidrivers"]),
    ("CSIStorageCapacity", &["csistoragecapacities"]),
    ("ConfigMap", &["configmaps"]),
    ("Machine", &["machines"]),
    ("MachineSet", &["machinesets"]),
    ("MachineAutoscaler", &["machineautoscalers"]),
    ("ClusterAutoscaler", &["clusterautoscalers"]),
    ("BellowsAutoscaler", &["bellowsautoscalers"]),
    ("Infrastructure", &["infrastructure", "infrastructures"]),
    ("Scheduler", &["schedulers"]),
];

/// The file's name without its endings, then its folders, outward.
fn names(path: &Path) -> impl Iterator<Item = &str> {
    path.iter().rev().filter_map(|name| name.to_str()?.split('.').next())
}

/// Layouts end in `<kind>`, `<kind>/<name or namespace>` or `<kind>/<namespace>/<name>`. The outermost match counts,
/// since a namespace or an object may be called anything.
pub fn kind(path: &Path) -> Option<&'static str> {
    let named = |name: &str| {
        let name = name.replace(['-', '_'], "").to_lowercase();
        KINDS.iter().find(|(_, names)| names.contains(&&*name)).map(|(kind, _)| *kind)
    };
    let namespaces = (names(path).next() == Some("namespaces")).then_some("Namespace");
    names(path).take(3).filter_map(named).last().or(namespaces)
}

/// Whether a kind was mistyped, as opposed to being one that bellows has no use for.
pub fn is_misspelt(kind: &str) -> bool {
    !kind.bytes().all(|byte| byte.is_ascii_alphanumeric())
        || KINDS.iter().any(|(known, _)| *known != kind && known.eq_ignore_ascii_case(kind))
}

/// The namespace of a support bundle's `pods/<namespace>.json`, which an empty list does not tell.
pub fn pod_list_namespace(path: &Path) -> Option<&str> {
    let mut names = names(path);
    names.next().filter(|_| names.next() == Some("pods"))
}

pub fn is_yaml(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml"])
}

/// The file in which `oc adm inspect` and must-gather note when they ran.
pub fn is_timestamp(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name == "timestamp")
}

/// Whether to read a file that was found in a folder or an archive. `path` is relative to that.
pub fn is_wanted(path: &Path, with_events: bool) -> bool {
    let unzipped = if has_extension(path, &["gz"]) { path.with_extension("") } else { path.to_owned() };
    let is_hidden = names(path).next() == Some("");
    // Bulky or secret, and of no use to the planner.
    let skipped: &[&str] = if with_events { &["secrets"] } else { &["events", "secrets"] };
    let is_skipped = skipped.iter().any(|name| unzipped.file_stem().is_some_and(|stem| stem == *name))
        && path.parent().is_none_or(|folder| kind(folder).is_none());
    let is_metrics = path.ancestors().any(|folder| folder.ends_with("monitoring/prometheus"));
    // A must-gather carries older, redacted copies of its own objects there.
    let is_copy = path.iter().any(|folder| folder == "insights-data");
    let is_readable =
        has_extension(&unzipped, &DOCUMENTS) || has_extension(&unzipped, &["tar", "tgz"]) || is_timestamp(path);
    is_readable && !(is_hidden || is_skipped || is_metrics || is_copy)
}
