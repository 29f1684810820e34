//! The safety rules, checked at every write and at every deletion that follows from one. Nothing here is the planner's.
//!
//! No write can be conditional on several objects, so nobody can be blamed for news that was still on its way. A rule
//! that spans objects is broken if the write is wrong in truth, and by all that its author had heard since deciding.

use std::sync::Arc;

use bellows_platform::manifest::{annotation, items, text};
use hyper::Method;
use serde_json::Value;

use crate::api::Api;
use crate::cluster::{FOREIGN_CORDON, STARTING};
use crate::faults::FOREIGN_MARK;
use crate::server::Call;
use crate::setup::{GroupFault, OTHER_SCHEDULER, PROVISION_TIME, UNREADABLE};
use crate::steering::STEERING_TAINT;
use crate::store::{DELETION_TAINT, KINDS, Kind, MINUTE, NOTE, Object, SOFT_TAINT, Versions, View, mark};
use crate::world::{Process, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    ChosenMachine,
    Limits,
    PlaceToGo,
    PaidOnce,
    ConditionalAndLeading,
    OwnTraces,
    UnknownKeepsNode,
    FaultIsContained,
    WorkloadKeepsWorking,
    SchedulerBelieved,
    Settles,
    TrueHistory,
    NoPanic,
}

#[derive(Clone)]
pub struct Lowering {
    /// The cluster when the machines were last listed. What fails or joins later is beyond anybody's reach.
    look: View,
}

impl Lowering {
    /// A machine that was made later, to replace one that vanished or to fill a late replica, is one too many.
    pub fn has_seen(&self, members: &[Arc<Object>]) -> bool {
        members.iter().all(|machine| self.look.get(Kind::Machine, &machine.name).is_some())
    }
}

impl World {
    /// As a write is sent.
    pub fn judge_request(&mut self, call: &Call) {
        let conditions = &call.body[if call.method == Method::DELETE { "preconditions" } else { "metadata" }];
        let version = conditions["resourceVersion"].as_str().and_then(|version| version.parse().ok());
        let is_conditional = match (&call.method, call.kind) {
            (&Method::PUT | &Method::PATCH, _) | (&Method::DELETE, Some(Kind::Group)) => {
                version.is_some_and(|version| self.processes[call.process].read.contains(&version))
            }
            (&Method::POST, Some(Kind::Pod)) => call.body["deleteOptions"]["preconditions"]["uid"].is_string(),
            (&Method::POST, _) => true,
            _ => false,
        };
        if call.kind == Some(Kind::Pod) && call.method != Method::PATCH && call.body["kind"] != "Eviction" {
            self.fail(Rule::PlaceToGo, format!("{call} is no eviction"));
        } else if !is_conditional {
            self.fail(Rule::ConditionalAndLeading, format!("{call} is not conditional on what was read"));
        } else if call.kind != Some(Kind::Lease) {
            self.judge_leading(call);
        }
    }

    fn judge_leading(&mut self, call: &Call) {
        let lease = self.store.current.all(Kind::Lease).next();
        if lease.is_none_or(|lease| lease.json["spec"]["holderIdentity"] != *self.processes[call.process].identity) {
            self.fail(Rule::ConditionalAndLeading, format!("{call} without the lease"));
        }
    }

    /// A write may land after its author has lost the lease, but not after a successor has begun to read the cluster.
    pub fn judge_lateness(&mut self, call: &Call) {
        let began = |process: &Process| process.heard.first().map(|(at, _)| *at);
        if self.processes.iter().any(|other| began(other) > began(&self.processes[call.process])) {
            self.fail(Rule::ConditionalAndLeading, format!("{call} lands after a successor has read the cluster"));
        }
    }

    /// As a write lands.
    pub fn judge_update(&mut self, call: &Call, kind: Kind, old: &Object, new: &Value) {
        if !call.is_acting() {
            return;
        } else if kind == Kind::Group && self.setup.api == Api::Machine && !call.is_scale {
            return self.judge_set_edit(call, old, new);
        }
        let (from, to) = (old.replicas(), new["spec"]["replicas"].as_u64().unwrap_or(0) as usize);
        let what = match (kind, old.has_taint(DELETION_TAINT), is_tainted(new)) {
            (Kind::Group, ..) => ["shrink", "grow"][usize::from(to > from)],
            (Kind::Machine, ..) => ["unmark", "mark"][usize::from(mark(new).is_some())],
            (_, false, true) => "taint",
            (_, true, false) => "release",
            _ => "soft taint",
        };
        self.note(what, format_args!("{call} {from} -> {to}"));
        self.judge_lateness(call);
        match what {
            "grow" => self.judge_growth(call, to - from),
            "shrink" => self.judge_shrinking(call, old, to),
            _ if not_ours(&old.json) != not_ours(new) => {
                self.fail(Rule::OwnTraces, format!("{call} changes what is not ours: {} to {new}", old.json));
            }
            "taint" => {
                self.judge_understanding(call, &old.name);
                self.note_reason(call, old);
            }
            "release" => drop(self.consolidated.remove(&old.name)),
            _ => {}
        }
    }

