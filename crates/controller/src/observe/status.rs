//! The stock status document.

use std::collections::BTreeMap;

use bellows_client::clock::go_time;
use bellows_client::status::GROWTH_KEY;
use bellows_core::Time;
use bellows_core::report::{GroupReport, Hold, NodeCounts, Report};
use bellows_ingest::units::format_time;
use serde_json::{Value, json};

use super::{autoscaled_groups, growth};

const CONDITIONS: [&str; 3] = ["health", "scaleUp", "scaleDown"];
const LONGEST_ERROR: usize = 500;
const CUT: &str = "<truncated>";

/// The document without its times, so that two can be compared. It also carries what blocks scale-up, under
/// `GROWTH_KEY`, which is split off when it is stored.
pub(super) fn document(report: &Report) -> Value {
    let unhealthy = matches!(report.cluster.hold, Some(Hold::Unhealthy { .. } | Hold::ZonesDown { .. }));
    let growing = autoscaled_groups(report).any(|(group, _)| group.upcoming > 0);
    let mut document = json!({
        "autoscalerStatus": if unhealthy || matches!(report.cluster.hold, None | Some(Hold::Paused)) { "Running" } else { "Initializing" },
        "clusterWide": {
            "health": { "status": health(!unhealthy), "nodeCounts": counts(&report.cluster.counts) },
            "scaleUp": { "status": if growing { "InProgress" } else { "NoActivity" } },
            "scaleDown": scale_down(report.groups.iter().map(|group| group.unneeded).sum()),
        },
    });
    document[GROWTH_KEY] = json!(growth::of(report));
    let mut notes: Vec<_> = report.cluster.hold.iter().map(Hold::to_string).collect();
    let mut groups = Vec::new();
    for (group, bounds) in autoscaled_groups(report) {
        if group.replicas < bounds.min {
            notes.push(format!("{} is below its minimum of {}", group.id, bounds.min));
        }
        groups.push(json!({
            "name": group.id.to_string(),
            "health": {
                "status": health(group.healthy), "nodeCounts": counts(&group.counts),
                "cloudProviderTarget": group.replicas, "minSize": bounds.min, "maxSize": bounds.max,
            },
            "scaleUp": scale_up(group),
            "scaleDown": scale_down(group.unneeded),
        }));
    }
    if !groups.is_empty() {
        document["nodeGroups"] = groups.into();
    }
    if !notes.is_empty() {
        document["message"] = notes.join("; ").into();
    }
    document
}

fn health(healthy: bool) -> &'static str {
    if healthy { "Healthy" } else { "Unhealthy" }
}

fn counts(counts: &NodeCounts) -> Value {
    let mut registered = json!({
        "total": counts.registered(), "ready": counts.ready, "notStarted": counts.starting,
        "suspended": counts.suspended, "unready": { "total": counts.unready, "resourceUnready": counts.resource_unready },
    });
    if counts.deleting > 0 {
        registered["beingDeleted"] = counts.deleting.into();
    }
    json!({ "registered": registered, "unregistered": counts.unregistered, "longUnregistered": counts.long_unregistered })
}

fn scale_up(group: &GroupReport) -> Value {
    let status = match &group.backoff {
        _ if group.upcoming > 0 => "InProgress",
        _ if !group.healthy => "Unhealthy",
        Some(_) => "Backoff",
        None => "NoActivity",
    };
    let info = group.backoff.as_ref().map_or(json!({}), |backoff| {
        let mut message = backoff.failure.to_string();
        if message.len() > LONGEST_ERROR {
            message.replace_range(message.floor_char_boundary(LONGEST_ERROR - CUT.len()).., CUT);
        }
        json!({ "errorCode": backoff.failure.stock_code(), "errorMessage": message })
    });
    json!({ "status": status, "backoffInfo": info })
}

fn scale_down(unneeded: u32) -> Value {
    match unneeded {
        0 => json!({ "status": "NoCandidates" }),
        count => json!({ "status": "CandidatesPresent", "candidates": count }),
    }
}

/// Each condition's status and when it last changed, by group name and condition.
#[derive(Default)]
pub(super) struct Transitions(BTreeMap<(String, &'static str), (Value, Time)>);

impl Transitions {
    pub fn stamp(&mut self, mut document: Value, now: Time) -> Value {
        let mut before = std::mem::take(&mut self.0);
        let mut stamp = |part: &mut Value| {
            for name in CONDITIONS {
                let key = (part["name"].as_str().unwrap_or_default().to_owned(), name);
                let condition = &mut part[name];
                let unchanged = before.remove(&key).filter(|(status, _)| *status == condition["status"]);
                let (status, since) = unchanged.unwrap_or_else(|| (condition["status"].clone(), now));
                condition["lastProbeTime"] = format_time(now).into();
                condition["lastTransitionTime"] = format_time(since).into();
                self.0.insert(key, (status, since));
            }
        };
        stamp(&mut document["clusterWide"]);
        document.get_mut("nodeGroups").and_then(Value::as_array_mut).into_iter().flatten().for_each(stamp);
        document["time"] = go_time(now).into();
        document
    }
}
