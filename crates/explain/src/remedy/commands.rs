//! Changes as commands, for the place where this cluster keeps each thing.

use bellows_core::model::*;
use bellows_ingest::dump::{ArgumentsOrigin, Managed};
use serde_json::{Value, json};

use super::settings::{Setting, rosa_gpu_limit};
use super::{Change, pool_of};
use crate::owner::Owner;
use crate::words::{gather, list};
use crate::{Case, shell};

const AUTOSCALER: &str = "cluster-autoscaler.kubernetes.io";

#[derive(Default)]
pub struct Script {
    pub commands: Vec<String>,
    pub notes: Vec<String>,
}

struct Writer<'a> {
    case: &'a Case,
    script: Script,
}

pub fn script(case: &Case, changes: &[Change]) -> Script {
    let mut writer = Writer { case, script: Script::default() };
    for change in changes {
        match change {
            Change::Request { owner, .. } => writer.set_requests(owner, changes),
            _ => writer.edit(change),
        }
    }
    let settings: Vec<_> = changes.iter().filter_map(|change| Setting::of(change, case)).collect();
    if !settings.is_empty() {
        writer.set(&settings);
    }
    writer.script
}

fn merge(target: &mut Value, patch: &Value) {
    match patch.as_object() {
        Some(fields) => fields.iter().for_each(|(name, field)| merge(&mut target[name], field)),
        None => *target = patch.clone(),
    }
}

fn api_group(id: &ObjectId) -> &'static str {
    if id.kind.is_cluster_api() { "cluster.x-k8s.io" } else { "machine.openshift.io" }
}

/// With its API group, since both machine APIs have MachineSets.
fn resource_of(id: &ObjectId) -> String {
    format!("{}.{}", id.kind.name(), api_group(id))
}

fn pairs<'a>(labels: impl Iterator<Item = (&'a Str, &'a Str)>) -> String {
    labels.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(",")
}

