//! What a sound API server answers.

use std::collections::BTreeMap;
use std::fmt;

use bellows_platform::manifest::{name, text};
use hyper::{Method, Uri};
use serde_json::{Value, json};
use tokio::task;

use crate::api::{Api, GROUP_LABEL};
use crate::setup::{GroupFault, WEB};
use crate::start_first::{DETACHED_FROM, SERVICE};
use crate::store::{DELETION_TAINT, Kind, Object};
use crate::world::World;

const SET_LABEL: &str = "machine.openshift.io/cluster-api-machineset";
const REVIEWS: &str = "selfsubjectaccessreviews";

pub struct Call {
    pub process: usize,
    /// Each action runs in a task of its own.
    pub task: Option<task::Id>,
    pub method: Method,
    /// `None` for a kind of which the cluster has no objects.
    pub kind: Option<Kind>,
    /// Empty in discovery.
    pub plural: String,
    pub name: String,
    pub is_scale: bool,
    is_namespaced: bool,
    /// A scale-up under a shared maximum lists the sets, as their watch does.
    pub lists_sets_to_act: bool,
    pub query: BTreeMap<String, String>,
    pub body: Value,
    /// The decision behind it is no older than this.
    pub decided: i64,
}

/// A status and a body.
pub type Reply = (u16, String);

impl Call {
    pub fn new(api: Api, process: usize, method: Method, uri: &Uri, body: &[u8]) -> Self {
        let path: Vec<_> = uri.path().split('/').collect();
        let (api_group, path) = (path[2], path.get(if path[1] == "apis" { 4 } else { 3 }..).unwrap_or_default());
        let is_namespaced = path.len() > 2 && path[0] == "namespaces";
        let path = if is_namespaced { &path[2..] } else { path };
        let body = serde_json::from_slice(body).unwrap_or(Value::Null);
        let plural = path.first().copied().unwrap_or_default();
        let name = path.get(1).copied().unwrap_or(name(&body)).to_owned();
        let kind = match plural {
            _ if api_group == api.group() => api.kind(plural),
            "nodes" => Some(Kind::Node),
            "pods" => Some(Kind::Pod),
            "replicasets" => Some(Kind::ReplicaSet),
            "poddisruptionbudgets" => Some(Kind::Budget),
            "leases" => Some(Kind::Lease),
            // Those that are watched never change, so they are not in the store.
            "configmaps" if !name.is_empty() => Some(Kind::ConfigMap),
            _ => None,
        };
        let query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        let is_scale = path.get(2) == Some(&"scale");
        let (task, plural) = (task::try_id(), plural.into());
        Call {
            process,
            task,
            method,
            kind,
            plural,
            name,
            is_scale,
            is_namespaced,
            lists_sets_to_act: false,
            query,
            body,
            decided: 0,
        }
    }

    pub fn is_watch(&self) -> bool {
        self.query.contains_key("watch")
    }

    pub fn is_write(&self) -> bool {
        self.method != Method::GET && self.plural != REVIEWS
    }

    /// Whether it is part of carrying out a decision.
    pub fn is_acting(&self) -> bool {
        match self.kind {
            Some(Kind::Group | Kind::Machine | Kind::Node | Kind::Pod) => {
                !self.name.is_empty() || self.selected().is_some() || self.lists_sets_to_act
            }
            // They are watched in all namespaces.
            Some(Kind::OwnedSet) => self.is_namespaced,
            Some(Kind::ReplicaSet) => !self.name.is_empty(),
            // A write of a group or pod begins by asking whether the role allows it.
            None => {
                self.reviewed("subresource") == "scale"
                    || self.reviews_creation_or_deletion()
                    || self.reviewed("verb") == "patch"
                    || [&*self.plural, self.reviewed("resource")].contains(&"deployments")
            }
            _ => false,
        }
    }

    fn reviewed(&self, field: &str) -> &str {
        text(&self.body["spec"]["resourceAttributes"][field])
    }

    fn reviews_creation_or_deletion(&self) -> bool {
        self.reviewed("resource") == "machinesets" && ["create", "delete"].contains(&self.reviewed("verb"))
    }

    /// The set whose machines it lists, or the node whose pods.
    pub fn selected(&self) -> Option<&str> {
        let value = |selector, key: &str| self.query.get(selector)?.strip_prefix(key)?.strip_prefix('=');
        value("labelSelector", GROUP_LABEL)
            .or(value("labelSelector", SET_LABEL))
            .or(value("fieldSelector", "spec.nodeName"))
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Call { process, method, plural, name, .. } = self;
        write!(f, "#{process} {method} {plural}/{name}{}", self.selected().unwrap_or_default())
    }
}

pub fn status(code: u16) -> Reply {
    (code, json!({ "kind": "Status", "code": code, "message": format!("status {code}") }).to_string())
}

