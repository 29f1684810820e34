//! Rule 10: a pod that the scheduler keeps refusing beside free room gets one new node to try.

use std::sync::Arc;

use crate::server::Call;
use crate::setup::REFUSED;
use crate::store::{Kind, MINUTE, Object, SECOND, View};
use crate::world::World;

const PATIENCE: i64 = 2 * MINUTE;

/// A pending pod is written once more after its creation, as it is refused.
fn refused(view: &View) -> impl Iterator<Item = &Arc<Object>> {
    view.pods_on("").filter(|pod| pod.owner == REFUSED && !pod.json["status"]["conditions"].is_null())
}

impl World {
    /// Whether such a pod is due a node, given the room for pods that is on its way.
    pub fn needs_trial(&self, call: &Call, view: &View, coming: usize) -> bool {
        refused(view).any(|pod| self.is_due_a_node(pod, call, view, coming))
    }

    fn is_due_a_node(&self, pod: &Object, call: &Call, view: &View, coming: usize) -> bool {
        let others = view.pods_on("").filter(|pod| pod.owner != REFUSED).count();
        // Times are stored to the second.
        let is_newer = |node: &Object| node.created > pod.written + SECOND;
        let is_in_a_group = |node: &Object| {
            let machine = view.all(Kind::Machine).find(|machine| machine.node == node.name);
            machine.and_then(|machine| view.get(Kind::Group, &machine.owner)).is_some_and(|set| self.is_readable(set))
        };
        let room_on_newer = self.room_on(view, |node| is_newer(node) && is_in_a_group(node));
        self.store.now() + self.processes[call.process].skipped >= pod.written + PATIENCE
            && room_on_newer <= others
            && coming <= others.saturating_sub(self.room(view))
    }

    /// Such a pod for which no node has ever come.
    pub fn untried_pod(&self) -> Option<&Arc<Object>> {
        let nodes = &self.store.history[Kind::Node as usize];
        refused(&self.store.current)
            .min_by_key(|pod| pod.written)
            .filter(|pod| nodes.iter().all(|node| node.created <= pod.written))
    }
}
