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
    /// What its planned orders are for, as far as it still has no order.
    waiting: FxHashSet<Str>,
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
        if self.open.as_ref().is_some_and(|open| open.is_over(now)) {
            self.write(now, record);
            self.open = None;
        }
        for resize in real.iter().filter(|resize| resize.to > resize.from) {
            self.add_real(pass, resize);
        }
        if self.open.is_none() && !planned.is_empty() {
            self.open = Some(Open::new(now));
        }
        if let Some(open) = &mut self.open {
            if open.last_real.is_none() && !planned.is_empty() {
                let ordered = pods_with(pending, |verdict| matches!(verdict, PodVerdict::Ordered { .. }));
                (open.scale_up.planned, open.scale_up.workloads) = (planned, WorkloadPods::gather(ordered));
                open.scale_up.why = choice.map(shortened);
                open.waiting.clone_from(&wanted);
            }
            open.note_served(&wanted, &self.wanted_since, pass);
            let is_new = open.written.as_ref() != Some(&(open.scale_up.planned.clone(), open.scale_up.real.clone()));
            // A decision is written at once, in case this process is killed, and so is a long wait.
            let is_due =
                open.waiting.is_empty() || (open.written.is_none() && now.since(open.scale_up.since) >= SCALE_UP_TIME);
            if is_due && (is_new || open.scale_up.is_open) {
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

    pub fn write(&mut self, now: Time, record: &mut Record) {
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
        Open { scale_up, waiting: FxHashSet::default(), last_real: None, written: None }
    }

    fn is_over(&self, now: Time) -> bool {
        self.waiting.is_empty() && self.last_real.is_none_or(|at| now.since(at) >= SAME_DECISION)
    }

    fn note_served(&mut self, wanted: &FxHashSet<Str>, wanted_since: &FxHashMap<Str, Time>, pass: &Pass) {
        let (scale_up, is_served) = (&mut self.scale_up, self.last_real == Some(pass.now));
        for key in self.waiting.extract_if(|key| !wanted.contains(key)) {
            if let Some(since) = wanted_since.get(&key).filter(|_| is_served && !scale_up.workloads.is_empty()) {
                scale_up.served += 1;
                scale_up.later_seconds +=
                    (pass.now.since(*since).as_secs_f64() - scale_up.later_seconds) / scale_up.served as f64;
            }
        }
    }
}
