//! Leader election on a Lease, compatible with client-go so that bellows and the stock autoscaler can hand over.
//!
//! Another holder's lease expires by our own clock, counted from the last change that we saw. Our own right to write
//! ends `renew_deadline` after the last successful renewal was *sent*, which is before anybody else may take over.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bellows_ingest::settings::flags::LeaderElection;
use hyper::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use crate::api::{Api, ApiError, Endpoint, WRITE_TIMEOUT};
use crate::clock::{Clock, timestamp};
use crate::log;

#[derive(Clone, Debug)]
pub struct LeaseConfig {
    pub namespace: String,
    pub identity: String,
    pub election: LeaderElection,
}

/// The right to write. Ask right before each write, never before a wait.
#[derive(Clone)]
pub struct Permit(Arc<Mutex<Right>>);

#[derive(Clone, Copy)]
enum Right {
    Always,
    Until(Instant),
    Never,
}

impl Permit {
    /// For a process that runs without an election.
    pub fn unconditional() -> Self {
        Permit(Arc::new(Mutex::new(Right::Always)))
    }

    pub fn holds(&self) -> bool {
        match *self.0.lock().unwrap() {
            Right::Always => true,
            Right::Until(end) => Instant::now() < end,
            Right::Never => false,
        }
    }

    pub fn revoke(&self) {
        *self.0.lock().unwrap() = Right::Never;
    }

    fn extend(&self, end: Instant) {
        if let Right::Until(old) = &mut *self.0.lock().unwrap() {
            *old = end;
        }
    }
}

#[derive(Clone)]
pub struct Lease {
    api: Api,
    config: LeaseConfig,
    clock: Clock,
    /// The record as last read, and since when it has been so.
    seen: Option<(Value, Instant)>,
    valid_until: Instant,
    /// When the last holder's last write can no longer land.
    clear_at: Option<Instant>,
}

impl Lease {
    pub fn new(api: Api, config: LeaseConfig, clock: Clock) -> Self {
        Lease { api, config, clock, seen: None, valid_until: Instant::now(), clear_at: None }
    }

    pub async fn acquire(&mut self) -> Permit {
        let name = format!("{}/{}", self.config.namespace, self.config.election.name);
        log::info!(0, "attempting to acquire leader lease {name}...");
        let mut last_error = None;
        loop {
            match self.claim().await {
                Ok(true) => break,
                Ok(false) => {}
                Err(error) if last_error.as_ref() == Some(&error) || error.code() == Some(409) => {}
                Err(error) => log::warn!("Cannot take the lease {name}: {}", last_error.insert(error)),
            }
            // A released lease is worth finding soon, however slowly it is renewed.
            sleep(self.config.election.retry_period.min(Duration::from_secs(2))).await;
        }
        log::info!(0, "successfully acquired lease {name}");
        Permit(Arc::new(Mutex::new(Right::Until(self.valid_until))))
    }

    /// Waits out the writes that a holder who did not release the lease may have left in flight.
    pub async fn outwait_predecessor(&self) {
        sleep_until(self.clear_at.unwrap_or_else(Instant::now)).await;
    }

    /// Whether the lease was taken, and no write of its last holder can still land.
    pub fn is_clear(&self) -> bool {
        self.clear_at.is_some_and(|at| at <= Instant::now())
    }

    /// Renews the lease, and returns only once it is lost.
    pub async fn keep(mut self, permit: Permit) {
        let mut pause = self.config.election.retry_period;
        loop {
            let renewal = timeout_at(self.valid_until, async {
                sleep(pause).await;
                self.claim().await
            });
            pause = match renewal.await {
                Ok(Ok(true)) => self.config.election.retry_period,
                Ok(Err(error)) => {
                    log::warn!("Cannot renew the lease: {error}");
                    self.config.election.retry_period.min(Duration::from_secs(2))
                }
                Ok(Ok(false)) | Err(_) => return permit.revoke(),
            };
            permit.extend(self.valid_until);
        }
    }

    /// Lets a successor start at once. No write of ours may be under way.
    pub async fn release(&self) -> Result<(), ApiError> {
        let mut lease = self.api.get(&self.path()).await?;
        if lease["spec"]["holderIdentity"] == *self.config.identity {
            lease["spec"]["holderIdentity"] = json!("");
            lease["spec"]["leaseDurationSeconds"] = json!(1);
            self.api.write(Method::PUT, &self.path(), &lease).await?;
        }
        Ok(())
    }

    /// Takes or renews the lease, unless somebody else holds it.
    async fn claim(&mut self) -> Result<bool, ApiError> {
        let started = Instant::now();
        let (method, path, mut lease) = match self.api.find(&self.path()).await? {
            Some(lease) if self.is_taken(&lease["spec"]) => return Ok(false),
            Some(lease) => (Method::PUT, self.path(), lease),
            None => {
                let metadata = json!({ "name": self.config.election.name });
                let lease = json!({ "apiVersion": endpoint().api_version, "kind": "Lease", "metadata": metadata });
                (Method::POST, endpoint().path(&self.config.namespace), lease)
            }
        };
        let (spec, now) = (&mut lease["spec"], json!(format!("{:.6}", timestamp(self.clock.now()))));
        let election = &self.config.election;
        let in_flight_time = match spec["holderIdentity"].as_str().unwrap_or_default() {
            "" => Duration::ZERO,
            holder if holder == self.config.identity => WRITE_TIMEOUT,
            _ => (WRITE_TIMEOUT + election.renew_deadline).saturating_sub(election.lease_duration),
        };
        if spec["holderIdentity"] != *self.config.identity {
            spec["holderIdentity"] = json!(self.config.identity);
            spec["acquireTime"] = now.clone();
            spec["leaseTransitions"] = json!(spec["leaseTransitions"].as_i64().map_or(0, |count| count + 1));
        }
        spec["renewTime"] = now;
        spec["leaseDurationSeconds"] = json!(self.config.election.lease_duration.as_millis().div_ceil(1000) as u64);
        self.api.write(method, &path, &lease).await?;
        self.clear_at.get_or_insert(Instant::now() + in_flight_time);
        self.valid_until = started + self.config.election.renew_deadline;
        Ok(true)
    }

    fn is_taken(&mut self, spec: &Value) -> bool {
        self.seen.take_if(|(seen, _)| seen != spec);
        let (_, since) = self.seen.get_or_insert_with(|| (spec.clone(), Instant::now()));
        let holder = spec["holderIdentity"].as_str().unwrap_or_default();
        let length =
            spec["leaseDurationSeconds"].as_u64().map_or(self.config.election.lease_duration, Duration::from_secs);
        !holder.is_empty() && holder != self.config.identity && since.elapsed() < length
    }

    fn path(&self) -> String {
        endpoint().object(&self.config.namespace, &self.config.election.name)
    }
}

fn endpoint() -> Endpoint {
    Endpoint { api_version: "coordination.k8s.io/v1".into(), plural: "leases".into() }
}
