//! Starts the watches, and holds what they have seen. All but the one on nodes need more than the original's role.

use std::collections::BTreeMap;
use std::time::Duration;

use bellows_client::reflector::{Reflector, State, Store};
use bellows_client::{Api, Collection, Endpoint, log};
use bellows_core::proportional::SizeHistory;
use bellows_ingest::settings::proportional::Settings;
use serde_json::{Value, json};
use tokio::sync::watch::{Receiver, Sender, channel};
use tokio::task::JoinSet;

use crate::nodes::{NodeCount, NodeStore, Uptime};

/// How long a new right may go unnoticed.
const RECHECK: Duration = Duration::from_secs(120);
const AUTOSCALERS: &str = "horizontalpodautoscalers";

pub(crate) struct View {
    pub nodes: NodeCount,
    /// By what they watch, such as `configmap/dns`.
    pub watches: BTreeMap<String, Watch>,
    /// Rises whenever one of those watches has seen a change, or may have missed one.
    pub changes: u64,
}

pub(crate) struct Watch {
    pub state: State,
    /// By name: the uid, and the one field that matters.
    objects: BTreeMap<String, Value>,
}

impl View {
    /// Whether a change of the ConfigMap or a target would go unseen without a poll.
    pub fn needs_polling(&self) -> bool {
        self.watches.iter().any(|(name, watch)| name != AUTOSCALERS && watch.state != State::Current)
    }

    /// The name and `scaleTargetRef` of each HorizontalPodAutoscaler in the namespace.
    pub fn autoscalers(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.watches[AUTOSCALERS].objects.iter().map(|(name, kept)| (name, &kept["field"]))
    }
}

/// The watches run until the set is dropped.
pub(crate) fn start(api: &Api, settings: &Settings, uptime: Uptime) -> (Receiver<View>, JoinSet<()>) {
    let Settings { namespace, config_map, poll_period, .. } = settings;
    let polling = format!("reading it every {} s instead", poll_period.as_secs());
    let maps = Collection::new("v1", "ConfigMap", "configmaps").named(config_map);
    let mut wanted = vec![(format!("configmap/{config_map}"), maps, "/data", &*polling)];
    for target in &settings.targets {
        let workloads = Collection::new(target.api_version, target.kind, target.plural).named(&target.name);
        wanted.push((target.to_string(), workloads, "/spec/replicas", &polling));
    }
    let autoscalers = Collection::new("autoscaling/v2", "HorizontalPodAutoscaler", AUTOSCALERS);
    let unnamed = "one that scales a target will show only by its writes";
    wanted.push((AUTOSCALERS.into(), autoscalers, "/spec/scaleTargetRef", unnamed));

    let starting = || Watch { state: State::Starting, objects: BTreeMap::new() };
    let (view, receiver) = channel(View {
        nodes: NodeCount { state: State::Starting, history: SizeHistory::new(*poll_period) },
        watches: wanted.iter().map(|(name, ..)| (name.clone(), starting())).collect(),
        changes: 0,
    });
    let mut tasks = JoinSet::new();
    for (name, collection, field, otherwise) in wanted {
        let if_forbidden =
            Some(format!("The role does not allow list and watch on {name} in {namespace}; {otherwise}"));
        let store = FieldStore { name, field, if_forbidden, view: view.clone(), listing: None };
        tasks.spawn(Reflector::new(api.clone(), collection.within(namespace), store).run(RECHECK));
    }
    let store = NodeStore::new(settings.node_labels.clone(), uptime, view);
    let nodes = Reflector::new(api.clone(), Collection::new("v1", "Node", "nodes"), store);
    tasks.spawn(nodes.run(RECHECK.min(*poll_period)));
    (receiver, tasks)
}

/// Follows one field of some objects, so that the many changes of their status start no sync.
struct FieldStore {
    name: String,
    /// A JSON pointer.
    field: &'static str,
    /// Taken when it has been logged.
    if_forbidden: Option<String>,
    view: Sender<View>,
    listing: Option<BTreeMap<String, Value>>,
}

impl FieldStore {
    fn read(&self, json: &str) -> Option<(String, Value)> {
        let object: Value = serde_json::from_str(json).ok()?;
        let kept = json!({ "uid": object["metadata"]["uid"], "field": object.pointer(self.field) });
        Some((object["metadata"]["name"].as_str()?.into(), kept))
    }

    /// `edit` returns whether a sync should follow.
    fn edit(&self, edit: impl FnOnce(&mut Watch) -> bool) {
        self.view.send_if_modified(|view| {
            let changed = view.watches.get_mut(&self.name).is_some_and(edit);
            view.changes += u64::from(changed);
            changed
        });
    }
}

impl Store for FieldStore {
    fn begin_list(&mut self, _: &Endpoint) {
        self.listing = Some(BTreeMap::new());
    }

    async fn end_list(&mut self) {
        let listed = self.listing.take().unwrap_or_default();
        self.edit(|watch| {
            watch.objects = listed;
            true
        });
    }

    async fn put(&mut self, json: &str) {
        let Some((name, kept)) = self.read(json) else { return };
        match &mut self.listing {
            Some(listing) => drop(listing.insert(name, kept)),
            None => self.edit(|watch| watch.objects.insert(name, kept.clone()) != Some(kept)),
        }
    }

    async fn delete(&mut self, json: &str) {
        if let Some((name, _)) = self.read(json) {
            self.edit(|watch| watch.objects.remove(&name).is_some());
        }
    }

    async fn set_state(&mut self, state: State) {
        if let Some(notice) = self.if_forbidden.take_if(|_| state == State::Forbidden) {
            log::info!(0, "{notice}");
        }
        self.edit(|watch| {
            watch.state = state;
            if matches!(state, State::Forbidden | State::Absent) {
                watch.objects.clear();
            }
            true
        });
    }
}
