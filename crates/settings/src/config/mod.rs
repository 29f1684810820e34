//! `bellows config`: the ClusterAutoscaler, and the policy.

mod describe;
mod flags;
pub(crate) mod policy;
mod spelling;
mod table;

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use bellows_client::Endpoint;
use bellows_ingest::settings::resources::{ClusterAutoscaler, beside};
use clap::{Args, Subcommand};
use serde_json::{Value, json};

use self::flags::Given;
pub(crate) use self::flags::boolean;
use crate::change::Change;
use crate::managed::Managed;
use crate::session::{AUTOSCALING, Common, Session};

/// Show and change the autoscaler's settings
#[derive(Debug, Args)]
pub struct Command {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    common: Common,
}

#[derive(Debug, Subcommand)]
enum Action {
    #[command(flatten)]
    Autoscaler(Verb),
    /// Show, check and change what only bellows has: prices, consolidation, derived groups, headroom, windows and pause
    #[command(subcommand)]
    Policy(policy::Action),
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Create the ClusterAutoscaler. A setting that is not given gets rosa's default
    Create(Given),
    /// Change the ClusterAutoscaler. A setting that is not given stays, and an empty value removes one
    Edit(Given),
    /// Show the ClusterAutoscaler's settings
    Describe,
    /// Delete the ClusterAutoscaler, which stops all autoscaling. No machine is touched
    Delete {
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

/// Runs `bellows config`. Call it outside any async runtime.
pub fn run(Command { action, common }: Command) -> Result<()> {
    match action {
        Action::Autoscaler(verb) => common.with_cluster(async |session| verb.run(session).await),
        Action::Policy(action) => policy::run(&common, action),
    }
}

impl Verb {
    async fn run(&self, session: &Session<'_>) -> Result<()> {
        let managed = session.managed().await?;
        if let Some(managed) = managed.filter(|managed| managed.is_hosted || !matches!(self, Verb::Describe)) {
            return self.refer(session, &managed);
        }
        let (endpoint, kind, before) = in_force(session).await?;
        let after = match (self, before.is_null()) {
            (Verb::Create(given), true) => created(given, &endpoint.api_version, kind)?,
            (Verb::Create(_), false) => {
                bail!("the cluster has a {kind}; change it with `bellows config edit`")
            }
            (_, true) => bail!("the cluster has no {kind}; make one with `bellows config create`"),
            (Verb::Describe, _) => return session.options.print(describe::text(&before), &describe::data(before)),
            (Verb::Edit(given), _) => {
                ensure!(!given.is_empty(), "give a setting to change; `bellows config edit --help` lists them");
                checked(given.applied_to(before.clone())?)?
            }
            (Verb::Delete { yes }, _) => {
                ensure!(*yes || session.options.dry_run || is_confirmed(kind)?, "nothing was changed");
                Value::Null
            }
        };
        session.commit(vec![Change { endpoint, before, after }]).await
    }

    fn refer(&self, session: &Session, managed: &Managed) -> Result<()> {
        let (verb, flags) = match self {
            Verb::Create(_) | Verb::Delete { .. } if managed.is_hosted => {
                bail!(
                    "a hosted control plane's autoscaler can be neither created nor deleted; use `bellows config edit`"
                )
            }
            Verb::Create(given) | Verb::Edit(given) => {
                let flags = given.for_rosa(managed.is_hosted)?;
                created(given, &format!("{AUTOSCALING}/v1"), "ClusterAutoscaler")?;
                (if matches!(self, Verb::Create(_)) { "create" } else { "edit" }, flags)
            }
            Verb::Describe => ("describe", Vec::new()),
            Verb::Delete { yes } => ("delete", yes.then(|| "--yes".into()).into_iter().collect()),
        };
        managed.refer(session, &[verb, "autoscaler"], flags)
    }
}

/// Where the settings are, and their resource or null. Beside the stock operator, a ClusterAutoscaler still goes first.
async fn in_force(session: &Session<'_>) -> Result<(Endpoint, &'static str, Value)> {
    let stock = Endpoint { api_version: format!("{AUTOSCALING}/v1"), plural: "clusterautoscalers".into() };
    let found = session.find(&stock.object("", ClusterAutoscaler::NAME)).await?;
    // Anybody may read the list of an API group's kinds.
    let is_beside = session.find(&format!("/apis/{}", beside::API_VERSION)).await?.is_some();
    if is_beside && found.is_none() {
        let ours = Endpoint { api_version: beside::API_VERSION.into(), plural: beside::PLURAL.into() };
        let found = session.find(&ours.object("", ClusterAutoscaler::NAME)).await?;
        return Ok((ours, beside::KIND, found.unwrap_or_default()));
    }
    if is_beside {
        eprintln!(
            "warning: bellows is installed but stands by, since a ClusterAutoscaler exists; this is about that one"
        );
    }
    Ok((stock, "ClusterAutoscaler", found.unwrap_or_default()))
}

fn created(given: &Given, api_version: &str, kind: &str) -> Result<Value> {
    let metadata = json!({ "name": ClusterAutoscaler::NAME });
    let empty = json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata });
    checked(given.applied_to(Given::rosa_defaults().applied_to(empty)?)?)
}

/// Validates the resource as the admission webhook would.
fn checked(resource: Value) -> Result<Value> {
    let read = ClusterAutoscaler::from_value(&resource)?;
    read.validate(ClusterAutoscaler::NAME)?;
    read.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    Ok(resource)
}

fn is_confirmed(kind: &str) -> Result<bool> {
    ensure!(io::stdin().is_terminal(), "there is no terminal to ask on; give --yes");
    eprint!("Delete the {kind}, and stop all autoscaling? [y/N] ");
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(["y", "yes"].contains(&&*answer.trim().to_lowercase()))
}
