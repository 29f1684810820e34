//! The statuses of the two resources. Their comments become the CRDs' descriptions. The stock CRDs keep only
//! `lastTargetRef`.

use bellows_client::status::Growth;
use bellows_ingest::settings::resources::TargetRef;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::cache::{Cache, Source, remove};

/// What the autoscaler sees, as the operator last copied it.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterStatus {
    /// The generation of the spec that this status is about.
    pub observed_generation: Option<i64>,
    /// The nodes of the whole cluster.
    pub nodes: Option<i64>,
    /// The pods that wait for a node.
    pub pending_pods: Option<i64>,
    /// Ready: the autoscaler runs with this spec, and finds the cluster healthy. CanGrow: false when waiting pods get
    /// no node, with what blocks them as the reason.
    #[schemars(default, extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

/// The group's size and health.
#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupStatus {
    /// The generation of the spec that this status is about.
    pub observed_generation: Option<i64>,
    /// The group that may carry this resource's bounds, and that loses them when the target changes.
    pub last_target_ref: Option<TargetRef>,
    /// The size that the group is set to.
    pub replicas: Option<i64>,
    /// Its machines that have a ready node.
    pub ready_replicas: Option<i64>,
    /// Ready: the group has these bounds, and is healthy. CanGrow: false when the group would not get another node,
    /// with what blocks it as the reason.
    #[schemars(default, extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What the condition is about.
    pub r#type: &'static str,
    /// True, False or Unknown.
    pub status: &'static str,
    /// The cause, in one word for programs.
    pub reason: String,
    /// The cause, in a sentence for people.
    pub message: String,
    /// When the status last changed.
    #[schemars(extend("format" = "date-time"))]
    pub last_transition_time: Option<String>,
}

impl Condition {
    pub fn new(kind: &'static str, holds: bool, reason: &str, message: impl ToString) -> Self {
        let (status, message) = (if holds { "True" } else { "False" }, message.to_string());
        Condition { r#type: kind, status, reason: reason.into(), message, last_transition_time: None }
    }

    pub fn healthy(message: impl ToString) -> Self {
        Condition::new("Ready", true, "Healthy", message)
    }

    pub fn unready(reason: &str, message: impl ToString) -> Self {
        Condition::new("Ready", false, reason, message)
    }

    pub fn allowed(message: impl ToString) -> Self {
        Condition::new("CanGrow", true, "Allowed", message)
    }

    pub fn blocked(reason: &str, message: impl ToString) -> Self {
        Condition::new("CanGrow", false, reason, message)
    }

    pub fn unknown(message: impl ToString) -> Self {
        Condition { status: "Unknown", ..Condition::new("CanGrow", false, "Unknown", message) }
    }
}

/// Without its empty fields, as the server would store it.
pub fn stored(status: impl Serialize) -> Value {
    let mut status = serde_json::json!(status);
    let empty = status.as_object().into_iter().flatten().filter(|(_, value)| value.is_null());
    for name in empty.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
        remove(&mut status, "", &name);
    }
    status
}

/// What the autoscaler says of the cluster.
pub struct AutoscalerReport<'a> {
    pub stock: &'a Value,
    /// What blocks scale-up. Only bellows reports it.
    pub growth: Option<Growth>,
}

impl<'a> AutoscalerReport<'a> {
    /// The status ConfigMap outlives the autoscaler, and is then ignored.
    pub fn of(cache: &'a Cache) -> Option<Self> {
        let is_running = cache.one(Source::Deployment)["status"]["availableReplicas"].as_i64() > Some(0);
        let stock = cache.one(Source::AutoscalerStatus);
        let growth = serde_json::from_value(stock["growth"].clone()).ok();
        (is_running && stock["health"].is_string()).then_some(AutoscalerReport { stock, growth })
    }
}
