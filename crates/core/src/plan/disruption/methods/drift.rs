//! A node whose machine differs from its MachineSet's template. The `rotation` module orders its replacement.

use super::Method;
use crate::Config;
use crate::action::RemovalReason;

pub(super) struct Drift;

impl Method for Drift {
    fn reason(&self) -> RemovalReason {
        RemovalReason::Drifted
    }

    fn is_enabled(&self, config: &Config) -> bool {
        config.policy.drift.enabled
    }
}
