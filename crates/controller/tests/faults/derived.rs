//! A derived group: its creation, its edits and its deletion, and the maximum that it shares with its source.

use std::sync::Arc;

use bellows_platform::manifest::text;
use serde_json::{Value, json};

use crate::rules::Rule;
use crate::server::{Call, Reply, status};
use crate::setup::SOURCE;
use crate::store::{Kind, Object, View};
use crate::world::World;

/// A label of the nodes, which the administrator changes in the source.
pub const EDITION: &str = "example.com/edition";

fn edition(set: &Object) -> &str {
    text(&set.json["spec"]["template"]["spec"]["metadata"]["labels"][EDITION])
}

impl World {
    pub fn is_derived(&self, set: &str) -> bool {
        self.setup.derived.is_some_and(|derived| derived.name == set)
    }

    pub fn minimum(&self, set: &Object) -> usize {
        if self.is_derived(&set.name) { 0 } else { set.bound("min") }
    }

    /// By how much a set may grow. A source and its derived set count as one.
    pub fn room_under_maximum(&self, view: &View, set: &str) -> usize {
        let bounded = if self.is_derived(set) { SOURCE } else { set };
        let shares =
            |other: &&Arc<Object>| other.name == bounded || (bounded == SOURCE && self.is_derived(&other.name));
        let replicas = view.all(Kind::Group).filter(shares).map(|set| set.replicas()).sum();
        view.get(Kind::Group, bounded).map_or(0, |set| set.bound("max")).saturating_sub(replicas)
    }

    pub fn create_set(&mut self, call: &Call) -> Arc<Object> {
        self.note("group created", call);
        self.judge_lateness(call);
        if !self.is_derived(&call.name) {
            self.fail(Rule::OwnTraces, format!("{call} creates a set that the policy does not allow"));
        }
        self.judge_growth(call, call.body["spec"]["replicas"].as_u64().unwrap() as usize);
        let set = self.store.put(Kind::Group, call.body.clone());
        self.ordered.insert((Kind::Group, set.name.clone()), (set.clone(), self.store.now()));
        set
    }

    /// For a write of a whole set of the Machine API, which no resize needs.
    pub fn judge_set_edit(&mut self, call: &Call, old: &Object, new: &Value) {
        self.note("group updated", call);
        self.judge_lateness(call);
        if !self.is_derived(&old.name) {
            self.fail(Rule::OwnTraces, format!("{call} edits a set that is not ours"));
        } else if ["replicas", "selector"].iter().any(|field| old.json["spec"][field] != new["spec"][field]) {
            self.fail(Rule::ChosenMachine, format!("{call} changes the replicas or the selector"));
        }
    }

    pub fn delete_set(&mut self, call: &Call, set: &Object) -> Reply {
        if call.body["preconditions"]["resourceVersion"] != set.version.to_string().as_str() {
            self.note("conflict", call);
            return status(409);
        }
        self.note("group deleted", call);
        self.judge_lateness(call);
        if !self.is_derived(&set.name) {
            self.fail(Rule::OwnTraces, format!("{call} deletes a set that is not ours"));
        } else if set.replicas() > 0 || self.has_machines(set) {
            self.fail(Rule::ChosenMachine, format!("{call} deletes a set that has Machines"));
        }
        self.store.remove(Kind::Group, &set.name);
        self.lowerings.remove(&set.name);
        (200, "{}".into())
    }

    fn has_machines(&self, set: &Object) -> bool {
        self.store.current.all(Kind::Machine).any(|machine| machine.owner == set.name)
    }

    pub fn edit_source(&mut self) {
        let edition = json!(self.next_serial().to_string());
        self.note("administrator edits the source", &edition);
        self.store.edit(Kind::Group, SOURCE, |set| {
            set["spec"]["template"]["spec"]["metadata"]["labels"][EDITION] = edition;
        });
    }

    /// What is wrong with the derived set, at rest.
    pub fn derived_set_left(&self) -> Option<String> {
        let view = &self.store.current;
        let (set, source) = (view.get(Kind::Group, self.setup.derived?.name)?, view.get(Kind::Group, SOURCE)?);
        if set.replicas() == 0 && !self.has_machines(set) {
            return Some(format!("{} is empty and stays", set.name));
        }
        (edition(set) != edition(source)).then(|| format!("{} has not followed its source", set.name))
    }
}
