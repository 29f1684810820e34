//! One price list or page over HTTP, with progress and retries.

use std::io::{self, IsTerminal, Read};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use bellows_core::report::printable;
use bellows_ingest::price_lists::{self, Listing};
use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

const TRIES: u32 = 5;
const LONGEST_PAUSE: u64 = 60;

pub struct Downloader {
    agent: Agent,
    /// It goes in a header, so that no message which names an address shows it.
    api_key: Option<String>,
}

struct Failure {
    why: String,
    /// `None` if another try would fail too. Else the seconds that the server asks to wait, or 0.
    retry_after: Option<u64>,
}

impl Downloader {
    pub fn new(api_key: Option<String>) -> Self {
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, but is the provider that the client links")]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::PlatformVerifier)
            .unversioned_rustls_crypto_provider(provider.into());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .http_status_as_error(false)
            // A redirect would carry the key to another host.
            .max_redirects(if api_key.is_some() { 0 } else { 5 })
            .timeout_connect(Some(Duration::from_secs(15)))
            .timeout_recv_response(Some(Duration::from_secs(60)))
            .timeout_recv_body(Some(Duration::from_mins(20)));
        Downloader { agent: config.build().into(), api_key }
    }

    /// `what` names it in the progress.
    pub fn get(&self, url: &str, what: &str) -> Result<Listing> {
        let mut tries = 1;
        loop {
            let Failure { why, retry_after } = match self.try_once(url, what) {
                Ok(listing) => return Ok(listing),
                Err(failure) => failure,
            };
            let Some(asked) = retry_after.filter(|_| tries < TRIES) else { bail!("{url}: {why}") };
            let pause = Duration::from_secs(asked.min(LONGEST_PAUSE)).max(Duration::from_millis(125) * (1 << tries));
            eprintln!("warning: {what}: {}; trying again in {pause:?}", printable(why));
            std::thread::sleep(pause);
            tries += 1;
        }
    }

    fn try_once(&self, url: &str, what: &str) -> Result<Listing, Failure> {
        let mut request = self.agent.get(url);
        if let Some(key) = &self.api_key {
            request = request.header("X-Goog-Api-Key", key);
        }
        let mut reply = request.call().map_err(|error| Failure { why: error.to_string(), retry_after: Some(0) })?;
        let status = reply.status();
        if !status.is_success() {
            let asked = reply.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
            let passes = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
            let hint = match status.as_u16() {
                400..=403 if self.api_key.is_some() => {
                    "; check the API key, and that the Cloud Billing API is enabled for it"
                }
                400..=404 if !url.ends_with("/spot.json") => "; check the region's name",
                _ => "",
            };
            return Err(Failure {
                why: format!("the server answers {status}{hint}"),
                retry_after: passes.then(|| asked.unwrap_or(0)),
            });
        }
        let mut progress = Progress { body: reply.body_mut().as_reader(), what, bytes: 0, shown: Instant::now() };
        let read = price_lists::read(&mut progress);
        progress.show("\n");
        read.map_err(|error| {
            let is_transient = !matches!(error, price_lists::Error::Invalid(_));
            Failure { why: error.to_string(), retry_after: is_transient.then_some(0) }
        })
    }
}

struct Progress<'a, R> {
    body: R,
    what: &'a str,
    bytes: u64,
    shown: Instant,
}

impl<R> Progress<'_, R> {
    fn show(&mut self, end: &str) {
        eprint!("Read {:.1} MiB of {}{end}", self.bytes as f64 / f64::from(1 << 20), self.what);
        self.shown = Instant::now();
    }
}

impl<R: Read> Read for Progress<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count =
            self.body.read(buffer).map_err(|error| io::Error::other(format!("the download was cut: {error}")))?;
        self.bytes += count as u64;
        // A terminal redraws one line, and a log gets a new one now and then.
        match self.shown.elapsed().as_millis() {
            200.. if io::stderr().is_terminal() => self.show("\r"),
            10_000.. => self.show("\n"),
            _ => {}
        }
        Ok(count)
    }
}
