//! A small HTTP server. A client gets one bounded request, in bounded time.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use futures::FutureExt;
use http_body_util::Full;
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

const LARGEST_REQUEST: usize = 16 << 10;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(5);
const MOST_CONNECTIONS: usize = 128;

/// `address` is in Go's form, where `:8085` means every interface on both IPv4 and IPv6.
pub async fn listen(address: &str) -> io::Result<TcpListener> {
    match address.strip_prefix(':').and_then(|port| port.parse::<u16>().ok()) {
        Some(port) => {
            let both = [std::net::Ipv6Addr::UNSPECIFIED.into(), std::net::Ipv4Addr::UNSPECIFIED.into()];
            TcpListener::bind(&both.map(|all| std::net::SocketAddr::new(all, port))[..]).await
        }
        None => TcpListener::bind(address).await,
    }
}

/// Gives each connection to `handle`, within the limits on their number and length.
pub async fn accept<F: Future<Output = ()> + Send + 'static>(listener: TcpListener, handle: impl Fn(TcpStream) -> F) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MOST_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((stream, _)) => drop(connections.spawn(timeout(CONNECTION_TIMEOUT, handle(stream)))),
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

/// Answers one request.
pub async fn answer<F: Future<Output = Response<Full<Bytes>>>>(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    route: impl Fn(Request<Incoming>) -> F,
) {
    let service = service_fn(|request| route(request).map(Ok::<_, Infallible>));
    let mut server = http1::Builder::new();
    server.keep_alive(false).max_buf_size(LARGEST_REQUEST);
    // A client that breaks off has nothing to be told.
    let _ = server.serve_connection(TokioIo::new(stream), service).await;
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn ask(request: &str) -> String {
        let listener = listen("127.0.0.1:0").await.unwrap();
        let mut stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        tokio::spawn(accept(listener, |stream| answer(stream, async |_| Response::new("OK".into()))));
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut reply = Vec::new();
        // The server may reset a connection whose request it did not read to the end.
        let _ = stream.read_to_end(&mut reply).await;
        String::from_utf8(reply).unwrap()
    }

    #[tokio::test]
    async fn it_answers_a_request_and_refuses_a_large_one() {
        assert!(ask("GET /health-check HTTP/1.1\r\n\r\n").await.ends_with("\r\n\r\nOK"));
        let large = format!("GET /metrics HTTP/1.1\r\nA: {}\r\n\r\n", "a".repeat(LARGEST_REQUEST * 2));
        assert!(ask(&large).await.starts_with("HTTP/1.1 431"));
    }

    #[tokio::test(start_paused = true)]
    async fn a_client_that_never_finishes_is_dropped() {
        assert_eq!(timeout(CONNECTION_TIMEOUT * 100, ask("GET /metrics HTTP/1.1\r\n")).await.unwrap(), "");
    }
}
