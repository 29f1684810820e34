//! Follows pods from when bellows would order nodes for them until the other autoscaler has, or they need none.

use std::sync::Arc;
use std::time::Duration;

use bellows_core::action::Purpose;
use bellows_core::memory::journal::{WorkloadPods, shortened};
use bellows_core::model::{ObjectId, Pod, Str};
use bellows_core::report::{NodeType, PendingPods, PodVerdict};
use bellows_core::{Action, Time};
use bellows_ingest::dry_run::{Observation, Order, ScaleUp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::resizes::SCALE_UP_TIME;
use super::{RealResize, Record};
use crate::observe::Pass;

/// The resizes of one decision come as several changes, within this time.
const SAME_DECISION: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct ScaleUps {
    /// By pod uid, or by group for an order without pods: since when bellows would have ordered a node.
    wanted_since: FxHashMap<Str, Time>,
    open: Option<Open>,
    /// Those of the last pass.
    pending: Vec<PendingPods>,
}

struct Open {
    scale_up: ScaleUp,
    /// What its planned orders are for. Pods of a workload take each other's room, so any of them may wait again.
    members: FxHashSet<Str>,
    /// Those that still have no order, and what the last pass would have ordered.
    waiting: FxHashSet<Str>,
    still_planned: Vec<Order>,
    still_pending: Vec<WorkloadPods>,
    last_real: Option<Time>,
    /// What the record has of it, once it has been waiting for too long.
    written: Option<(Vec<Order>, Vec<Order>)>,
}

fn add(orders: &mut Vec<Order>, order: Order) {
    match orders.iter_mut().find(|known| known.group == order.group) {
        Some(known) => known.nodes += order.nodes,
        None => orders.push(order),
    }
}

fn pods_with(pending: &[PendingPods], is_wanted: impl Fn(&PodVerdict) -> bool) -> impl Iterator<Item = &Arc<Pod>> {
    pending.iter().filter(move |batch| is_wanted(&batch.verdict)).flat_map(|batch| &batch.pods)
}

impl ScaleUps {
    pub fn compare(&mut self, pass: &Pass, real: &[RealResize], record: &mut Record) {
        let (now, pending) = (pass.now, &pass.plan.report.pending);
        let (mut planned, mut wanted, mut choice) = (Vec::new(), FxHashSet::default(), None);
        for action in &pass.plan.actions {
            let Action::Grow { resize, purpose, template } = action else { continue };
            match purpose {
                Purpose::Replacement { .. } => continue,
                Purpose::Pods { pods, .. } => wanted.extend(pods.iter().map(|pod| pod.uid.clone())),
                _ => drop(wanted.insert(resize.group.to_string().into())),
            }
            let (group, node_type) = (resize.group.key.name.clone(), NodeType::of(template));
            planned.push(Order { group, nodes: resize.to - resize.from, node_type });
            choice = choice.or(purpose.choice());
        }
        if self.open.as_ref().is_some_and(|open| open.has_rested(now)) {
            self.split_off_served(now, record);
            if self.open.as_ref().is_some_and(|open| open.waiting.is_empty()) {
                self.write(now, record);
                self.open = None;
            }
        }
        for resize in real.iter().filter(|resize| resize.to > resize.from) {
            self.add_real(pass, resize);
        }
        if self.open.is_none() && !planned.is_empty() {
            self.open = Some(Open::new(now));
        }
        if let Some(open) = &mut self.open {
            let ordered = pods_with(pending, |verdict| matches!(verdict, PodVerdict::Ordered { .. }));
            (open.still_planned, open.still_pending) = (planned.clone(), WorkloadPods::gather(ordered));
            if open.last_real.is_none() && !planned.is_empty() {
                (open.scale_up.planned, open.scale_up.workloads) = (planned, open.still_pending.clone());
                open.scale_up.why = choice.map(shortened);
                open.members.clone_from(&wanted);
            }
            open.note_served(&wanted, &self.wanted_since, pass);
            // A decision is written at once, in case this process is killed, and so is a long wait.
            let is_due =
                open.waiting.is_empty() || (open.written.is_none() && now.since(open.scale_up.since) >= SCALE_UP_TIME);
            if is_due {
                self.write(now, record);
            }
        }
        let since = |key: Str| (key.clone(), self.wanted_since.get(&key).copied().unwrap_or(now));
        self.wanted_since = wanted.into_iter().map(since).collect();
        self.pending.clone_from(pending);
    }

    fn add_real(&mut self, pass: &Pass, &RealResize { ref group, from, to }: &RealResize) {
        let template = pass.plan.report.group(group).and_then(|report| report.template.as_deref());
        let node_type = template.map_or(NodeType { name: Str::default(), price: 0.0, is_estimate: true }, NodeType::of);
        let order = Order { group: group.key.name.clone(), nodes: to - from, node_type };
        let open = self.open.get_or_insert_with(|| Open::new(pass.now));
        let awaits_it = |verdict: &PodVerdict| matches!(verdict, PodVerdict::Awaiting { group: of } if of == group);
        let was_seen: FxHashSet<_> =
            pods_with(&self.pending, |it| *it != PodVerdict::Queued).map(|pod| &pod.uid).collect();
        let unseen: Vec<_> =
            pods_with(&pass.plan.report.pending, awaits_it).filter(|pod| !was_seen.contains(&pod.uid)).collect();
        if open.waiting.is_empty() && !unseen.is_empty() {
            // The other was quicker than this pass, and its nodes suit the pods.
            add(&mut open.scale_up.planned, order.clone());
            open.scale_up.workloads = WorkloadPods::gather(unseen);
        } else if let Some((why, pods)) = view_of(&self.pending, group, open.scale_up.planned.is_empty()) {
            open.scale_up.why = Some(why);
            if open.scale_up.workloads.is_empty() {
                open.scale_up.workloads = WorkloadPods::gather(pods);
            }
        }
        add(&mut open.scale_up.real, order);
        open.last_real = Some(pass.now);
    }

    /// Where the other has ordered for only some of the pods, records that part, and goes on with the rest. Else one pod
    /// that it never helps would make a single decision of all its later scale-ups.
    fn split_off_served(&mut self, now: Time, record: &mut Record) {
        let Some(open) = self.open.as_mut().filter(|open| !open.waiting.is_empty()) else { return };
        let Some(ordered_at) = open.last_real.take() else { return };
        let rest = ScaleUp {
            since: open.scale_up.since,
            planned: open.still_planned.clone(),
            workloads: open.still_pending.clone(),
            ..ScaleUp::default()
        };
        let mut served = ScaleUp { since: ordered_at, is_open: false, ..std::mem::replace(&mut open.scale_up, rest) };
        for Order { nodes, node_type, .. } in &open.still_planned {
            let mut left = *nodes;
            for order in served.planned.iter_mut().filter(|order| order.node_type == *node_type) {
                let taken = left.min(order.nodes);
                (order.nodes, left) = (order.nodes - taken, left - taken);
            }
        }
        served.planned.retain(|order| order.nodes > 0);
        record.write(now, Observation::ScaleUp(served));
    }

    pub fn close(&mut self, now: Time, record: &mut Record) {
        self.split_off_served(now, record);
        self.write(now, record);
    }

    /// Unless the record has it already, as finished.
    fn write(&mut self, now: Time, record: &mut Record) {
        let Some(open) = &mut self.open else { return };
        let orders = Some((open.scale_up.planned.clone(), open.scale_up.real.clone()));
        if open.written != orders || open.scale_up.is_open {
            (open.scale_up.is_open, open.written) = (!open.waiting.is_empty(), orders);
            record.write(now, Observation::ScaleUp(open.scale_up.clone()));
        }
    }
}

/// Why bellows would not have grown the group for the pods that were pending, with some of them.
fn view_of<'a>(pending: &'a [PendingPods], group: &ObjectId, planned_none: bool) -> Option<(Str, &'a [Arc<Pod>])> {
    let refused = pending.iter().find_map(|batch| {
        let PodVerdict::Stuck { refusals } = &batch.verdict else { return None };
        let refusal = &refusals.iter().find(|refusal| refusal.group == *group)?.refusal;
        Some((shortened(format_args!("for {}, {refusal}", group.key.name)), &batch.pods[..]))
    });
    let any = || {
        let largest = pending.iter().max_by_key(|batch| batch.pods.len());
        largest.map_or(("no pod was pending".into(), &[][..]), |batch| (shortened(&batch.verdict), &batch.pods[..]))
    };
    refused.or_else(|| planned_none.then(any))
}

impl Open {
    fn new(now: Time) -> Self {
        let scale_up = ScaleUp { since: now, ..ScaleUp::default() };
        let (members, waiting, still_planned, still_pending) = Default::default();
        Open { scale_up, members, waiting, still_planned, still_pending, last_real: None, written: None }
    }

    fn has_rested(&self, now: Time) -> bool {
        self.last_real.is_none_or(|at| now.since(at) >= SAME_DECISION)
    }

    fn note_served(&mut self, wanted: &FxHashSet<Str>, wanted_since: &FxHashMap<Str, Time>, pass: &Pass) {
        let (scale_up, is_served) = (&mut self.scale_up, self.last_real == Some(pass.now));
        let before = std::mem::replace(&mut self.waiting, self.members.intersection(wanted).cloned().collect());
        for key in before.difference(&self.waiting).take(before.len().saturating_sub(self.waiting.len())) {
            if let Some(since) = wanted_since.get(key).filter(|_| is_served && !scale_up.workloads.is_empty()) {
                scale_up.served += 1;
                scale_up.later_seconds +=
                    (pass.now.since(*since).as_secs_f64() - scale_up.later_seconds) / scale_up.served as f64;
            }
        }
    }
}
