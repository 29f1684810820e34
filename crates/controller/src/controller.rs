//! One autoscaler process: it waits for the lease, scales while it holds it, and hands over.

use std::pin::pin;
use std::sync::Arc;

use anyhow::{Result, bail};
use bellows_client::{Clock, Lease, LeaseConfig, Permit, Registry, log};
use bellows_core::Memory;
use bellows_core::model::ObjectKey;
use bellows_ingest::settings::flags::{Settings, deciding_arguments};
use tokio::task::JoinSet;

use crate::cache::Cache;
use crate::config_maps::PolicyText;
use crate::control_loop::{ControlLoop, Mode};
use crate::dry_run::{DryRun, Record};
use crate::execute::Executor;
use crate::observe::series::{BUILD, LEADER};
use crate::observe::{EventWriter, Health, History, Observer, Reason, StatusMap, Subject};
use crate::scope::{Scope, Servers};

/// It reaches the world only through `servers`, `clock` and tokio's timers, so a simulation can stand in for all three.
pub struct Controller {
    pub settings: Settings,
    /// Those that gave the settings, for the history to tell when they change.
    pub arguments: Vec<String>,
    pub servers: Servers,
    pub clock: Clock,
    /// Our name in the lease. No two processes may share one.
    pub identity: String,
    pub metrics: Registry,
    pub health: Health,
}

impl Controller {
    /// Runs until `stop` and winds down, or fails on losing the lease. Dropping the future is a crash: all work ends.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let (settings, mut stop) = (&self.settings, pin!(stop));
        self.metrics.set(BUILD, &[("version", env!("CARGO_PKG_VERSION"))], 1);
        self.metrics.set(LEADER, &[], 0);
        let record = Record::open(settings.dry_run_record.as_deref())?;
        let mut lease = (settings.leader_election.enabled && !settings.dry_run).then(|| self.lease());
        // A task of its own, so that a long pass cannot starve the renewal.
        let mut renewal = JoinSet::new();
        let start = async {
            let Some(lease) = &mut lease else { return self.control_loop(Permit::unconditional(), record).await };
            let permit = lease.acquire().await;
            renewal.spawn(lease.clone().keep(permit.clone()));
            lease.outwait_predecessor().await;
            let control_loop = self.control_loop(permit, record).await;
            let subject = Subject::lease(ObjectKey::new(&*settings.namespace, &*settings.leader_election.name));
            let message = format!("{} became leader", self.identity);
            control_loop.observer.recorder.record(subject, Reason::Normal("LeaderElection"), &message);
            control_loop
        };
        let control_loop = tokio::select! {
            biased;
            () = &mut stop => None,
            control_loop = start => Some(control_loop),
        };
        let is_settled = match control_loop {
            None => lease.as_ref().is_some_and(Lease::is_clear),
            Some(mut control_loop) => {
                self.metrics.set(LEADER, &[], 1);
                tokio::select! {
                    biased;
                    Some(_) = renewal.join_next() => bail!("lost master: the lease was not renewed in time"),
                    () = &mut stop => {}
                    Err(error) = control_loop.run() => return Err(error),
                }
                control_loop.shut_down().await
            }
        };
        renewal.shutdown().await;
        if let Some(lease) = lease.filter(|_| is_settled)
            && let Err(error) = lease.release().await
        {
            log::warn!("Cannot release the lease, so the next leader has to wait it out: {error}");
        }
        Ok(())
    }

    fn lease(&self) -> Lease {
        let election = self.settings.leader_election.clone();
        let config =
            LeaseConfig { namespace: self.settings.namespace.clone(), identity: self.identity.clone(), election };
        Lease::new(self.servers.workload.clone(), config, self.clock.clone())
    }

    /// The watches start only now, so that they show everything that the last leader wrote.
    async fn control_loop(&self, permit: Permit, record: Record) -> ControlLoop<'_> {
        let Controller { settings, servers, clock, .. } = self;
        let (scope, api) = (Scope::of(settings), &servers.workload);
        let cache = Cache::start(servers.clone(), &scope);
        let writes = !settings.dry_run;
        let key = ObjectKey::new(&*settings.namespace, &*settings.status_config_map);
        let status_map = (writes && settings.write_status).then(|| StatusMap::new(api.clone(), key));
        let (saved, policy, history) = match &status_map {
            Some(map) => map.open(&permit).await,
            None => Default::default(),
        };
        let mut config = settings.config.clone();
        let writer = writes.then(|| EventWriter { api: api.clone(), permit: permit.clone(), clock: clock.clone() });
        ControlLoop {
            settings,
            clock: clock.clone(),
            cache,
            policy: PolicyText::resume(&policy, &mut config),
            config: Arc::new(config),
            memory: match saved {
                Some(saved) => Memory::resume(saved, clock.now()),
                None if writes => Memory::default(),
                None => Memory::for_dry_run(),
            },
            history: History::new(history, self.arguments.clone()),
            mode: match writes {
                true => Mode::Writing(Executor::new(servers.clone(), scope, permit, clock.clone())),
                false => Mode::Dry(Box::new(DryRun::new(
                    record,
                    deciding_arguments(self.arguments.iter().map(String::as_str)),
                ))),
            },
            observer: Observer::start(settings, (self.metrics.clone(), self.health.clone()), writer, status_map),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::sync::Mutex;
    use std::time::Duration;

    use hyper::{Method, Request, Response};
    use kube::client::Body;
    use serde_json::{Value, json};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_leader_that_is_stopped_while_it_starts_releases_the_lease() {
        let lease = Arc::new(Mutex::new(json!({ "spec": { "holderIdentity": "" } })));
        let stored = lease.clone();
        // Only the lease answers, so the start never ends.
        let server = tower::service_fn(move |request: Request<Body>| {
            let lease = stored.clone();
            async move {
                if !request.uri().path().contains("/leases/") {
                    std::future::pending::<()>().await;
                }
                if request.method() == Method::PUT {
                    let body = request.into_body().collect_bytes().await.unwrap();
                    *lease.lock().unwrap() = serde_json::from_slice::<Value>(&body).unwrap();
                }
                Ok::<_, Infallible>(Response::new(Body::from(lease.lock().unwrap().to_string().into_bytes())))
            }
        });
        let controller = Controller {
            settings: Settings::parse(["--v=0"]).unwrap(),
            arguments: Vec::new(),
            servers: Servers::one(kube::Client::new(server, "default")),
            clock: Clock::system(),
            identity: "us".into(),
            metrics: Registry::default(),
            health: Health::default(),
        };
        let holder = || lease.lock().unwrap()["spec"]["holderIdentity"].clone();
        let stop = async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            assert_eq!(holder(), "us");
        };
        controller.run(stop).await.unwrap();
        assert_eq!(holder(), "");
    }
}
