//! `bellows config policy`: the key `policy.yaml` of the ConfigMap `bellows`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use bellows_client::{Collection, Endpoint};
use bellows_core::memory::STATUS_CONFIG_MAP;
use bellows_core::policy::{CONFIG_MAP, KEY};
use bellows_core::report::printable;
use bellows_ingest::settings::policy;
use clap::Subcommand;
use serde_json::{Value, json};

use super::spelling::as_typed;
use crate::change::Change;
use crate::json::{put, text};
use crate::session::{Common, Session};

#[derive(Debug, Subcommand)]
pub enum Action {
    /// Show the cluster's policy, and fail if the autoscaler cannot read it
    Describe,
    /// Check a policy file. This needs no cluster
    Check { file: PathBuf },
    /// Replace the cluster's policy with a file
    Apply { file: PathBuf },
    /// Change fields of the cluster's policy. The others stay, but comments do not
    Set {
        /// Such as pause=true or prices.instanceTypes.m6i.xlarge=0.192. The value is YAML; an empty one removes the field
        #[arg(required = true, value_name = "FIELD=VALUE")]
        assignments: Vec<String>,
    },
}

pub fn run(common: &Common, action: Action) -> Result<()> {
    match action {
        Action::Check { file } => common.print("The policy is valid.\n", &tree(&policy::read_file(&file)?)?),
        Action::Describe => common.with_cluster(describe),
        Action::Apply { file } => {
            let written = policy::read_file(&file)?;
            common.with_cluster(async |session| replace(session, |_| Ok(written)).await)
        }
        Action::Set { assignments } => {
            common.with_cluster(async |session| replace(session, |old| assign(old, &assignments)).await)
        }
    }
}

fn tree(written: &str) -> Result<Value> {
    let documents: Vec<Value> = serde_saphyr::from_str_multiple(written).context("the policy is not YAML")?;
    ensure!(documents.len() <= 1, "the policy has more than one document; merge them");
    Ok(documents.into_iter().next().unwrap_or_else(|| json!({})))
}

/// A pause in the wrong namespace pauses nothing. Not everybody may look into the others, so this only warns.
async fn warn_of_other_namespace(session: &Session<'_>) {
    let statuses = session.list(&Collection::new("v1", "ConfigMap", "configmaps").named(STATUS_CONFIG_MAP)).await;
    let homes: Vec<_> = statuses.iter().flatten().map(|status| text(&status["metadata"]["namespace"])).collect();
    let namespace = &*session.options.namespace;
    if let Some(home) = homes.first().filter(|_| !homes.contains(&namespace)) {
        eprintln!("warning: the autoscaler reads its policy in {home}, not in {}; add -n {home}", printable(namespace));
    }
}

pub(crate) async fn stored(session: &Session<'_>) -> Result<Value> {
    warn_of_other_namespace(session).await;
    let path = Endpoint::core("configmaps").object(&session.options.namespace, CONFIG_MAP);
    Ok(session.find(&path).await?.unwrap_or_default())
}

async fn describe(session: &Session<'_>) -> Result<()> {
    let map = stored(session).await?;
    let written = text(&map["data"][KEY]);
    let shown = if written.trim().is_empty() { "# No policy is set, so the defaults hold." } else { written };
    let lines: String = shown.lines().map(|line| printable(line) + "\n").collect();
    session.options.print(lines, &tree(written).unwrap_or_default())?;
    policy::parse(written).context("the autoscaler cannot read this policy, and keeps its last good one").map(drop)
}

async fn replace(session: &Session<'_>, edit: impl FnOnce(&str) -> Result<String>) -> Result<()> {
    session.commit(vec![change(session, edit).await?]).await
}

