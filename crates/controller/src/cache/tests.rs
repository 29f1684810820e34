//! Faults of a watch that a real server does not produce on demand.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bellows_core::model::Kind;
use futures::{StreamExt, stream};
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use hyper::{Request, Response};
use serde_json::{Value, json};

use super::Cache;
use crate::{Scope, Servers};

const FORBIDDEN: u16 = 403;

/// A status and a body. The body of a watch is followed by silence.
type Reply = (u16, Value);

/// Answers requests for one resource from a script. Everything else is an empty list or a quiet watch.
fn cache(resource: &'static str, script: impl Into<VecDeque<Reply>>) -> (Cache, Arc<Mutex<Vec<String>>>) {
    let (mut script, asked) = (script.into(), Arc::new(Mutex::new(Vec::new())));
    let log = asked.clone();
    let service = tower::service_fn(move |request: Request<kube::client::Body>| {
        let query = request.uri().query().unwrap_or_default();
        let is_watch = query.contains("watch=true");
        let scripted = (request.uri().path().rsplit('/').next() == Some(resource)).then(|| {
            log.lock().unwrap().push(query.to_owned());
            script.pop_front()
        });
        let (status, body) = scripted.flatten().unwrap_or_else(|| if is_watch { quiet() } else { page(&[], "") });
        let silence = stream::pending().take(usize::from(is_watch && status == 200));
        let frames = stream::iter([Ok::<_, Infallible>(Frame::data(Bytes::from(body.to_string())))]).chain(silence);
        std::future::ready(Response::builder().status(status).body(StreamBody::new(frames)))
    });
    (Cache::start(Servers::one(kube::Client::new(service, "default")), &Scope::default()), asked)
}

fn object(name: &str, version: &str) -> Value {
    json!({ "metadata": { "name": name, "resourceVersion": version } })
}

fn page(names: &[&str], next: &str) -> Reply {
    let items: Vec<_> = names.iter().map(|name| object(name, "1")).collect();
    (200, json!({ "items": items, "metadata": { "resourceVersion": "5", "continue": next } }))
}

fn quiet() -> Reply {
    (200, json!({ "type": "BOOKMARK", "object": object("", "9") }))
}

fn refusal(code: u16) -> Reply {
    (code, json!({ "kind": "Status", "code": code, "message": "no" }))
}

/// The nodes and the unsynced kinds after so many milliseconds more.
async fn after(cache: &mut Cache, millis: u64) -> (String, Vec<Kind>) {
    let apply_updates = async { while cache.advance().await.is_ok() {} };
    tokio::time::timeout(Duration::from_millis(millis), apply_updates).await.unwrap_err();
    cache.catch_up();
    (cache.snapshot.nodes().map(|node| &*node.name).collect(), cache.snapshot.unsynced().collect())
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_noticed_and_resumed_where_it_stopped() {
    let added = |name, version| (200, json!({ "type": "ADDED", "object": object(name, version) }));
    let (mut cache, asked) = cache("nodes", [page(&["a"], ""), added("b", "7"), added("c", "8")]);
    assert_eq!(after(&mut cache, 59_000).await, ("ab".into(), vec![]));
    assert!(after(&mut cache, 1050).await.1.contains(&Kind::Node));
    assert_eq!(after(&mut cache, 1000).await, ("abc".into(), vec![]));
    assert!(asked.lock().unwrap()[2].contains("resourceVersion=7"));
}

#[tokio::test(start_paused = true)]
async fn a_relist_drops_what_has_gone_only_once_it_is_whole() {
    let expired = (200, json!({ "type": "ERROR", "object": refusal(410).1 }));
    let broken = [page(&["b"], "more"), refusal(500)];
    let whole = [page(&["b"], "a&b"), page(&["d"], "")];
    let (mut cache, asked) = cache("nodes", [[page(&["a", "b", "c"], ""), expired], broken, whole].concat());
    assert_eq!(after(&mut cache, 200).await, ("abc".into(), vec![Kind::Node]));
    assert_eq!(after(&mut cache, 1000).await, ("bd".into(), vec![]));
    assert!(asked.lock().unwrap()[5].ends_with("continue=a%26b"));
}

#[tokio::test(start_paused = true)]
async fn a_forbidden_kind_counts_as_empty_only_if_that_is_safe() {
    for (resource, unsynced) in
        [("resourceslices", vec![]), ("machines", vec![]), ("poddisruptionbudgets", vec![Kind::PodDisruptionBudget])]
    {
        let (mut cache, _) = cache(resource, vec![refusal(FORBIDDEN); 9]);
        assert_eq!(after(&mut cache, 1000).await.1, unsynced, "{resource}");
        assert!(!cache.is_starting());
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_missing_kind_that_matters_gets_a_warning_and_only_one() {
    for (resource, code, expected) in [
        ("resourceslices", 404, ""),
        ("resourceslices", FORBIDDEN, ""),
        ("csinodes", 404, "The server has no CSINode.storage.k8s.io, so no node is removed"),
        ("pods", FORBIDDEN, "Not allowed to watch Pod, so no node is added or removed; add list and watch to the role"),
    ] {
        let (mut cache, _) = cache(resource, vec![refusal(code); 99]);
        let apply_updates = async { while cache.advance().await.is_ok() {} };
        tokio::time::timeout(Duration::from_secs(1), apply_updates).await.unwrap_err();
        let warnings = cache.new_warnings().into_iter().filter(|(source, _)| source.collection.plural.is_some());
        assert_eq!(warnings.map(|(_, text)| text).collect::<String>(), expected);
        after(&mut cache, 600_000).await;
        assert_eq!(cache.new_warnings(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_kind_that_has_worked_is_not_given_up_at_the_first_refusal() {
    let (mut cache, _) = cache("resourceslices", [vec![page(&[], ""), quiet()], vec![refusal(FORBIDDEN); 99]].concat());
    assert_eq!(after(&mut cache, 90_000).await.1, [Kind::ResourceSlice]);
    assert_eq!(after(&mut cache, 60_000).await.1, []);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_planned_before_the_policy_is_known() {
    let (mut cache, _) = cache("configmaps", vec![refusal(500); 4]);
    after(&mut cache, 50).await;
    assert!(cache.is_starting());
    after(&mut cache, 1000).await;
    assert!(!cache.is_starting());
}
