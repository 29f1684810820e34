//! Turns the scale-up plan into resizes, and the placements into a verdict for each pod.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::classes::{PodClass, PodClassId, PodSource};
use super::offers::obstacle;
use super::placement::ScaleUp;
use crate::action::{Action, Purpose};
use crate::fit::NodeId;
use crate::memory::journal::WorkloadPods;
use crate::model::{Pod, Scaling};
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::NodeGroupId;
use crate::report::*;

/// In a pass that grows more groups than this, the journal has the options of the first only.
const MOST_WEIGHED: usize = 10;

impl<'a> ScaleUp<'_, 'a> {
    /// Each batch of a class's pods that was placed together, with its node.
    fn runs(&self) -> impl Iterator<Item = (&PodClass<'a>, NodeId, &[&'a Arc<Pod>])> {
        self.classes.iter().zip(&self.placements_by_class).flat_map(|(class, placements)| {
            placements.on_nodes.iter().scan(0, move |from, &(node_id, count)| {
                *from += count;
                Some((class, node_id, &class.pods[*from - count..*from]))
            })
        })
    }

    /// For each node that does not exist yet: its group, and whether this pass orders it.
    fn origins(&self) -> Vec<Option<(NodeGroupId, bool)>> {
        let mut origins = vec![None; self.sim.nodes().len()];
        for (node_group, of_group) in self.upcoming.iter().enumerate() {
            of_group.iter().for_each(|&node_id| origins[node_id] = Some((node_group, false)));
            self.ordered_now(node_group).iter().for_each(|&node_id| origins[node_id] = Some((node_group, true)));
        }
        origins
    }

    pub(super) fn order(&mut self, builder: &mut PlanBuilder) {
        if !builder.memory.misses.is_empty() {
            let unbound: BTreeSet<_> = self.cluster.snapshot.unbound_pods().map(|pod| &pod.uid).collect();
            builder.memory.misses.retain(|uid, misses| !misses.is_empty() && unbound.contains(uid));
        }
        self.drop_unorderable(builder);
        if self.new_nodes.total == 0 {
            return;
        }
        let origins = self.origins();
        let mut purposes = vec![Purpose::Minimum; self.cluster.node_groups.len()];
        for (class, node_id, run) in self.runs() {
            let Some((node_group, true)) = origins[node_id] else { continue };
            let refs = run.iter().map(|pod| (&***pod).into());
            match (class.source, &mut purposes[node_group]) {
                (PodSource::Pods, Purpose::Pods { pods, .. }) => pods.extend(refs),
                (PodSource::Pods, purpose) => {
                    *purpose = Purpose::Pods { pods: refs.collect(), choice: self.choice(node_group) }
                }
                (PodSource::Request(key), purpose @ Purpose::Minimum) => {
                    *purpose = Purpose::Request { request: key.clone() }
                }
                (PodSource::Headroom, purpose @ Purpose::Minimum) => *purpose = Purpose::Headroom,
                _ => {}
            }
        }
        self.note_orders(&origins, builder);
        for ((node_group, count), purpose) in self.cluster.node_groups.iter().zip(&self.new_nodes.counts).zip(purposes)
        {
            let resize = node_group.resize(node_group.replicas + count).filter(|_| *count > 0);
            if let Some((resize, template)) = resize.zip(node_group.template.clone()) {
                builder.issue(Action::Grow { resize, purpose, template });
            }
        }
    }

    /// Leaves the pods of each order, and what the other groups offered them, for the journal.
    fn note_orders(&mut self, origins: &[Option<(NodeGroupId, bool)>], builder: &mut PlanBuilder) {
        let mut ordered = BTreeMap::<NodeGroupId, (PodClassId, Vec<&[&Arc<Pod>]>)>::new();
        for (id, class) in self.classes.iter().enumerate().filter(|(_, class)| class.source == PodSource::Pods) {
            let mut rest = &class.pods[..];
            for &(node_id, count) in &self.placements_by_class[id].on_nodes {
                let run = rest.split_off(..count).unwrap_or_default();
                if let Some((node_group, true)) = origins[node_id] {
                    ordered.entry(node_group).or_insert((id, Vec::new())).1.push(run);
                }
            }
        }
        let gathered = |(node_group, (class, runs)): (_, (_, Vec<&[&Arc<Pod>]>))| {
            (node_group, class, WorkloadPods::gather(runs.into_iter().flatten().copied()))
        };
        for (at, (node_group, class, workloads)) in
            Vec::from_iter(ordered.into_iter().map(gathered)).into_iter().enumerate()
        {
            let options = if at < MOST_WEIGHED { self.options_weighed(node_group, class) } else { Vec::new() };
            builder
                .memory
                .journal
                .orders
                .insert(self.cluster.node_groups[node_group].object.id.clone(), (workloads, options));
        }
    }

    pub(super) fn verdicts(&mut self) -> Vec<PendingPods> {
        let owned = |pods: &[&Arc<Pod>]| pods.iter().map(|pod| Arc::clone(pod)).collect::<Vec<_>>();
        let mut batches = Vec::<PendingPods>::new();
        let (origins, mut last) = (self.origins(), None);
        for (class, node_id, run) in self.runs().filter(|(class, ..)| class.source == PodSource::Pods) {
            let place = Some((class.demand, origins[node_id].ok_or(node_id)));
            if let Some(batch) = batches.last_mut().filter(|_| std::mem::replace(&mut last, place) == place) {
                batch.pods.extend(owned(run));
                continue;
            }
            let group = |node_group: NodeGroupId| self.cluster.node_groups[node_group].object.id.clone();
            let verdict = match origins[node_id] {
                Some((node_group, true)) => PodVerdict::Ordered { group: group(node_group) },
                Some((node_group, false)) => PodVerdict::Awaiting { group: group(node_group) },
                None => PodVerdict::Fits { node: self.sim.nodes()[node_id].node.name.clone() },
            };
            last = place;
            batches.push(PendingPods { pods: owned(run), verdict, disagreement: class.disagreement.clone() });
        }
        let stuck: Vec<_> = self.unserved().filter(|&class| self.classes[class].source == PodSource::Pods).collect();
        for (class, refusals) in stuck.iter().zip(self.refusals(&stuck)) {
            let verdict = match self.cluster.growth_hold().cloned() {
                Some(hold) => PodVerdict::Held { hold },
                None if self.awaits_batch && refusals.iter().any(|group| group.refusal == Refusal::NextPass) => {
                    PodVerdict::TopUp
                }
                None => PodVerdict::Stuck { refusals },
            };
            let pods = owned(&self.classes[*class].pods[self.placements_by_class[*class].placed..]);
            batches.push(PendingPods { pods, verdict, disagreement: self.classes[*class].disagreement.clone() });
        }
        batches
    }

    /// A misfit between the pod and the group's node comes first, since a higher limit would not mend that.
    fn refusals(&mut self, stuck: &[PodClassId]) -> Vec<Vec<GroupRefusal>> {
        let mut refusals = vec![Vec::new(); stuck.len()];
        let cluster = self.cluster;
        for (id, node_group) in
            cluster.node_groups.iter().enumerate().filter(|_| !stuck.is_empty() && cluster.growth_hold().is_none())
        {
            let obstacle = match &node_group.scaling {
                Scaling::Auto(_) => obstacle(cluster, id, &self.new_nodes),
                Scaling::Invalid(why) => Some(Refusal::Invalid { why: why.clone() }),
                Scaling::Manual | Scaling::Paused => continue,
            };
            let checkpoint = self.sim.checkpoint();
            let node_id = node_group
                .template
                .as_ref()
                .filter(|_| node_group.bounds().is_some())
                .map(|template| self.sim.add(template));
            for (class, refusals) in stuck.iter().map(|&class| &self.classes[class]).zip(&mut refusals) {
                let misfit = node_id.and_then(|node_id| self.sim.misfit(class.demand, node_id));
                let bar = class.bar_of(id);
                let refusal = misfit.map(|misfit| Refusal::Misfit { misfit }).or(bar).or_else(|| obstacle.clone());
                refusals.push(GroupRefusal {
                    group: node_group.object.id.clone(),
                    refusal: refusal.unwrap_or(Refusal::NextPass),
                });
            }
            self.sim.roll_back(checkpoint);
        }
        refusals
    }
}
