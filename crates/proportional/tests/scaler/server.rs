//! An API server with nodes, one ConfigMap and some Deployments, and a way to it on which things go wrong. It checks
//! each write as it is sent.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::pending;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bellows_testkit::Rng;
use futures::stream::{self, BoxStream, StreamExt};
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use hyper::{Request, Response};
use kube::client::Body;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

pub const MAP: &str = "params";
const WATCH_LENGTH: Duration = Duration::from_secs(50);

pub type Shared = Arc<Mutex<Server>>;
type Frames = BoxStream<'static, Result<Frame<Bytes>, Infallible>>;

pub struct Server {
    pub rng: Rng,
    /// Of each fault, in percent.
    pub fault_rate: u32,
    /// Otherwise the role is the original's.
    pub allows_everything: bool,
    /// Every request for this resource is refused.
    pub failing: &'static str,
    /// Of a request, in milliseconds.
    pub latency: u32,
    /// By resource and name.
    objects: BTreeMap<(String, String), Value>,
    /// Each change's resource and watch event. Its resourceVersion is its position, from 1.
    changes: Vec<(String, Value)>,
    /// Each `/scale` as it was last sent to the scaler, by name and resourceVersion.
    read: BTreeMap<(String, String), u64>,
    /// The writes to `/scale`, as they were sent: when, from and to.
    pub writes: Vec<(Instant, u64, u64)>,
    /// How often each thing happened.
    pub counts: BTreeMap<&'static str, u32>,
}

impl Server {
    pub fn new(rng: Rng, allows_everything: bool) -> Self {
        let (objects, changes, read, writes, counts) = Default::default();
        Server {
            rng,
            fault_rate: 0,
            allows_everything,
            failing: "",
            latency: 5,
            objects,
            changes,
            read,
            writes,
            counts,
        }
    }

    pub fn get(&self, resource: &str, name: &str) -> Option<&Value> {
        self.objects.get(&(resource.into(), name.into()))
    }

    pub fn put(&mut self, resource: &str, name: &str, mut object: Value) -> Value {
        object["metadata"] =
            json!({ "name": name, "uid": name, "resourceVersion": (self.changes.len() + 1).to_string() });
        self.changes.push((resource.into(), json!({ "type": "MODIFIED", "object": object })));
        self.objects.insert((resource.into(), name.into()), object.clone());
        object
    }

