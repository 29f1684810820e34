//! Counts the nodes from a watch. `--nodelabels` is applied here and not by the server, so that a selector that matches
//! no node can be told from a cache that holds none.

use std::collections::BTreeMap;

use bellows_client::reflector::{State, Store};
use bellows_client::{Endpoint, log};
use bellows_core::Time;
use bellows_core::model::{Selector, Str};
use bellows_core::proportional::{CountedNode, SizeHistory};
use bellows_ingest::settings::proportional::counted_node;
use tokio::sync::watch::Sender;
use tokio::time::Instant;

use crate::watches::View;

/// Measures the histories' time from the start of the process, since the time of day may jump.
#[derive(Clone, Copy)]
pub(crate) struct Uptime(pub Instant);

impl Uptime {
    pub fn now(self) -> Time {
        self.at(Instant::now())
    }

    pub fn at(self, instant: Instant) -> Time {
        Time(0) + (instant - self.0)
    }

    pub fn instant(self, time: Time) -> Instant {
        self.0 + time.since(Time(0))
    }
}

pub(crate) struct NodeCount {
    pub state: State,
    pub history: SizeHistory,
}

pub(crate) struct NodeStore {
    selector: Selector,
    uptime: Uptime,
    view: Sender<View>,
    /// `None` until a list has ended.
    nodes: Option<BTreeMap<Str, CountedNode>>,
    /// The list under way, which does not count until it is whole.
    listing: Option<BTreeMap<Str, CountedNode>>,
}

impl NodeStore {
    pub fn new(selector: Selector, uptime: Uptime, view: Sender<View>) -> Self {
        NodeStore { selector, uptime, view, nodes: None, listing: None }
    }

    fn read(&self, json: &str) -> Option<(Str, CountedNode)> {
        counted_node(json, &self.selector).inspect_err(|error| log::warn!("Passing over a node: {error}")).ok()
    }

    fn publish(&self) {
        let Some(nodes) = &self.nodes else { return };
        self.view.send_if_modified(|View { nodes: count, .. }| {
            let is_synced = matches!(count.state, State::Starting | State::Current);
            count.history.record(nodes.values().copied().collect(), is_synced, self.uptime.now())
        });
    }
}

impl Store for NodeStore {
    fn begin_list(&mut self, _: &Endpoint) {
        self.listing = Some(BTreeMap::new());
    }

    async fn end_list(&mut self) {
        self.nodes = self.listing.take();
        self.publish();
    }

    async fn put(&mut self, json: &str) {
        let Some((name, node)) = self.read(json) else { return };
        if let Some(listing) = &mut self.listing {
            listing.insert(name, node);
        } else if self.nodes.as_mut().is_some_and(|nodes| nodes.insert(name, node) != Some(node)) {
            self.publish();
        }
    }

    async fn delete(&mut self, json: &str) {
        if let Some(((name, _), nodes)) = self.read(json).zip(self.nodes.as_mut()) {
            nodes.remove(&name);
            self.publish();
        }
    }

    async fn set_state(&mut self, state: State) {
        self.view.send_modify(|view| view.nodes.state = state);
        self.publish();
    }
}
