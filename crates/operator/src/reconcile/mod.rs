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

use self::writer::{Notes, Writer};
use crate::environment::Environment;
use crate::process::Shared;
use crate::world::{Source, World};
use crate::{metrics, objects};

/// Changes that come together share a pass.
const QUIET: Duration = Duration::from_millis(50);
/// The longest gap between passes. A pass that finds nothing new sends no request.
const RESYNC: Duration = Duration::from_secs(15);

struct Pass<'a> {
    environment: &'a Environment,
    world: &'a World,
    writer: Writer<'a>,
}

pub async fn for_ever(shared: &Shared, permit: Permit) -> Result<()> {
    let (mut changes, mut notes, mut tally) = (shared.world.clone(), Notes::default(), Tally::default());
    let (mut unwell_since, mut cleaned_under, mut pause) = (None, None, RESYNC);
    loop {
        let world = changes.borrow_and_update().clone();
        let writer = Writer::new(shared, &world, &permit, notes);
        let mut pass = Pass { environment: &shared.environment, world: &world, writer };
        let succeeded = match shared.environment.beside {
            true => vec![
                tally.count(shared, "handover", beside::stand_down(&mut pass, &mut cleaned_under)).await,
                tally.count(shared, "cluster_autoscaler_controller", autoscaler::reconcile(&mut pass)).await,
            ],
            false => vec![
                tally.count(shared, "webhooks", register_webhooks(&mut pass)).await,
                tally.count(shared, "machine_autoscaler_controller", groups::reconcile(&mut pass)).await,
                tally.count(shared, "cluster_autoscaler_controller", autoscaler::reconcile(&mut pass)).await,
                tally
                    .count(shared, "cluster_operator", cluster_operator::reconcile(&mut pass, &mut unwell_since))
                    .await,
            ],
        };
        notes = pass.writer.finish();
        pause = match succeeded.contains(&false) {
            true if tally.failed_before => RESYNC.min(pause * 2),
            true => Duration::from_millis(250),
            false => RESYNC,
        };
        tally.failed_before = succeeded.contains(&false);
        timeout(pause, changes.changed()).await.unwrap_or(Ok(()))?;
        sleep(QUIET).await;
    }
}

async fn register_webhooks(pass: &mut Pass<'_>) -> Result<()> {
    let authority = std::fs::read(pass.environment.cert_dir.join("ca.crt")).ok();
    let wanted = objects::webhooks(pass.environment, authority, pass.world.one(Source::Webhooks));
    pass.writer.keep(Source::Webhooks, wanted).await.map(drop)
}

#[derive(Default)]
struct Tally {
    /// By part, so that a lasting problem is logged once.
    problems: BTreeMap<&'static str, String>,
    failed_before: bool,
}

impl Tally {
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