impl Writer<'_> {
    fn note(&mut self, note: impl Into<String>) {
        let note = note.into();
        if !self.script.notes.contains(&note) {
            self.script.notes.push(note);
        }
    }

    fn push(&mut self, command: String) {
        if !self.script.commands.contains(&command) {
            self.script.commands.push(command);
        }
    }

    fn tool(&self) -> &'static str {
        if self.case.is_openshift() { "oc" } else { "kubectl" }
    }

    /// The object is named as `kind/name`, so that no name can pass for a flag.
    fn run(&mut self, verb: &str, kind: &str, key: &ObjectKey, rest: &[&str]) {
        let object = format!("{}/{}", kind.to_lowercase(), key.name);
        let namespace = if key.namespace.is_empty() { vec![] } else { vec!["-n", &key.namespace] };
        let start = [self.tool()].into_iter().chain(verb.split(' ')).chain([&*object]);
        self.push(shell::join(start.chain(namespace).chain(rest.iter().copied())));
    }

    fn patch(&mut self, kind: &str, key: &ObjectKey, spec: Value) {
        self.run("patch", kind, key, &["--type=merge", "-p", &json!({ "spec": spec }).to_string()]);
    }

    /// One command for all of a workload's requests, so that its pods restart once.
    fn set_requests(&mut self, owner: &Owner, changes: &[Change]) {
        let amounts = changes.iter().filter_map(|change| match change {
            Change::Request { owner: other, resource, to } if other == owner => {
                Some(format!("{resource}={}", Amount(resource, *to)))
            }
            _ => None,
        });
        let amounts = amounts.collect::<Vec<_>>().join(",");
        // `set resources` would give the whole amount to each container.
        if self.case.snapshot().pods().any(|pod| pod.attributes.has_several_containers && owner.owns(pod)) {
            self.run("edit", &owner.kind, &owner.key, &[]);
            self.note(format!("Share {amounts} among the containers of {owner}."));
        } else {
            self.run("set resources", &owner.kind, &owner.key, &[&format!("--requests={amounts}")]);
            self.note("The amount is for the whole pod: with several containers, share it out with -c.");
        }
    }

    fn rosa(&mut self, noun: &str, rest: impl IntoIterator<Item = String>) {
        self.push(format!("rosa edit {noun} --cluster=\"$CLUSTER\" {}", shell::join(rest)));
        self.note("ROSA refuses these edits from oc. Set CLUSTER to the name that `rosa list clusters` shows.");
    }

    fn not_with_oc(&mut self, what: &str) {
        let service = if self.case.managed() == Some(Managed::Rosa) { "ROSA" } else { "OpenShift Dedicated" };
        self.note(format!("On {service}, {what} cannot be changed with oc: use OpenShift Cluster Manager."));
    }

    fn set(&mut self, settings: &[Setting]) {
        let context = &self.case.dump.context;
        let flags = list(settings.iter().map(|setting| &setting.flag));
        match (self.case.managed(), self.case.settings.origin, &context.deployment) {
            (Some(Managed::Rosa), ..) => self.set_on_rosa(settings),
            (Some(Managed::Dedicated), ..) => self.not_with_oc("the autoscaler's settings"),
            (None, ArgumentsOrigin::ClusterAutoscaler, _) => {
                let mut spec = json!({});
                settings.iter().for_each(|setting| merge(&mut spec, &setting.spec));
                let is_beside = context.cluster_autoscaler.as_ref().is_some_and(|resource| resource.beside);
                self.patch(
                    if is_beside { "bellowsautoscaler" } else { "clusterautoscaler" },
                    &ObjectKey::global("default"),
                    spec,
                );
            }
            // The last value of a flag counts.
            (None, ArgumentsOrigin::Deployment, Some(found)) if context.cluster_autoscaler.is_none() => {
                let path = format!("{}/-", found.arguments);
                let steps: Value =
                    settings.iter().map(|s| json!({"op": "add", "path": path, "value": s.flag})).collect();
                self.run("patch", "deployment", &found.key, &["--type=json", "-p", &steps.to_string()]);
            }
            (None, ArgumentsOrigin::Scenario, _) => self.note(format!("Add {flags} to the scenario's flags.")),
            (None, ArgumentsOrigin::Pod, _) => {
                self.note(format!("Give {flags} to whatever starts the autoscaler's pod."))
            }
            _ => self.note(format!("The autoscaler's settings were not found. Where it runs, give it {flags}.")),
        }
    }

    fn set_policy(&mut self, assignment: &str) {
        let context = &self.case.dump.context;
        let namespace = context.status(keys::MACHINE_API_NAMESPACE).map(|status| &*status.key.namespace);
        let elsewhere =
            namespace.filter(|found| *found != keys::MACHINE_API_NAMESPACE).map(|found| format!("--namespace={found}"));
        self.push(shell::join(
            ["bellows", "config", "policy", "set", assignment].into_iter().chain(elsewhere.as_deref()),
        ));
        if self.case.memory.is_none() {
            self.note("Only bellows reads the policy; `bellows install` makes it the autoscaler.");
        }
    }

    fn set_on_rosa(&mut self, settings: &[Setting]) {
        let hosted = self.case.dump.context.platform.as_ref().is_some_and(|platform| platform.hosted);
        let (editable, fixed): (Vec<_>, Vec<_>) =
            settings.iter().partition(|s| !s.rosa.is_empty() && (s.hosted || !hosted));
        let mut flags: Vec<_> = editable.iter().flat_map(|setting| setting.rosa.clone()).collect();
        if !flags.is_empty() {
            // An edit drops the GPU limits unless it repeats them.
            if !hosted && !flags.iter().any(|flag| flag.starts_with("--gpu-limit")) {
                flags.extend(self.case.config.limits.gpus.iter().map(|(name, range)| rosa_gpu_limit((name, *range))));
            }
            self.rosa("autoscaler", flags);
        }
        for setting in fixed {
            let (name, with) = (
                setting.flag.split('=').next().unwrap_or_default(),
                if hosted { " with a hosted control plane" } else { "" },
            );
            self.note(format!("On ROSA{with}, the setting {name} cannot be changed."));
        }
    }

    /// Words the edit of a managed service's machine pools. Returns false on any other cluster.
    fn edit_pools(&mut self, groups: &[ObjectId], flag: impl Fn(&[&ObjectId]) -> String) -> bool {
        if self.case.managed().is_none() {
            return false;
        }
        for (pool, sets) in gather(groups.iter().map(|id| (pool_of(self.case, id), id))) {
            match pool.filter(|name| !name.starts_with('-')) {
                Some(pool) => self.rosa("machinepool", [flag(&sets), pool.to_string()]),
                None => self.not_with_oc("a machine pool"),
            }
        }
        true
    }

    /// `end` is `min` or `max`. A pool's bounds are divided among its zones.
    fn bound(&mut self, groups: &[ObjectId], end: &str, to: u32) {
        if self.edit_pools(groups, |sets| format!("--{end}-replicas={}", to as usize * sets.len())) {
            return;
        }
        for id in groups {
            let mut autoscalers = self.case.dump.context.machine_autoscalers.values();
            match autoscalers.find(|found| found.target_in(self.case.snapshot()).as_ref() == Ok(id)) {
                Some(found) => self.patch("machineautoscaler", &found.key, json!({ format!("{end}Replicas"): to })),
                None => self.annotate_group(id, &format!("cluster-api-autoscaler-node-group-{end}-size={to}")),
            }
        }
    }

    fn annotate_group(&mut self, id: &ObjectId, annotation: &str) {
        self.run("annotate", &resource_of(id), &id.key, &["--overwrite", &format!("{}/{annotation}", api_group(id))]);
    }

    fn label(&mut self, groups: &[ObjectId], key: &Str, value: &Str) {
        let snapshot = self.case.snapshot();
        // rosa replaces a pool's labels, so those that it has are repeated.
        let flag = |sets: &[&ObjectId]| {
            let kept = snapshot.group(sets[0]).into_iter().flat_map(|group| group.declared.labels.iter());
            let is_added =
                |key: &str| key.contains("openshift.io/") || key == keys::WORKER_ROLE || keys::ARCH.contains(&key);
            let own = kept.filter(|(key, _)| !is_added(key));
            format!("--labels={}", pairs(own.chain([(key, value)])))
        };
        if !self.edit_pools(groups, flag) {
            let spec = json!({"template": {"spec": {"metadata": {"labels": { &**key: value }}}}});
            groups.iter().for_each(|id| self.patch(&resource_of(id), &id.key, spec.clone()));
        }
    }

    fn annotate_pods(&mut self, owner: &Owner, name: &str, value: &str) {
        let key = format!("{AUTOSCALER}/{name}");
        if owner.has_template() {
            self.patch(&owner.kind, &owner.key, json!({"template": {"metadata": {"annotations": { key: value }}}}));
        } else {
            self.run("annotate", "pod", &owner.key, &["--overwrite", &format!("{key}={value}")]);
            self.note("An evicted pod comes back only if something recreates it.");
        }
    }

    fn tolerate(&mut self, owner: &Owner, taint: &Taint) {
        let toleration = json!({"key": taint.key, "value": taint.value, "effect": taint.effect});
        // Admission gives every pod tolerations for the states of a node, which its template does not have.
        let is_own = |toleration: &Toleration| {
            !toleration.key.as_ref().is_some_and(|key| key.starts_with("node.kubernetes.io/"))
        };
        let mut pods = self.case.snapshot().pods().filter(|pod| owner.owns(pod));
        if pods.any(|pod| pod.shape.placement.tolerations.iter().any(is_own)) {
            let steps = json!([{"op": "add", "path": "/spec/template/spec/tolerations/-", "value": toleration}]);
            self.run("patch", &owner.kind, &owner.key, &["--type=json", "-p", &steps.to_string()]);
        } else {
            self.patch(&owner.kind, &owner.key, json!({"template": {"spec": {"tolerations": [toleration]}}}));
        }
    }

    fn edit(&mut self, change: &Change) {
        match change {
            Change::GroupMaximum { groups, to } => self.bound(groups, "max", *to),
            Change::GroupMinimum { groups, to } => self.bound(groups, "min", *to),
            Change::GroupThreshold { .. } if self.case.managed().is_some() => {
                self.note("On a managed service, a group's own threshold cannot be changed.")
            }
            Change::GroupThreshold { group, to } => {
                self.annotate_group(group, &format!("autoscaling-options-scaledownutilizationthreshold={to}"))
            }
            Change::GroupLabel { groups, key, value } => self.label(groups, key, value),
            Change::AllowRemoval { node } => self.run(
                "annotate",
                "node",
                &ObjectKey::global(node.clone()),
                &[&format!("{AUTOSCALER}/scale-down-disabled-")],
            ),
            Change::Request { .. } => {}
            Change::Tolerate { owner, taint } => self.tolerate(owner, taint),
            Change::SafeToEvict { owner } => self.annotate_pods(owner, "safe-to-evict", "true"),
            Change::ExcuseVolume { owner, volume } => {
                self.annotate_pods(owner, "safe-to-evict-local-volumes", volume);
                self.note("The volume's data is lost with the pod. List any other local volume too, after a comma.");
            }
            Change::LoosenBudget { budget } => {
                self.patch("pdb", budget, json!({"minAvailable": null, "maxUnavailable": 1}));
                self.note("A budget allows no disruption while any of its pods is not ready.");
            }
            Change::AddBudget { owner, labels } => {
                let (ObjectKey { namespace, name }, selector) =
                    (&owner.key, format!("--selector={}", pairs(labels.iter())));
                self.push(shell::join([
                    self.tool(),
                    "create",
                    "pdb",
                    "-n",
                    namespace,
                    &selector,
                    "--max-unavailable=1",
                    "--",
                    name,
                ]));
            }
            Change::StartFirst { owner } => {
                self.run(
                    "annotate",
                    "deployment",
                    &owner.key,
                    &["--overwrite", &format!("{}=true", keys::START_FIRST)],
                );
                self.note(
                    "Two copies run for a moment. Only bellows heeds this, and its role has to allow patch on pods, and \
                     get on deployments and replicasets.",
                );
            }
            Change::Consolidate => self.set_policy("consolidation.enabled=true"),
            Change::DeriveGroups { entries } => {
                let (tool, namespace) = (self.tool(), keys::MACHINE_API_NAMESPACE);
                let role = "bellows-derived-groups";
                self.push(format!(
                    "{tool} create role {role} -n {namespace} --verb=create,delete --resource=machinesets.machine.openshift.io"
                ));
                self.push(format!(
                    "{tool} create rolebinding {role} -n {namespace} --role={role} --serviceaccount={namespace}:cluster-autoscaler"
                ));
                self.set_policy(&format!("derivedGroups={}", json!(entries)));
            }
            Change::RaiseLimit { .. }
            | Change::LowerFloor { .. }
            | Change::EnableScaleDown
            | Change::Threshold { .. }
            | Change::EnforceMinimum
            | Change::PriorityCutoff { .. }
            | Change::IgnoreLabel { .. } => {}
        }
    }
}