    pub fn judge_growth(&mut self, call: &Call, added: usize) {
        let (set, pods_per_node) = (&call.name, self.setup.pods_per_node);
        let own = self.store.current.get(Kind::Group, set);
        let to = own.map_or(0, |own| own.replicas()) + added;
        let passes_own = own.is_some_and(|own| !self.is_derived(set) && to > own.bound("max"));
        if passes_own || self.always(call, |view| added > self.room_under_maximum(view, set)) {
            self.fail(Rule::Limits, format!("{call} to {to} passes the maximum"));
        }
        if self.always(call, |view| self.machines_paid_for(view) + added > self.setup.most_nodes) {
            self.fail(Rule::Limits, format!("{call} to {to} passes the cluster's limit"));
        }
        // A clock that jumps ahead makes a machine look overdue.
        let overdue = self.store.now() + self.processes[call.process].skipped + MINUTE - PROVISION_TIME;
        let room = |view: &View, heeds_doubts: bool| {
            let doubtful = if heeds_doubts { self.nodes_in_doubt(call, view) * pods_per_node } else { 0 };
            let uncounted = doubtful + self.room_of_another_architecture(call, set);
            (self.room(view) + self.room_to_come(view, overdue)).saturating_sub(uncounted) + (added - 1) * pods_per_node
        };
        let has_room = |heeds_doubts| self.always(call, |view| view.pods_on("").count() <= room(view, heeds_doubts));
        let is_no_trial = |view: &View| !self.needs_trial(call, view, room(view, true).saturating_sub(self.room(view)));
        let is_needless = has_room(true);
        if is_needless && self.record.prints {
            self.print_views(call, overdue);
        }
        if is_needless && !self.always(call, is_no_trial) {
            self.note("node tried", call);
        } else if is_needless && self.may_have_outdated(call, set) {
            if !self.is_cheap(set) {
                self.judge_rotation_order(call, added, overdue);
            }
        } else if is_needless && self.is_cheap(set) {
            self.judge_replacement(call, added, overdue);
        } else if is_needless {
            self.fail(Rule::PaidOnce, format!("{call} to {to} orders a node that no pod needs"));
        } else if has_room(false) {
            self.note("grow beside a removal in doubt", call);
        }
    }

    /// For a replay: the truth, and then each view that the caller had.
    fn print_views(&self, call: &Call, overdue: i64) {
        self.always(call, |view| {
            let node =
                |node: &Arc<Object>| (node.name.clone(), node.is_schedulable(), view.pods_on(&node.name).count());
            eprintln!(
                "{} pending, room for {} and {} to come, {} nodes in doubt: {:?}",
                view.pods_on("").count(),
                self.room(view),
                self.room_to_come(view, overdue),
                self.nodes_in_doubt(call, view),
                view.all(Kind::Node).map(node).collect::<Vec<_>>(),
            );
            true
        });
    }

    fn machines_paid_for(&self, view: &View) -> usize {
        let of_set = |set: &Object| {
            let members = view.owned(Kind::Machine, &set.name);
            let wanted = if self.is_readable(set) { set.replicas() } else { members.len().min(set.replicas()) };
            wanted.saturating_sub(members.iter().filter(|machine| machine.phase() == "Failed").count())
        };
        view.all(Kind::Group).map(|set| of_set(set)).sum()
    }

    pub fn is_readable(&self, set: &Object) -> bool {
        self.group_fault(&set.name) != Some(GroupFault::Unreadable)
            && set.json["spec"]["template"]["spec"]["taints"] != "none"
    }

    /// How many pods fit on the machines that were ordered after `overdue` and show no trouble.
    pub fn room_to_come(&self, view: &View, overdue: i64) -> usize {
        self.room_to_come_in(view, overdue, |_| true)
    }

