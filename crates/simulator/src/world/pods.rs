//! A pod's life: created, queued, bound, evicted or finished, gone.

use std::sync::Arc;
use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::*;

use super::agenda::Event;
use super::{Stir, World};
use crate::outcome::Happening;
use crate::scheduler::{ClassKey, Round, SeatId, Ticket, WorkloadId};

/// What the simulation knows of a workload's pod beyond the snapshot. Daemon and static pods have none.
pub(super) struct Tenant {
    pub workload: WorkloadId,
    /// Its key among the workload's pods: a StatefulSet's ordinal, else the serial.
    pub place: u64,
    serial: u64,
    run_time: Option<Duration>,
    /// `None` while it is gated, and once it runs.
    pub waiting_since: Option<Time>,
    ticket: Option<Ticket>,
}

/// A pod that holds room on a node until its victims have left.
pub(super) struct Nomination {
    pod: ObjectKey,
    seat: SeatId,
    /// `None` for another scheduler's pod, which is never bound.
    victims: Option<Vec<ObjectKey>>,
}

impl World {
    pub(super) fn put_pod(&mut self, mut pod: Pod) {
        if pod.conduct.refusal.is_some() && pod.state != PodState::Unschedulable {
            Arc::make_mut(&mut pod.conduct).refusal = None;
        }
        self.snapshot.put(ObjectId::new(Kind::Pod, pod.key.clone()), Object::Pod(pod));
        self.stir(Stir::Routine);
    }

    fn edit_pod(&mut self, key: &ObjectKey, edit: impl FnOnce(&mut Pod)) {
        if let Some(mut pod) = self.snapshot.pod(key).map(|pod| Pod::clone(pod)) {
            edit(&mut pod);
            self.put_pod(pod);
        }
    }

    /// Takes in a workload's pod in whatever state it is.
    pub(super) fn admit_pod(&mut self, pod: Pod, id: WorkloadId, ordinal: Option<u64>, run_time: Option<Duration>) {
        let (key, state, serial) = (pod.key.clone(), pod.state.clone(), self.next_serial());
        let is_ours = pod.conduct.scheduler.is_none() && pod.conduct.unreadable.is_none();
        let place = ordinal.unwrap_or(serial);
        let mut tenant = Tenant { workload: id, place, serial, run_time, waiting_since: None, ticket: None };
        self.scheduler.meet(&pod);
        self.workloads[id].pods.insert(place, key.clone());
        self.touch(id);
        self.put_pod(pod);
        let pod = self.snapshot.pod(&key).expect("the pod was just put");
        match &state {
            PodState::Gated(_) => {}
            PodState::Bound(node) => {
                if let Some(seat) = self.scheduler.seats.id_of(node) {
                    self.scheduler.seats.take(seat, pod, Some(id));
                    self.workloads[id].seats.insert(place, seat);
                }
                self.workloads[id].running += 1;
                run_time
                    .into_iter()
                    .for_each(|t| self.agenda.add(self.now + t, Event::PodFinishes(key.clone(), serial)));
            }
            _ => {
                if let PodState::Nominated(node) = &state
                    && let Some(seat) = self.scheduler.seats.id_of(node).filter(|_| !is_ours)
                {
                    self.scheduler.seats.take(seat, pod, Some(id));
                    self.nominations.push(Nomination { pod: key.clone(), seat, victims: None });
                }
                let preferences = &self.workloads[id].pattern.preferences;
                tenant.waiting_since = Some(self.now);
                tenant.ticket = is_ours.then(|| self.scheduler.queue.push(pod, serial, id, preferences));
            }
        }
        self.tenants.insert(key, tenant);
    }

    /// Runs the scheduler once. Returns whether it placed or preempted anything.
    pub(super) fn schedule(&mut self) -> bool {
        let mut round = self.scheduler.round(&self.snapshot);
        let mut moved = !round.placed.is_empty();
        for (key, seat) in std::mem::take(&mut round.placed) {
            self.bind(&key, seat);
        }
        for class in &round.refused {
            while self.preempt(&round, *class) {
                moved = true;
            }
            for key in self.scheduler.queue.refuse(*class) {
                let refusal = SchedulerRefusal { since: self.now, message: "no node is available".into() };
                self.edit_pod(&key, |pod| {
                    pod.state = PodState::Unschedulable;
                    Arc::make_mut(&mut pod.conduct).refusal.get_or_insert(refusal);
                });
                self.stir(Stir::Urgent);
            }
        }
        for ready in self
            .nominations
            .extract_if(.., |nomination| nomination.victims.as_ref().is_some_and(Vec::is_empty))
            .collect::<Vec<_>>()
        {
            self.bind(&ready.pod, ready.seat);
            moved = true;
        }
        moved
    }

    /// The seat must be taken already.
    fn bind(&mut self, key: &ObjectKey, seat: SeatId) {
        let node = self.scheduler.seats[seat].name.clone();
        let tenant = self.tenants.get_mut(key).expect("a queued pod is a tenant");
        let (id, place) = (tenant.workload, tenant.place);
        tenant.ticket = None;
        if let Some(since) = tenant.waiting_since.take().filter(|_| !self.settling) {
            self.ledger.pod_started(self.now.since(since));
        }
        if let Some(run_time) = tenant.run_time {
            self.agenda.add(self.now + run_time, Event::PodFinishes(key.clone(), tenant.serial));
        }
        self.workloads[id].running += 1;
        self.workloads[id].seats.insert(place, seat);
        self.touch(id);
        let claims = self.provision_volumes(id, place, key, &node);
        self.edit_pod(key, |pod| {
            pod.state = PodState::Bound(node);
            pod.claims = claims.unwrap_or(std::mem::take(&mut pod.claims));
        });
    }

