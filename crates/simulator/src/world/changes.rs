//! The changes that a step can make, other than applying manifests.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use bellows_core::model::*;
use bellows_ingest::objects::Provider;
use serde::Deserialize;
use serde_json::{Value, json};

use super::nodes::{Health, set_taint};
use super::workloads::OwnerKind;
use super::{Requeue, World};
use crate::scenario::{Change, Fault, MAX_NODES, Name, NewGroup, closest, merge, pick};
use crate::scheduler::WorkloadId;

const ADMINISTRATOR: &str = "kubectl";

/// Something that a change can name.
#[derive(Clone)]
enum Subject {
    Workload(WorkloadId),
    Group(ObjectId),
    Machine(ObjectId),
    Node(Str),
    Pod(ObjectKey),
    Declared(Name),
}

impl World {
    fn named_workloads(&self) -> impl Iterator<Item = (Name, WorkloadId)> {
        self.workload_ids.iter().filter(|(name, _)| name.kind != "Pod").map(|(name, id)| (name.clone(), *id))
    }

    /// Those that `target` can mean. If there is none, all of them, for the error to suggest one.
    fn workloads_for(&self, target: &str) -> Vec<(Name, WorkloadId)> {
        let namesakes = target.rsplit('/').next().and_then(|name| self.namesakes.get(name));
        let named = namesakes.into_iter().flatten().map(|&id| (self.workloads[id].name.clone(), id));
        let is_meant = |(name, id): &(Name, WorkloadId)| {
            name.kind != "Pod" && self.workload_ids.get(name) == Some(id) && name.answers_to(target)
        };
        let meant: Vec<_> = named.filter(is_meant).collect();
        if meant.is_empty() { self.named_workloads().collect() } else { meant }
    }

    fn named_groups(&self) -> impl Iterator<Item = (Name, Subject)> {
        self.node_groups.keys().map(|id| (id.into(), Subject::Group(id.clone())))
    }

    fn named_machines(&self) -> impl Iterator<Item = (Name, Subject)> {
        self.instances.keys().map(|id| (id.into(), Subject::Machine(id.clone())))
    }

    pub(super) fn find_workload(&self, target: &str) -> Result<WorkloadId> {
        pick(target, "workload", self.workloads_for(target))
    }

    fn find_group(&self, target: &str) -> Result<&Group> {
        pick(
            target,
            "group",
            self.snapshot.groups().filter(|g| g.parent.is_none()).map(|group| ((&group.id).into(), group)),
        )
    }

    pub(super) fn change(&mut self, change: &Change) -> Result<()> {
        self.requeue(Requeue::Urgent);
        match change {
            Change::Apply(manifests) => self.apply_all(manifests)?,
            Change::Patch(target, patch) => self.patch(target, patch)?,
            Change::Set(path, value) => self.set(path, value)?,
            Change::Flags(flags) => self.add_flags(flags)?,
            Change::AddGroup(group) => self.add_group(group)?,
            Change::Bounds(target, bounds) => {
                self.set_bounds(self.find_group(target)?.id.key.clone(), Some(*bounds))?
            }
            Change::Fail(target, fault) => self.fail(target, Some(*fault).filter(|fault| *fault != Fault::None))?,
            Change::LoseZone(zone) => self.lose_zone(zone)?,
            Change::Interrupt(target, machines) => self.interrupt_group(target, *machines)?,
            Change::Taint(target, taint) => self.taint(target, taint)?,
            Change::Delete(target) => self.delete(target)?,
            Change::Scale(target, replicas) => self.scale(target, *replicas)?,
            Change::Autoscaler(control) => self.control(*control),
        }
        Ok(())
    }

    fn scale(&mut self, target: &str, replicas: u32) -> Result<()> {
        let workloads = self.workloads_for(target).into_iter().map(|(name, id)| (name, Subject::Workload(id)));
        match pick(target, "workload or group", workloads.chain(self.named_groups()))? {
            Subject::Group(id) => {
                ensure!(
                    replicas as usize <= MAX_NODES,
                    "{replicas} replicas are past the limit of {MAX_NODES} nodes; use fewer"
                );
                self.resize(&id, replicas, ADMINISTRATOR);
            }
            Subject::Workload(id) if !matches!(self.workloads[id].owner_kind, OwnerKind::Tasks | OwnerKind::Nobody) => {
                self.hpas.scaled_directly.insert(id);
                self.set_replicas(id, replicas)
            }
            _ => bail!("{target:?} has no replicas; name a Deployment, ReplicaSet, StatefulSet or group"),
        }
        Ok(())
    }

