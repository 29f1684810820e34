//! Serves the original's `/healthz` and `/last-poll`, and `/metrics`.

use std::sync::{Arc, Mutex};

use bellows_client::Registry;
use bellows_client::http::{accept, answer};
use bellows_core::report::printable;
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::{Response, header};
use tokio::net::TcpListener;

/// What went wrong in the last sync.
#[derive(Clone, Default)]
pub struct LastPoll(Arc<Mutex<Vec<String>>>);

impl LastPoll {
    pub fn errors(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub(crate) fn set(&self, errors: Vec<String>) {
        *self.0.lock().unwrap() = errors;
    }
}

pub(crate) async fn serve(listener: TcpListener, metrics: Registry, last_poll: LastPoll) {
    accept(listener, |stream| {
        let (metrics, last_poll) = (metrics.clone(), last_poll.clone());
        answer(stream, move |request| std::future::ready(respond(request.uri().path(), &metrics, &last_poll.errors())))
    })
    .await;
}

fn respond(path: &str, metrics: &Registry, errors: &[String]) -> Response<Full<Bytes>> {
    let (status, text) = match path {
        "/last-poll" if !errors.is_empty() => {
            (500, format!("Encountered error at last poll cycle: {}", printable(errors.join("; "))))
        }
        "/healthz" | "/last-poll" => (200, String::new()),
        "/metrics" => (200, metrics.render()),
        _ => (404, "Only /healthz, /last-poll and /metrics are served.\n".into()),
    };
    let plain = Response::builder().header(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8");
    plain.status(status).body(text.into()).expect("the status and the header are valid constants")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_fails_the_last_poll_and_not_the_probes() {
        let statuses = |errors: &[String]| {
            ["/healthz", "/last-poll", "/metrics", "/"].map(|path| respond(path, &Registry::default(), errors).status())
        };
        assert_eq!(statuses(&[]), [200, 200, 200, 404]);
        assert_eq!(statuses(&["no".into()]), [200, 500, 200, 404]);
    }
}
