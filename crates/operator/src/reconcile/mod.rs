//! The leader's loop: one pass over everything after each change.

mod autoscaler;
mod beside;
mod cluster_operator;
mod groups;
pub mod status;
mod writer;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use bellows_client::{ApiError, Permit, log};
use tokio::time::{Instant, sleep, timeout};

use self::writer::{Fingerprints, Writer};
use crate::cache::{Cache, Source};
use crate::environment::Environment;
use crate::process::Shared;
use crate::{metrics, objects};

/// Changes that come together share a pass.
const QUIET: Duration = Duration::from_millis(50);
/// The longest gap between passes. A pass that finds nothing new sends no request.
const RESYNC: Duration = Duration::from_secs(15);

struct Pass<'a> {
    environment: &'a Environment,
    cache: &'a Cache,
    writer: Writer<'a>,
}

pub async fn run(shared: &Shared, permit: Permit) -> Result<()> {
    let (mut changes, mut fingerprints, mut outcomes) =
        (shared.cache.clone(), Fingerprints::default(), Outcomes::default());
    let (mut degraded_since, mut cleaned_under, mut pause) = (None, None, RESYNC);
    loop {
        let cache = changes.borrow_and_update().clone();
        let writer = Writer::new(shared, &cache, &permit, fingerprints);
        let mut pass = Pass { environment: &shared.environment, cache: &cache, writer };
        let succeeded = match shared.environment.beside {
            true => vec![
                outcomes.count(shared, "handover", beside::stand_down(&mut pass, &mut cleaned_under)).await,
                outcomes.count(shared, "cluster_autoscaler_controller", autoscaler::reconcile(&mut pass)).await,
            ],
            false => vec![
                outcomes.count(shared, "webhooks", register_webhooks(&mut pass)).await,
                outcomes.count(shared, "machine_autoscaler_controller", groups::reconcile(&mut pass)).await,
                outcomes.count(shared, "cluster_autoscaler_controller", autoscaler::reconcile(&mut pass)).await,
                outcomes
                    .count(shared, "cluster_operator", cluster_operator::reconcile(&mut pass, &mut degraded_since))
                    .await,
            ],
        };
        fingerprints = pass.writer.finish();
        pause = match succeeded.contains(&false) {
            true if outcomes.failed_before => RESYNC.min(pause * 2),
            true => Duration::from_millis(250),
            false => RESYNC,
        };
        outcomes.failed_before = succeeded.contains(&false);
        timeout(pause, changes.changed()).await.unwrap_or(Ok(()))?;
        sleep(QUIET).await;
    }
}

async fn register_webhooks(pass: &mut Pass<'_>) -> Result<()> {
    let authority = std::fs::read(pass.environment.cert_dir.join("ca.crt")).ok();
    let wanted = objects::webhooks(pass.environment, authority, pass.cache.one(Source::Webhooks));
    pass.writer.apply(Source::Webhooks, wanted).await.map(drop)
}

#[derive(Default)]
struct Outcomes {
    /// By part, so that a lasting problem is logged once.
    problems: BTreeMap<&'static str, String>,
    failed_before: bool,
}

impl Outcomes {
    /// Runs one part of a pass, and returns whether it succeeded.
    async fn count(&mut self, shared: &Shared, part: &'static str, work: impl Future<Output = Result<()>>) -> bool {
        let (started, label) = (Instant::now(), ("controller", part));
        let outcome = work.await;
        let result = match &outcome {
            Ok(()) => {
                self.problems.remove(part);
                "success"
            }
            Err(error) if is_stale(error) => "requeue",
            Err(error) => {
                let problem = format!("{error:#}");
                if self.problems.insert(part, problem.clone()).as_ref() != Some(&problem) {
                    log::warn!("{problem}");
                }
                "error"
            }
        };
        shared.metrics.add(metrics::RECONCILES, &[label, ("result", result)], 1);
        shared.metrics.add(metrics::RECONCILE_ERRORS, &[label], u8::from(result == "error"));
        shared.metrics.observe(metrics::RECONCILE_TIME, &[label], started.elapsed().as_secs_f64());
        outcome.is_ok()
    }
}

/// Whether a write failed only because our watch was behind, which the next pass puts right.
fn is_stale(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref::<ApiError>().and_then(ApiError::code), Some(404 | 409))
}

/// The outcome to report of two: a real failure goes before a stale write.
fn worse(first: Result<()>, second: Result<()>) -> Result<()> {
    if first.as_ref().is_err_and(|error| !is_stale(error)) || second.is_ok() { first } else { second }
}