pub(crate) async fn change(session: &Session<'_>, edit: impl FnOnce(&str) -> Result<String>) -> Result<Change> {
    ensure!(
        session.managed().await?.is_none(),
        "this is a managed cluster, whose autoscaler is not bellows and reads no policy"
    );
    let before = stored(session).await?;
    let metadata = json!({ "name": CONFIG_MAP, "namespace": session.options.namespace });
    let new = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata });
    let mut after = if before.is_null() { new } else { before.clone() };
    after["data"][KEY] = edit(text(&before["data"][KEY]))?.into();
    Ok(Change { endpoint: Endpoint::core("configmaps"), before, after })
}

/// A policy's fields, in a form that can be written back.
pub(crate) fn fields_of(written: &str) -> Result<Value> {
    let typed = |guessed: Value| if guessed == json!({}) { Ok(guessed) } else { as_typed(written, &guessed) };
    tree(written).and_then(typed).context("replace it with `bellows config policy apply FILE`")
}

fn assign(old: &str, assignments: &[String]) -> Result<String> {
    let before = fields_of(old)?;
    let mut fields = before.clone();
    for assignment in assignments {
        let (field, value) =
            assignment.split_once('=').with_context(|| format!("{assignment:?} is not FIELD=VALUE"))?;
        // The third name is the key of a price, which may have dots of its own.
        let path: Vec<&str> = field.trim().splitn(3, '.').collect();
        let is_in_list =
            (1..path.len()).any(|depth| path[..depth].iter().fold(&fields, |parent, name| &parent[name]).is_array());
        ensure!(!is_in_list, "{field:?} is inside a list; give the whole list, as in headroom='[{{...}}]'");
        let guessed: Option<Value> = serde_saphyr::from_str(value)
            .map_err(|error| anyhow!("{field:?} has a value that is not YAML: {error}"))?;
        put(&mut fields, &path, guessed.map(|guessed| as_typed(value, &guessed)).transpose()?);
    }
    let written = if fields == before { old.to_owned() } else { serde_saphyr::to_string(&fields)? };
    policy::parse(&written).map_err(|error| anyhow!(error.problem))?;
    Ok(written)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(old: &str, assignments: &[&str]) -> Result<bellows_core::policy::Policy> {
        Ok(policy::parse(&assign(old, &assignments.iter().map(|text| (*text).to_owned()).collect::<Vec<_>>())?)?)
    }

    #[test]
    fn fields_that_are_not_named_keep_their_meaning() {
        let old = "pause: true\ndisruption:\n  windows: [{days: [Sat], from: 22:00, to: 06:00}]\n\
                   headroom: [{requests: {cpu: 0.5}, nodeSelector: {gpu: yes, rack: 010, tier: 1.10}}]\n\
                   prices:\n  csv: |\n    instance_type,price\n    a,1\n";
        let mut expected = policy::parse(old).unwrap();
        expected.pause = false;
        expected.prices.instance_types.insert("m6i.xlarge".into(), 0.192);
        expected.prices.own_level = Some(1.0);
        assert_eq!(set(old, &["pause=", "prices.instanceTypes.m6i.xlarge=0.192"]).unwrap(), expected);
    }

    #[test]
    fn an_assigned_value_means_what_it_would_in_a_file() {
        let headroom = "[{requests: {cpu: 1}, nodeSelector: {gpu: yes, tier: 1.10}}]";
        let file = format!("pause: Yes\nheadroom: {headroom}\nprices: {{groups: {{a: 0.10}}}}\n");
        let assignments = [&format!("headroom={headroom}"), "prices.groups.a=0.10"];
        for old in ["pause: Yes", "\u{feff}---\r\n# Ours\r\npause: true\r\nprices:\r\n---\r\n"] {
            assert_eq!(set(old, &assignments).unwrap(), policy::parse(&file).unwrap());
        }
        assert!(set("# Nothing yet\n", &["pause=on"]).unwrap().pause);
    }

    #[test]
    fn a_bad_assignment_is_refused() {
        for bad in ["pause", "puase=true", "pause=[", "consolidation.minSaving=200%", "headroom.0.pods=2"] {
            assert!(set("headroom: [{requests: {cpu: 1}}]", &[bad]).is_err(), "{bad}");
        }
    }
}