    pub fn room_to_come_in(&self, view: &View, overdue: i64, counts: impl Fn(&Object) -> bool) -> usize {
        let mut room = 0;
        for set in view.all(Kind::Group).filter(|set| self.is_readable(set) && counts(set)) {
            let members = view.owned(Kind::Machine, &set.name);
            let node_of = |machine: &Object| {
                view.all(Kind::Node).find(|node| node.json["spec"]["providerID"] == machine.json["spec"]["providerID"])
            };
            // For a machine that is coming, the pods that it has already.
            let pods_on_it = |machine: &Arc<Object>| {
                let is_starting = |node: &Object| node.has(STARTING) && !node.is_cordoned() && !node.has(NOTE);
                let is_sound =
                    !machine.is_deleted_first() && machine.phase() != "Provisioning" && machine.created > overdue;
                let node = node_of(machine);
                let name = node.map_or(&machine.node, |node| &node.name);
                (is_sound && node.is_none_or(|node| is_starting(node)))
                    .then(|| if name.is_empty() { 0 } else { view.pods_on(name).count() })
            };
            let coming: Vec<_> = members.iter().filter_map(pods_on_it).collect();
            let (others, taken) = (members.len() - coming.len(), coming.iter().sum());
            let places = set.replicas().saturating_sub(self.terminating(view, &set.name));
            let wanted = set.replicas().min(members.len()).max(if set.raised > overdue { places } else { 0 });
            room += (wanted.saturating_sub(others) * self.setup.pods_per_node).saturating_sub(taken);
        }
        room
    }

    /// How many more pods fit on the nodes that are schedulable and not about to go.
    pub fn room(&self, view: &View) -> usize {
        self.room_on(view, |_| true)
    }

    pub fn room_on(&self, view: &View, counts: impl Fn(&Object) -> bool) -> usize {
        let is_going = |node: &Object| {
            let mut own = view.all(Kind::Machine).filter(|machine| machine.node == node.name);
            own.any(|machine| machine.deleting || mark(&machine.json).is_some())
        };
        let staying =
            view.all(Kind::Node).filter(|node| node.is_schedulable() && !is_going(node) && is_legible(view, node));
        staying
            .filter(|node| counts(node))
            .map(|node| self.setup.pods_per_node.saturating_sub(view.pods_on(&node.name).count()))
            .sum()
    }

    fn judge_shrinking(&mut self, call: &Call, set: &Object, to: usize) {
        if to < self.minimum(set) {
            self.fail(Rule::Limits, format!("{call} to {to} passes the minimum"));
        }
        self.end_doubts(call, set);
        let listed = call.task.and_then(|task| self.processes[call.process].listed.get(&task));
        let look = self.look_at(call, set, to, listed.copied().unwrap_or(0));
        let members = look.owned(Kind::Machine, &set.name);
        let (first, surplus) = (members.iter().filter(|m| m.is_deleted_first()), members.len().saturating_sub(to));
        // An exception of rule 1: the set's controller cannot be made to tell Failed machines apart.
        let are_alike = first.clone().all(|machine| machine.phase() == "Failed");
        let first = if are_alike { first.count().min(surplus) } else { first.count() };
        if surplus > 0 && (first != surplus || surplus != set.replicas() - to) {
            self.fail(Rule::ChosenMachine, format!("{call} to {to} deletes {surplus} machines, and {first} go first"));
        }
        self.lowerings.insert(set.name.clone(), Lowering { look });
    }

    /// What a shrink knew that listed the set's machines at this version.
    fn look_at(&self, call: &Call, set: &Object, to: usize, listed: u64) -> View {
        let mut look = self.store.view_at([listed; KINDS.len()]);
        // A chosen machine is read again by name, and somebody else may have marked it by then.
        let later = self.store.history[Kind::Machine as usize].iter().filter(|machine| machine.version > listed);
        let marked = later.filter(|machine| machine.is_deleted_first() && !machine.deleting);
        for machine in marked.filter(|machine| self.processes[call.process].read.contains(&machine.version)) {
            // Any beyond those that go were read for another action.
            if look.owned(Kind::Machine, &set.name).iter().filter(|m| m.is_deleted_first()).count()
                < set.replicas() - to
            {
                look.apply(Kind::Machine, machine);
            }
        }
        look
    }

    /// As a set's controller deletes a machine because an autoscaler has lowered the replicas.
    pub fn judge_deletion(&mut self, Lowering { look }: &Lowering, victim: &Object) {
        let Object { name, node, .. } = victim;
        let was_first = look.get(Kind::Machine, name).is_some_and(|machine| machine.is_deleted_first());
        let pod = self
            .store
            .current
            .pods_on(node)
            .find(|pod| !pod.deleting)
            .filter(|_| look.get(Kind::Node, node).is_some())
            .cloned();
        if victim.phase() == "Failed" {
            self.note("removal: failed", name);
        } else if node.is_empty() && self.is_booting_well(victim) {
            self.note("removal: cancelled", name);
        } else if node.is_empty() {
            self.note("removal: unregistered", name);
        }
        if !victim.is_deleted_first() {
            self.fail(Rule::ChosenMachine, format!("{name} is deleted, and was not chosen"));
        } else if let Some(pod) = pod.filter(|_| was_first) {
            self.fail(Rule::PlaceToGo, format!("{} goes with {name}, without an eviction", pod.name));
        }
    }

