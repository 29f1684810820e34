//! Serves `/metrics` and `/health-check`.

use bellows_client::Registry;
use bellows_client::http::{accept, answer};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::{Response, StatusCode, header};
use tokio::net::TcpListener;

use super::Health;

pub(crate) async fn serve(listener: TcpListener, registry: Registry, health: Health) {
    let handle = |stream| {
        let (registry, health) = (registry.clone(), health.clone());
        answer(stream, move |request| std::future::ready(respond(request.uri().path(), &registry, &health)))
    };
    accept(listener, handle).await;
}

fn respond(path: &str, registry: &Registry, health: &Health) -> Response<Full<Bytes>> {
    let (status, text) = match (path, health.check()) {
        ("/metrics", _) => (StatusCode::OK, registry.render()),
        ("/health-check", Ok(())) => (StatusCode::OK, "OK".into()),
        ("/health-check", Err(why)) => (StatusCode::INTERNAL_SERVER_ERROR, why),
        _ => (StatusCode::NOT_FOUND, "Only /metrics and /health-check are served.\n".into()),
    };
    let mut response = Response::new(text.into());
    *response.status_mut() = status;
    let plain = header::HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
    response.headers_mut().insert(header::CONTENT_TYPE, plain);
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_paths_are_served() {
        let status = |path| respond(path, &Registry::default(), &Health::default()).status().as_u16();
        assert_eq!(["/metrics", "/health-check", "/debug"].map(status), [200, 200, 404]);
    }
}
