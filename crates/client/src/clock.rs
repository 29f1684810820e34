//! The time of day. Waits and deadlines use tokio's clock instead, which never jumps.

use std::sync::Arc;

use bellows_core::Time;
use jiff::Timestamp;

#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> Time + Send + Sync>);

impl Clock {
    pub fn system() -> Self {
        Clock::new(|| Time(Timestamp::now().as_millisecond()))
    }

    /// For a simulation.
    pub fn new(now: impl Fn() -> Time + Send + Sync + 'static) -> Self {
        Clock(Arc::new(now))
    }

    pub fn now(&self) -> Time {
        self.0()
    }
}

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp::from_millisecond(time.0).unwrap_or(Timestamp::MAX)
}

/// As Go prints a time.
pub fn go_time(time: Time) -> String {
    timestamp(time).strftime("%Y-%m-%d %H:%M:%S%.f +0000 UTC").to_string()
}
