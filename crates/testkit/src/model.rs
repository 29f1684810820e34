//! Short builders. A node has 4 cores, 16 GiB and room for 110 pods; a pod belongs to the ReplicaSet of its `app`.

use std::sync::Arc;

use bellows_core::model::*;
use bellows_core::{Action, Snapshot, Time};

/// Long after every object was created.
pub const NOW: Time = Time(1_000_000_000);
pub const ZONE: &str = keys::ZONE[0];

pub fn key(name: &str) -> ObjectKey {
    ObjectKey::new("default", name)
}

pub fn group_id(name: &str) -> ObjectId {
    ObjectId::new(Kind::MachineSet, key(name))
}

pub fn selector(key: &str, value: &str) -> Selector {
    Selector(vec![Requirement::equals(key.into(), value.into())])
}

fn pods_of(app: &str) -> PodSelector {
    PodSelector { namespaces: vec!["default".into()], namespace_selector: None, labels: Some(selector("app", app)) }
}

/// An autoscaled group without replicas, whose nodes are labelled `pool=<name>`.
pub fn group(name: &str, min: u32, max: u32) -> Group {
    Group {
        id: group_id(name),
        uid: name.into(),
        generation: 1,
        replicas: 0,
        observed_replicas: 0,
        scaling: Scaling::Auto(Bounds { min, max }),
        paused: false,
        declared: DeclaredNode {
            zone: Some("a".into()),
            labels: [("pool", name)].into_iter().collect(),
            nominal: Resources::new(4000, 16 * GIB, 0, 110),
            ..DeclaredNode::default()
        },
        options: GroupOptions::default(),
        parent: None,
        provider_ids: Vec::new(),
        replicas_manager: None,
        cluster_name: None,
        labels: Labels::default(),
        warnings: Vec::new(),
        revision: Str::default(),
        constraints: Vec::new(),
        derivation: None,
        spec: Default::default(),
    }
}

/// A machine of the group that has no node yet.
pub fn machine(group: &Group, name: &str, created: Time) -> Machine {
    Machine {
        id: ObjectId::new(Kind::Machine, key(name)),
        uid: name.into(),
        created,
        owner: Some(group.id.clone()),
        provider_id: Some(name.into()),
        node: None,
        deleting: false,
        paused: false,
        mark: None,
        problem: None,
        declared: group.declared.clone(),
        spec: group.spec.clone(),
    }
}

/// The ready node of a machine, under the same name.
pub fn node(machine: &Machine) -> Node {
    let (name, declared) = (&machine.id.key.name, &machine.declared);
    let mut labels = declared.labels.clone();
    labels.set(keys::HOSTNAME, name.clone());
    declared.zone.iter().for_each(|zone| labels.set(ZONE, zone.clone()));
    Node {
        name: name.clone(),
        uid: name.clone(),
        created: machine.created,
        labels,
        taints: declared.taints.clone(),
        capacity: declared.nominal.clone(),
        allocatable: declared.nominal.clone(),
        conditions_ready: true,
        readiness_since: machine.created,
        provider_id: machine.provider_id.clone(),
        ..Node::default()
    }
}

pub fn taint(key: &str) -> Taint {
    Taint { key: key.into(), value: Str::default(), effect: Effect::NoSchedule }
}

/// An unschedulable pod. Its app is its name up to the last hyphen.
pub fn pod(name: &str, milli_cpu: i64) -> Pod {
    let app = name.rsplit_once('-').map_or(name, |(app, _)| app);
    let controller = Some(Controller { kind: "ReplicaSet".into(), name: app.into() });
    Pod {
        key: key(name),
        uid: name.into(),
        state: PodState::Unschedulable,
        identity: Arc::new(Identity { namespace: "default".into(), labels: [("app", app)].into_iter().collect() }),
        shape: Arc::new(Shape { requests: Resources::new(milli_cpu, 64 * MIB, 0, 1), ..Shape::default() }),
        attributes: Arc::new(PodAttributes { controller, grace_seconds: 30, ..PodAttributes::default() }),
        ..Pod::default()
    }
}