    pub fn delete(&mut self, resource: &str, name: &str) {
        if let Some(mut object) = self.objects.remove(&(resource.into(), name.into())) {
            object["metadata"]["resourceVersion"] = (self.changes.len() + 1).to_string().into();
            self.changes.push((resource.into(), json!({ "type": "DELETED", "object": object })));
        }
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    fn strikes(&mut self, fault: &'static str) -> bool {
        let strikes = self.rng.chance(self.fault_rate);
        *self.counts.entry(fault).or_default() += u32::from(strikes);
        strikes
    }

    fn allows(&self, call: &Call) -> bool {
        let needs_more = ["events", "configmaps", "deployments", "horizontalpodautoscalers"].contains(&&*call.resource);
        let is_create = call.method == "POST" && call.resource == "configmaps";
        self.allows_everything || !needs_more || is_create || !call.name.is_empty()
    }

    fn answer(&mut self, call: &Call) -> (u16, Value) {
        let Call { method, resource, name, body, .. } = call;
        if method == "PUT" && self.strikes("status update") {
            self.put(resource, name, self.get(resource, name).unwrap().clone());
        }
        match (&**method, &**resource, self.get(resource, name).cloned()) {
            ("POST", "selfsubjectaccessreviews", _) => {
                let asked = &body["spec"]["resourceAttributes"];
                let is_original =
                    asked["resource"] == "nodes" || (asked["resource"] == "configmaps" && asked["verb"] == "create");
                (201, json!({ "status": { "allowed": self.allows_everything || is_original } }))
            }
            _ if !self.allows(call) => status(403),
            (_, "v1" | "v2", _) => (200, json!({ "kind": "APIResourceList" })),
            ("POST", "events", _) => (201, body.clone()),
            ("POST", _, _) if self.get(resource, MAP).is_some() => status(409),
            ("POST", _, _) => (201, self.put(resource, MAP, body.clone())),
            ("GET", _, _) if name.is_empty() => {
                let listed = self.objects.iter().filter(|((kind, _), object)| call.selects(kind, object));
                let items: Vec<_> = listed.map(|(_, object)| object).collect();
                (200, json!({ "metadata": { "resourceVersion": self.changes.len().to_string() }, "items": items }))
            }
            (_, _, None) => status(404),
            ("GET", _, Some(object)) => {
                let version = object["metadata"]["resourceVersion"].to_string();
                self.read.insert((name.clone(), version), object["spec"]["replicas"].as_u64().unwrap_or(0));
                (200, object)
            }
            (_, _, Some(object)) if object["metadata"] != body["metadata"] => {
                self.count("conflict");
                status(409)
            }
            _ => (200, self.put(resource, name, json!({ "spec": body["spec"] }))),
        }
    }

    fn receive(&mut self, call: &Call) {
        self.count("request");
        if !self.allows(call) {
            self.count("forbidden request");
        }
        if call.method == "PUT" {
            let version = (call.name.clone(), call.body["metadata"]["resourceVersion"].to_string());
            let from = *self.read.get(&version).expect("a write is conditional on a version that was read");
            self.writes.push((Instant::now(), from, call.body["spec"]["replicas"].as_u64().unwrap()));
        }
    }
}

fn status(code: u16) -> (u16, Value) {
    (code, json!({ "kind": "Status", "status": "Failure", "code": code, "message": format!("status {code}") }))
}

struct Call {
    method: String,
    resource: String,
    /// Empty for a collection.
    name: String,
    query: BTreeMap<String, String>,
    body: Value,
}

impl Call {
    fn selects(&self, resource: &str, object: &Value) -> bool {
        let wanted = self.query.get("fieldSelector").and_then(|fields| fields.strip_prefix("metadata.name="));
        resource == self.resource && wanted.is_none_or(|name| object["metadata"]["name"] == name)
    }
}

pub async fn carry(shared: Shared, request: Request<Body>) -> io::Result<Response<StreamBody<Frames>>> {
    let (head, body) = request.into_parts();
    let path = head.uri.path();
    let rest = path.split_once("/namespaces/dns/").or(path.rsplit_once('/')).unwrap().1;
    let mut parts = rest.split('/').map(String::from);
    let call = Call {
        method: head.method.to_string(),
        resource: parts.next().unwrap(),
        name: parts.next().unwrap_or_default(),
        query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
        body: serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default(),
    };
    let is_failing = shared.lock().unwrap().failing == call.resource;
    let (delay, [is_refused, is_lost, is_silent, is_cut]) = {
        let mut server = shared.lock().unwrap();
        server.receive(&call);
        let delay = if server.strikes("slow request") { server.rng.roll(100, 5000) } else { server.latency };
        (delay, ["refusal", "lost reply", "silence", "cut reply"].map(|fault| server.strikes(fault)))
    };
    let is_refused = is_refused || is_failing;
    let reply = |code, frames| Ok(Response::builder().status(code).body(StreamBody::new(frames)).unwrap());
    if call.query.contains_key("watch") && !is_refused {
        return reply(200, watch(shared, call));
    }
    // A write lands whether or not its sender still waits.
    let exchange = tokio::spawn(async move {
        sleep(Duration::from_millis(delay.into())).await;
        if is_refused { status(503) } else { shared.lock().unwrap().answer(&call) }
    });
    if is_lost {
        return Err(io::ErrorKind::ConnectionReset.into());
    } else if is_silent {
        return pending().await;
    }
    let (code, body) = exchange.await.unwrap();
    let mut text = body.to_string();
    text.truncate(if is_cut { text.len() / 2 } else { text.len() });
    reply(code, stream::iter([Ok(Frame::data(text.into()))]).boxed())
}

fn watch(shared: Shared, call: Call) -> Frames {
    let (version, end) = (call.query["resourceVersion"].parse::<usize>().unwrap(), Instant::now() + WATCH_LENGTH);
    let next = move |(shared, call, mut version): (Shared, Call, usize)| async move {
        while Instant::now() < end {
            let (event, lag) = {
                let mut server = shared.lock().unwrap();
                let mut unsent = server.changes.iter().enumerate().skip(version);
                let found = unsent.find(|(_, (resource, event))| call.selects(resource, &event["object"]));
                let found = found.map(|(at, (_, event))| (at + 1, event.clone()));
                version = found.as_ref().map_or(server.changes.len(), |(version, _)| *version);
                match found {
                    None => (None, 250),
                    Some(_) if server.strikes("expired watch") => {
                        (Some(json!({ "type": "ERROR", "object": status(410).1 })), 0)
                    }
                    Some((_, event)) if server.strikes("stale watch") => (Some(event), server.rng.roll(1000, 20_000)),
                    Some((_, event)) => (Some(event), 0),
                }
            };
            sleep(Duration::from_millis(lag.into())).await;
            if let Some(event) = event {
                return Some((Ok(Frame::data(format!("{event}\n").into())), (shared, call, version)));
            }
        }
        None
    };
    stream::unfold((shared, call, version), next).boxed()
}
