//! `bellows derive`: the groups that bellows would derive, as MachineSets and MachineAutoscalers to keep in Git.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use bellows_client::{Collection, Connection};
use bellows_core::Snapshot;
use bellows_core::derived::Offers;
use bellows_core::model::{Group, Kind, Object, Scaling};
use bellows_core::policy::{KEY, Policy};
use bellows_core::report::printable;
use bellows_ingest::manifests;
use bellows_ingest::objects::{Decoder, Provider, derive};
use bellows_ingest::settings::policy::{self, DerivedGroups};
use bellows_ingest::settings::resources::MachineAutoscaler;
use bellows_output::Stdout;
use clap::Args;
use serde_json::{Value, json};

use crate::config::policy::stored;
use crate::json::text;
use crate::session::{AUTOSCALING, Common};

/// An annotation of what is printed, with the source's name.
const COPY_OF: &str = "bellows.dev/copy-of";

/// Print MachineSets and MachineAutoscalers for other instance types, to commit in place of derivedGroups
#[derive(Debug, Args)]
#[command(after_help = "Examples:
  bellows derive --like '*-worker-*' --instance-types c6i.2xlarge,'r6i.*' > derived.yaml
  bellows derive --from machinesets/ --policy policy.yaml")]
pub struct Command {
    /// The MachineSet to copy, in which * stands for any text [default: as the policy's derivedGroups say]
    #[arg(long, value_name = "NAME", requires = "instance_types")]
    like: Option<String>,
    /// Types or patterns, parted by commas
    #[arg(long, value_name = "TYPES", value_delimiter = ',', requires = "like")]
    instance_types: Vec<String>,
    /// Print a spot set beside each on-demand one
    #[arg(long, requires = "like")]
    spot: bool,
    /// Read the MachineSets and their MachineAutoscalers from a file or folder, not from the cluster. May be repeated
    #[arg(long, value_name = "PATH")]
    from: Vec<PathBuf>,
    /// Read this policy file, not the cluster's
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    #[command(flatten)]
    connection: Connection,
}

/// Runs `bellows derive`. Call it outside any async runtime.
pub fn run(command: Command) -> Result<()> {
    let given = command.policy.as_deref().map(policy::read_file).transpose()?;
    if command.from.is_empty() {
        return Common::reading(command.connection.clone()).with_cluster(async |session| {
            let sets = Collection::new("machine.openshift.io/v1beta1", "MachineSet", "machinesets");
            let sets = session.list(&sets.within(&session.options.namespace)).await?;
            let written = match given {
                Some(written) => written,
                None => text(&stored(session).await?["data"][KEY]).to_owned(),
            };
            command.print(sets, policy::parse(&written)?)
        });
    }
    let mut objects = Vec::new();
    for path in &command.from {
        objects.extend(manifests::read(path)?);
    }
    let is_set = |object: &Value| {
        Decoder::default().kind_of(text(&object["apiVersion"]), text(&object["kind"])) == Some(Kind::MachineSet)
    };
    let mut sets: Vec<_> = objects.iter().map(|manifest| manifest.object.clone()).filter(is_set).collect();
    for manifest in objects.iter().filter(|manifest| manifest.object["kind"] == "MachineAutoscaler") {
        let resource = MachineAutoscaler::from_value(&manifest.object).map_err(|why| manifest.error(why))?;
        for set in sets.iter_mut().filter(|set| set["metadata"]["name"] == resource.spec.scale_target_ref.name) {
            resource.apply_to(set).map_err(|why| manifest.error(why))?;
        }
    }
    command.print(sets, policy::parse(&given.unwrap_or_default())?)
}

impl Command {
    fn print(&self, sets: Vec<Value>, policy: Policy) -> Result<()> {
        let entries = match &self.like {
            Some(like) => {
                let (instance_types, spot) = (self.instance_types.clone(), self.spot.then_some(true));
                let entry = DerivedGroups { like: like.as_str().into(), instance_types, spot, delete_after: None };
                vec![
                    entry
                        .read(&policy.prices)
                        .map_err(|why| anyhow!(why.replacen("instanceTypes", "--instance-types", 1)))?,
                ]
            }
            None => policy.derived_groups,
        };
        ensure!(!entries.is_empty(), "the policy has no derivedGroups; give --like and --instance-types");
        let mut groups = Vec::new();
        let is_named = |set: &Value| entries.iter().any(|entry| *entry.like == *text(&set["metadata"]["name"]));
        // What an earlier run printed is printed again, and is no source unless it is named.
        for set in sets.iter().filter(|set| set["metadata"]["annotations"][COPY_OF].is_null() || is_named(set)) {
            match Decoder::default().decode_as(Kind::MachineSet, set)?.object {
                Some(Object::Group(group)) => groups.push((*group, set)),
                Some(Object::Unreadable(why)) => {
                    bail!("MachineSet {} cannot be read: {why}", text(&set["metadata"]["name"]))
                }
                _ => {}
            }
        }
        let mut snapshot = Snapshot::default();
        for (group, _) in &groups {
            snapshot.put(group.id.clone(), Object::Group(Box::new(group.clone())));
        }
        let offers = Offers::of(&snapshot, &entries);
        if let Some(problem) = offers.problems.first() {
            bail!("{problem}");
        }

        let mut documents = Vec::new();
        for offer in &offers.groups {
            let Some((derivation, source)) = offer.group.derivation.as_ref().zip(offer.group.source()) else {
                continue;
            };
            let Some((Group { scaling: Scaling::Auto(bounds), .. }, set)) =
                groups.iter().find(|(group, _)| group.id == source)
            else {
                continue;
            };
            let mut derived = derive::plain(set, derivation);
            derived["metadata"]["namespace"] = json!(Provider::MACHINE_API_NAMESPACE);
            derived["metadata"]["annotations"][COPY_OF] = json!(derivation.source);
            // Left out, the replicas would default to 1.
            derived["spec"]["replicas"] = json!(0);
            let name = &offer.group.id.key.name;
            let target = json!({ "apiVersion": derived["apiVersion"], "kind": "MachineSet", "name": name });
            let autoscaler = json!({
                "apiVersion": format!("{AUTOSCALING}/v1beta1"), "kind": "MachineAutoscaler",
                "metadata": { "name": name, "namespace": Provider::MACHINE_API_NAMESPACE },
                "spec": { "minReplicas": 0, "maxReplicas": bounds.max, "scaleTargetRef": target },
            });
            documents.extend([serde_saphyr::to_string(&derived)?, serde_saphyr::to_string(&autoscaler)?]);
        }
        ensure!(
            !documents.is_empty(),
            "there is nothing to derive: the only type given is that of {}",
            printable(&entries[0].like)
        );
        eprintln!(
            "note: MachineAutoscalers cannot share a maximum, so each has its source's; bound their sum with the \
             cluster's limits. Have your GitOps tool ignore spec.replicas."
        );
        Ok(Stdout.write_all(documents.join("---\n").as_bytes())?)
    }
}
