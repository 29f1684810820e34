//! Keeps one source of the world current.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use bellows_controller::{Api, ApiError, Change, Collection, log};
use bellows_core::model::ObjectKey;
use serde_json::Value;
use tokio::sync::watch::Sender;
use tokio::time::{Instant, sleep, sleep_until};

use crate::world::{Source, Store, World, key_of, target_kinds};

/// A starting API server denies what it will soon allow, so a source that has worked is not given up at once.
const DOUBT: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Watcher {
    pub api: Api,
    pub source: Source,
    pub collection: Collection,
    pub world: Sender<World>,
}

impl Watcher {
    pub async fn run(self) {
        if let Some(kind) = self.source.on_demand() {
            let is_named =
                |world: &World| world.all(Source::MachineAutoscalers).flat_map(target_kinds).any(|named| named == kind);
            // It fails only without a sender, and we hold one.
            let _ = self.world.subscribe().wait_for(is_named).await;
        }
        let (mut last_success, mut pause, mut last_problem) = (None::<Instant>, Duration::ZERO, String::new());
        loop {
            let started = Instant::now();
            let Err(error) = self.follow(&mut last_success).await;
            let code = error.downcast_ref::<ApiError>().and_then(ApiError::code);
            let problem = match code {
                Some(404) => format!("the server has no {}.{}", self.collection.kind, self.collection.group),
                Some(403) => format!("the operator may not watch {}", self.collection),
                _ => format!("cannot watch {}: {error:#}", self.collection),
            };
            let is_lasting = matches!(code, Some(403 | 404));
            if is_lasting && last_success.is_none_or(|at| at.elapsed() >= DOUBT) {
                self.api.forget(&self.collection);
                self.world.send_if_modified(|world| {
                    let before = world.0.insert(self.source, Store::Unavailable(problem.clone()));
                    !matches!(before, Some(Store::Unavailable(_)))
                });
            }
            match code {
                _ if problem == last_problem => {}
                Some(410) => log::info(2, &problem),
                _ if is_lasting => log::info(0, format_args!("Going on although {problem}")),
                _ => log::warn(&problem),
            }
            last_problem = problem;
            pause = if started.elapsed() > LONGEST_PAUSE { Duration::ZERO } else { pause };
            pause = (pause * 2).clamp(Duration::from_millis(500), LONGEST_PAUSE);
            sleep(pause).await;
        }
    }

    /// Lists, then watches until that fails.
    async fn follow(&self, last_success: &mut Option<Instant>) -> Result<std::convert::Infallible> {
        let (mut list, mut objects) = (self.api.list(&self.collection).await?, BTreeMap::new());
        let endpoint = list.endpoint.clone();
        while let Some(json) = list.next().await? {
            objects.extend([self.read(json, &endpoint.api_version)?]);
        }
        self.world.send_modify(|world| drop(world.0.insert(self.source, Store::Listed(endpoint.clone(), objects))));
        let mut version = list.version();
        loop {
            let earliest_next = *last_success.insert(Instant::now()) + Duration::from_secs(1);
            let mut watch = self.api.watch(&self.collection, &endpoint, &mut version).await?;
            while let Some(change) = watch.next().await? {
                let (Change::Put(json) | Change::Deleted(json)) = change else { continue };
                let (key, object) = self.read(json, &endpoint.api_version)?;
                self.world.send_if_modified(|world| match (world.0.get_mut(&self.source), change) {
                    (Some(Store::Listed(_, objects)), Change::Deleted(_)) => objects.remove(&key).is_some(),
                    (Some(Store::Listed(_, objects)), _) => objects.insert(key, object.clone()) != Some(object),
                    _ => false,
                });
            }
            *last_success = Some(Instant::now());
            sleep_until(earliest_next).await;
        }
    }

    /// The items of a built-in list do not say what they are.
    fn read(&self, json: &str, api_version: &str) -> Result<(ObjectKey, Arc<Value>)> {
        let mut object = Value::Object(serde_json::from_str(json)?);
        (object["apiVersion"], object["kind"]) = (api_version.into(), self.collection.kind.as_str().into());
        Ok((key_of(&object), Arc::new(self.source.keep(object))))
    }
}
