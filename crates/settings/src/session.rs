//! What every settings command shares: the cluster, the output format and `--dry-run`.

use std::fmt::Display;
use std::io::Write;

use anyhow::{Context, Result};
use bellows_client::{Api, Collection, Connection};
use bellows_ingest::objects::Provider;
use bellows_output::Stdout;
use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::Value;

pub const AUTOSCALING: &str = "autoscaling.openshift.io";

#[derive(Debug, Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    #[command(flatten)]
    connection: Connection,
    /// The autoscaler's namespace
    #[arg(short, long, global = true, default_value = Provider::MACHINE_API_NAMESPACE)]
    pub namespace: String,
    /// On a managed cluster, its name for the rosa command that is printed [default: its ID]
    #[arg(short, long, global = true, value_name = "NAME")]
    pub cluster: Option<String>,
    /// Show the difference, and change nothing
    #[arg(long, global = true)]
    pub dry_run: bool,
    /// Output format
    #[arg(short, long, global = true, value_enum, default_value_t = Output::Text)]
    output: Output,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Output {
    Text,
    Json,
    Yaml,
}

pub struct Session<'a> {
    pub api: Api,
    pub options: &'a Common,
}

impl Common {
    /// For a command that only reads OpenShift's own namespace.
    pub fn reading(connection: Connection) -> Self {
        let namespace = Provider::MACHINE_API_NAMESPACE.into();
        Common { connection, namespace, cluster: None, dry_run: true, output: Output::Text }
    }

    pub fn with_cluster(&self, work: impl AsyncFnOnce(&Session) -> Result<()>) -> Result<()> {
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?
            .block_on(async { work(&Session { api: Api::new(self.connection.client().await?), options: self }).await })
    }

    /// Prints `text` for people, or `data` for programs.
    pub fn print(&self, text: impl Display, data: &impl Serialize) -> Result<()> {
        let text = match self.output {
            Output::Text => text.to_string(),
            Output::Json => serde_json::to_string_pretty(data)? + "\n",
            Output::Yaml => serde_saphyr::to_string(data)?,
        };
        Ok(Stdout.write_all(text.as_bytes())?)
    }
}

impl Session<'_> {
    pub async fn find(&self, path: &str) -> Result<Option<Value>> {
        self.api.find(path).await.with_context(|| format!("cannot read {path}"))
    }

    pub async fn list(&self, collection: &Collection) -> Result<Vec<Value>> {
        list(&self.api, collection).await
    }
}

/// Empty if the server lacks the kind.
pub async fn list(api: &Api, collection: &Collection) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    match api.each(collection, |object| objects.push(serde_json::from_str(object.json))).await {
        Err(error) if error.code() != Some(404) => Err(error).with_context(|| format!("cannot list {collection}")),
        _ => Ok(objects.into_iter().collect::<Result<_, _>>()?),
    }
}
