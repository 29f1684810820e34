//! The kubelets: a bound pod starts, finishes and stops, without a container ever running.

use std::time::Duration;

use anyhow::Result;
use bellows_core::derived::stable_hash;
use bellows_core::units::duration as parse_duration;
use bellows_platform::keys::{RUN_TIME, START_TIME, STOP_TIME};
use bellows_platform::manifest::{items, parse_annotation, text};
use serde_json::{Value, json};

use super::conditions::{self, now, readiness};
use super::engine::{Kind, Step, is_deleting};

pub fn step(step: &mut Step, pod: &Value) -> Result<()> {
    let node_name = text(&pod["spec"]["nodeName"]);
    let Some(node) = step.world.get(Kind::Node, "", node_name) else {
        // A node never seen may be about to appear. If not, Kubernetes' own slower collector takes the pod.
        if step.world.was_node_deleted(node_name) {
            remove(step, pod);
        }
        return Ok(());
    };
    match (readiness(node), text(&pod["status"]["phase"])) {
        ("Unknown", _) => {}
        _ if is_deleting(pod) => stop(step, pod),
        ("True", "Pending" | "Running") => run(step, pod),
        _ => {}
    }
    Ok(())
}

fn run(step: &mut Step, pod: &Value) {
    if duration(step, pod, RUN_TIME).is_some_and(|run_time| step.has_waited("run", run_time)) {
        report(step, pod, "Succeeded");
    } else if (pod["status"]["phase"] == "Pending" || readiness(pod) != "True")
        && duration(step, pod, START_TIME).is_none_or(|start_time| step.has_waited("start", start_time))
    {
        report(step, pod, "Running");
    }
}

fn stop(step: &mut Step, pod: &Value) {
    let grace = Duration::from_secs(pod["metadata"]["deletionGracePeriodSeconds"].as_u64().unwrap_or(0));
    let stop_time = duration(step, pod, STOP_TIME).unwrap_or_default().min(grace);
    if step.has_waited("stop", stop_time) {
        remove(step, pod);
    }
}

fn remove(step: &mut Step, pod: &Value) {
    // A finalizer means that someone, usually the Job controller, waits to see how the pod ended.
    let is_awaited = !items(&pod["metadata"]["finalizers"]).is_empty();
    if is_awaited && matches!(text(&pod["status"]["phase"]), "Pending" | "Running") {
        report(step, pod, "Failed");
    } else if !is_awaited || pod["metadata"]["deletionGracePeriodSeconds"] != 0 {
        step.delete(Kind::Pod, pod);
    }
}

/// A bad value is reported and ignored, so that the pod still runs and stops.
fn duration(step: &mut Step, pod: &Value, key: &'static str) -> Option<Duration> {
    parse_annotation(pod, key, "a duration such as 30s", parse_duration).unwrap_or_else(|error| {
        step.warn("InvalidAnnotation", &error.to_string());
        None
    })
}

fn report(step: &mut Step, pod: &Value, phase: &str) {
    let running = phase == "Running";
    let started = pod["status"]["startTime"].as_str().map_or_else(now, str::to_owned);
    let state = match phase {
        "Running" => json!({ "running": { "startedAt": started } }),
        "Succeeded" => json!({ "terminated": { "exitCode": 0, "reason": "Completed", "finishedAt": now() } }),
        _ => json!({ "terminated": { "exitCode": 143, "reason": "Error", "finishedAt": now() } }),
    };
    let container_status = |container: &Value| {
        json!({
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": running, "started": running, "restartCount": 0, "state": state,
        })
    };
    let mut next = pod.clone();
    next["status"]["phase"] = json!(phase);
    next["status"]["startTime"] = json!(started);
    // Without an address a pod is no endpoint of its Services.
    let [high, middle, low, ..] = stable_hash(text(&pod["metadata"]["uid"])).to_le_bytes();
    next["status"]["podIP"] = json!(format!("10.{}.{middle}.{low}", high | 128));
    next["status"]["containerStatuses"] = items(&pod["spec"]["containers"]).iter().map(container_status).collect();
    conditions::set(&mut next, "Initialized", "True", "", "");
    for kind in ["ContainersReady", "Ready"] {
        conditions::set(&mut next, kind, if running { "True" } else { "False" }, "", "");
    }
    step.update(Kind::Pod, pod, &next);
}
