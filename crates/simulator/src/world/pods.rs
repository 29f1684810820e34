//! A pod's life: created, queued, bound, evicted or finished, gone.

use std::sync::Arc;
use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::*;

use super::event_queue::Event;
use super::workloads::BoundPod;
use super::{Requeue, World};
use crate::outcome::TimelineEvent;
use crate::scheduler::{ClassKey, NodeId, QueueEntry, Round, WorkloadId};

/// A dump's pod that is not Ready is taken to be starting up to this age, and to be broken after it.
const STILL_STARTING: Duration = Duration::from_secs(10 * 60);

/// What the simulation knows of a workload's pod beyond the snapshot. Daemon and static pods have none.
pub(super) struct WorkloadPod {
    pub workload: WorkloadId,
    /// Its key among the workload's pods: a StatefulSet's ordinal, else the serial.
    pub index: u64,
    pub serial: u64,
    run_time: Option<Duration>,
    /// `None` while it is gated, and once it runs.
    pub waiting_since: Option<Time>,
    queue_entry: Option<QueueEntry>,
}

/// A pod that holds room on a node until its victims have left.
pub(super) struct Nomination {
    pod: ObjectKey,
    node_id: NodeId,
    /// `None` for another scheduler's pod, which is never bound.
    victims: Option<Vec<ObjectKey>>,
}

impl World {
    pub(super) fn put_pod(&mut self, mut pod: Pod) {
        if pod.attributes.refusal.is_some() && pod.state != PodState::Unschedulable {
            Arc::make_mut(&mut pod.attributes).refusal = None;
        }
        self.snapshot.put(ObjectId::new(Kind::Pod, pod.key.clone()), Object::Pod(pod));
        self.requeue(Requeue::Routine);
    }

    pub(super) fn edit_pod(&mut self, key: &ObjectKey, edit: impl FnOnce(&mut Pod)) {
        if let Some(mut pod) = self.snapshot.pod(key).map(|pod| Pod::clone(pod)) {
            edit(&mut pod);
            self.put_pod(pod);
        }
    }

    /// Takes in a workload's pod in whatever state it is.
    pub(super) fn admit_pod(&mut self, pod: Pod, id: WorkloadId, ordinal: Option<u64>, run_time: Option<Duration>) {
        let (key, state, serial) = (pod.key.clone(), pod.state.clone(), self.next_serial());
        let is_ours = pod.attributes.scheduler.is_none() && pod.attributes.unreadable.is_none();
        let index = ordinal.unwrap_or(serial);
        let mut workload_pod =
            WorkloadPod { workload: id, index, serial, run_time, waiting_since: None, queue_entry: None };
        self.scheduler.observe(&pod);
        self.workloads[id].pods.insert(index, key.clone());
        self.touch(id);
        self.put_pod(pod);
        let pod = self.snapshot.pod(&key).expect("the pod was just put");
        match &state {
            PodState::Gated(_) => {}
            PodState::Bound(node) => {
                if let Some(node_id) = self.scheduler.node_infos.id_of(node) {
                    self.scheduler.node_infos.take(node_id, pod, Some(id));
                    self.workloads[id].bound.insert(index, BoundPod::new(pod, node_id));
                }
                self.workloads[id].ready += u32::from(!pod.unready);
                if pod.unready && self.now.since(pod.created) < STILL_STARTING {
                    let at = self.now + self.workloads[id].pod_template.start_time;
                    self.event_queue.add(at, Event::PodReady(key.clone(), serial));
                }
                run_time
                    .into_iter()
                    .for_each(|t| self.event_queue.add(self.now + t, Event::PodFinishes(key.clone(), serial)));
            }
            _ => {
                if let PodState::Nominated(node) = &state
                    && let Some(node_id) = self.scheduler.node_infos.id_of(node).filter(|_| !is_ours)
                {
                    self.scheduler.node_infos.take(node_id, pod, Some(id));
                    self.nominations.push(Nomination { pod: key.clone(), node_id, victims: None });
                }
                let preferences = &self.workloads[id].pod_template.preferences;
                workload_pod.waiting_since = Some(self.now);
                workload_pod.queue_entry = is_ours.then(|| self.scheduler.queue.push(pod, serial, id, preferences));
            }
        }
        self.workload_pods.insert(key, workload_pod);
    }