    fn preempt(&mut self, round: &Round, class: ClassKey) -> bool {
        let Some(found) = self.scheduler.preemption(&self.snapshot, round, class) else { return false };
        let node = self.scheduler.seats[found.seat].name.clone();
        if let Some(ticket) = self.tenants.get_mut(&found.pod).and_then(|tenant| tenant.ticket.take()) {
            self.scheduler.queue.withdraw(ticket);
        }
        let pod = self.snapshot.pod(&found.pod).expect("a queued pod exists");
        self.scheduler.seats.take(found.seat, pod, Some(class.workload));
        self.edit_pod(&found.pod, |pod| pod.state = PodState::Nominated(node));
        for victim in &found.victims {
            if self.terminate(victim, None) {
                self.ledger.preemptions += 1;
                self.note(Happening::Preempted { workload: self.workloads[class.workload].name.to_string(), pods: 1 });
            }
        }
        self.nominations.push(Nomination { pod: found.pod, seat: found.seat, victims: Some(found.victims) });
        true
    }

    /// Deletes a pod, gracefully if it runs. Returns false if it was gone or going already.
    pub(super) fn terminate(&mut self, key: &ObjectKey, grace_seconds: Option<u32>) -> bool {
        let Some(pod) = self.snapshot.pod(key).filter(|pod| pod.deletion.is_none()).cloned() else { return false };
        if pod.node().is_none() {
            self.remove_pod(key);
            return true;
        }
        let grace = Duration::from_secs(grace_seconds.unwrap_or(pod.conduct.grace_seconds).into());
        let (mut stop_time, mut serial) = (Duration::ZERO, 0);
        if let Some(tenant) = self.tenants.get(key) {
            (stop_time, serial) = (self.workloads[tenant.workload].pattern.stop_time.min(grace), tenant.serial);
            self.vacate(tenant.workload, tenant.place, &pod, tenant.run_time);
        }
        let deletion = Some(self.now + grace);
        self.edit_pod(key, |pod| pod.deletion = deletion);
        self.agenda.add(self.now + stop_time, Event::PodStops(key.clone(), serial));
        true
    }

    pub(super) fn stop_pod(&mut self, key: &ObjectKey, serial: u64) {
        let is_same = self.tenants.get(key).map_or(0, |tenant| tenant.serial) == serial;
        if is_same && self.snapshot.pod(key).is_some_and(|pod| pod.deletion.is_some()) {
            self.remove_pod(key);
            self.stir(Stir::Urgent);
        }
    }

    pub(super) fn finish_pod(&mut self, key: &ObjectKey, serial: u64) {
        let is_running = self.snapshot.pod(key).is_some_and(|pod| pod.deletion.is_none());
        let Some(tenant) = self.tenants.get_mut(key).filter(|tenant| is_running && tenant.serial == serial) else {
            return;
        };
        tenant.run_time = None;
        self.workloads[tenant.workload].complete(tenant.place);
        self.remove_pod(key);
    }

    /// Takes a pod out of the cluster at once.
    pub(super) fn remove_pod(&mut self, key: &ObjectKey) {
        let Some(pod) = self.snapshot.pod(key).map(Arc::clone) else { return };
        let tenant = self.tenants.remove(key);
        let nominated = self.nominations.extract_if(.., |nomination| nomination.pod == *key).next();
        self.nominations
            .iter_mut()
            .filter_map(|nomination| nomination.victims.as_mut())
            .for_each(|victims| victims.retain(|victim| victim != key));
        let seat = pod.node().and_then(|node| self.scheduler.seats.id_of(node));
        if let Some(seat) = seat.or(nominated.map(|nomination| nomination.seat)) {
            self.scheduler.seats.release(seat, &pod, tenant.as_ref().map(|tenant| tenant.workload));
        }
        self.snapshot.remove(&ObjectId::new(Kind::Pod, key.clone()));
        self.stir(Stir::Routine);
        let Some(tenant) = tenant else { return };
        tenant.ticket.into_iter().for_each(|ticket| self.scheduler.queue.withdraw(ticket));
        tenant.waiting_since.into_iter().for_each(|since| self.ledger.pod_waited(self.now.since(since)));
        if pod.deletion.is_none() {
            self.vacate(tenant.workload, tenant.place, &pod, tenant.run_time);
        }
        self.touch(tenant.workload);
    }

    /// Sends the pods that were waiting for room on a node back to the queue.
    pub(super) fn cancel_nominations(&mut self, node: &str) {
        let seat = self.scheduler.seats.id_of(node);
        for lost in self.nominations.extract_if(.., |nomination| Some(nomination.seat) == seat).collect::<Vec<_>>() {
            self.edit_pod(&lost.pod, |pod| pod.state = PodState::Queued);
            let (Some(pod), Some(tenant)) = (self.snapshot.pod(&lost.pod), self.tenants.get_mut(&lost.pod)) else {
                continue;
            };
            let preferences = &self.workloads[tenant.workload].pattern.preferences;
            self.scheduler.seats.release(lost.seat, pod, Some(tenant.workload));
            tenant.ticket =
                lost.victims.map(|_| self.scheduler.queue.push(pod, tenant.serial, tenant.workload, preferences));
        }
    }
}
