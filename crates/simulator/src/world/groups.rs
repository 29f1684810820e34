//! The controller that keeps a group at its replicas, and the template from which its nodes are built.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use bellows_core::Time;
use bellows_core::model::*;
use bellows_core::report::Template;
use bellows_platform::{self as platform, Behaviour, cluster_api};
use serde_json::{Value, json};

use super::machines::{Instance, Phase};
use super::{Requeue, World};
use crate::scenario::Fault;

pub(super) struct NodeGroup {
    /// `None` for a group of a dump, until the planner has inferred its node template.
    pub node_template: Option<NodeTemplate>,
    pub behaviour: Behaviour,
    pub fault: Option<Fault>,
    pub delete_policy: String,
    /// The machines that count toward the replicas.
    pub members: BTreeSet<ObjectId>,
    made: u64,
}

#[derive(Clone)]
pub(super) enum NodeTemplate {
    /// A group's or a Machine's manifest, and its Cluster API infrastructure template or null.
    Manifest(Arc<(Value, Value)>),
    /// The planner's node template, with the pods that no known DaemonSet would put on it.
    Inferred(Arc<(Arc<Template>, Vec<Pod>)>),
}

impl NodeGroup {
    pub fn new(node_template: Option<NodeTemplate>) -> Self {
        let (behaviour, delete_policy, members) = Default::default();
        NodeGroup { node_template, behaviour, fault: None, delete_policy, members, made: 0 }
    }
}

impl NodeTemplate {
    pub fn manifest(&self) -> &Value {
        match self {
            NodeTemplate::Manifest(manifests) => &manifests.0,
            NodeTemplate::Inferred(_) => &Value::Null,
        }
    }
}

impl World {
    pub(super) fn advance_members(&mut self, group: &ObjectId) {
        self.node_groups[group].members.clone().iter().for_each(|machine| self.advance_machine(machine));
    }

    /// The node of a machine, without the facts that depend on when it registers.
    pub(super) fn build_node(&mut self, node_template: &NodeTemplate, machine: &ObjectId, serial: u64) -> Result<Node> {
        let name = &machine.key.name;
        let (source, template) = match node_template {
            NodeTemplate::Manifest(manifests) => &**manifests,
            NodeTemplate::Inferred(inferred) => {
                let mut node = inferred.0.node.clone();
                node.labels.edit(|_, value| {
                    if *value == inferred.0.node.name {
                        *value = name.clone();
                    }
                    true
                });
                let (provider_id, machine) = (Some(format!("simulated:///{name}").into()), Some(machine.key.clone()));
                return Ok(Node { name: name.clone(), provider_id, machine, ..node });
            }
        };
        let manifest = if source["kind"] == "Machine" { source.clone() } else { platform::new_machine(source, name) };
        let node = if machine.kind.is_cluster_api() {
            let mut node = cluster_api::registered_node(&manifest, template, serial)?;
            cluster_api::link_node(&mut node, &manifest);
            node
        } else {
            platform::joined_node(&manifest, serial)?
        };
        self.decode_node(&node)
    }

    pub(super) fn put_group(&mut self, group: Group) {
        let id = group.id.clone();
        self.snapshot.put(id.clone(), Object::Group(Box::new(group)));
        self.requeue(Requeue::Urgent);
        self.converge(&id);
    }

    pub(super) fn resize(&mut self, id: &ObjectId, replicas: u32, manager: &str) {
        if let Some(group) = self.snapshot.group(id).filter(|group| group.replicas != replicas).cloned() {
            let (generation, replicas_manager) = (group.generation + 1, Some(manager.into()));
            self.put_group(Group { replicas, observed_replicas: replicas, generation, replicas_manager, ..group });
        }
    }

    /// Creates or deletes machines until the group has as many as it wants.
    pub(super) fn converge(&mut self, id: &ObjectId) {
        let (Some(group), Some(node_group)) = (self.snapshot.group(id), self.node_groups.get(id)) else { return };
        let (wanted, count) = (group.replicas as usize, node_group.members.len());
        if group.scaling == Scaling::Paused {
            return;
        }
        if count > wanted {
            for machine in self.deletion_order(node_group).into_iter().take(count - wanted) {
                self.delete_machine(&machine);
            }
        }
        for _ in count..wanted {
            self.create_machine(id);
        }
        self.list_pool_members(id);
    }

