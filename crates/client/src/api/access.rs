//! Asks the server what we may do. Roles differ between releases, and a forbidden request shows in audit logs and alerts.

use hyper::Method;
use serde_json::json;

use super::{Api, ApiError, Collection, Endpoint};

/// Every authenticated client may create these. They are answered and not stored.
const REVIEWS: &str = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";

pub struct Right<'a> {
    pub verb: &'a str,
    pub collection: &'a Collection,
    pub endpoint: &'a Endpoint,
    /// Empty for the object itself.
    pub subresource: &'a str,
}

impl Api {
    /// `None` if the server does not say, in which case only the request itself can tell.
    pub async fn allows(&self, Right { verb, collection, endpoint, subresource }: Right<'_>) -> Option<bool> {
        let review = json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
            "spec": { "resourceAttributes": {
                "verb": verb, "group": collection.group, "resource": endpoint.plural, "subresource": subresource,
                "namespace": collection.namespace, "name": collection.name(),
            } },
        });
        self.write(Method::POST, REVIEWS, &review).await.ok()?["status"]["allowed"].as_bool()
    }

    /// Fails with 403 if a list or a watch would be forbidden, and with 404 if the server lacks the kind as well.
    pub async fn check_watchable(&self, collection: &Collection) -> Result<(), ApiError> {
        let endpoint = &self.endpoint(collection).await?;
        let allows = |verb| self.allows(Right { verb, collection, endpoint, subresource: "" });
        let (list, watch) = futures::join!(allows("list"), allows("watch"));
        if list != Some(false) && watch != Some(false) {
            Ok(())
        } else if self.lacks(endpoint).await {
            Err(ApiError::no_such_kind())
        } else {
            Err(ApiError::Status { code: 403, message: "the role does not allow it".into(), by_budget: false })
        }
    }
}
