//! Runs actions concurrently. It chooses nothing: an action that no longer applies is handed back to the planner.

mod attempt;
mod live;
mod rights;
mod unconfirmed;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use attempt::Attempt;
use bellows_client::{ApiError, Clock, DEADLINE, Permit, WRITE_TIMEOUT};
use bellows_core::action::Resize;
use bellows_core::{Action, Config, Outcome};
use futures::FutureExt;
use rights::Rights;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout_at};
use unconfirmed::UnconfirmedResize;

use crate::scope::{Scope, Servers};

/// No write starts later than this after its decision.
const DECISION_TTL: Duration = Duration::from_secs(30);
const CONFLICT_TRIES: u32 = 6;
const MAX_CONCURRENT_ACTIONS: usize = 8;

struct Shared {
    servers: Servers,
    scope: Scope,
    permit: Permit,
    clock: Clock,
    paused: AtomicBool,
    rights: Rights,
    /// For scale-ups, for steering and for the rest, so that no number of one kind delays another.
    semaphores: [Semaphore; 3],
}

pub(crate) struct Executor {
    shared: Arc<Shared>,
    tasks: JoinSet<(u64, Outcome)>,
    /// By serial number.
    running: BTreeMap<u64, Arc<Action>>,
}

impl Executor {
    pub fn new(servers: Servers, scope: Scope, permit: Permit, clock: Clock) -> Self {
        let semaphores = [MAX_CONCURRENT_ACTIONS; 3].map(Semaphore::new);
        let (paused, rights) = (AtomicBool::new(false), Rights::default());
        Executor {
            shared: Arc::new(Shared { servers, scope, permit, clock, paused, rights, semaphores }),
            tasks: JoinSet::new(),
            running: BTreeMap::new(),
        }
    }

    /// A pause also stops the actions that were decided before it.
    pub fn set_paused(&self, paused: bool) {
        self.shared.paused.store(paused, Ordering::Relaxed);
    }

    pub fn start(&mut self, action: Action, config: Arc<Config>) {
        let (shared, expires) = (self.shared.clone(), Instant::now() + DECISION_TTL);
        let (serial, action) = (self.running.last_key_value().map_or(0, |(last, _)| last + 1), Arc::new(action));
        self.running.insert(serial, action.clone());
        self.tasks.spawn(async move {
            let attempt = Attempt { shared: &shared, action: &action, config: &config, expires };
            // Every write has ended by then, so what is cut off is a read or a wait.
            let cut_off = expires + DEADLINE + Duration::from_secs(1);
            let outcome = match timeout_at(cut_off, run_with_retries(&attempt)).await.unwrap_or(Err(Stop::too_old())) {
                Ok(()) => Outcome::Done,
                Err(Stop::Conflict(why)) => Outcome::Stale(why),
                Err(Stop::Finished(outcome)) => outcome,
                Err(Stop::Unanswered(outcome)) => sleep(WRITE_TIMEOUT).map(|()| outcome).await,
                Err(Stop::Unconfirmed(unconfirmed)) => unconfirmed.resolve(&shared).await,
            };
            (serial, outcome)
        });
    }

    /// Whether no write of ours can still land.
    pub fn is_settled(&self) -> bool {
        self.running.is_empty()
    }

    pub fn running(&self) -> impl Iterator<Item = &Action> {
        self.running.values().map(Arc::as_ref)
    }

    /// The next action to end, or `None` when none runs. Safe to cancel.
    pub async fn finished(&mut self) -> Option<(Action, Outcome)> {
        let ended = self.tasks.join_next().await?;
        let (serial, outcome) = ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        Some((Arc::unwrap_or_clone(self.running.remove(&serial)?), outcome))
    }
}

/// Most conflicts are with a status update, and vanish on reading again.
async fn run_with_retries(attempt: &Attempt<'_>) -> Result<(), Stop> {
    let [scale_ups, steering, others] = &attempt.shared.semaphores;
    let semaphore = match attempt.action {
        Action::Grow { .. } => scale_ups,
        Action::SteeringTaint { .. } | Action::SetDeletionCost { .. } => steering,
        _ => others,
    };
    let _running = semaphore.acquire().await;
    let mut tries = 1;
    loop {
        match attempt.run().await {
            Err(Stop::Conflict(_)) if tries < CONFLICT_TRIES => sleep(Duration::from_millis(10) * tries).await,
            result => return result,
        }
        tries += 1;
    }
}

/// Why an attempt ended early.
enum Stop {
    Conflict(String),
    /// The action counts as running until its write can no longer land, so that nothing is built on either result.
    Unanswered(Outcome),
    Unconfirmed(Box<UnconfirmedResize>),
    Finished(Outcome),
}

impl Stop {
    fn stale(why: impl Display) -> Self {
        Stop::Finished(Outcome::Stale(why.to_string()))
    }

    fn too_old() -> Self {
        Stop::stale("the decision is too old")
    }

    fn reading(error: ApiError) -> Self {
        match error {
            ApiError::Status { code: 403, message, .. } => Stop::Finished(Outcome::Failed(message)),
            _ => Stop::stale(error),
        }
    }

    fn resizing(resize: &Resize, error: ApiError) -> Self {
        match Stop::writing(error.clone()) {
            Stop::Unanswered(_) => Stop::Unconfirmed(Box::new(UnconfirmedResize { resize: resize.clone(), error })),
            stop => stop,
        }
    }

    fn writing(error: ApiError) -> Self {
        let why = error.to_string();
        Stop::Finished(match error.code() {
            Some(409) => return Stop::Conflict(why),
            Some(401 | 404 | 429) => Outcome::Stale(why),
            Some(400..500) => Outcome::Failed(why),
            // Both are refusals before storage, although they come as server errors.
            Some(500)
                if why.contains("failed calling webhook") || why.contains("more than one PodDisruptionBudget") =>
            {
                Outcome::Failed(why)
            }
            _ => return Stop::Unanswered(Outcome::Unknown(why)),
        })
    }
}
