//! Holds a top-up back until the nodes bought for the same pods have landed.
//!
//! Halfway through, what is left over depends on which nodes happened to come first, and buying for it piecemeal
//! leaves nodes empty. A new pod or a failed machine ends the wait at once, and so does a restart.

use std::time::Duration;

use super::classes::Errand;
use super::shop::Shop;
use crate::memory::Wave;
use crate::plan::desk::Desk;
use crate::report::NodeState;

/// The longest wait for the rest of a wave, once its first node is ready.
const LANDING_TIME: Duration = Duration::from_secs(60);

impl Shop<'_, '_> {
    pub fn settle_pods(&mut self, desk: &mut Desk) {
        let earlier = desk.memory.wave.take();
        let Some(now) = self.wave_now() else { return self.settle(desk) };
        let has_failure = self.survey.fleets.iter().any(|fleet| !fleet.failed.is_empty()) || !desk.setbacks.is_empty();
        let is_under_way = self.shelves.iter().any(|shelf| !shelf.is_empty())
            || self.seats_of(Errand::Pods).any(|slot| slot < self.survey.nodes.len());
        let wave = earlier
            .filter(|wave| now.pods <= wave.pods && now.newest <= wave.newest && is_under_way && !has_failure)
            .map(|wave| Wave { landed: wave.landed.or((now.ready > wave.ready).then_some(desk.now)), ..now });
        self.awaits_wave = wave.and_then(|wave| wave.landed).is_some_and(|at| !desk.reached(at + LANDING_TIME));

        let ordered = self.basket.total;
        self.settle(desk);
        desk.memory.wave = wave.filter(|_| self.awaits_wave || self.basket.total == ordered).or(Some(now));
    }

    /// `None` if no pod is pending.
    fn wave_now(&self) -> Option<Wave> {
        let pods = || self.classes.iter().filter(|class| class.errand == Errand::Pods).flat_map(|class| &class.pods);
        let newest = pods().map(|pod| pod.created).max()?;
        let ready = self.survey.nodes.iter().filter(|view| view.state == NodeState::Ready).count();
        Some(Wave { pods: pods().count(), newest, ready, landed: None })
    }
}
