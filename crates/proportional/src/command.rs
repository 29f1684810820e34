//! Ties the scaler to this process' arguments, signals, streams and sockets.

use std::io::{self, Write};

use anyhow::{Context, Result};
use bellows_client::{Api, Clock, Connection, Registry, http, log};
use bellows_ingest::settings::proportional::{Settings, help};
use bellows_output::Stdout;
use tokio::signal::unix::{SignalKind, signal};

use crate::{LastPoll, Scaler, endpoints};

/// Runs with cluster-proportional-autoscaler's arguments, until a signal. Call it outside any async runtime.
pub fn run(arguments: impl IntoIterator<Item = String>) -> Result<()> {
    let settings = Settings::read(arguments, |name| std::env::var(name).ok())?;
    if settings.help {
        return Ok(write!(Stdout, "{}", help())?);
    }
    if settings.version {
        return Ok(writeln!(Stdout, "bellows {}", env!("CARGO_PKG_VERSION"))?);
    }
    log::start(settings.verbosity, false, log::Output::new(io::stderr));
    for warning in &settings.warnings {
        log::warn!("{warning}");
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(settings))
}

async fn serve(settings: Settings) -> Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let connection = Connection { kubeconfig: settings.kubeconfig.clone(), context: settings.context.clone() };
    let api = Api::new(connection.client().await?);
    let address = &settings.address;
    let listener =
        http::listen(address).await.with_context(|| format!("cannot listen on {address}; give another --address"))?;
    let targets: Vec<_> = settings.targets.iter().map(ToString::to_string).collect();
    log::info!(0, "Scaling {} in {} by the ConfigMap {}", targets.join(", "), settings.namespace, settings.config_map);
    log::info!(0, "Serving /healthz, /last-poll and /metrics on {}", listener.local_addr()?);
    let (metrics, last_poll) = (Registry::default(), LastPoll::default());
    tokio::spawn(endpoints::serve(listener, metrics.clone(), last_poll.clone()));
    // Each change is one conditional write, so there is nothing to finish first.
    tokio::select! {
        error = Scaler { settings, api, clock: Clock::system(), metrics, last_poll }.run() => Err(error),
        _ = terminate.recv() => Ok(()),
        _ = interrupt.recv() => Ok(()),
    }
}
