//! The life of the process: watch, serve, win the lease, reconcile, and hand the lease back.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use bellows_client::{Api, Clock, Connection, Lease, LeaseConfig, Permit, Registry, log};
use bellows_ingest::settings::flags::LeaderElection;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::cache::{Cache, Store, sources};
use crate::environment::Environment;
use crate::{metrics, reconcile, serve};

/// What the tasks of the process have in common.
pub struct Shared {
    pub api: Api,
    pub environment: Environment,
    pub cache: watch::Receiver<Cache>,
    pub metrics: Registry,
}

pub async fn operate(environment: Environment, connection: Connection) -> Result<()> {
    log::info!(0, "bellows operator {}", env!("CARGO_PKG_VERSION"));
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let api = Api::new(connection.client().await?);
    let sources = sources(&environment);
    let (sender, cache) = watch::channel(Cache(sources.iter().map(|(source, _)| (*source, Store::Waiting)).collect()));
    let shared = Arc::new(Shared { api: api.clone(), environment, cache, metrics: Registry::default() });

    let mut tasks = JoinSet::new();
    serve::start(&shared, &mut tasks).await?;
    for (source, collection) in sources {
        tasks.spawn(crate::watch::run(api.clone(), source, collection, sender.clone()));
    }
    let mut lease = None;
    tokio::select! {
        outcome = lead(&shared, &mut lease) => return outcome,
        Some(ended) = tasks.join_next() => return Ok(ended?),
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    // A write that is still on its way is conditional, so it cannot undo what a successor does.
    if let Some(lease) = lease {
        lease.release().await?;
    }
    Ok(())
}

async fn lead(shared: &Shared, held: &mut Option<Lease>) -> Result<()> {
    let Shared { api, environment, metrics, .. } = shared;
    let is_single_node = shared.cache.clone().wait_for(Cache::is_known).await?.is_single_node();
    if !environment.leader_election {
        return reconcile::run(shared, Permit::unconditional()).await;
    }
    let [lease_duration, renew_deadline, retry_period] =
        if is_single_node { [270, 240, 60] } else { [137, 107, 26] }.map(Duration::from_secs);
    let election = LeaderElection {
        enabled: true,
        name: environment.lease_name.clone(),
        lease_duration,
        renew_deadline,
        retry_period,
    };
    let config = LeaseConfig {
        namespace: environment.lease_namespace.clone(),
        identity: format!("{}_{:x}", hostname::get()?.display(), jiff::Timestamp::now().as_nanosecond()),
        election,
    };
    let labels = [("name", &*environment.lease_name)];
    metrics.set(metrics::LEADER, &labels, 0);
    let lease = held.insert(Lease::new(api.clone(), config, Clock::system()));
    let permit = lease.acquire().await;
    metrics.set(metrics::LEADER, &labels, 1);
    tokio::select! {
        outcome = reconcile::run(shared, permit.clone()) => outcome,
        () = lease.clone().keep(permit) => bail!("lost the lease {}", environment.lease_name),
    }
}
