//! The way between a process and the API server, and what goes wrong on it.

use std::convert::Infallible;
use std::future::pending;
use std::hash::Hash;
use std::io;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, future};
use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use hyper::{Request, Response};
use kube::client::Body;
use tokio::time::{sleep, timeout};

use crate::server::{Call, Reply, status};
use crate::store::{Kind, SECOND};
use crate::world::{Shared, World};

/// The gap between two requests of one action is shorter.
const REQUEST_GAP: i64 = 100;
/// The server gives a write up after 10 s.
const WRITE_TIMEOUT: i64 = 10 * SECOND - 20;
const WATCH_LENGTH: i64 = 50 * SECOND;

#[derive(Clone, Copy, PartialEq)]
enum Loss {
    Status(u16),
    Reset,
    /// The connection breaks at once, and the server goes on.
    EarlyReset,
    Silence,
    Crash,
}

#[derive(Default)]
struct Delivery {
    /// The milliseconds before the server acts, and after.
    delays: [i64; 2],
    /// What comes instead of the reply, and whether the server has acted.
    loss: Option<(Loss, bool)>,
}

type Frames = BoxStream<'static, Result<Frame<Bytes>, Infallible>>;

pub fn millis(span: i64) -> Duration {
    Duration::from_millis(span.max(0) as u64)
}

pub async fn carry(shared: Shared, process: usize, request: Request<Body>) -> io::Result<Response<StreamBody<Frames>>> {
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await.unwrap();
    let api = shared.lock().unwrap().setup.api;
    let mut call = Call::new(api, process, head.method, &head.uri, &body);
    let delivery = {
        let mut world = shared.lock().unwrap();
        (world.store.now(), process, &head.uri, &body).hash(&mut world.record.digest);
        world.processes[process].task.is_some().then(|| world.receive(&mut call))
    };
    let Some(delivery) = delivery else { return pending().await };
    let (code, chunks) = if call.is_watch() && delivery.loss.is_none() {
        (200, watch(shared, &call))
    } else {
        // A write that has been sent lands whether or not its sender still waits.
        let (is_write, breaks) = (call.is_write(), matches!(delivery.loss, Some((Loss::EarlyReset, _))));
        let exchange = exchange(shared, call, delivery);
        if breaks {
            tokio::spawn(exchange);
            return Err(io::ErrorKind::ConnectionReset.into());
        }
        let (code, body) = if is_write { tokio::spawn(exchange).await? } else { exchange.await }?;
        (code, stream::once(future::ready(body)).boxed())
    };
    let frames = chunks.map(|chunk| Ok(Frame::data(chunk.into()))).boxed();
    Ok(Response::builder().status(code).body(StreamBody::new(frames)).unwrap())
}

async fn exchange(shared: Shared, call: Call, Delivery { delays, loss }: Delivery) -> io::Result<Reply> {
    sleep(millis(delays[0])).await;
    let (reply, version) = {
        let mut world = shared.lock().unwrap();
        if call.is_write() && call.is_acting() {
            world.interfere(&call);
        }
        let reply = loss.is_none_or(|(_, acts)| acts).then(|| world.answer_as_sabotaged(&call));
        if matches!(loss, Some((Loss::Crash, _))) {
            world.processes[call.process].crash();
        }
        (reply, world.store.version)
    };
    sleep(millis(delays[1])).await;
    let reply = match loss {
        None => reply.unwrap(),
        Some((Loss::Status(code), _)) => status(code),
        Some((Loss::Reset | Loss::EarlyReset, _)) => return Err(io::ErrorKind::ConnectionReset.into()),
        Some((Loss::Silence | Loss::Crash, _)) => pending().await,
    };
    if let Some(kind) = call.kind.filter(|_| reply.0 == 200 && call.name.is_empty() && !call.is_acting()) {
        shared.lock().unwrap().hear(call.process, kind, version);
    }
    Ok(reply)
}

impl World {
    fn receive(&mut self, call: &mut Call) -> Delivery {
        if call.kind == Some(Kind::Group) && call.name.is_empty() {
            call.lists_sets_to_act = call.task != self.processes[call.process].sets_watcher.or(call.task);
            self.processes[call.process].sets_watcher.get_or_insert(call.task.unwrap());
        }
        let (now, delivery) = (self.store.now(), self.delivery(call));
        if call.is_acting() {
            let patience = if call.name.is_empty() { 43 * SECOND } else { 12 * SECOND };
            let took =
                if matches!(delivery.loss, Some((Loss::Silence, _))) { patience } else { delivery.delays.iter().sum() };
            let (since, until) = &mut self.processes[call.process].busy;
            if now > *until + REQUEST_GAP {
                *since = now;
            }
            (call.decided, *until) = (*since, (now + took).max(*until));
            self.note_doubt(call, took);
        }
        if call.is_write() {
            self.tamper(call);
            self.judge_request(call);
        }
        delivery
    }

