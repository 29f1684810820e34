//! The DaemonSet pods that a new node will run.

use std::sync::Arc;

use crate::Snapshot;
use crate::model::*;

/// The DaemonSets that would put a pod on the node.
pub(super) fn admitted_by<'a>(
    node: &Node,
    snapshot: &'a Snapshot,
) -> impl Iterator<Item = (&'a ObjectKey, &'a Arc<Pod>)> {
    snapshot.daemon_sets.iter().filter(move |(key, template)| {
        let of_project = snapshot.namespace(&key.namespace).and_then(|namespace| namespace.node_selector.as_ref());
        // The cluster's default node selector shows only in the pods that admission has put it on.
        let added = snapshot.newest_daemon_pod(key).into_iter().flat_map(|pod| &pod.shape.placement.node_selector.0);
        let own = &template.shape.placement;
        let mut added = added.filter(|wanted| own.node_selector.0.iter().all(|known| known.key != wanted.key));
        own.admits(node)
            && of_project.is_none_or(|selector| selector.matches(&node.labels))
            && added.all(|wanted| wanted.matches(&node.labels))
    })
}

pub(super) fn of(node: &Node, snapshot: &Snapshot) -> Vec<Arc<Pod>> {
    admitted_by(node, snapshot).map(|(key, template)| as_admitted(template, snapshot.newest_daemon_pod(key))).collect()
}

/// Admission adds what a DaemonSet does not state: LimitRange defaults, sidecars and the priority.
fn as_admitted(template: &Arc<Pod>, newest: Option<&Arc<Pod>>) -> Arc<Pod> {
    let Some(real) = newest.map(|pod| &pod.shape) else { return template.clone() };
    if template.shape.requests.covers(&real.requests) && real.priority >= template.shape.priority {
        return template.clone();
    }
    let mut shape = Shape { priority: real.priority, ..Shape::clone(&template.shape) };
    shape.requests.raise_to(&real.requests);
    Arc::new(Pod { shape: Arc::new(shape), ..Pod::clone(template) })
}
