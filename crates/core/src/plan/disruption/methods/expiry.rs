//! A node whose machine has reached the age that the policy allows. The `rotation` module orders its replacement.

use super::Method;
use crate::Config;
use crate::action::RemovalReason;

pub(super) struct Expiry;

impl Method for Expiry {
    fn reason(&self) -> RemovalReason {
        RemovalReason::Expired
    }

    fn is_enabled(&self, config: &Config) -> bool {
        config.policy.expiry.is_some()
    }
}