    fn patch(&mut self, target: &str, patch: &Value) -> Result<()> {
        ensure!(patch.is_object(), "the patch for {target:?} is not a map; write it as {{spec: ...}}");
        let mut object =
            pick(target, "manifest", self.manifests.iter().map(|(name, object)| (name.clone(), object)))?.clone();
        // The replicas may have moved since the manifest was applied, and a patch leaves them alone.
        object.get_mut("spec").and_then(Value::as_object_mut).and_then(|spec| spec.remove("replicas"));
        merge(&mut object, patch);
        self.apply(object).with_context(|| format!("patch of {target}"))
    }

    /// Makes a group autoscaled, or with `None` manual, whether it exists yet or not.
    pub(super) fn set_bounds(&mut self, key: ObjectKey, bounds: Option<Bounds>) -> Result<()> {
        ensure!(
            bounds.is_none_or(|bounds| bounds.min <= bounds.max),
            "the minimum of {} is above its maximum; swap them",
            key.name
        );
        let scaling = bounds.map_or(Scaling::Manual, Scaling::Auto);
        let groups = self.snapshot.groups().filter(|group| group.id.key == key && group.scaling != Scaling::Paused);
        let groups = groups.filter(|group| self.settings.selection.discovers(group));
        for group in groups.cloned().collect::<Vec<_>>() {
            self.put_group(Group { scaling: scaling.clone(), ..group });
        }
        self.bounds.remove(&key);
        self.bounds.extend(bounds.map(|bounds| (key, bounds)));
        Ok(())
    }

    fn add_group(&mut self, new: &NewGroup) -> Result<()> {
        let NewGroup { name, like, instance_type, zone, min, max } = new;
        ensure!(self.find_group(name).is_err(), "the group {name:?} exists; choose another name");
        let model = like
            .as_ref()
            .map(|like| self.find_group(like))
            .transpose()?
            .map(|group| group.declared.clone())
            .unwrap_or_default();
        let instance_type = instance_type
            .as_deref()
            .or(model.instance_type.as_deref())
            .context("give the new group a type, such as m6i.xlarge")?;
        let zone = zone.as_deref().or(model.zone.as_deref()).unwrap_or("us-east-1a");
        let placement = json!({ "region": zone.trim_end_matches(char::is_alphabetic), "availabilityZone": zone });
        let provider =
            json!({ "kind": "AWSMachineProviderConfig", "instanceType": instance_type, "placement": placement });
        let is_own = |key: &&Str| !keys::ARCH.contains(&&***key);
        let labels: Labels =
            model.labels.iter().filter(|(key, _)| is_own(key)).map(|(k, v)| (k.clone(), v.clone())).collect();
        let spec =
            json!({ "metadata": { "labels": labels }, "taints": model.taints, "providerSpec": { "value": provider } });
        self.apply(json!({
            "apiVersion": "machine.openshift.io/v1beta1",
            "kind": "MachineSet",
            "metadata": { "name": name, "namespace": Provider::MACHINE_API_NAMESPACE },
            "spec": { "replicas": 0, "template": { "spec": spec } },
        }))?;
        self.set_bounds(ObjectKey::new(Provider::MACHINE_API_NAMESPACE, &**name), Some(Bounds { min: *min, max: *max }))
    }

    fn fail(&mut self, target: &str, fault: Option<Fault>) -> Result<()> {
        let offered = self.offered_groups().into_iter().map(|id| ((&id).into(), Subject::Group(id)));
        match pick(target, "group or machine", self.named_groups().chain(offered).chain(self.named_machines()))? {
            Subject::Group(id) if !self.node_groups.contains_key(&id) => {
                self.coming_faults.remove(&id);
                self.coming_faults.extend(fault.map(|fault| (id, fault)));
            }
            Subject::Group(id) => {
                self.node_groups.entry(id.clone()).and_modify(|node_group| node_group.fault = fault);
                self.advance_members(&id);
            }
            Subject::Machine(id) => self.fail_machine(&id, fault),
            _ => {}
        }
        Ok(())
    }

    fn fail_machine(&mut self, id: &ObjectId, fault: Option<Fault>) {
        self.instances.entry(id.clone()).and_modify(|instance| instance.fault = fault);
        self.advance_machine(id);
    }

    /// Takes the oldest machines that have a node.
    fn interrupt_group(&mut self, target: &str, machines: u32) -> Result<()> {
        let group = self.find_group(target)?.id.clone();
        let members = self.node_groups[&group].members.iter().map(|id| &self.instances[id].machine);
        let running: BTreeSet<_> =
            members.filter(|it| it.node.is_some()).map(|it| (it.created, it.id.clone())).collect();
        running.iter().take(machines as usize).for_each(|(_, id)| self.interrupt(id));
        self.converge(&group);
        Ok(())
    }

