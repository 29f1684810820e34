//! Finds out what became of a resize that had no clear answer.
//!
//! A watch cannot tell, since it may lag for any length of time. A wrong guess would scale up twice, or wait for nodes
//! that never come.

use std::time::Duration;

use bellows_client::{ApiError, WRITE_TIMEOUT};
use bellows_core::Outcome;
use bellows_core::action::Resize;
use tokio::time::{Instant, sleep};

use super::Shared;
use super::live::Live;

const PAUSE: Duration = Duration::from_secs(2);

pub(super) struct UnconfirmedResize {
    pub resize: Resize,
    pub error: ApiError,
}

impl UnconfirmedResize {
    /// Reads the group until it has changed, or the write can no longer land.
    pub async fn resolve(self, shared: &Shared) -> Outcome {
        let (UnconfirmedResize { resize, error }, too_late) = (self, Instant::now() + WRITE_TIMEOUT);
        loop {
            let (is_final, mut live) = (Instant::now() >= too_late, Live::new(shared));
            if live.object(&resize.group).await.is_ok() {
                let creates = resize.creation().is_some();
                match live.snapshot.group(&resize.group).filter(|group| creates || group.uid == resize.uid) {
                    None if !creates => return Outcome::Stale(error.to_string()),
                    // If the change is somebody else's, it may still have followed ours. The watch will show both.
                    Some(group) if group.generation != resize.generation => return Outcome::Done,
                    // The other errors are of the whole server or the way to it, and no fault of this group.
                    _ if is_final && error.code() == Some(500) => return Outcome::Failed(error.to_string()),
                    _ if is_final => return Outcome::Stale(error.to_string()),
                    _ => {}
                }
            }
            sleep(PAUSE).await;
        }
    }
}
