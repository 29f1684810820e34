//! Cluster API, with the management and the workload cluster in one. Each object's own `apiVersion` picks its fields.

mod deployment;
mod machine;
mod pool;
mod rollout;
mod set;

use bellows_platform::manifest::name;
use serde_json::{Value, json};

pub use deployment::step_deployment;
pub use machine::ClusterApi;
pub use pool::step_pool;
pub use set::step_set;

const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";

fn is_v1beta1(object: &Value) -> bool {
    object["apiVersion"] == "cluster.x-k8s.io/v1beta1"
}

/// The group, with a template that also labels its members with their cluster and, under `key`, the group's name.
fn with_member_labels(group: &Value, key: &str) -> Value {
    let mut labelled = group.clone();
    let labels = &mut labelled["spec"]["template"]["metadata"]["labels"];
    labels[key] = json!(name(group));
    if let Some(cluster) = group["spec"].get("clusterName") {
        labels[CLUSTER_NAME] = cluster.clone();
    }
    labelled
}

/// `status.phase` of a MachineDeployment or a MachinePool that has its counts.
fn phase(status: &Value, wanted: usize) -> &'static str {
    let count = |field: &str| status[field].as_u64().unwrap_or(0) as usize;
    if count("readyReplicas") < wanted {
        "ScalingUp"
    } else if count("replicas") > wanted {
        "ScalingDown"
    } else {
        "Running"
    }
}