    /// Runs the scheduler once. Returns whether it placed or preempted anything.
    pub(super) fn schedule(&mut self) -> bool {
        let mut round = self.scheduler.round(&self.snapshot);
        let mut moved = !round.placed.is_empty();
        for (key, node_id) in std::mem::take(&mut round.placed) {
            self.bind(&key, node_id);
        }
        for class in &round.refused {
            while self.preempt(&round, *class) {
                moved = true;
            }
            for key in self.scheduler.queue.refuse(*class) {
                let refusal = SchedulerRefusal { since: self.now, message: "no node is available".into() };
                self.edit_pod(&key, |pod| {
                    pod.state = PodState::Unschedulable;
                    Arc::make_mut(&mut pod.attributes).refusal.get_or_insert(refusal);
                });
                self.requeue(Requeue::Urgent);
            }
        }
        for ready in self
            .nominations
            .extract_if(.., |nomination| nomination.victims.as_ref().is_some_and(Vec::is_empty))
            .collect::<Vec<_>>()
        {
            self.bind(&ready.pod, ready.node_id);
            moved = true;
        }
        moved
    }

    /// The pod's requests must already be counted on the node.
    fn bind(&mut self, key: &ObjectKey, node_id: NodeId) {
        let node = self.scheduler.node_infos[node_id].name.clone();
        let workload_pod = self.workload_pods.get_mut(key).expect("a queued pod belongs to a workload");
        let (id, index) = (workload_pod.workload, workload_pod.index);
        workload_pod.queue_entry = None;
        if let Some(since) = workload_pod.waiting_since.take().filter(|_| !self.settling) {
            self.totals.pod_started(self.now.since(since));
        }
        if let Some(run_time) = workload_pod.run_time {
            self.event_queue.add(self.now + run_time, Event::PodFinishes(key.clone(), workload_pod.serial));
        }
        let start_time = self.workloads[id].pod_template.start_time;
        let unready = !start_time.is_zero() && !self.settling;
        if unready {
            self.event_queue.add(self.now + start_time, Event::PodReady(key.clone(), workload_pod.serial));
        }
        self.workloads[id].ready += u32::from(!unready);
        self.workloads[id].bound.extend(self.snapshot.pod(key).map(|pod| (index, BoundPod::new(pod, node_id))));
        self.touch(id);
        self.provision_claims(key, &node);
        let claims = self.provision_volumes(id, index, key, &node);
        self.edit_pod(key, |pod| {
            pod.state = PodState::Bound(node);
            pod.unready = unready;
            pod.claims = claims.unwrap_or(std::mem::take(&mut pod.claims));
        });
    }

    pub(super) fn make_pod_ready(&mut self, key: &ObjectKey, serial: u64) {
        let Some(id) = self.workload_pods.get(key).filter(|pod| pod.serial == serial).map(|pod| pod.workload) else {
            return;
        };
        if self.snapshot.pod(key).is_some_and(|pod| pod.deletion.is_none()) {
            self.edit_pod(key, |pod| pod.unready = false);
            self.workloads[id].ready += 1;
            self.touch(id);
        }
    }

    fn preempt(&mut self, round: &Round, class: ClassKey) -> bool {
        let Some(found) = self.scheduler.preemption(&self.snapshot, round, class) else { return false };
        let node = self.scheduler.node_infos[found.node_id].name.clone();
        if let Some(queue_entry) =
            self.workload_pods.get_mut(&found.pod).and_then(|workload_pod| workload_pod.queue_entry.take())
        {
            self.scheduler.queue.withdraw(queue_entry);
        }
        let pod = self.snapshot.pod(&found.pod).expect("a queued pod exists");
        self.scheduler.node_infos.take(found.node_id, pod, Some(class.workload));
        self.edit_pod(&found.pod, |pod| pod.state = PodState::Nominated(node));
        for victim in &found.victims {
            if self.terminate(victim, None) {
                self.totals.preemptions += 1;
                self.note(TimelineEvent::Preempted {
                    workload: self.workloads[class.workload].name.to_string(),
                    pods: 1,
                });
            }
        }
        self.nominations.push(Nomination { pod: found.pod, node_id: found.node_id, victims: Some(found.victims) });
        true
    }

