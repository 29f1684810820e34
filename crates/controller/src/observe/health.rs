//! Whether the control loop is alive, for `/health-check`.

use std::sync::{Arc, Mutex};

use bellows_core::time::Span;
use bellows_ingest::settings::flags::HealthCheck;
use tokio::time::Instant;

/// A standby is always healthy.
#[derive(Clone, Default)]
pub struct Health(Arc<Mutex<Option<Activity>>>);

#[derive(Clone)]
struct Activity {
    limits: HealthCheck,
    started: Instant,
    activity: Instant,
    success: Option<Instant>,
}

impl Health {
    pub(crate) fn start(&self, limits: HealthCheck) {
        let now = Instant::now();
        *self.0.lock().unwrap() = Some(Activity { limits, started: now, activity: now, success: None });
    }

    pub(crate) fn record_pass(&self, success: bool) {
        if let Some(recent) = &mut *self.0.lock().unwrap() {
            recent.activity = Instant::now();
            recent.success = success.then_some(recent.activity).or(recent.success);
        }
    }

    pub fn check(&self) -> Result<(), String> {
        let Some(Activity { limits, started, activity, success }) = self.0.lock().unwrap().clone() else {
            return Ok(());
        };
        let (idle, failing) = (activity.elapsed(), success.unwrap_or(started).elapsed());
        let late = match success {
            Some(_) => idle > limits.max_inactivity || failing > limits.max_failing_time,
            None => failing > limits.max_startup_time,
        };
        let (idle, failing) = (Span(idle), Span(failing));
        if late {
            Err(format!("Error: last activity more {idle} ago, last success more than {failing} ago"))
        } else {
            Ok(())
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::advance;

    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[tokio::test(start_paused = true)]
    async fn each_limit_applies_in_its_own_phase() {
        let health = Health::default();
        advance(MINUTE * 99).await;
        assert_eq!(health.check(), Ok(()), "a standby");
        health.start(HealthCheck {
            max_inactivity: MINUTE * 10,
            max_failing_time: MINUTE * 15,
            max_startup_time: MINUTE * 20,
        });
        // Minutes that pass, whether it is healthy then, and whether the next pass succeeds.
        for (minutes, healthy, succeeds) in [
            (19, true, false),
            (2, false, true),
            (9, true, false),
            (7, false, true),
            (11, false, true),
            (1, true, true),
        ] {
            advance(MINUTE * minutes).await;
            assert_eq!(health.check().is_ok(), healthy, "after {minutes} more minutes");
            health.record_pass(succeeds);
        }
    }
}
