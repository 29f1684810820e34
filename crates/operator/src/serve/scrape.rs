//! `/metrics`, for callers whom the API server knows and allows to `get` that path.

use bellows_client::{ApiError, log};
use hyper::{HeaderMap, Method, StatusCode, header};
use serde_json::{Value, json};

use super::{Reply, plain};
use crate::process::Shared;

pub async fn metrics(shared: &Shared, headers: &HeaderMap) -> Reply {
    match admit(shared, headers).await {
        Ok(StatusCode::OK) => plain(StatusCode::OK, shared.metrics.render()),
        Ok(refusal) => plain(refusal, "Send the bearer token of an account that may get /metrics.\n"),
        Err(error) => {
            log::warn!("Cannot check a caller of /metrics: {error}");
            plain(StatusCode::SERVICE_UNAVAILABLE, "The caller cannot be checked.\n")
        }
    }
}

async fn admit(shared: &Shared, headers: &HeaderMap) -> Result<StatusCode, ApiError> {
    let credentials = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let Some((_, token)) = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")) else {
        return Ok(StatusCode::UNAUTHORIZED);
    };
    let ask = async |path, spec: Value| shared.api.write(Method::POST, path, &json!({ "spec": spec })).await;
    let review = ask("/apis/authentication.k8s.io/v1/tokenreviews", json!({ "token": token })).await?;
    if review["status"]["authenticated"] != true {
        return Ok(StatusCode::UNAUTHORIZED);
    }
    let user = &review["status"]["user"];
    let access = json!({
        "user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"],
        "nonResourceAttributes": { "path": "/metrics", "verb": "get" },
    });
    let review = ask("/apis/authorization.k8s.io/v1/subjectaccessreviews", access).await?;
    Ok(if review["status"]["allowed"] == true { StatusCode::OK } else { StatusCode::FORBIDDEN })
}
