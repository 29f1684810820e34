//! What must be so in the end, once the faults have stopped.

use crate::faults::FOREIGN_MARK;
use crate::rules::Rule;
use crate::setup::{OTHER_SCHEDULER, REFUSED};
use crate::start_first::DETACHED_FROM;
use crate::store::{DELETION_TAINT, Kind, NOTE, Object, SOFT_TAINT, mark};
use crate::world::World;

impl World {
    fn can_grow(&self, set: &Object) -> bool {
        let view = &self.store.current;
        let nodeless = view.all(Kind::Machine).filter(|machine| view.get(Kind::Node, &machine.node).is_none()).count();
        let missing = |set: &Object| set.replicas().saturating_sub(view.owned(Kind::Machine, &set.name).len());
        let total =
            view.all(Kind::Node).count() + nodeless + view.all(Kind::Group).map(|set| missing(set)).sum::<usize>();
        self.room_under_maximum(view, &set.name) > 0 && total < self.setup.most_nodes
    }

    /// What is left to do for the groups that have no fault.
    pub fn work_left(&self) -> Option<String> {
        let view = &self.store.current;
        let pending = view.pods_on("").find(|pod| pod.owner != REFUSED);
        for set in view.all(Kind::Group).filter(|set| self.group_fault(&set.name).is_none()) {
            let (members, spare) =
                (view.owned(Kind::Machine, &set.name), set.replicas().saturating_sub(self.minimum(set)));
            if let Some(pod) = pending.filter(|_| self.can_grow(set)) {
                return Some(format!("{} waits although {} could grow", pod.name, set.name));
            }
            // While machines go first that are not to go, lowering the replicas might hit the wrong one.
            let first: Vec<_> = members.iter().filter(|machine| machine.is_deleted_first()).collect();
            let is_idle = |machine: &Object| {
                machine.phase() == "Failed" || machine.node.is_empty() || view.pods_on(&machine.node).next().is_none()
            };
            let may_shrink = spare > 0 && first.iter().all(|machine| machine.phase() == "Failed");
            let idle = members.iter().find(|machine| is_idle(machine));
            if let Some(machine) =
                idle.filter(|_| may_shrink && view.pods_on("").all(|pod| pod.owner == OTHER_SCHEDULER))
            {
                return Some(format!("{} is idle although {} could shrink", machine.name, set.name));
            }
        }
        None
    }

    pub fn unsettled(&self) -> Option<(Rule, String)> {
        let view = &self.store.current;
        let is_tainted = |node: &Object| {
            node.is_cordoned() || node.has(NOTE) || node.has_taint(DELETION_TAINT) || node.has_taint(SOFT_TAINT)
        };
        let is_marked = |machine: &Object| mark(&machine.json).is_some_and(|mark| mark != FOREIGN_MARK);
        let trace =
            view.all(Kind::Node).find(|node| is_tainted(node)).or(view.all(Kind::Machine).find(|m| is_marked(m)));
        let trace = trace.or(view.all(Kind::Pod).find(|pod| pod.has(DETACHED_FROM)));
        let trace = trace.map(|object| &**object).or_else(|| self.pod_with_a_stale_cost());
        let trace = trace
            .map(|found| (Rule::OwnTraces, format!("{} keeps a taint, cordon, mark, cost or annotation", found.name)));
        let untried = self.untried_pod().filter(|_| view.all(Kind::Group).any(|set| self.can_grow(set)));
        let untried = untried.map(|pod| (Rule::SchedulerBelieved, format!("no node is tried for {}", pod.name)));
        trace.or_else(|| Some((Rule::Settles, self.work_left().or_else(|| self.derived_set_left())?))).or(untried)
    }
}
