//! `bellows pool edit`. A given number is divided among the pool's groups. Where none is given, each keeps its own.

use anyhow::{Context, Result, ensure};
use bellows_ingest::settings::resources::{MachineAutoscaler, bound_keys};
use clap::{ArgGroup, Args, value_parser};
use serde_json::{Value, json};

use super::members::{self, Member, Pools};
use crate::change::Change;
use crate::json::put;
use crate::managed::Managed;
use crate::session::Session;

#[derive(Debug, Args)]
#[command(allow_negative_numbers = true, group = ArgGroup::new("setting").required(true).multiple(true))]
pub struct Flags {
    /// A pool from `bellows pool list`, or the name of one of its groups
    id: String,
    /// Whether the autoscaler sizes the pool
    #[arg(long, group = "setting", value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = crate::config::boolean)]
    enable_autoscaling: Option<bool>,
    /// The fewest machines of an autoscaled pool
    #[arg(long, group = "setting", value_name = "NUMBER", value_parser = value_parser!(i32).range(0..))]
    min_replicas: Option<i32>,
    /// The most machines of an autoscaled pool
    #[arg(long, group = "setting", value_name = "NUMBER", value_parser = value_parser!(i32).range(1..))]
    max_replicas: Option<i32>,
    /// The machines of a pool that is not autoscaled
    #[arg(long, group = "setting", value_name = "NUMBER", value_parser = value_parser!(i32).range(0..))]
    #[arg(conflicts_with_all = ["min_replicas", "max_replicas"])]
    replicas: Option<i32>,
}

impl Flags {
    pub fn changes(&self, session: &Session, pools: &Pools) -> Result<Vec<Change>> {
        let members = self.members(pools)?;
        let is_autoscaled = self.enable_autoscaling.unwrap_or(total_bounds(members).is_some());
        ensure!(
            is_autoscaled || self.min_replicas.or(self.max_replicas).is_none(),
            "--min-replicas and --max-replicas are for an autoscaled pool; give --enable-autoscaling"
        );
        ensure!(
            !is_autoscaled || self.replicas.is_none(),
            "--replicas is for a pool that is not autoscaled; give --enable-autoscaling=false"
        );
        let count = members.len() as i64;
        ensure!(
            self.max_replicas.is_none_or(|max| i64::from(max) >= count),
            "--max-replicas must be {count} or more, to leave each of the pool's groups a machine"
        );
        let mut changes = Vec::new();
        for (place, member) in (0..).zip(members) {
            // The first groups take the remainder.
            let share = |total: Option<i32>| total.map(|total| (i64::from(total) + count - 1 - place) / count);
            changes.extend(match is_autoscaled {
                true => vec![bound(session, member, share(self.min_replicas), share(self.max_replicas))?],
                false => fix(member, share(self.replicas)),
            });
        }
        Ok(changes)
    }

    fn members<'a>(&self, pools: &'a Pools) -> Result<&'a [Member]> {
        let group = || pools.values().flatten().find(|member| member.name() == self.id).map(std::slice::from_ref);
        let found = pools.get(&self.id).map(Vec::as_slice).or_else(group);
        found.with_context(|| format!("there is no pool {:?}; `bellows pool list` shows them", self.id))
    }

    pub async fn refer(&self, session: &Session<'_>, managed: &Managed) -> Result<()> {
        let numbers =
            [("min-replicas", self.min_replicas), ("max-replicas", self.max_replicas), ("replicas", self.replicas)];
        let numbers = numbers.into_iter().filter_map(|(flag, number)| Some((flag, number?)));
        if !managed.is_hosted {
            let pools = members::pools(session).await?;
            let zones = pools
                .get(&self.id)
                .with_context(|| format!("there is no pool {:?}; `bellows pool list` shows them", self.id))?
                .len();
            self.changes(session, &pools)?;
            for (flag, number) in numbers.clone() {
                ensure!(
                    zones == 1 || number % 3 == 0,
                    "--{flag} must be a multiple of 3 in a managed pool across zones"
                );
            }
        }
        let switch = self.enable_autoscaling.map(|is_on| format!("--enable-autoscaling={is_on}"));
        let flags = switch.into_iter().chain(numbers.map(|(flag, number)| format!("--{flag}={number}")));
        managed.refer(session, &["edit", "machinepool", &self.id], flags.collect())
    }
}

/// `None` if no group is autoscaled. One that is not counts with its size.
pub fn total_bounds(members: &[Member]) -> Option<(i64, i64)> {
    let bounds =
        |member: &Member| member.bounds().unwrap_or((member.group.replicas.into(), member.group.replicas.into()));
    let total = members.iter().map(bounds).fold((0, 0), |(min, max), (low, high)| (min + low, max + high));
    members.iter().any(|member| member.bounds().is_some()).then_some(total)
}

fn bound(session: &Session, member: &Member, min: Option<i64>, max: Option<i64>) -> Result<Change> {
    let (endpoint, name, old) = (members::autoscalers(), member.name(), member.bounds());
    let missing = |flag| format!("{name} is not autoscaled yet; give --{flag}");
    let min = min.or(old.map(|(min, _)| min)).with_context(|| missing("min-replicas"))?;
    let max = max.or(old.map(|(_, max)| max)).with_context(|| missing("max-replicas"))?;
    let mut after = member.autoscalers.first().cloned().unwrap_or_else(|| {
        let target = json!({ "apiVersion": member.object["apiVersion"], "kind": member.object["kind"], "name": name });
        let mut name = name.to_owned();
        let namespace = members::autoscalers_namespace(&session.options.namespace);
        if namespace != session.options.namespace {
            // A Machine API set may have the same name.
            name += "-cluster-api";
        }
        json!({
            "apiVersion": endpoint.api_version, "kind": "MachineAutoscaler",
            "metadata": { "name": name, "namespace": namespace }, "spec": { "scaleTargetRef": target },
        })
    });
    (after["spec"]["minReplicas"], after["spec"]["maxReplicas"]) = (min.into(), max.into());
    let checked = MachineAutoscaler::from_value(&after).and_then(|read| read.validate());
    checked.with_context(|| format!("{name} would get the bounds {min} to {max}"))?;
    Ok(Change { endpoint, before: member.autoscalers.first().cloned().unwrap_or_default(), after })
}

/// The bounds go in the same write that sets the size, so that the autoscaler cannot undo it.
fn fix(member: &Member, replicas: Option<i64>) -> Vec<Change> {
    let delete =
        |resource: &Value| Change { endpoint: members::autoscalers(), before: resource.clone(), after: Value::Null };
    let mut after = member.object.clone();
    for key in &bound_keys(&after) {
        if after["metadata"]["annotations"][key].is_string() {
            put(&mut after, &["metadata", "annotations", key], None);
        }
    }
    if let Some(replicas) = replicas {
        after["spec"]["replicas"] = replicas.into();
    }
    let resize = Change { endpoint: member.endpoint(), before: member.object.clone(), after };
    member.autoscalers.iter().map(delete).chain([resize]).collect()
}