pub trait PodBuilder: Sized {
    fn on(self, node: &str) -> Pod;
    fn shaped(self, edit: impl FnOnce(&mut Shape)) -> Pod;
    fn with_attributes(self, edit: impl FnOnce(&mut PodAttributes)) -> Pod;

    fn selecting(self, key: &str, value: &str) -> Pod {
        self.shaped(|shape| Arc::make_mut(&mut shape.placement).node_selector = selector(key, value))
    }

    fn avoiding(self, app: &str, key: &str) -> Pod {
        self.shaped(|shape| shape.anti_affinity.push(Arc::new(AffinityTerm { pods: pods_of(app), key: key.into() })))
    }

    fn joining(self, app: &str, key: &str) -> Pod {
        self.shaped(|shape| shape.affinity.push(AffinityTerm { pods: pods_of(app), key: key.into() }))
    }

    fn spreading(self, app: &str, key: &str) -> Pod {
        let (pods, key) = (pods_of(app), key.into());
        let spread = Spread { pods, key, max_skew: 1, min_domains: 1, honours_affinity: true, honours_taints: false };
        self.shaped(|shape| shape.spread.push(spread))
    }

    fn listening(self, port: u16) -> Pod {
        self.shaped(|shape| shape.ports.push(HostPort { port, protocol: "TCP".into(), address: None }))
    }
}

impl PodBuilder for Pod {
    fn on(self, node: &str) -> Pod {
        Pod { state: PodState::Bound(node.into()), ..self }
    }

    fn shaped(mut self, edit: impl FnOnce(&mut Shape)) -> Pod {
        edit(Arc::make_mut(&mut self.shape));
        self
    }

    fn with_attributes(mut self, edit: impl FnOnce(&mut PodAttributes)) -> Pod {
        edit(Arc::make_mut(&mut self.attributes));
        self
    }
}

/// Anything that takes objects as a snapshot does.
pub trait Fill {
    fn add(&mut self, id: ObjectId, object: Object);

    fn add_named(&mut self, kind: Kind, name: &str, object: Object) {
        self.add(ObjectId::new(kind, key(name)), object);
    }

    fn add_node(&mut self, node: Node) {
        self.add(ObjectId::new(Kind::Node, ObjectKey::global(node.name.clone())), Object::Node(Box::new(node)));
    }

    fn add_machine(&mut self, machine: Machine) {
        self.add(machine.id.clone(), Object::Machine(Box::new(machine)));
    }

    fn add_group(&mut self, group: Group) {
        self.add(group.id.clone(), Object::Group(Box::new(group)));
    }

    /// Adds the group with so many running machines, named `<group>-0` and up.
    fn add_running(&mut self, group: Group, replicas: u32) {
        for index in 0..replicas {
            let machine = machine(&group, &format!("{}-{index}", group.id.key.name), Time(0));
            self.add_node(node(&machine));
            self.add_machine(Machine { node: Some(machine.id.key.name.clone()), ..machine });
        }
        self.add_group(Group { replicas, observed_replicas: replicas, ..group });
    }

    /// Adds the pod with its ReplicaSet.
    fn add_pod(&mut self, pod: Pod) {
        if let Some(owner) = pod.attributes.controller.as_ref().filter(|owner| &*owner.kind == "ReplicaSet") {
            self.add_named(
                Kind::ReplicaSet,
                &owner.name,
                Object::Workload(Workload { replicas: Some(1), deployment: None }),
            );
        }
        self.add(ObjectId::new(Kind::Pod, pod.key.clone()), Object::Pod(pod));
    }

    fn add_budget(&mut self, app: &str, allowed: i32) {
        let budget = Budget { selector: Some(selector("app", app)), allowed, is_short: false };
        self.add_named(Kind::PodDisruptionBudget, app, Object::Budget(budget));
    }
}

impl Fill for Snapshot {
    fn add(&mut self, id: ObjectId, object: Object) {
        self.put(id, object);
    }
}

pub fn grows(actions: &[Action]) -> bool {
    actions.iter().any(|action| matches!(action, Action::Grow { .. }))
}
