//! Managed clusters, where the service owns the autoscaler's resources and only `rosa` may change them.

use anyhow::{Result, bail, ensure};
use bellows_client::{Api, ApiError};
use bellows_core::report::printable;
use serde_json::{Value, json};

use crate::json::items;
use crate::session::Session;

const INFRASTRUCTURE: &str = "/apis/config.openshift.io/v1/infrastructures/cluster";
const SRE_WEBHOOK: &str =
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/sre-regular-user-validation";

pub struct Managed {
    /// The control plane, and the autoscaler with it, runs elsewhere.
    pub is_hosted: bool,
    name: String,
}

impl Session<'_> {
    pub async fn managed(&self) -> Result<Option<Managed>> {
        if !is_managed(&self.api).await? {
            // To ignore the name would be to change whichever cluster the kubeconfig happens to point at.
            ensure!(
                self.options.cluster.is_none(),
                "--cluster is for managed clusters, and this one is not managed; use --context"
            );
            return Ok(None);
        }
        let infrastructure = peek(&self.api, INFRASTRUCTURE).await?;
        let version = peek(&self.api, "/apis/config.openshift.io/v1/clusterversions/version").await?;
        let name = self.options.cluster.as_deref().or(version["spec"]["clusterID"].as_str()).unwrap_or("NAME");
        Ok(Some(Managed {
            is_hosted: infrastructure["status"]["controlPlaneTopology"] == "External",
            name: name.into(),
        }))
    }
}

pub async fn is_managed(api: &Api) -> Result<bool> {
    let infrastructure = peek(api, INFRASTRUCTURE).await?;
    let tags = items(&infrastructure["status"]["platformStatus"]["aws"]["resourceTags"]);
    let is_tagged = tags.iter().any(|tag| tag["key"] == "red-hat-managed" && tag["value"] == "true");
    Ok(is_tagged || !peek(api, SRE_WEBHOOK).await?.is_null())
}

/// Null if it is absent or not ours to see. A managed cluster that goes unnoticed refuses the write itself.
async fn peek(api: &Api, path: &str) -> Result<Value> {
    match api.find(path).await {
        Err(ApiError::Status { code: 403, .. }) => Ok(Value::Null),
        found => Ok(found?.unwrap_or_default()),
    }
}

impl Managed {
    /// Prints the `rosa` command that does the job, and fails, since the job is not done.
    pub fn refer(&self, session: &Session, words: &[&str], flags: Vec<String>) -> Result<()> {
        let mut command: Vec<String> = ["rosa"].iter().chain(words).map(|word| (*word).into()).collect();
        command.push(format!("--cluster={}", self.name));
        command.extend(flags);
        let line: Vec<_> = command.iter().map(|word| quote(word)).collect::<Result<_>>()?;
        session.options.print(format_args!("{}\n", printable(line.join(" "))), &json!({ "command": command }))?;
        bail!("this is a managed cluster, so nothing was changed; run the rosa command instead")
    }
}

/// Only a flag's value is quoted, which keeps the line readable.
fn quote(word: &str) -> Result<String> {
    Ok(match word.split_once('=').filter(|_| word.starts_with("--")) {
        Some((flag, value)) => format!("{flag}={}", shlex::try_quote(value)?),
        None => shlex::try_quote(word)?.into(),
    })
}
