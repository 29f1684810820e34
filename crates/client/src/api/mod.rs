//! Plain JSON requests to an API server. Each has a deadline, none is repeated, and lists are never held whole.

mod access;
mod collection;
mod reader;
mod stream;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use access::Right;
pub use collection::{Collection, Endpoint};
use hyper::{Method, Request, header};
use kube::Client;
use reader::Reader;
use serde_json::Value;
pub use stream::{Change, Listed};

/// The name under which our writes show in `managedFields`.
const FIELD_MANAGER: &str = "bellows";
/// The server is told to give a write up before we stop waiting for it.
pub const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
pub const DEADLINE: Duration = Duration::from_secs(12);

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Status { code: u16, message: String, by_budget: bool },
    /// The request may or may not have reached the server.
    #[error("{0}")]
    NoAnswer(String),
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        match self {
            ApiError::Status { code, .. } => Some(*code),
            ApiError::NoAnswer(_) => None,
        }
    }

    pub fn no_such_kind() -> Self {
        ApiError::Status { code: 404, message: "the server has no such kind".into(), by_budget: false }
    }

    fn broken(cause: impl Into<anyhow::Error>) -> Self {
        ApiError::NoAnswer(format!("{:#}", cause.into()))
    }

    fn silent(span: Duration) -> Self {
        ApiError::NoAnswer(format!("the API server was silent for {} s", span.as_secs()))
    }
}

impl From<kube::core::Status> for ApiError {
    fn from(status: kube::core::Status) -> Self {
        let mut causes = status.details.iter().flat_map(|details| &details.causes);
        let by_budget = causes.any(|cause| cause.reason == "DisruptionBudget");
        ApiError::Status { code: status.code, message: status.message, by_budget }
    }
}

/// One API server.
#[derive(Clone)]
pub struct Api {
    client: Client,
    /// What discovery has found, by group and kind.
    endpoints: Arc<Mutex<BTreeMap<(String, String), Endpoint>>>,
}

impl Api {
    pub fn new(client: Client) -> Self {
        Api { client, endpoints: Arc::default() }
    }

    pub async fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.exchange(Method::GET, path, Vec::new()).await
    }

    /// `None` if there is no such object.
    pub async fn find(&self, path: &str) -> Result<Option<Value>, ApiError> {
        match self.get(path).await {
            Err(error) if error.code() == Some(404) => Ok(None),
            found => found.map(Some),
        }
    }

    /// The body of a PATCH is a JSON merge patch.
    pub async fn write(&self, method: Method, path: &str, body: &Value) -> Result<Value, ApiError> {
        self.submit(method, &format!("{path}?"), body).await
    }

    /// What the server would answer to a create or an update, which it checks but does not store.
    pub async fn dry_run(&self, method: Method, path: &str, body: &Value) -> Result<Value, ApiError> {
        self.submit(method, &format!("{path}?dryRun=All&"), body).await
    }

    async fn submit(&self, method: Method, url: &str, body: &Value) -> Result<Value, ApiError> {
        let manager = if method == Method::DELETE { String::new() } else { format!("&fieldManager={FIELD_MANAGER}") };
        let url = format!("{url}timeout={}s{manager}", WRITE_TIMEOUT.as_secs());
        self.exchange(method, &url, body.to_string().into()).await
    }

    async fn exchange(&self, method: Method, url: &str, body: Vec<u8>) -> Result<Value, ApiError> {
        let exchange = async { self.open(method, url, body, DEADLINE).await?.parse().await };
        tokio::time::timeout(DEADLINE, exchange).await.map_err(|_| ApiError::silent(DEADLINE))?
    }

    /// `idle_timeout` is the longest silence, before the reply and within it.
    async fn open(&self, method: Method, url: &str, body: Vec<u8>, idle_timeout: Duration) -> Result<Reader, ApiError> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder()
            .method(method)
            .uri(url)
            .header(header::CONTENT_TYPE, content_type)
            .header(header::USER_AGENT, concat!("bellows/", env!("CARGO_PKG_VERSION")))
            .body(body)
            .map_err(ApiError::broken)?;
        match tokio::time::timeout(idle_timeout, self.client.request_stream(request)).await {
            Ok(Ok(reply)) => Ok(Reader::new(reply, idle_timeout)),
            Ok(Err(kube::Error::Api(status))) => Err((*status).into()),
            Ok(Err(error)) => Err(ApiError::NoAnswer(root_cause(&error))),
            Err(_) => Err(ApiError::silent(idle_timeout)),
        }
    }
}

/// Each layer of the client repeats its cause, so only the innermost one says anything.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| format!("cannot reach the API server: {error}"), root_cause)
}
