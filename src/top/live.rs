//! Follows a live cluster with the autoscaler's own watches, and hands the view a copy when it has changed.

use std::convert::Infallible;
use std::sync::mpsc::SyncSender;
use std::time::Duration;

use anyhow::{Result, ensure};
use bellows_client::{Api, Clock, Connection};
use bellows_controller::{Servers, Watcher};
use bellows_core::model::{Kind, ObjectKey};
use bellows_core::policy;
use bellows_explain::{Case, Source, as_flags};
use bellows_ingest::dump::{Context, Dump};
use bellows_ingest::settings::flags::Settings;
use bellows_top::{Feed, Update};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};

use crate::input::live::{Reader, name, scope};
use crate::input::{as_text, block_on};

/// Between two copies: at least this, and this many times what the last one took.
const SHORTEST_GAP: Duration = Duration::from_secs(1);
const GAP_PER_COPY: u32 = 200;
/// Timers run out while nothing changes.
const LONGEST_GAP: Duration = Duration::from_secs(10);
/// A watch is silent both while nothing changes and while the server is gone, so the server is also asked.
const PROBE_INTERVAL: Duration = Duration::from_secs(2);
/// Of the settings and the events, which are listed and not watched.
const LIST_INTERVAL: Duration = Duration::from_secs(30);

/// What is listed.
#[derive(Clone)]
struct Listed {
    context: Context,
    refused: Vec<String>,
}

/// When the server last answered, or why it did not.
type Probe = Result<Instant, String>;

/// A cluster that cannot be found is an error before the terminal is touched.
pub fn feed(connection: Connection, overrides: Vec<String>) -> Result<Feed> {
    block_on(connection.config())?;
    as_flags(&overrides).map_err(as_text)?;
    Ok(Feed::live(move |updates| block_on(follow(&connection, &overrides, &updates))))
}

async fn list(api: &Api, overrides: &[String], with_events: bool) -> Result<(Settings, Listed)> {
    let mut reader = Reader::new(api.clone());
    let found = reader.find_autoscaler(overrides).await?;
    let settings = reader.find_pod(overrides, found).await?;
    if with_events {
        reader.read_events().await?;
    }
    Ok((settings, Listed { context: reader.context().clone(), refused: reader.refused() }))
}

async fn follow(connection: &Connection, overrides: &[String], updates: &SyncSender<Update>) -> Result<()> {
    let servers = Servers::one(connection.client().await?);
    let (settings, first) = list(&servers.workload, overrides, false).await?;
    let ((listings, listed), (probes, probe)) = (watch::channel(first), watch::channel(Ok(Instant::now())));
    let (needs_events, events_needed) = watch::channel(false);
    let status = ObjectKey::new(&*settings.namespace, &*settings.status_config_map);
    let watcher = Watcher::start(servers.clone(), &scope(&settings), &status);
    let follower = Follower { watcher, status, listed, probe, needs_events, name: name(connection), overrides };
    tokio::select! {
        result = follower.run(updates) => result,
        never = keep_listing(&servers.workload, overrides, events_needed, listings) => match never {},
        never = keep_probing(&servers.workload, probes) => match never {},
    }
}

async fn keep_listing(
    api: &Api,
    overrides: &[String],
    mut needs_events: watch::Receiver<bool>,
    listings: watch::Sender<Listed>,
) -> Infallible {
    loop {
        let _ = tokio::time::timeout(LIST_INTERVAL, needs_events.changed()).await;
        let with_events = *needs_events.borrow();
        // The probe tells of a server that does not answer.
        if let Ok((_, listed)) = list(api, overrides, with_events).await {
            listings.send_replace(listed);
        }
    }
}

async fn keep_probing(api: &Api, probes: watch::Sender<Probe>) -> Infallible {
    loop {
        sleep(PROBE_INTERVAL).await;
        let _ = probes.send_replace(api.get("/api").await.map(|_| Instant::now()).map_err(|error| error.to_string()));
    }
}

struct Follower<'a> {
    watcher: Watcher,
    status: ObjectKey,
    listed: watch::Receiver<Listed>,
    probe: watch::Receiver<Probe>,
    /// The events stand in for the journal, where there is none.
    needs_events: watch::Sender<bool>,
    name: String,
    overrides: &'a [String],
}

impl Follower<'_> {
    /// Until the view is gone.
    async fn run(mut self, updates: &SyncSender<Update>) -> Result<()> {
        let (mut earliest, mut latest, mut has_changed) = (Instant::now(), Instant::now(), true);
        loop {
            let update = tokio::select! {
                biased;
                Ok(()) = self.probe.changed() => self.freshness(),
                () = sleep_until(if has_changed { earliest } else { latest }), if !self.watcher.is_starting() => {
                    let began = Instant::now();
                    let case = self.copy()?;
                    earliest = began + (began.elapsed() * GAP_PER_COPY).clamp(SHORTEST_GAP, LONGEST_GAP);
                    (latest, has_changed) = (began + LONGEST_GAP, false);
                    Update::Cluster(case.into(), String::new())
                }
                Ok(()) = self.listed.changed() => {
                    has_changed = true;
                    continue;
                }
                changed = self.watcher.advance() => {
                    has_changed |= changed?;
                    continue;
                }
            };
            if updates.send(update).is_err() {
                return Ok(());
            }
        }
    }

    fn freshness(&self) -> Update {
        match (&*self.probe.borrow(), self.watcher.behind().first()) {
            (Err(why), _) => Update::Trouble(why.clone()),
            (_, Some(collection)) => Update::Trouble(format!("cannot watch {collection}")),
            _ => Update::Confirmed,
        }
    }

    fn copy(&mut self) -> Result<Case> {
        let Listed { mut context, mut refused } = self.listed.borrow().clone();
        let snapshot = self.watcher.snapshot().clone();
        let forbidden: Vec<_> = self.watcher.forbidden().iter().map(ToString::to_string).collect();
        ensure!(
            !forbidden.iter().any(|kind| kind == Kind::Node.name()),
            "you may not list and watch nodes; with the right to list them, `bellows top | cat` prints one frame"
        );
        refused.extend((!forbidden.is_empty()).then(|| format!("you may not watch {}", forbidden.join(", "))));
        for key in [self.status.clone(), self.status.sibling(&policy::CONFIG_MAP.into())] {
            refused.extend(context.update_config_map(&key, self.watcher.config_map(&key.name)).err());
        }
        let counts = [(Kind::Node, snapshot.nodes().count()), (Kind::Pod, snapshot.pods().count())].into();
        let dump = Dump { snapshot, context, time: Some(Clock::system().now()), counts, ..Dump::default() };
        let case = Case::in_brief(dump, Source { name: self.name.clone(), live: true, refused }, self.overrides)?;
        self.needs_events.send_if_modified(|needs| std::mem::replace(needs, !case.has_journal()) != *needs);
        Ok(case)
    }
}
