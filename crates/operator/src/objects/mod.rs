//! The objects that the operator keeps, as they should be. Nothing here reads or writes the cluster.

mod deployment;
mod monitoring;
mod network;

pub use deployment::{VERSION_ANNOTATION, deployment};
pub use monitoring::{alerts, service, service_monitor};
pub use network::{policies, webhooks};
use serde_json::{Value, json};

use crate::environment::Environment;

const METRICS_PORT: u16 = 8085;

fn pod_labels(environment: &Environment) -> Value {
    json!({ "cluster-autoscaler": environment.name, "k8s-app": environment.app() })
}

/// An object beside the autoscaler, named after its Deployment.
fn object(environment: &Environment, kind: &str, suffix: &str, labels: Value, spec: Value) -> Value {
    let name = format!("{}{suffix}", environment.deployment());
    let metadata = json!({ "name": name, "namespace": environment.namespace, "labels": labels });
    json!({ "kind": kind, "metadata": metadata, "spec": spec })
}
