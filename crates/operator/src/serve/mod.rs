//! The three ports: webhooks, metrics and probes. Every replica serves them, leader or not.

mod admission;
mod scrape;
mod tls;

use std::sync::Arc;

use anyhow::{Context, Result};
use bellows_client::{http, log};
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::{Request, Response, StatusCode, header};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::task::JoinSet;

use self::tls::Certificates;
use crate::cache::Source;
use crate::process::Shared;

type Reply = Response<Full<Bytes>>;

#[derive(Clone, Copy)]
enum Port {
    Webhooks,
    Metrics,
    /// Plain HTTP on loopback. Up to 4.22 a kube-rbac-proxy in the pod adds TLS and checks the caller.
    ProxiedMetrics,
    Health,
}

impl Port {
    fn has_tls(self) -> bool {
        matches!(self, Port::Webhooks | Port::Metrics)
    }
}

pub async fn start(shared: &Arc<Shared>, tasks: &mut JoinSet<()>) -> Result<()> {
    let environment = &shared.environment;
    let metrics = if environment.since(23) { Port::Metrics } else { Port::ProxiedMetrics };
    let certificates = match Certificates::open(&environment.cert_dir) {
        Ok(certificates) => Some(Arc::new(certificates)),
        Err(error) if environment.webhooks => {
            return Err(
                error.context("the webhooks need a certificate; set WEBHOOKS_CERT_DIR or WEBHOOKS_ENABLED=false")
            );
        }
        Err(_) if matches!(metrics, Port::ProxiedMetrics) || environment.metrics_port == 0 => None,
        Err(error) => {
            log::info!(0, "Serving no metrics, which need a certificate: {error:#}");
            None
        }
    };
    let ports = [
        (Port::Webhooks, "WEBHOOKS_PORT", environment.webhooks_port, environment.webhooks),
        (metrics, "METRICS_PORT", environment.metrics_port, certificates.is_some() || !metrics.has_tls()),
        (Port::Health, "HEALTH_PORT", environment.health_port, true),
    ];
    for (port, variable, number, _) in ports.into_iter().filter(|(.., number, is_on)| *is_on && *number != 0) {
        let host = if matches!(port, Port::ProxiedMetrics) { "127.0.0.1" } else { &environment.bind_address };
        let address = format!("{host}:{number}");
        let listener =
            http::listen(&address).await.with_context(|| format!("cannot listen on {address}; set {variable}"))?;
        let (shared, certificates) = (shared.clone(), certificates.clone().filter(|_| port.has_tls()));
        tasks.spawn(http::accept(listener, move |stream| {
            let (shared, certificates) = (shared.clone(), certificates.clone());
            async move {
                let Some(certificates) = certificates else { return answer(&shared, port, stream).await };
                let acceptor = certificates
                    .acceptor(tls::profile(&shared.environment, shared.cache.borrow().one(Source::ApiServer)));
                match acceptor.accept(stream).await {
                    Ok(stream) => answer(&shared, port, stream).await,
                    Err(error) => log::info!(2, "A TLS handshake failed: {error}"),
                }
            }
        }));
    }
    Ok(())
}

async fn answer(shared: &Shared, port: Port, stream: impl AsyncRead + AsyncWrite + Unpin) {
    http::answer(stream, |request| route(shared, port, request)).await;
}

async fn route(shared: &Shared, port: Port, request: Request<Incoming>) -> Reply {
    match (port, request.uri().path()) {
        (Port::Webhooks, "/validate-clusterautoscalers") => {
            admission::review(shared, admission::CLUSTER, request).await
        }
        (Port::Webhooks, "/validate-machineautoscalers") => {
            admission::review(shared, admission::MACHINE, request).await
        }
        (Port::Metrics, "/metrics") => scrape::metrics(shared, request.headers()).await,
        (Port::ProxiedMetrics, "/metrics") => plain(StatusCode::OK, shared.metrics.render()),
        (Port::Health, "/readyz") if !shared.cache.borrow().is_known() => {
            plain(StatusCode::SERVICE_UNAVAILABLE, "The cluster has not been read yet.\n")
        }
        (Port::Health, "/healthz" | "/readyz") => plain(StatusCode::OK, "OK\n"),
        _ => plain(StatusCode::NOT_FOUND, "Not found.\n"),
    }
}

fn plain(status: StatusCode, text: impl Into<String>) -> Reply {
    reply(status, "text/plain; version=0.0.4; charset=utf-8", text.into())
}

fn reply(status: StatusCode, content_type: &'static str, body: String) -> Reply {
    let mut reply = Response::new(body.into());
    *reply.status_mut() = status;
    reply.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    reply
}
