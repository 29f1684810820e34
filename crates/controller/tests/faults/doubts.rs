//! The room that an autoscaler cannot count on, because a removal of its own may or may not take effect.

use std::sync::Arc;

use crate::rules::is_closed;
use crate::server::Call;
use crate::store::{DELETION_TAINT, Kind, Object, SECOND, mark};
use crate::world::World;

/// How long a write without a clear answer may still land, and is then looked for in the watch.
const DOUBT: i64 = 23 * SECOND;

impl World {
    /// As any request of an action is sent, which will take `took`. A taint begins with a read, and so does its undoing.
    pub fn note_doubt(&mut self, call: &Call, took: i64) {
        let (now, doubts) = (self.store.now(), &mut self.processes[call.process].doubts);
        // So does a shrink, which is for machines that are closed or given up.
        let view = &self.store.current;
        let may_go = |machine: &&Arc<Object>| view.get(Kind::Node, &machine.node).is_none_or(|node| !node.is_open());
        for machine in view.all(Kind::Machine).filter(|machine| took > SECOND && !machine.deleting).filter(may_go) {
            let until = doubts.entry((Kind::Machine, machine.name.clone())).or_default();
            *until = (now + took + 2 * SECOND).max(*until);
        }
        let Some(key) = call.kind.map(|kind| (kind, call.name.clone())) else { return };
        let known = doubts.get(&key).copied().filter(|until| now < *until);
        if is_closed(&call.body) || (key.0 == Kind::Machine && mark(&call.body).is_some()) {
            doubts.insert(key, now + took + DOUBT);
        } else if key.0 == Kind::Node && !key.1.is_empty() && (took > SECOND || known.is_some()) {
            doubts.insert(key, (now + took + 2 * SECOND).max(known.unwrap_or(0)));
        }
    }

    /// A node whose taint may yet land is no room to count on, nor is what comes of a machine that is being withdrawn.
    pub fn nodes_in_doubt(&self, call: &Call) -> usize {
        let is_in_doubt = |kind, name: &str| {
            let view = &self.store.current;
            let is_open = |node| view.get(Kind::Node, node).map(|node| node.is_open());
            match kind {
                Kind::Node => is_open(name) != Some(false),
                _ => {
                    view.get(kind, name).is_none_or(|machine| machine.deleting || is_open(&machine.node) == Some(true))
                }
            }
        };
        let doubts = self.processes[call.process].doubts.iter();
        doubts.filter(|((kind, name), until)| **until > call.decided && is_in_doubt(*kind, name)).count()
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
