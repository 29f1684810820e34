//! The controller inside the test, behind a proxy that can hold back, delay or break its requests to the API server.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bellows_client::{Clock, Connection, Registry};
use bellows_controller::{Controller, Health, Servers};
use bellows_ingest::settings::flags::Settings;
use futures::{StreamExt, stream};
use http_body_util::{BodyStream, StreamBody};
use hyper::Request;
use kube::Client;
use kube::client::Body;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use super::{Lab, NAMESPACE};

pub enum Delivery {
    Pass,
    /// The server acts on the request, and the client never learns of it.
    LoseReply,
    /// The server acts on the request, and the connection stays open without another byte.
    GoSilent,
}

/// A request that waits for the test. Dropping it means that it never reaches the server.
pub struct Call {
    /// As `METHOD path?query`.
    pub line: String,
    delivery: oneshot::Sender<Delivery>,
}

impl Call {
    pub fn release(self, delivery: Delivery) {
        assert!(self.delivery.send(delivery).is_ok(), "the controller gave the request up");
    }
}

#[derive(Default)]
struct Proxy {
    /// Each request, as `METHOD path?query`.
    seen: Vec<String>,
    /// The next request that has all these words is handed to the test.
    trap: Option<(&'static str, oneshot::Sender<Call>)>,
    /// Watches that have these words deliver so much later.
    lag: (&'static str, Duration),
    /// Requests that have these words are sent for something that the role may not read.
    forbidden: Option<&'static str>,
}

/// Dropping it is a crash.
pub struct Proxied {
    proxy: Arc<Mutex<Proxy>>,
    pub metrics: Registry,
    _task: JoinSet<anyhow::Result<()>>,
}

impl Proxied {
    /// It begins to run when the test next waits, so a trap or lag set right away is in time.
    pub async fn start(lab: &Lab, flags: &str) -> Self {
        let kubeconfig = Some(lab.autoscaler_kubeconfig().into());
        let real = Connection { kubeconfig, context: None }.client().await.unwrap();
        let proxy = Arc::new(Mutex::new(Proxy::default()));
        let shared = proxy.clone();
        let service = tower::service_fn(move |request| relay(real.clone(), shared.clone(), request));
        let flags = format!("--leader-elect=false --scan-interval=300ms --namespace={NAMESPACE} {flags}");
        let controller = Controller {
            settings: Settings::parse(flags.split_whitespace()).unwrap(),
            arguments: flags.split_whitespace().map(str::to_owned).collect(),
            servers: Servers::one(Client::new(service, "default")),
            clock: Clock::system(),
            identity: "proxied".into(),
            metrics: Registry::default(),
            health: Health::default(),
        };
        let (metrics, mut task) = (controller.metrics.clone(), JoinSet::new());
        task.spawn(controller.run(std::future::pending()));
        Proxied { proxy, metrics, _task: task }
    }

    /// Holds back the next request that has all of these words. A `|` separates alternatives.
    pub fn trap(&self, words: &'static str) -> impl Future<Output = Call> + use<> {
        let (sender, call) = oneshot::channel();
        self.proxy.lock().unwrap().trap = Some((words, sender));
        async move { timeout(Duration::from_secs(90), call).await.expect(words).unwrap() }
    }

    pub fn lag(&self, watches: &'static str, by: Duration) {
        self.proxy.lock().unwrap().lag = (watches, by);
    }

    pub fn forbid(&self, words: &'static str) {
        self.proxy.lock().unwrap().forbidden = Some(words);
    }

    pub fn seen(&self, words: &str) -> Vec<String> {
        self.proxy.lock().unwrap().seen.iter().filter(|request| has_all(request, words)).cloned().collect()
    }

    pub async fn settle(&self) {
        let passes = || {
            let page = self.metrics.render();
            let line = page.lines().find(|line| line.contains("duration_seconds_count")).unwrap_or("0");
            line.rsplit(' ').next().unwrap().parse::<u32>().unwrap()
        };
        let enough = passes() + 8;
        super::eventually("more passes", true, async || passes() >= enough).await;
    }
}

fn has_all(request: &str, words: &str) -> bool {
    words.split('|').any(|words| words.split(' ').all(|word| request.contains(word)))
}

type Frame = Result<hyper::body::Frame<hyper::body::Bytes>, kube::Error>;

async fn relay(
    real: Client,
    proxy: Arc<Mutex<Proxy>>,
    mut request: Request<Body>,
) -> Result<hyper::Response<StreamBody<stream::BoxStream<'static, Frame>>>, tower::BoxError> {
    let line = format!("{} {}", request.method(), request.uri());
    let (trap, lag) = {
        let mut proxy = proxy.lock().unwrap();
        proxy.seen.push(line.clone());
        if proxy.forbidden.is_some_and(|words| has_all(&line, words)) {
            *request.uri_mut() = hyper::Uri::from_static("/api/v1/namespaces/default/secrets");
        }
        let lag = if line.contains("watch=true") && has_all(&line, proxy.lag.0) { proxy.lag.1 } else { Duration::ZERO };
        (proxy.trap.take_if(|(words, _)| has_all(&line, words)), lag)
    };
    let (call, delivery) = oneshot::channel();
    let call = Call { line, delivery: call };
    match trap {
        Some((_, test)) => drop(test.send(call)),
        None => call.release(Delivery::Pass),
    }
    let delivery = delivery.await?;
    // A request that is on its way outlives a crash. An eviction that the server breaks off midway has used up its
    // disruption budget for two minutes, and leaves the pod running.
    let reply = tokio::spawn(async move { real.send(request).await }).await??;
    match delivery {
        Delivery::LoseReply => Err(io::Error::from(io::ErrorKind::ConnectionReset).into()),
        Delivery::GoSilent => std::future::pending().await,
        Delivery::Pass => Ok(reply.map(|body| StreamBody::new(delayed(body, lag)))),
    }
}

fn delayed(body: Body, lag: Duration) -> stream::BoxStream<'static, Frame> {
    let (sender, frames) = mpsc::unbounded_channel();
    let mut pump = JoinSet::new();
    pump.spawn(BodyStream::new(body).for_each(move |frame| {
        let _ = sender.send((Instant::now() + lag, frame));
        std::future::ready(())
    }));
    let next = |(mut frames, pump): (mpsc::UnboundedReceiver<_>, _)| async move {
        let (due, frame) = frames.recv().await?;
        sleep_until(due).await;
        Some((frame, (frames, pump)))
    };
    stream::unfold((frames, pump), next).fuse().boxed()
}
