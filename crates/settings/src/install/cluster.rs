//! The steps that both commands are made of. Each says what it did, and under `--dry-run` what it would do.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bellows_client::{Api, ApiError, Collection, Endpoint};
use bellows_core::report::printable;
use bellows_ingest::objects::Provider;
use bellows_ingest::settings::resources::beside::LEASE;
use bellows_output::Stdout;
use hyper::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::Options;
use crate::json::text;
use crate::session::list;

pub const NAMESPACE: &str = Provider::MACHINE_API_NAMESPACE;
const POLL: Duration = Duration::from_millis(500);

pub struct Cluster<'a> {
    pub api: Api,
    pub options: &'a Options,
}

/// Enough of an object to find it by.
pub fn reference(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let namespace = Some(namespace).filter(|namespace| !namespace.is_empty());
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name, "namespace": namespace } })
}

pub fn deployment(name: &str) -> Value {
    reference("apps/v1", "Deployment", NAMESPACE, name)
}

pub fn lease(name: &str) -> Value {
    reference("coordination.k8s.io/v1", "Lease", NAMESPACE, name)
}

pub fn collection(api_version: &str, kind: &str) -> Collection {
    Collection::new(api_version, kind, &plural(kind))
}

pub fn title(object: &Value) -> String {
    format!("{} {}", text(&object["kind"]), text(&object["metadata"]["name"]))
}

pub fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

pub fn say(line: impl Display) -> Result<()> {
    writeln!(Stdout, "{}", printable(line.to_string()))?;
    Ok(Stdout.flush()?)
}

fn plural(kind: &str) -> String {
    kind.to_lowercase().replace("policy", "policie") + "s"
}

fn endpoint(object: &Value) -> Endpoint {
    Endpoint { api_version: text(&object["apiVersion"]).into(), plural: plural(text(&object["kind"])) }
}

fn path(object: &Value) -> String {
    endpoint(object).object(text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]))
}

impl Cluster<'_> {
    /// The object as the server has it, or null.
    pub async fn get(&self, object: &Value) -> Result<Value> {
        let found = self.api.find(&path(object)).await.with_context(|| format!("cannot read {}", title(object)))?;
        Ok(found.unwrap_or_default())
    }

    /// What the server would store. An object that has a version is updated, and any other is created.
    pub async fn dry_run(&self, object: &Value) -> Result<Value> {
        let (method, path) = target(object);
        self.api.dry_run(method, &path, object).await.with_context(|| format!("{} is refused", title(object)))
    }

    /// Creates or updates, as [`Self::dry_run`] would, and returns what is stored.
    pub async fn save(&self, object: &Value) -> Result<Value> {
        let (method, path) = target(object);
        let verb = if method == Method::POST { "create" } else { "update" };
        if self.options.dry_run {
            return say(format_args!("{} would be {verb}d", title(object))).map(|()| object.clone());
        }
        let stored = self.api.write(method, &path, object).await;
        let stored = stored.with_context(|| format!("cannot {verb} {}", title(object)))?;
        say(format_args!("{} {verb}d", title(object))).map(|()| stored)
    }

    /// Deletes an object if it exists.
    pub async fn delete(&self, object: &Value) -> Result<()> {
        let live = self.get(object).await?;
        if live.is_null() || is_deleting(&live) {
            return Ok(());
        }
        self.send_delete(&live, json!({ "uid": live["metadata"]["uid"] })).await
    }

    /// Deletes a resource whose spec has been copied, unless it was edited since. Its status may keep changing.
    pub async fn delete_unedited(&self, copied: &Value) -> Result<()> {
        for _ in 0..10 {
            let live = self.get(copied).await?;
            if live.is_null() {
                return Ok(());
            }
            if live["spec"] != copied["spec"] {
                break;
            }
            match self.send_delete(&live, json!({ "resourceVersion": live["metadata"]["resourceVersion"] })).await {
                Err(error) if code(&error) == Some(409) => {}
                outcome => return outcome,
            }
        }
        bail!("somebody changed {} meanwhile, so it stays; run the command again", title(copied))
    }

    async fn send_delete(&self, object: &Value, preconditions: Value) -> Result<()> {
        let dry_run = self.options.dry_run;
        let options = json!({ "preconditions": preconditions, "dryRun": if dry_run { &["All"][..] } else { &[] } });
        match self.api.write(Method::DELETE, &path(object), &options).await {
            Err(error) if error.code() == Some(404) => Ok(()),
            Err(error) => Err(error).with_context(|| format!("cannot delete {}", title(object))),
            Ok(_) => say(format_args!("{} {}deleted", title(object), if dry_run { "would be " } else { "" })),
        }
    }

    /// Polls until `is_done`, through conflicts and outages of the API server. `advice` ends the message of a timeout.
    pub async fn wait(&self, what: &str, advice: &str, is_done: impl AsyncFn() -> Result<bool>) -> Result<()> {
        if self.options.dry_run {
            return Ok(());
        }
        let (deadline, mut is_announced) = (Instant::now() + self.options.timeout, false);
        loop {
            let trouble = match is_done().await {
                Ok(true) => return Ok(()),
                Ok(false) => String::new(),
                Err(error) if is_transient(&error) => format!(" ({error:#})"),
                Err(error) => return Err(error),
            };
            if Instant::now() >= deadline {
                bail!("timed out waiting for {what}{trouble}; {advice}");
            }
            if !std::mem::replace(&mut is_announced, true) {
                say(format_args!("Waiting for {what}"))?;
            }
            sleep(POLL).await;
        }
    }

    /// The pods with this value of the label `k8s-app` that have not ended.
    pub async fn pods(&self, app: &str) -> Result<Vec<Value>> {
        let labels = Some(format!("k8s-app={app}"));
        let mut pods = list(&self.api, &Collection { labels, ..collection("v1", "Pod").within(NAMESPACE) }).await?;
        // The Machine API's namespace can keep evicted pods for a long time.
        pods.retain(|pod| is_deleting(pod) || !matches!(text(&pod["status"]["phase"]), "Failed" | "Succeeded"));
        Ok(pods)
    }

    /// Whether one of those pods holds the autoscalers' Lease, and is not on its way out.
    pub async fn leads(&self, app: &str) -> Result<bool> {
        let lease = self.get(&lease(LEASE)).await?;
        let holder = text(&lease["spec"]["holderIdentity"]).split('_').next().unwrap_or_default();
        Ok(self.pods(app).await?.iter().any(|pod| pod["metadata"]["name"] == holder && !is_deleting(pod)))
    }
}

fn target(object: &Value) -> (Method, String) {
    match object["metadata"]["resourceVersion"].is_string() {
        true => (Method::PUT, path(object)),
        false => (Method::POST, endpoint(object).path(text(&object["metadata"]["namespace"]))),
    }
}

pub fn code(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref().and_then(ApiError::code)
}

fn is_transient(error: &anyhow::Error) -> bool {
    error.downcast_ref::<ApiError>().is_some_and(|error| matches!(error.code(), None | Some(404 | 409 | 429 | 500..)))
}
