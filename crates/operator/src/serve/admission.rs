//! The validating webhooks. The API server ignores their absence, so the reconcilers repeat the checks.

use bellows_ingest::settings::resources::{ClusterAutoscaler, Invalid, MachineAutoscaler};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::{Request, StatusCode};
use serde_json::{Value, json};

use super::{Reply, plain, reply};
use crate::metrics::WEBHOOK_REQUESTS;
use crate::process::Shared;

/// A review holds two objects of a few kilobytes. A larger one is admitted unchecked, as when we are down.
const LARGEST_REVIEW: usize = 1 << 20;

/// Given the one name that a ClusterAutoscaler may have, it returns a valid object's warnings.
type Check = fn(&str, &Value) -> Result<Vec<String>, Invalid>;

pub const CLUSTER: Check = |name, object| {
    let resource = ClusterAutoscaler::from_value(object)?;
    resource.validate(name).map(|()| resource.warnings())
};

/// The stock webhook admits any target, so an unsupported one is only warned of.
pub const MACHINE: Check = |_, object| {
    let resource = MachineAutoscaler::from_value(object)?;
    resource.validate().map(|()| resource.target().err().map(|invalid| invalid.0).unwrap_or_default())
};

pub async fn review(shared: &Shared, check: Check, request: Request<Incoming>) -> Reply {
    let (head, body) = request.into_parts();
    let body = Limited::new(body, LARGEST_REVIEW).collect().await.map(|body| body.to_bytes());
    let answer = match body.map(|body| serde_json::from_slice::<Value>(&body)) {
        Ok(Ok(review)) if review["request"]["uid"].is_string() => {
            let response = respond(&review["request"], &shared.environment.name, check);
            let review =
                json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response });
            reply(StatusCode::OK, "application/json", review.to_string())
        }
        Ok(_) => plain(StatusCode::BAD_REQUEST, "The body is not an AdmissionReview.\n"),
        Err(_) => plain(StatusCode::PAYLOAD_TOO_LARGE, "The body is incomplete, or larger than 1 MiB.\n"),
    };
    shared.metrics.add(WEBHOOK_REQUESTS, &[("code", answer.status().as_str()), ("webhook", head.uri.path())], 1);
    answer
}

fn respond(request: &Value, name: &str, check: Check) -> Value {
    let (uid, object, old) = (&request["uid"], &request["object"], &request["oldObject"]);
    // An invalid object that slipped in while we were down must still be able to lose its finalizer.
    if old.is_object() && old["spec"] == object["spec"] {
        return json!({ "uid": uid, "allowed": true });
    }
    match check(name, object) {
        Ok(warnings) => json!({ "uid": uid, "allowed": true, "warnings": warnings }),
        Err(invalid) => {
            let status = json!({ "code": 403, "reason": "Forbidden", "message": invalid.to_string() });
            json!({ "uid": uid, "allowed": false, "status": status })
        }
    }
}
