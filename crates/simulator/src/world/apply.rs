//! Manifests taking effect, as after `kubectl apply`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bellows_core::model::*;
use bellows_core::start_first::parse_annotation;
use bellows_ingest::manifests::Manifest;
use bellows_ingest::objects::{Provider, edit};
use bellows_ingest::settings::flags::Invocation;
use bellows_ingest::settings::resources::bound_keys;
use bellows_platform::manifest::{annotation, items, name, namespace, text};
use bellows_platform::{Behaviour, Failure, annotate_machine_set};
use serde_json::{Value, json};

use super::budgets::{DisruptionBudget, Rule};
use super::groups::{NodeGroup, NodeTemplate};
use super::machines::{Instance, Phase};
use super::workloads::{OwnerKind, Share};
use super::{Requeue, World};
use crate::scenario::{Fault, MAX_NODES, MAX_PODS, Name, merge};

const GLOBAL_KINDS: [&str; 13] = [
    "Namespace",
    "Node",
    "PersistentVolume",
    "StorageClass",
    "CSINode",
    "CSIDriver",
    "PriorityClass",
    "DeviceClass",
    "ResourceSlice",
    "ClusterAutoscaler",
    "ClusterVersion",
    "Scheduler",
    "CustomResourceDefinition",
];

pub(crate) fn is_global(object: &Value) -> bool {
    GLOBAL_KINDS.contains(&text(&object["kind"]))
}

/// What others depend on goes first, so that the order of files does not matter.
fn rank(object: &Value) -> u8 {
    match text(&object["kind"]) {
        "Deployment" if Invocation::of_deployment(object).is_some() => 1,
        "DaemonSet" | "CSIDriver" | "PersistentVolumeClaim" => 1,
        "Node" | "Machine" | "MachineSet" | "MachineDeployment" | "MachinePool" => 2,
        "MachineAutoscaler" => 3,
        "Pod" => 4,
        "Deployment" | "ReplicaSet" | "ReplicationController" | "StatefulSet" | "Job" | "CronJob" => 5,
        _ => 0,
    }
}

fn count(object: &Value, field: &str) -> Result<Option<u32>> {
    let value = &object["spec"][field];
    let number = value.as_u64().filter(|number| *number <= MAX_PODS as u64).map(|number| number as u32);
    ensure!(
        number.is_some() || value.is_null(),
        "spec.{field} is {value}; set it to a whole number from 0 to {MAX_PODS}"
    );
    Ok(number)
}

fn share(value: &Value) -> Result<Option<Share>> {
    let percent = || text(value).strip_suffix('%')?.parse().ok().filter(|percent| *percent <= 100).map(Share::Percent);
    let share = value.as_u64().map(|count| Share::Count(count.min(MAX_PODS as u64) as u32)).or_else(percent);
    ensure!(share.is_some() || value.is_null(), "{value} is neither a whole number nor a percentage such as 25%");
    Ok(share)
}

impl OwnerKind {
    pub fn of_job(job: &Value) -> Result<OwnerKind> {
        Ok(OwnerKind::Job { left: count(job, "completions")?.or(count(job, "parallelism")?).unwrap_or(1) })
    }
}

