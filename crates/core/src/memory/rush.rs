//! What is known of the machines that boot for pending pods. None of it is saved.

use crate::Time;
use crate::model::Machine;

/// A group's scale-ups for pods, for as long as it has had a machine booting and nothing else has raised it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PodOrders {
    pub since: Time,
    /// As of the last pass, with its order.
    pub replicas: u32,
}

impl PodOrders {
    pub fn made(&self, machine: &Machine) -> bool {
        // Creation times are cut to the second.
        machine.created.unix_seconds() >= self.since.unix_seconds()
    }
}

/// Many machines were booting for pods at once, and some still are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Rush {
    pub last_order: Time,
    /// How many have been unneeded in every pass since this time.
    pub unneeded: Option<(u32, Time)>,
}