    /// Deletes a pod, gracefully if it runs. Returns false if it was gone or going already.
    pub(super) fn terminate(&mut self, key: &ObjectKey, grace_seconds: Option<u32>) -> bool {
        let Some(pod) = self.snapshot.pod(key).filter(|pod| pod.deletion.is_none()).cloned() else { return false };
        if pod.node().is_none() {
            self.remove_pod(key);
            return true;
        }
        let grace = Duration::from_secs(grace_seconds.unwrap_or(pod.attributes.grace_seconds).into());
        let (mut stop_time, mut serial) = (Duration::ZERO, 0);
        if let Some(workload_pod) = self.workload_pods.get(key) {
            (stop_time, serial) =
                (self.workloads[workload_pod.workload].pod_template.stop_time.min(grace), workload_pod.serial);
            self.vacate(workload_pod.workload, workload_pod.index, &pod, workload_pod.run_time);
        }
        let deletion = Some(self.now + grace);
        self.edit_pod(key, |pod| pod.deletion = deletion);
        self.event_queue.add(self.now + stop_time, Event::PodStops(key.clone(), serial));
        true
    }

    pub(super) fn stop_pod(&mut self, key: &ObjectKey, serial: u64) {
        let is_same = self.workload_pods.get(key).map_or(0, |workload_pod| workload_pod.serial) == serial;
        if is_same && self.snapshot.pod(key).is_some_and(|pod| pod.deletion.is_some()) {
            self.remove_pod(key);
            self.requeue(Requeue::PodStopped);
        }
    }

    pub(super) fn finish_pod(&mut self, key: &ObjectKey, serial: u64) {
        let is_running = self.snapshot.pod(key).is_some_and(|pod| pod.deletion.is_none());
        let Some(workload_pod) =
            self.workload_pods.get_mut(key).filter(|workload_pod| is_running && workload_pod.serial == serial)
        else {
            return;
        };
        workload_pod.run_time = None;
        self.workloads[workload_pod.workload].complete(workload_pod.index);
        self.remove_pod(key);
    }

    /// Takes a pod out of the cluster at once.
    pub(super) fn remove_pod(&mut self, key: &ObjectKey) {
        let Some(pod) = self.snapshot.pod(key).map(Arc::clone) else { return };
        let workload_pod = self.workload_pods.remove(key);
        let nominated = self.nominations.extract_if(.., |nomination| nomination.pod == *key).next();
        self.nominations
            .iter_mut()
            .filter_map(|nomination| nomination.victims.as_mut())
            .for_each(|victims| victims.retain(|victim| victim != key));
        let node_id = pod.node().and_then(|node| self.scheduler.node_infos.id_of(node));
        if let Some(node_id) = node_id.or(nominated.map(|nomination| nomination.node_id)) {
            self.scheduler.node_infos.release(
                node_id,
                &pod,
                workload_pod.as_ref().map(|workload_pod| workload_pod.workload),
            );
        }
        self.snapshot.remove(&ObjectId::new(Kind::Pod, key.clone()));
        self.requeue(Requeue::Routine);
        let Some(workload_pod) = workload_pod else { return };
        workload_pod.queue_entry.into_iter().for_each(|queue_entry| self.scheduler.queue.withdraw(queue_entry));
        workload_pod.waiting_since.into_iter().for_each(|since| self.totals.pod_waited(self.now.since(since)));
        if pod.deletion.is_none() {
            self.vacate(workload_pod.workload, workload_pod.index, &pod, workload_pod.run_time);
        }
        self.touch(workload_pod.workload);
    }

    /// Sends the pods that were waiting for room on a node back to the queue.
    pub(super) fn cancel_nominations(&mut self, node: &str) {
        let node_id = self.scheduler.node_infos.id_of(node);
        for lost in
            self.nominations.extract_if(.., |nomination| Some(nomination.node_id) == node_id).collect::<Vec<_>>()
        {
            self.edit_pod(&lost.pod, |pod| pod.state = PodState::Queued);
            let (Some(pod), Some(workload_pod)) = (self.snapshot.pod(&lost.pod), self.workload_pods.get_mut(&lost.pod))
            else {
                continue;
            };
            let preferences = &self.workloads[workload_pod.workload].pod_template.preferences;
            self.scheduler.node_infos.release(lost.node_id, pod, Some(workload_pod.workload));
            workload_pod.queue_entry = lost
                .victims
                .map(|_| self.scheduler.queue.push(pod, workload_pod.serial, workload_pod.workload, preferences));
        }
    }
}
