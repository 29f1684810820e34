//! The exceptions of rule 4: the room that an autoscaler cannot count on, because a removal of its own may or may not take effect.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cluster::STARTING;
use crate::rules::is_tainted;
use crate::server::Call;
use crate::store::{DELETION_TAINT, Kind, MINUTE, Object, SECOND, View, mark};
use crate::world::World;

/// How long a write without a clear answer may still land, and is then looked for in the watch.
const DOUBT: i64 = 23 * SECOND;
/// How long the reply to any request may take to change a decision.
const ECHO: i64 = 2 * SECOND;
/// The shortest time from one pass to the next.
const NEXT_PASS: i64 = SECOND / 10;

type Key = (Kind, String);

impl World {
    /// As any request of an action is sent, which will take `took`.
    pub fn note_doubt(&mut self, call: &Call, took: i64) {
        let (now, is_slow) = (self.store.now(), took > SECOND);
        let shrunk = if is_slow { self.machines_that_may_go(call) } else { Vec::new() };
        let doubts = &mut self.processes[call.process].doubts;
        let named = call.kind.map(|kind| (kind, call.name.clone())).filter(|(_, name)| !name.is_empty());
        let removes = is_tainted(&call.body) || (call.kind == Some(Kind::Machine) && mark(&call.body).is_some());
        // A taint begins with a read, and so does its undoing.
        let is_reread = |key: &Key| key.0 == Kind::Node && (is_slow || doubts.get(key).is_some_and(|end| now < *end));
        let named = named.filter(|key| removes || is_reread(key)).map(|key| (key, if removes { DOUBT } else { ECHO }));
        for (key, span) in shrunk.into_iter().map(|key| (key, ECHO)).chain(named) {
            let until = doubts.entry(key).or_default();
            *until = (now + took + span).max(*until);
        }
    }

    /// If the request is part of a shrink, that is for these: the unschedulable or nodeless machines of the group concerned.
    fn machines_that_may_go(&self, call: &Call) -> Vec<Key> {
        let (view, subject) = (&self.store.current, call.selected().unwrap_or(&call.name));
        let known = self.store.history[Kind::Machine as usize].iter();
        let is_concerned = |machine: &&Arc<Object>| match call.kind {
            // The list names no group.
            Some(Kind::OwnedSet) => true,
            _ => [&machine.owner, &machine.name, &machine.node].iter().any(|name| *name == subject),
        };
        let groups: BTreeSet<_> = known.filter(is_concerned).map(|machine| &machine.owner).collect();
        let members = groups.into_iter().flat_map(|group| view.owned(Kind::Machine, group));
        let may_go =
            |machine: &Arc<Object>| view.get(Kind::Node, &machine.node).is_none_or(|node| !node.is_schedulable());
        members.filter(may_go).map(|machine| (Kind::Machine, machine.name.clone())).collect()
    }

    /// A node whose taint may yet land is no room to count on, nor is what comes of a machine that is being withdrawn.
    pub fn nodes_in_doubt(&self, call: &Call, view: &View) -> usize {
        let is_schedulable = |node: &str| view.get(Kind::Node, node).map(|node| node.is_schedulable());
        // A machine goes by the name of its node, so that the two count once.
        let doubted = |(kind, name): &Key| match (kind, view.get(Kind::Machine, name)) {
            (Kind::Node, _) => (is_schedulable(name) != Some(false)).then(|| name.clone()),
            (_, Some(machine)) if is_schedulable(&machine.node) == Some(true) => Some(machine.node.clone()),
            (_, machine) => machine.is_none_or(|machine| machine.deleting).then(|| name.clone()),
        };
        let doubts = self.processes[call.process].doubts.iter().filter(|(_, until)| **until > call.decided);
        let doubted = doubts.filter_map(|(key, _)| doubted(key));
        doubted.chain(self.unawaited_releases(call)).collect::<BTreeSet<_>>().len()
    }

    /// The nodes that were given back, and that a scale-up need not have waited for.
    fn unawaited_releases(&self, call: &Call) -> impl Iterator<Item = String> {
        let process = &self.processes[call.process];
        let heard = self.heard_since(call).next().map_or(0, |versions| versions[Kind::Node as usize]);
        let has_jumped = process.last_jump.is_some_and(|at| call.decided - at < MINUTE);
        let is_unawaited = move |node: &Object, at: i64| {
            // A scale-up that is on its way is not called back for a release of a later pass.
            let is_later = at >= call.decided + NEXT_PASS
                && self.store.current.get(Kind::Node, &node.name).is_some_and(|node| node.is_schedulable());
            // A starting node is not waited for, and a clock's jump ends the wait.
            is_later || (node.version > heard && (node.has(STARTING) || (has_jumped && node.is_schedulable())))
        };
        let nodes = self.ordered.iter().filter(|((kind, _), _)| *kind == Kind::Node).map(|(_, write)| write);
        let released = nodes.filter(|(node, _)| !node.has_taint(DELETION_TAINT));
        released.filter(move |(node, at)| is_unawaited(node, *at)).map(|(node, _)| node.name.clone())
    }

    /// As a shrink of the set lands.
    pub fn end_doubts(&mut self, call: &Call, set: &Object) {
        let (view, doubts) = (&self.store.current, &mut self.processes[call.process].doubts);
        for machine in view.owned(Kind::Machine, &set.name) {
            doubts.remove(&(Kind::Machine, machine.name.clone()));
            if view.get(Kind::Node, &machine.node).is_some_and(|node| node.has_taint(DELETION_TAINT)) {
                doubts.remove(&(Kind::Node, machine.node.clone()));
            }
        }
    }
}
