//! Rushes: many batch pods within seconds, which finish by themselves while machines boot for them.

use crate::setup::{BATCH, PROVISION_TIME, WEB};
use crate::store::{Kind, MINUTE, Object, SECOND};
use crate::world::World;

impl World {
    /// Returns the time until the next one.
    pub fn begin_rush(&mut self) -> i64 {
        let (web, nodes) = (self.rng.roll(0, 4), self.rng.roll(12, 20));
        self.scale_app(WEB, web as usize);
        self.pods_to_come = nodes as usize * self.setup.pods_per_node;
        self.note("rush", self.pods_to_come);
        self.span(2 * MINUTE, 5 * MINUTE)
    }

    /// The batch's replicas are the pods that have yet to finish, as with a Job.
    pub fn play_rush(&mut self) {
        if !self.setup.has_rushes {
            return;
        }
        let now = self.store.now();
        let mut finished = self.store.current.owned(Kind::Pod, BATCH);
        finished.retain(|pod| pod.is_ready() && now >= pod.written + run_time(pod));
        for pod in &finished {
            self.note("pod finishes", &pod.name);
            self.store.remove(Kind::Pod, &pod.name);
        }
        let arriving = self.pods_to_come.min(self.rng.roll(0, 8) as usize);
        self.pods_to_come -= arriving;
        if arriving + finished.len() > 0 {
            let replicas = self.store.current.get(Kind::ReplicaSet, BATCH).unwrap().replicas();
            self.scale_app(BATCH, (replicas + arriving).saturating_sub(finished.len()));
        }
    }

    pub fn boot_time(&mut self) -> i64 {
        if self.setup.has_rushes { self.span(MINUTE, 100 * SECOND) } else { self.span(5 * SECOND, 30 * SECOND) }
    }

    pub fn is_booting_well(&self, machine: &Object) -> bool {
        self.setup.has_rushes && machine.phase() == "Provisioned" && self.store.now() < machine.created + PROVISION_TIME
    }
}

/// From 2 s to two minutes, as likely in each doubling.
fn run_time(pod: &Object) -> i64 {
    let serial: u32 = pod.name.rsplit('-').next().unwrap().parse().unwrap();
    (2 * SECOND) << (serial % 7)
}