    fn lose_zone(&mut self, zone: &str) -> Result<()> {
        let of_nodes = self.snapshot.nodes().filter_map(|node| node.label(keys::ZONE));
        let zones: BTreeSet<_> =
            of_nodes.chain(self.snapshot.groups().filter_map(|group| group.declared.zone.as_ref())).collect();
        ensure!(zones.iter().any(|known| &***known == zone), "there is no zone {zone:?}{}", closest(zone, zones));
        let is_there = |found: Option<&Str>| found.is_some_and(|found| &**found == zone);
        let nodes: BTreeSet<_> =
            self.snapshot.nodes().filter(|node| is_there(node.label(keys::ZONE))).map(|n| n.name.clone()).collect();
        let is_lost = |m: &&Machine| {
            is_there(m.declared.zone.as_ref()) || m.node.as_ref().is_some_and(|node| nodes.contains(node))
        };
        let machines: Vec<_> = self.snapshot.machines().filter(is_lost).map(|machine| machine.id.clone()).collect();
        for group in self.snapshot.groups().filter(|group| is_there(group.declared.zone.as_ref())) {
            self.node_groups
                .entry(group.id.clone())
                .and_modify(|node_group| node_group.fault = Some(Fault::OutOfStock));
        }
        self.zone_faults.insert(zone.into(), Fault::OutOfStock);
        machines.iter().for_each(|id| self.fail_machine(id, Some(Fault::InstanceLost)));
        nodes.iter().for_each(|node| self.set_health(node, Health::Unreachable));
        Ok(())
    }

    fn taint(&mut self, target: &str, taint: &str) -> Result<()> {
        let parse = || {
            let (pair, effect) = taint.split_once(':')?;
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            Some((key, Some((value.to_owned(), Effect::deserialize(&json!(effect)).ok()?))))
        };
        let parsed =
            taint.strip_suffix('-').map(|key| (key.split(['=', ':']).next().unwrap_or(key), None)).or_else(parse);
        let (key, taint) = parsed
            .with_context(|| format!("{taint:?} is not a taint; write key=value:NoSchedule, or key- to remove one"))?;
        let nodes = self
            .snapshot
            .nodes()
            .map(|node| (Name::new("Node", &ObjectKey::global(node.name.clone())), Subject::Node(node.name.clone())));
        let names = match pick(target, "node or group", nodes.chain(self.named_groups()))? {
            Subject::Group(id) => {
                self.node_groups[&id].members.iter().filter_map(|m| self.instances[m].machine.node.clone()).collect()
            }
            Subject::Node(name) => vec![name],
            _ => Vec::new(),
        };
        for name in names {
            self.edit_node(&name, |node| set_taint(node, key, taint.clone()));
            self.start_daemons(&name);
        }
        Ok(())
    }

    fn delete(&mut self, target: &str) -> Result<()> {
        let workloads = self.named_workloads().map(|(name, id)| (name, Subject::Workload(id)));
        let pods = self.snapshot.pods().map(|pod| (Name::new("Pod", &pod.key), Subject::Pod(pod.key.clone())));
        let declared = self.manifests.keys().map(|name| (name.clone(), Subject::Declared(name.clone())));
        // What runs takes the place of its manifest.
        let all: std::collections::BTreeMap<_, _> =
            declared.chain(workloads).chain(pods).chain(self.named_groups()).chain(self.named_machines()).collect();
        let (name, subject) =
            pick(target, "object", all.into_iter().map(|(name, subject)| (name.clone(), (name, subject))))?;
        let manifest = self.manifests.remove(&name).unwrap_or_default();
        match subject {
            Subject::Workload(id) => self.delete_workload(id),
            Subject::Pod(key) => drop(self.terminate(&key, None)),
            Subject::Machine(id) => {
                let group = self.instances[&id].group.clone();
                self.delete_machine(&id);
                group.iter().for_each(|group| self.converge(group));
            }
            Subject::Group(id) => {
                self.resize(&id, 0, ADMINISTRATOR);
                self.node_groups.remove(&id);
                self.snapshot.remove(&id);
            }
            Subject::Declared(name) => self.delete_declared(&name, &manifest)?,
            Subject::Node(_) => {}
        }
        Ok(())
    }

    fn delete_declared(&mut self, name: &Name, manifest: &Value) -> Result<()> {
        match &*name.kind {
            "Node" => self.remove_node(&name.name.as_str().into()),
            "HorizontalPodAutoscaler" => self.hpas.remove(name),
            "CronJob" => self.delete_cron_job(name),
            "DaemonSet" => self.set_daemon(&name.key(), None),
            "PodDisruptionBudget" => drop(self.disruption_budgets.remove(&name.key())),
            "MachineAutoscaler" => {
                let target = bellows_platform::manifest::text(&manifest["spec"]["scaleTargetRef"]["name"]);
                self.set_bounds(name.key().sibling(&target.into()), None)?;
            }
            _ => self.derive_settings()?,
        }
        if let Some(decoded) = self.decoder.decode_value(manifest) {
            self.snapshot.remove(&decoded.id);
        }
        Ok(())
    }
}