impl World {
    pub(super) fn declared<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        let first = Name { kind: kind.into(), namespace: String::new(), name: String::new() };
        self.manifests.range(first..).take_while(move |(name, _)| name.kind == kind).map(|(_, manifest)| manifest)
    }

    pub(super) fn apply_all(&mut self, manifests: &[Manifest]) -> Result<()> {
        self.warn_of_unplayed(manifests)?;
        let mut ordered: Vec<_> = manifests.iter().collect();
        ordered.sort_by_key(|manifest| rank(&manifest.object));
        for manifest in ordered {
            self.apply(manifest.object.clone()).map_err(|error| manifest.error(format!("{error:#}")))?;
            self.check_size()?;
        }
        Ok(())
    }

    pub(super) fn apply(&mut self, mut object: Value) -> Result<()> {
        ensure!(!name(&object).is_empty(), "metadata.name is missing; add it");
        if namespace(&object).is_empty() && !is_global(&object) {
            let is_machine_api = ["machine.", "autoscaling."]
                .iter()
                .any(|group| text(&object["apiVersion"]).starts_with(&format!("{group}openshift.io/")));
            let home = if is_machine_api { Provider::MACHINE_API_NAMESPACE } else { "default" };
            merge(&mut object, &json!({ "metadata": { "namespace": home } }));
        }
        let name = Name::of(&object);
        let before = self.manifests.insert(name.clone(), object.clone()).unwrap_or_default();
        self.requeue(Requeue::Urgent);
        match &*name.kind {
            "Deployment" => {
                self.apply_autoscaler_deployment(&object)?;
                self.apply_workload(name, &object, &before)
            }
            "ReplicaSet" | "ReplicationController" | "StatefulSet" | "Job" => {
                self.apply_workload(name, &object, &before)
            }
            "HorizontalPodAutoscaler" => self.apply_hpa(name, &object),
            "CronJob" => self.apply_cron_job(name, &object),
            "ProvisioningRequest" => Ok(()),
            "Pod" => self.apply_pod(&object, &before),
            "MachineSet" | "MachineDeployment" | "MachinePool" => self.apply_group(object, &before),
            "MachineAutoscaler" => self.apply_machine_autoscaler(&object, &before),
            "ClusterAutoscaler" | "Scheduler" | "ConfigMap" if self.apply_settings(&object)? => Ok(()),
            _ => self.apply_other(object, &before),
        }
    }

    fn apply_other(&mut self, mut object: Value, before: &Value) -> Result<()> {
        // One whose upgrade has ended decodes to nothing.
        if object["kind"] == "ClusterVersion" {
            self.snapshot.remove(&ObjectId::new(Kind::ClusterVersion, ObjectKey::global(name(&object))));
        }
        let Some((id, decoded)) =
            self.decode(&object)?.filter(|(id, _)| object != *before || id.kind == Kind::ClusterVersion)
        else {
            return Ok(());
        };
        match decoded {
            Object::Node(node) => {
                let conditions_ready = node.conditions_ready || items(&object["status"]["conditions"]).is_empty();
                let (uid, created) = (format!("node-{}", node.name).into(), self.creation_time());
                self.put_node(Node { uid, created, conditions_ready, ..*node });
                self.start_daemons(&id.key.name);
            }
            Object::Machine(machine) => {
                ensure!(!self.instances.contains_key(&id), "a Machine cannot be changed; delete it and apply another");
                let node_template = self.node_template(&object, &id)?;
                let machine = Machine { uid: self.new_uid(), created: self.creation_time(), ..*machine };
                let mut instance = Instance::new(machine, None, Some(node_template), Phase::Requested);
                instance.fault = Behaviour::of(&object)?.failure.map(Fault::from);
                self.instances.insert(id.clone(), instance);
                self.advance_machine(&id);
            }
            Object::Template(_) if id.kind == Kind::DaemonSet => {
                let spec =
                    object.pointer_mut("/spec/template/spec").context("spec.template.spec is missing; add it")?;
                self.admit(spec, &id.key.namespace)?;
                self.snapshot.put(id.clone(), decoded);
                if let Some((_, Object::Template(admitted))) = self.decode(&object)? {
                    self.set_daemon(&id.key, Some(self.with_project_selector(admitted)));
                }
            }
            Object::Budget(budget) => {
                let rule = match (share(&object["spec"]["minAvailable"])?, share(&object["spec"]["maxUnavailable"])?) {
                    (None, Some(share)) => Rule::MaxUnavailable(share),
                    (share, None) => Rule::MinAvailable(share.unwrap_or(Share::Count(0))),
                    _ => bail!("it has both minAvailable and maxUnavailable; remove one"),
                };
                self.disruption_budgets.insert(id.key.clone(), DisruptionBudget { rule, workloads: Vec::new() });
                self.snapshot.put(id, Object::Budget(budget));
                self.budgets_stale = true;
            }
            Object::Claim(claim) => self.apply_claim(id, claim, &object),
            // Manifests seldom hold what a running driver would publish, and without it no volume could be made.
            Object::CsiDriver(_) if self.declared("CSIStorageCapacity").next().is_none() => {}
            other => drop(self.snapshot.put(id, other)),
        }
        Ok(())
    }

    /// Replaces the pods of a DaemonSet on every node.
    pub(super) fn set_daemon(&mut self, key: &ObjectKey, pod: Option<Pod>) {
        let replaced = self.daemons.remove(key).and_then(|old| old.attributes.controller.clone());
        let is_old = |pod: &&Arc<Pod>| {
            replaced.is_some() && pod.key.namespace == key.namespace && pod.attributes.controller == replaced
        };
        for old in self.snapshot.pods().filter(is_old).map(|pod| pod.key.clone()).collect::<Vec<_>>() {
            self.remove_pod(&old);
        }
        self.daemons.extend(pod.map(|pod| (key.clone(), self.snapshot.intern(pod))));
        for node in self.snapshot.nodes().map(|node| node.name.clone()).collect::<Vec<_>>() {
            self.start_daemons(&node);
        }
    }

    pub(super) fn apply_workload(&mut self, name: Name, object: &Value, before: &Value) -> Result<()> {
        let (spec, known) = (&object["spec"], self.workload_ids.get(&name).copied());
        let replicas = count(object, if name.kind == "Job" { "parallelism" } else { "replicas" })?;
        let rolling = |field: &str| {
            Ok::<_, anyhow::Error>(share(&spec["strategy"]["rollingUpdate"][field])?.unwrap_or(Share::Percent(25)))
        };
        let owner_kind = match &*name.kind {
            "Job" => OwnerKind::of_job(object)?,
            "StatefulSet" => OwnerKind::Ordinals {
                ordered: spec["podManagementPolicy"] != "Parallel",
                claims: items(&spec["volumeClaimTemplates"]).iter().map(|claim| self::name(claim).into()).collect(),
                kept: Default::default(),
                updated_from: match spec["updateStrategy"]["type"] == "OnDelete" {
                    true => u64::MAX,
                    false => spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64().unwrap_or(0),
                },
            },
            _ if spec["strategy"]["type"] == "Recreate" => {
                OwnerKind::Replicas { surge: Share::Count(0), unavailable: Share::Percent(100) }
            }
            _ => OwnerKind::Replicas { surge: rolling("maxSurge")?, unavailable: rolling("maxUnavailable")? },
        };
        let revision = self.next_serial();
        let pod_template = self.pod_template(object, revision)?;
        let id = known.unwrap_or_else(|| self.add_workload(name.clone(), owner_kind.clone(), pod_template.clone()));
        if known.is_some() && spec["template"] != before["spec"]["template"] {
            self.budgets_stale |= self.scheduler.identities[id] != pod_template.pod.identity;
            self.scheduler.identities[id] = pod_template.pod.identity.clone();
            let workload = &mut self.workloads[id];
            workload.pod_template = pod_template;
            match &*name.kind {
                "Deployment" => (workload.owner_kind, workload.outdated_below) = (owner_kind.clone(), revision),
                "StatefulSet" => workload.outdated_below = revision,
                _ => {}
            }
        }
        if let (OwnerKind::Ordinals { updated_from, .. }, OwnerKind::Ordinals { updated_from: new, .. }) =
            (&mut self.workloads[id].owner_kind, owner_kind)
        {
            *updated_from = new;
        }
        self.workloads[id].deployment = (name.kind == "Deployment").then(|| Deployment {
            may_surge: edit::allows_surge(object),
            min_ready: Duration::from_secs(spec["minReadySeconds"].as_u64().unwrap_or(0).min(u32::MAX.into())),
            starts_first: annotation(object, keys::START_FIRST).and_then(parse_annotation),
            ..Deployment::default()
        });
        self.set_replicas(id, replicas.or(known.map(|id| self.workloads[id].replicas)).unwrap_or(1));
        Ok(())
    }

    fn apply_pod(&mut self, object: &Value, before: &Value) -> Result<()> {
        if object != before {
            let pod_template = self.pod_template(object, 0)?;
            self.remove_pod(&pod_template.pod.key);
            let pod = Pod { uid: self.new_uid(), created: self.now, ..pod_template.pod.clone() };
            if let Some(node) = pod.node().filter(|node| self.snapshot.node(node).is_none()) {
                bail!(
                    "there is no node {node:?}{}",
                    crate::scenario::closest(node, self.snapshot.nodes().map(|node| &node.name))
                );
            }
            self.adopt_pod(pod, Some(pod_template));
        }
        Ok(())
    }

    /// Checks that a group's or Machine's manifest describes a node.
    fn node_template(&mut self, object: &Value, machine: &ObjectId) -> Result<NodeTemplate> {
        let spec = object.pointer("/spec/template/spec").unwrap_or(&object["spec"]);
        let reference = &spec["infrastructureRef"];
        let template =
            Name { kind: text(&reference["kind"]).into(), name: text(&reference["name"]).into(), ..Name::of(object) };
        let node_template = NodeTemplate::Manifest(Arc::new((
            object.clone(),
            self.manifests.get(&template).cloned().unwrap_or_default(),
        )));
        self.build_node(&node_template, machine, 0)?;
        Ok(node_template)
    }

    fn apply_group(&mut self, mut object: Value, before: &Value) -> Result<()> {
        let Some((id, _)) = self.decode(&object)? else {
            bail!("its apiVersion is of neither the Machine API nor Cluster API")
        };
        if id.kind == Kind::MachineSet {
            annotate_machine_set(&mut object)?;
        }
        let Some((_, Object::Group(group))) = self.decode(&object)? else { return Ok(()) };
        let scaling = match self.bounds.get(&id.key).copied() {
            _ if !self.settings.selection.discovers(&group) => Scaling::Manual,
            Some(_) if self.is_paused(&object)? => Scaling::Paused,
            bounds => bounds.map_or(group.scaling.clone(), Scaling::Auto),
        };
        let (behaviour, node_template, known) =
            (Behaviour::of(&object)?, self.node_template(&object, &id)?, self.snapshot.group(&id));
        // Cluster API's webhook takes the default from the autoscaler's annotations.
        let by_default = match &group.scaling {
            Scaling::Auto(bounds) if id.kind.is_cluster_api() => bounds.min,
            _ => 1,
        };
        let replicas = count(&object, "replicas")?.or(known.map(|known| known.replicas)).unwrap_or(by_default);
        ensure!(
            replicas as usize <= MAX_NODES,
            "{replicas} replicas are past the limit of {MAX_NODES} nodes; use fewer"
        );
        let group = Group {
            uid: known.map_or_else(|| id.to_string().into(), |known| known.uid.clone()),
            generation: known.map_or(1, |known| known.generation + 1),
            scaling,
            replicas,
            observed_replicas: replicas,
            ..*group
        };
        let node_group = self.node_groups.entry(id.clone()).or_insert_with(|| NodeGroup::new(None));
        if behaviour.failure != Behaviour::of(before)?.failure {
            node_group.fault = behaviour.failure.map(Fault::from);
        }
        (node_group.node_template, node_group.behaviour, node_group.delete_policy) =
            (Some(node_template), behaviour, text(&object["spec"]["deletePolicy"]).into());
        self.put_group(group);
        self.advance_members(&id);
        Ok(())
    }

    /// A pause shows only on a group that has bounds.
    fn is_paused(&mut self, group: &Value) -> Result<bool> {
        let mut bounded = group.clone();
        bound_keys(group).into_iter().for_each(|key| bounded["metadata"]["annotations"][key] = "1".into());
        Ok(matches!(self.decode(&bounded)?, Some((_, Object::Group(group))) if group.scaling == Scaling::Paused))
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Fault {
        match failure {
            Failure::OutOfStock => Fault::OutOfStock,
            Failure::Throttled => Fault::Throttled,
            Failure::Quota => Fault::Quota,
            Failure::NeverJoins => Fault::NeverJoins,
            Failure::NeverReady => Fault::NeverReady,
            Failure::NotReady => Fault::NotReady,
            Failure::InstanceLost => Fault::InstanceLost,
        }
    }
}
