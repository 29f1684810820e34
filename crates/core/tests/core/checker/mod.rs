//! Each check passes a safe plan, and fails the same plan once one thing is wrong.

mod placements;
mod removals;
mod sizes;

use std::sync::Arc;

use bellows_core::action::{MachineDeletion, Purpose, RemovalReason, Resize};
use bellows_core::model::*;
use bellows_core::report::{Origin, Origins, Template};
use bellows_core::{Action, Config, Place, Plan, Snapshot, Step, Violation, check};

use bellows_testkit::model::*;

/// A cluster with the group `g`, of 1 to 5 with three nodes, and a plan written by hand.
#[derive(Clone)]
struct Case {
    cluster: Snapshot,
    config: Config,
    plan: Plan,
}

impl Case {
    fn with(pods: impl IntoIterator<Item = Pod>) -> Case {
        let mut cluster = Snapshot::default();
        cluster.add_running(group("g", 1, 5), 3);
        pods.into_iter().for_each(|pod| cluster.add_pod(pod));
        Case { cluster, config: Config::default(), plan: Plan::default() }
    }

    fn violations(&self) -> Vec<Violation> {
        check(&self.cluster, &self.config, &self.plan, NOW)
    }

    /// The first violation after `spoil`, of a plan that has none before.
    #[track_caller]
    fn spoilt(&self, spoil: impl FnOnce(&mut Case)) -> Violation {
        assert_eq!(self.violations(), []);
        let mut spoilt = self.clone();
        spoil(&mut spoilt);
        spoilt.violations().into_iter().next().expect("the checker saw nothing")
    }

    fn edit_node(&mut self, name: &str, edit: impl FnOnce(&mut Node)) {
        let mut node = self.cluster.node(name).unwrap().clone();
        edit(&mut node);
        self.cluster.add_node(node);
    }

    fn edit_machine(&mut self, name: &str, edit: impl FnOnce(&mut Machine)) {
        let mut machine = self.cluster.machines().find(|machine| &*machine.uid == name).unwrap().clone();
        edit(&mut machine);
        self.cluster.add_machine(machine);
    }

    fn edit_group(&mut self, edit: impl FnOnce(&mut Group)) {
        let mut group = self.cluster.group(&group_id("g")).unwrap().clone();
        edit(&mut group);
        self.cluster.add_group(group);
    }

    fn pod(&self, name: &str) -> Arc<Pod> {
        self.cluster.pod(&key(name)).unwrap().clone()
    }

    fn place(&mut self, pod: &str, count: i64, node: &str) {
        self.plan.trial.push(Step::Place { pod: self.pod(pod), count, on: Place::Node(node.into()), forced: false });
    }

    fn resize(&self, to: u32) -> Resize {
        let group = self.cluster.group(&group_id("g")).unwrap();
        let Scaling::Auto(bounds) = group.scaling else { panic!("not autoscaled") };
        let (uid, from) = (group.uid.clone(), group.replicas);
        Resize {
            group: group.id.clone(),
            uid,
            generation: 1,
            from,
            to,
            bounds,
            derivation: None,
            shares_maximum: false,
        }
    }

    fn template(&self) -> Arc<Template> {
        let node = self.cluster.node("g-0").unwrap().clone();
        let (capacity, allocatable) = (Origin::Declared, Origin::Declared);
        let origins = Origins { capacity, allocatable, storage: None, labels: [].into(), taints: [].into() };
        let (group, free) = (group_id("g"), node.allocatable.clone());
        let (daemons, expendable_daemons, devices, local_storage, attach_limits) = Default::default();
        Arc::new(Template {
            group,
            node,
            free,
            is_estimate: false,
            daemons,
            expendable_daemons,
            devices,
            local_storage,
            attach_limits,
            price: 1.0,
            origins,
        })
    }

    fn grow(&mut self, to: u32) {
        self.plan.actions =
            vec![Action::Grow { resize: self.resize(to), purpose: Purpose::Minimum, template: self.template() }];
    }

    fn shrink(&mut self, to: u32, machines: &[&str]) {
        let deletion = |name: &&str| MachineDeletion {
            machine: ObjectId::new(Kind::Machine, key(name)),
            uid: (*name).into(),
            node: self.cluster.node(name).map(Into::into),
            cause: RemovalReason::Empty,
        };
        self.plan.actions =
            vec![Action::Shrink { resize: self.resize(to), machines: machines.iter().map(deletion).collect() }];
    }

    fn begin_removal(&mut self, name: &str) {
        let (node, utilization) = (self.cluster.node(name).unwrap().into(), Default::default());
        self.plan.actions.push(Action::Taint {
            node,
            cordon: true,
            cause: RemovalReason::Underutilized,
            utilization,
            pods: vec![],
        });
        self.plan.trial.push(Step::Vacate { node: name.into() });
    }

    fn already_tainted(&mut self, name: &str) {
        self.edit_node(name, |node| {
            node.taints.push(taint(keys::DELETION_TAINT));
            node.removal_note = Some(RemovalNote::Tainted);
        });
    }
}