    fn deletion_order(&self, node_group: &NodeGroup) -> Vec<ObjectId> {
        let members = || node_group.members.iter().map(|id| &self.instances[id].machine);
        // Some machines go first under every delete policy. If they cover the surplus, the others need no manifest.
        let surplus = node_group.members.len()
            - members().next().and_then(|m| self.snapshot.group_of(m)).map_or(0, |g| g.replicas as usize);
        let first_to_go: Vec<_> = members().filter(|machine| machine.goes_first()).collect();
        let ranked = if first_to_go.len() >= surplus { first_to_go } else { members().collect() };
        let manifests: Vec<_> = ranked.iter().map(|machine| manifest_for_ranking(machine)).collect();
        let order = platform::deletion_order(&manifests.iter().collect::<Vec<_>>(), &node_group.delete_policy);
        order.into_iter().map(|index| ranked[index].id.clone()).collect()
    }

    fn create_machine(&mut self, group: &ObjectId) {
        let kind = if group.kind.is_cluster_api() { Kind::CapiMachine } else { Kind::Machine };
        let (uid, created) = (self.new_uid(), self.creation_time());
        let owner = self.current_set(group);
        let node_group = self.node_groups.get_mut(group).expect("a group that creates machines is in node_groups");
        let id = loop {
            node_group.made += 1;
            let id = ObjectId::new(kind, group.key.sibling(&format!("{}-{}", group.key.name, node_group.made).into()));
            if !self.instances.contains_key(&id) {
                break id;
            }
        };
        node_group.members.insert(id.clone());
        let machine = Machine {
            id: id.clone(),
            uid,
            created,
            owner: Some(owner),
            provider_id: None,
            node: None,
            deleting: false,
            paused: false,
            mark: None,
            problem: None,
            declared: self.snapshot.group(group).map(|group| group.declared.clone()).unwrap_or_default(),
            spec: self.snapshot.group(group).map(|group| group.spec.clone()).unwrap_or_default(),
        };
        let instance = Instance::new(machine, Some(group.clone()), node_group.node_template.clone(), Phase::Requested);
        self.instances.insert(id.clone(), instance);
        self.advance_machine(&id);
    }

    /// The newest set of a MachineDeployment that came with its sets, else the group itself.
    fn current_set(&self, group: &ObjectId) -> ObjectId {
        let sets = self.snapshot.groups().filter(|set| set.parent.as_ref().is_some_and(|(parent, _)| parent == group));
        sets.max_by_key(|set| set.parent.as_ref().map(|(_, revision)| *revision)).map_or(group, |set| &set.id).clone()
    }

    pub(super) fn list_pool_members(&mut self, id: &ObjectId) {
        if let Some(mut pool) = self.snapshot.group(id).filter(|_| id.kind == Kind::CapiMachinePool).cloned() {
            let members = self.node_groups[id].members.iter();
            pool.provider_ids =
                members.filter_map(|member| self.instances[member].machine.provider_id.clone()).collect();
            self.snapshot.put(id.clone(), Object::Group(Box::new(pool)));
        }
    }
}

/// As much of a Machine's manifest as decides its place in the order of deletion.
fn manifest_for_ranking(machine: &Machine) -> Value {
    let mark = if machine.id.kind.is_cluster_api() { "cluster.x-k8s.io" } else { "machine.openshift.io" };
    let annotations = machine.mark.map(|_| json!({ format!("{mark}/delete-machine"): "true" }));
    let error = machine.problem.as_ref().filter(|problem| problem.kind.is_error());
    let Time(created) = machine.created;
    json!({
        "metadata": { "name": machine.id.key.name, "creationTimestamp": format!("{created:020}"), "annotations": annotations },
        "status": { "errorMessage": error.map(|_| "error"), "nodeRef": machine.node.as_ref().map(|_| json!({})) },
    })
}