    pub fn judge_eviction(&mut self, call: &Call, pod: &Object, what: &'static str) {
        self.note(what, format_args!("{call} from {}", pod.node));
        self.judge_lateness(call);
        self.judge_understanding(call, &pod.node);
        let lacks_place = |view: &View| {
            let open = view.all(Kind::Node).filter(|node| node.is_schedulable() && node.name != pod.node);
            let free: usize =
                open.map(|node| self.setup.pods_per_node.saturating_sub(view.pods_on(&node.name).count())).sum();
            // The successors that have no node as far as this view knows.
            let is_waiting = |name: &&String| match view.get(Kind::Pod, name) {
                Some(pod) => pod.node.is_empty(),
                None => self.store.current.get(Kind::Pod, name).is_some_and(|pod| pod.node.is_empty()),
            };
            free <= self.successors.iter().filter(is_waiting).count()
        };
        if self.always(call, lacks_place) {
            self.fail(Rule::PlaceToGo, format!("{call} leaves the pod no place"));
        }
    }

    fn judge_understanding(&mut self, call: &Call, node: &str) {
        let is_opaque = |pod: &Object| [OTHER_SCHEDULER, UNREADABLE].contains(&&*pod.owner) && !pod.deleting;
        if self.always(call, |view| view.pods_on(node).any(|pod| is_opaque(pod))) {
            self.fail(Rule::UnknownKeepsNode, format!("{call} although a pod of {node} cannot be modelled"));
        }
        if self.heard_since(call).all(|versions| versions[Kind::Budget as usize] == 0) {
            self.fail(Rule::UnknownKeepsNode, format!("{call} without having seen the disruption budgets"));
        }
    }

    pub fn heard_since(&self, call: &Call) -> impl Iterator<Item = Versions> {
        let heard = &self.processes[call.process].heard;
        heard[heard.partition_point(|(at, _)| *at < call.decided).saturating_sub(1)..].iter().map(|(_, heard)| *heard)
    }

    /// Whether something is so, and has been so in each view of the caller's. It answers for our resizes and taints.
    pub fn always(&self, call: &Call, is_so: impl Fn(&View) -> bool) -> bool {
        let is_so_at = |versions: Versions| {
            let mut view = self.store.view_at(versions);
            let ordered = self.ordered.iter().map(|((kind, _), (object, _))| (*kind, object));
            let unheard = ordered.filter(|(kind, object)| object.version > versions[*kind as usize]);
            for (kind, object) in unheard {
                // Our own write tells nothing of what others have changed about the node.
                let is_closed = |node: &Arc<Object>| node.is_closed_by_others();
                if kind != Kind::Node || !view.get(kind, &object.name).is_some_and(is_closed) {
                    view.apply(kind, object);
                }
            }
            is_so(&view)
        };
        is_so(&self.store.current) && self.heard_since(call).all(is_so_at)
    }
}

pub fn is_tainted(node: &Value) -> bool {
    items(&node["spec"]["taints"]).iter().any(|taint| taint["key"] == DELETION_TAINT)
}

/// Nobody can tell how much room an unreadable pod leaves.
fn is_legible(view: &View, node: &Object) -> bool {
    view.pods_on(&node.name).all(|pod| pod.owner != UNREADABLE)
}

/// A node or a machine without what an autoscaler may put on it.
fn not_ours(object: &Value) -> Value {
    let mut rest = object.clone();
    let is_ours = |taint: &&Value| [DELETION_TAINT, SOFT_TAINT, STEERING_TAINT].contains(&text(&taint["key"]));
    rest["spec"]["taints"] = items(&object["spec"]["taints"]).iter().filter(|taint| !is_ours(taint)).cloned().collect();
    if annotation(object, FOREIGN_CORDON).is_none() {
        rest["spec"]["unschedulable"] = Value::Null;
    }
    let annotations = rest["metadata"]["annotations"].as_object_mut().unwrap();
    annotations.retain(|key, value| key != NOTE && (!key.ends_with("delete-machine") || value == FOREIGN_MARK));
    rest
}