    fn delivery(&mut self, call: &Call) -> Delivery {
        let mut delivery = Delivery { delays: [self.span(0, 10), 0], loss: None };
        let scales = call.is_write() && call.is_acting();
        if scales {
            (self.writes, self.last_write) = (self.writes + 1, self.store.now());
        }
        if let Some((_, acts)) = self.setup.crash.filter(|(write, _)| scales && *write == self.writes) {
            self.note(if acts { "crash after a write" } else { "crash before a write" }, call);
            return Delivery { loss: Some((Loss::Crash, acts)), ..delivery };
        }
        let is_cut_off = self.store.now() < self.processes[call.process].cut_off;
        if is_cut_off && call.kind == Some(Kind::Lease) {
            return Delivery { loss: Some((self.rng.pick(&[Loss::Silence, Loss::Reset]), false)), ..delivery };
        } else if is_cut_off && scales {
            return Delivery { delays: [self.span(WRITE_TIMEOUT / 2, WRITE_TIMEOUT), 0], ..delivery };
        }
        // The kinds that are empty would drown all other faults, since each of them halts every removal.
        let weight = if scales {
            200
        } else if call.kind.is_some() {
            100
        } else {
            5
        };
        if !self.is_faulty_period || !self.rng.chance(self.setup.request_faults * weight / 100) {
            return delivery;
        }
        let no_reply = self.rng.pick(&[Loss::Reset, Loss::Silence]);
        let what;
        (what, delivery.loss) = match self.rng.roll(0, if scales { 12 } else { 5 }) {
            0 => ("429", Some((Loss::Status(429), false))),
            1 => ("5xx", Some((Loss::Status(self.rng.pick(&[500, 503])), false))),
            2 => ("lost request", Some((no_reply, false))),
            3 | 6 | 7 => ("lost reply", Some((self.rng.pick(&[no_reply, Loss::Status(504)]), !call.is_watch()))),
            8 => ("409", Some((Loss::Status(409), false))),
            9 => ("crash before a write", Some((Loss::Crash, false))),
            10 => ("crash after a write", Some((Loss::Crash, true))),
            11 => ("late write", Some((Loss::EarlyReset, true))),
            _ => ("slow request", None),
        };
        if what == "late write" {
            delivery.delays[0] = self.span(0, WRITE_TIMEOUT);
        } else if delivery.loss.is_none() || self.rng.chance(20) {
            delivery.delays[self.rng.roll(0, 1) as usize] = self.span(0, WRITE_TIMEOUT);
        }
        // Trouble seldom comes alone: the watch that would tell what became of a resize is held up too.
        if scales && call.kind == Some(Kind::Group) && self.rng.chance(40) {
            self.processes[call.process].sets_held = self.store.now() + self.span(0, 90 * SECOND);
        }
        self.note(what, format_args!("{call} {:?}", delivery.delays));
        delivery
    }

    fn hear(&mut self, process: usize, kind: Kind, version: u64) {
        self.processes[process].hear(kind, version, self.store.now());
    }
}

/// Each watch keeps its own order, as a real one does. Their different lags reorder the events of different kinds.
struct Watch {
    shared: Shared,
    process: usize,
    kind: Kind,
    version: u64,
    lag: i64,
    ends: i64,
}

fn watch(shared: Shared, call: &Call) -> BoxStream<'static, String> {
    let Some(kind) = call.kind else {
        // It is kept alive rather than ended, which spares a third of all requests.
        return stream::repeat("\n".to_owned()).then(|blank| sleep(millis(WATCH_LENGTH)).map(|()| blank)).boxed();
    };
    let mut world = shared.lock().unwrap();
    let (mut lag, mut length, mut ending) = (world.span(0, 20), WATCH_LENGTH, stream::empty().boxed());
    let share = world.setup.bad_watches;
    if world.is_faulty_period && world.rng.chance(share) {
        let last = |chunk: String| stream::once(future::ready(chunk)).boxed();
        let (what, longest_lag);
        (what, longest_lag, ending) = match world.rng.roll(0, 7) {
            0 => ("410", 20, last(format!(r#"{{"type":"ERROR","object":{}}}"#, status(410).1))),
            1 => ("broken watch", 20, last(r#"{"type":"MODI"#.into())),
            2 => ("silent watch", 20, stream::pending().boxed()),
            3..6 => ("lagging watch", 4 * SECOND, ending),
            _ => ("lagging watch", 45 * SECOND, ending),
        };
        (lag, length) = (world.span(0, longest_lag), world.span(2 * SECOND, WATCH_LENGTH));
        world.note(what, format_args!("{call} by {lag} ms, for {length} ms"));
    }
    let (version, ends) = (call.query["resourceVersion"].parse().unwrap(), world.store.now() + length);
    let watch = Watch { shared: shared.clone(), process: call.process, kind, version, lag, ends };
    stream::unfold(watch, async |mut watch| Some((watch.next().await?, watch))).chain(ending).fuse().boxed()
}

impl Watch {
    async fn next(&mut self) -> Option<String> {
        loop {
            let (notifier, wait) = {
                let mut world = self.shared.lock().unwrap();
                let (now, history) = (world.store.now(), &world.store.history[self.kind as usize]);
                let next = history.get(history.partition_point(|object| object.version <= self.version)).cloned();
                let held = if self.kind == Kind::Group { world.processes[self.process].sets_held } else { 0 };
                let due = next.as_ref().map_or(self.ends, |object| held.max(object.written + self.lag));
                match next {
                    _ if now >= self.ends => return None,
                    Some(object) if now >= due => {
                        self.version = object.version;
                        world.hear(self.process, self.kind, object.version);
                        let (change, text) = (if object.gone { "DELETED" } else { "MODIFIED" }, &object.text);
                        return Some(world.distort(format!(r#"{{"type":"{change}","object":{text}}}"#)));
                    }
                    _ => (world.store.notifiers[self.kind as usize].clone(), due.min(self.ends) - now),
                }
            };
            let _ = timeout(millis(wait), notifier.notified()).await;
        }
    }
}
