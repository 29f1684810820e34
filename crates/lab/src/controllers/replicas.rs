//! Keeping a group at its replica count, whichever API it belongs to.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bellows_platform::manifest::{name, namespace, text};
use bellows_platform::{Behaviour, deletion_order, new_machine};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api_kind::MachineApiKind;
use super::conditions::{self, readiness};
use super::engine::{Kind, ORPHAN, Step, controller_of, is_deleting, uid};

/// The rest follow in the next step, which can see that the replicas were lowered meanwhile.
const CREATIONS_PER_STEP: usize = 100;

/// `spec.replicas`.
pub fn wanted(group: &Value) -> usize {
    group["spec"]["replicas"].as_u64().map_or(1, |replicas| replicas as usize)
}

/// A set's selector, which must select the Machines that the set makes.
pub fn selector(set: &Value) -> Result<Selector> {
    let selector = LabelSelector::deserialize(&set["spec"]["selector"]).context("spec.selector is missing or bad")?;
    let selector = Selector::try_from(selector).context("spec.selector is bad")?;
    ensure!(!selector.selects_all(), "spec.selector is empty; it must select the labels of spec.template");
    ensure!(selects(&selector, &set["spec"]["template"]), "spec.selector does not match the labels of spec.template");
    Ok(selector)
}

/// The Machines that count towards a set's replicas, Failed ones included. Matching orphans are adopted.
pub fn members<'a>(step: &mut Step<'a>, kind: Kind, set: &Value, selector: &Selector) -> Vec<&'a Value> {
    let candidates = step.world.related(kind, uid(set)).chain(step.world.related(kind, ORPHAN));
    let is_member = |m: &&Value| namespace(m) == namespace(set) && !is_deleting(m) && selects(selector, m);
    let members: Vec<&Value> = candidates.filter(is_member).collect();
    for orphan in members.iter().filter(|machine| controller_of(machine).is_null()) {
        let mut adopted = (*orphan).clone();
        adopted["metadata"]["ownerReferences"] = new_machine(set, "")["metadata"]["ownerReferences"].take();
        step.update(kind, orphan, &adopted);
    }
    members
}

/// Creates or deletes Machines until there are as many as the group wants.
pub fn converge(step: &mut Step, api: &dyn MachineApiKind, group: &Value, members: &[&Value], delete_policy: &str) {
    let (kind, wanted) = (api.machine_kind(), wanted(group));
    if members.len() > wanted {
        // A delete annotation is written just before the replicas, but comes through another watch and may be behind.
        if step.once(format!("list for generation {}", group["metadata"]["generation"])) {
            return step.refresh(kind, namespace(group));
        }
        for index in deletion_order(members, delete_policy).into_iter().take(members.len() - wanted) {
            step.delete(kind, members[index]);
        }
    } else if let Err(error) = Behaviour::of(group) {
        // New Machines would copy the bad value and keep it.
        step.warn("ReconcileError", &error.to_string());
    } else {
        // A Cluster API set replaces a Machine only once it is gone.
        let is_set = group["kind"] == "MachineSet" && kind == Kind::CapiMachine;
        let terminating = step.world.related(kind, uid(group)).filter(|machine| is_set && is_deleting(machine)).count();
        for _ in (members.len() + terminating..wanted).take(CREATIONS_PER_STEP) {
            let mut machine = new_machine(group, &format!("{}-{}", name(group), step.name_suffix()));
            machine["metadata"]["finalizers"] = json!([api.finalizer()]);
            step.create(kind, machine);
        }
    }
}

/// The counts that every kind of group reports.
pub fn status(step: &mut Step, group: &Value, members: &[&Value]) -> Value {
    let min_ready = ["/spec/minReadySeconds", "/spec/template/spec/minReadySeconds"];
    let min_ready = Duration::from_secs(min_ready.iter().find_map(|path| group.pointer(path)?.as_u64()).unwrap_or(0));
    let nodes = members.iter().filter_map(|machine| step.world.node_of(machine));
    let ready: Vec<&Value> = nodes.filter(|node| readiness(node) == "True").collect();
    let is_available = |node: &&&Value| {
        let since = text(&conditions::find(node, "Ready")["lastTransitionTime"]);
        min_ready.is_zero() || step.has_waited(&format!("{} ready since {since}", name(node)), min_ready)
    };
    json!({
        "replicas": members.len(),
        "readyReplicas": ready.len(),
        "availableReplicas": ready.iter().filter(is_available).count(),
        "observedGeneration": group["metadata"]["generation"],
    })
}

fn selects(selector: &Selector, object: &Value) -> bool {
    selector.matches(&Deserialize::deserialize(&object["metadata"]["labels"]).unwrap_or_default())
}