impl World {
    pub fn answer(&mut self, call: &Call) -> Reply {
        if call.plural.is_empty() {
            return (200, self.setup.api.discovery().to_string());
        } else if call.plural == REVIEWS {
            let allowed = match (call.reviewed("verb"), call.reviewed("subresource")) {
                (_, "scale") => self.setup.api != Api::ClusterSets,
                ("patch", _) => self.setup.may_patch_pods,
                _ if call.reviews_creation_or_deletion() => self.setup.derived.is_some_and(|found| found.may_create),
                _ => true,
            };
            return (201, json!({ "status": { "allowed": allowed } }).to_string());
        } else if call.is_scale && self.setup.api == Api::ClusterSets {
            return (403, json!({ "kind": "Status", "code": 403, "message": "cannot update resource" }).to_string());
        } else if !call.is_write() && call.name.is_empty() {
            return self.list(call);
        }
        let Some(kind) = call.kind else { return (201, "{}".into()) };
        let found = self.store.current.get(kind, &call.name).cloned();
        if let (Kind::Group, true, Some(GroupFault::Writes(code))) =
            (kind, call.is_write(), self.group_fault(&call.name))
        {
            return status(code);
        }
        let needs_more = kind == Kind::Group && [Method::POST, Method::DELETE].contains(&call.method);
        if needs_more && self.setup.derived.is_some_and(|derived| !derived.may_create) {
            return status(403);
        }
        let object = match (&call.method, kind, found) {
            (&Method::POST, Kind::Group, None) => self.create_set(call),
            (&Method::POST, Kind::Lease | Kind::ConfigMap, None) => self.store.put(kind, call.body.clone()),
            (&Method::POST, Kind::Lease | Kind::ConfigMap | Kind::Group, Some(_)) => return status(409),
            (_, _, None) => return status(404),
            (&Method::GET, _, Some(object)) => object,
            (&Method::PATCH, Kind::Pod, Some(pod)) => return self.patch_pod(call, &pod),
            (_, Kind::Pod, Some(pod)) => return self.evict(call, &pod),
            (&Method::DELETE, Kind::Group, Some(set)) => return self.delete_set(call, &set),
            (_, _, Some(old)) => {
                if call.body["metadata"]["resourceVersion"].as_str().is_some_and(|read| read != old.version.to_string())
                {
                    self.note("conflict", call);
                    return status(409);
                }
                let mut new = if call.is_scale { old.json.clone() } else { call.body.clone() };
                if call.is_scale {
                    new["spec"]["replicas"] = call.body["spec"]["replicas"].clone();
                }
                self.judge_update(call, kind, &old, &new);
                let new = self.store.put(kind, new);
                let is_resize = kind == Kind::Group && new.replicas() != old.replicas();
                if is_resize || new.has_taint(DELETION_TAINT) || old.has_taint(DELETION_TAINT) {
                    self.ordered.insert((kind, new.name.clone()), (new.clone(), self.store.now()));
                }
                new
            }
        };
        self.processes[call.process].read.insert(object.version);
        (200, object.text.clone())
    }

    fn list(&mut self, call: &Call) -> Reply {
        if call.kind == Some(Kind::Budget) && self.setup.budgets_unlistable && self.is_faulty_period {
            return status(503);
        }
        let (version, selected) = (self.store.version, call.selected());
        if let (Some(Kind::Machine), Some(_), Some(task)) = (call.kind, selected, call.task) {
            self.processes[call.process].listed.insert(task, version);
        }
        let is_selected = |object: &Object| {
            selected.is_none_or(|name| name == if call.kind == Some(Kind::Pod) { &object.node } else { &object.owner })
        };
        let all = call.kind.into_iter().flat_map(|kind| self.store.current.all(kind));
        let config_map = self.watched_config_map(call);
        let stored = all.filter(|object| is_selected(object)).map(|object| &*object.text);
        let items: Vec<_> = stored.chain(config_map.as_deref()).collect();
        (200, format!(r#"{{"metadata":{{"resourceVersion":"{version}"}},"items":[{}]}}"#, items.join(",")))
    }

    fn watched_config_map(&self, call: &Call) -> Option<String> {
        let wanted = call.query.get("fieldSelector")?.strip_prefix("metadata.name=")?;
        self.setup
            .config_maps()
            .iter()
            .find(|map| call.plural == "configmaps" && name(map) == wanted)
            .map(Value::to_string)
    }

    fn evict(&mut self, call: &Call, pod: &Object) -> Reply {
        let budget = self.store.current.get(Kind::Budget, WEB).unwrap();
        if !pod.deleting && pod.owner == WEB && budget.json["status"]["disruptionsAllowed"] == 0 {
            let details = json!({ "causes": [{ "reason": "DisruptionBudget" }] });
            return (
                429,
                json!({ "kind": "Status", "code": 429, "message": "budget", "details": details }).to_string(),
            );
        }
        if !pod.deleting && pod.name.starts_with(SERVICE) {
            self.judge_outage(call, pod);
        }
        if pod.has(DETACHED_FROM) {
            self.store.delete(Kind::Pod, &pod.name);
        } else if !pod.deleting {
            self.judge_eviction(call, pod, "evict");
            self.judge_move(call, pod);
            self.store.delete(Kind::Pod, &pod.name);
            let successor = self.add_pod(&pod.owner);
            self.moved_pods.extend(self.consolidated.contains(&pod.node).then(|| successor.clone()));
            self.successors.insert(successor);
            self.reconcile_budget();
        }
        (201, "{}".into())
    }
}
