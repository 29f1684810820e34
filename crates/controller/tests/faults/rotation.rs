//! Drift and expiry: the edits that cause them, and rules 4 and 9 for their replacements.

use bellows_platform::manifest::text;
use serde_json::{Value, json};

use crate::api::Api;
use crate::derived::EDITION;
use crate::rules::Rule;
use crate::server::Call;
use crate::store::{AGE, Kind, MINUTE, Object, View};
use crate::world::World;

/// With it, only the machines of the start expire in a run, and within its first minutes.
pub const EXPIRY: &str = "expiry: {after: 10h, stagger: 0.5%}";
const AGE_AT_START: i64 = 596 * MINUTE;

fn edition(spec: &Value) -> [&str; 2] {
    [text(&spec["metadata"]["labels"][EDITION]), text(&spec["version"])]
}

impl World {
    pub fn backdate(&self, machine: &mut Value) {
        if self.setup.rotation.expiry && self.processes.is_empty() {
            machine["metadata"]["annotations"][AGE] = json!(AGE_AT_START.to_string());
        }
    }

    pub fn edit_a_template(&mut self) -> Option<()> {
        let name = self.any(Kind::Group, |set| set.name.len() == 1)?.name.clone();
        let (edition, api) = (json!(self.next_serial().to_string()), self.setup.api);
        self.note("administrator edits a template", format_args!("{name} to {edition}"));
        self.store.edit(Kind::Group, &name, |set| match api {
            Api::Machine => set["spec"]["template"]["spec"]["metadata"]["labels"][EDITION] = edition,
            _ => set["spec"]["template"]["spec"]["version"] = edition,
        });
        Some(())
    }

    fn has_drifted(&self, view: &View, machine: &Object) -> bool {
        let differs = |set: &Object| edition(&set.json["spec"]["template"]["spec"]) != edition(&machine.json["spec"]);
        self.setup.rotation.drift
            && self.setup.api != Api::ClusterDeployments
            && view.get(Kind::Group, &machine.owner).is_some_and(|set| differs(set))
    }

    fn is_outdated(&self, view: &View, machine: &Object) -> bool {
        machine.has(AGE) || self.has_drifted(view, machine)
    }

    /// Whether the caller may have seen a machine of the set that is to be replaced.
    pub fn may_have_outdated(&self, call: &Call, set: &str) -> bool {
        let is_current = |view: &View| view.owned(Kind::Machine, set).iter().all(|it| !self.is_outdated(view, it));
        (self.setup.rotation.drift || self.setup.rotation.expiry) && !self.always(call, is_current)
    }

    /// For an order that no pending pod needs. A group replaces one node at a time, and all nodes are of one size.
    pub fn judge_rotation_order(&mut self, call: &Call, added: usize, overdue: i64) {
        self.note("outdated node's replacement ordered", call);
        if added > 1 || self.always(call, |view| self.room_to_come_in(view, overdue, |set| set.name == call.name) > 0) {
            self.fail(Rule::PaidOnce, format!("{call} orders a second replacement"));
        }
    }

    /// As a full node is tainted. Returns the reason, unless it is not outdated.
    pub fn judge_rotation(&mut self, call: &Call, node: &Object) -> Option<&'static str> {
        let machine = self.store.history[Kind::Machine as usize].iter().rfind(|it| it.node == node.name)?.clone();
        if self.always(call, |view| !self.is_outdated(view, &machine)) {
            return None;
        }
        let has_replacement = |view: &View| {
            let is_ready = |other: &Object| view.get(Kind::Node, &other.node).is_some_and(|node| node.is_ready());
            // The machines of the start may not have expired yet.
            let serves =
                |other: &Object| other.name != machine.name && is_ready(other) && !self.has_drifted(view, other);
            view.owned(Kind::Machine, &machine.owner).iter().any(|other| serves(other))
        };
        let may_grow = |view: &View| {
            let wanted: usize = view.all(Kind::Group).map(|set| set.replicas()).sum();
            let paid = wanted + view.all(Kind::Node).filter(|node| !self.counts_toward_replicas(view, node)).count();
            self.room_under_maximum(view, &machine.owner) > 0 && paid < self.setup.most_nodes
        };
        if self.setup.consolidation.is_none() && self.always(call, |view| may_grow(view) && !has_replacement(view)) {
            self.fail(Rule::WorkloadKeepsWorking, format!("{call} before its replacement is Ready"));
        }
        Some(if self.has_drifted(&self.store.current, &machine) { "removal: drifted" } else { "removal: expired" })
    }

    fn counts_toward_replicas(&self, view: &View, node: &Object) -> bool {
        view.all(Kind::Machine)
            .any(|machine| machine.node == node.name && !machine.is_deleted_first() && !machine.deleting)
    }
}
