//! Where the stock autoscaler would decide otherwise. These are its known behaviours, not a second planner.

use std::fmt;

use bellows_core::Action;
use bellows_core::action::Purpose;
use bellows_core::fit::Misfit;
use bellows_core::model::{Labels, Node, ObjectId, Pod, Scaling, keys};
use bellows_core::report::{Failure, GroupReport, PendingPods, PodVerdict, Refusal};
use serde::Serialize;

use crate::Case;
use crate::words::{Worded, count, names};

#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum StockDifference {
    /// The pods select a label of an empty group that the group does not declare and bellows infers.
    UnknownLabel {
        group: ObjectId,
        label: String,
    },
    /// How many of the pods fit a node of an empty group, by its capacity and in truth.
    CapacityAsAllocatable {
        group: ObjectId,
        stock: i64,
        real: i64,
    },
    UnderMinimumFirst {
        group: ObjectId,
    },
    OneGroupAPass {
        groups: Vec<ObjectId>,
    },
    LeastWaste,
    WaitsForTimeout {
        group: ObjectId,
    },
}

impl StockDifference {
    pub fn concerns(&self, id: &ObjectId) -> bool {
        match self {
            StockDifference::UnknownLabel { group, .. }
            | StockDifference::CapacityAsAllocatable { group, .. }
            | StockDifference::UnderMinimumFirst { group }
            | StockDifference::WaitsForTimeout { group } => group == id,
            StockDifference::OneGroupAPass { groups } => groups.contains(id),
            StockDifference::LeastWaste => false,
        }
    }
}

/// For these pending pods, and for the groups as they are.
pub fn differences<'a>(case: &Case, batches: impl Iterator<Item = &'a PendingPods>) -> Vec<Worded<StockDifference>> {
    let mut found = Vec::new();
    let mut note = |difference| {
        if !found.contains(&difference) {
            found.push(difference);
        }
    };
    let mut scales_up = false;
    for PendingPods { pods, verdict, .. } in batches {
        let empty = |id| case.report().group(id).filter(|group| group.counts.registered() == 0);
        match verdict {
            PodVerdict::Ordered { group } => {
                scales_up = true;
                let difference = |group| unknown_label(case, group, &pods[0]).or_else(|| overrated(group, &pods[0]));
                empty(group).and_then(difference).into_iter().for_each(&mut note);
            }
            PodVerdict::Stuck { refusals } => {
                let short =
                    refusals.iter().filter(|r| matches!(r.refusal, Refusal::Misfit { misfit: Misfit::Short { .. } }));
                short.filter_map(|refusal| overrated(empty(&refusal.group)?, &pods[0])).for_each(&mut note);
            }
            _ => {}
        }
    }
    if scales_up {
        of_scale_ups(case).into_iter().for_each(&mut note);
    }
    for group in case.autoscaled() {
        if group.backoff.as_ref().is_some_and(|backoff| matches!(backoff.failure, Failure::NoInstance { .. })) {
            note(StockDifference::WaitsForTimeout { group: group.id.clone() });
        }
    }
    found.into_iter().map(Worded::from).collect()
}

fn of_scale_ups(case: &Case) -> Vec<StockDifference> {
    let grown = case.plan.actions.iter().filter_map(|action| match action {
        Action::Grow { resize, purpose: Purpose::Pods { .. }, template } => Some((resize, template)),
        _ => None,
    });
    let grown: Vec<_> = grown.collect();
    let Some((first, chosen)) = grown.first() else { return Vec::new() };
    let below_maximum =
        || case.autoscaled().filter(|g| matches!(g.scaling, Scaling::Auto(bounds) if g.replicas < bounds.max));
    let templates = || below_maximum().filter_map(|group| group.template.as_deref());
    let is_similar = |other| bellows_core::difference(chosen, other, &case.config.balancing).is_none();
    let shared = case.config.balancing.enabled && grown.iter().all(|(_, template)| is_similar(template));
    let groups: Vec<_> = grown.iter().map(|(resize, _)| resize.group.clone()).collect();
    let has_choice = groups.len() == 1 && templates().any(|other| other.group != first.group && is_similar(other));
    let differences = [
        (has_choice && first.from < first.bounds.min)
            .then(|| StockDifference::UnderMinimumFirst { group: first.group.clone() }),
        (groups.len() > 1 && !shared).then_some(StockDifference::OneGroupAPass { groups }),
        (case.config.scale_up.expanders.is_empty() && templates().any(|other| other.price != chosen.price))
            .then_some(StockDifference::LeastWaste),
    ];
    differences.into_iter().flatten().collect()
}

/// Stock gives an empty group's node the labels that the group declares, and its platform.
fn unknown_label(case: &Case, group: &GroupReport, pod: &Pod) -> Option<StockDifference> {
    let (node, declared) = (&group.template.as_ref()?.node, &case.snapshot().group(&group.id)?.declared.labels);
    let is_known = |key: &str| declared.has(key) || [keys::OS[0], keys::ARCH[0], keys::HOSTNAME].contains(&key);
    let known = node.labels.iter().filter(|(key, _)| is_known(key));
    let labels: Labels = known.map(|(key, value)| (key.clone(), value.clone())).collect();
    let (placement, bare) = (&pod.shape.placement, Node { labels, ..Node::default() });
    let label = placement.first_unmet(&bare).filter(|_| !placement.selects(&bare))?.key.to_string();
    Some(StockDifference::UnknownLabel { group: group.id.clone(), label })
}

fn overrated(group: &GroupReport, pod: &Pod) -> Option<StockDifference> {
    let template = group.template.as_ref()?;
    let mut believed = template.free.clone();
    believed.add(&template.node.capacity.minus(&template.node.allocatable), 1);
    let (stock, real) = (believed.times(&pod.shape.requests), template.free.times(&pod.shape.requests));
    (stock > real).then(|| StockDifference::CapacityAsAllocatable { group: group.id.clone(), stock, real })
}

impl fmt::Display for StockDifference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            StockDifference::UnknownLabel { group, label } => write!(
                f,
                "It would not grow {}: unless it has seen a node of that empty group, it does not know the label {label}.",
                group.key.name
            ),
            StockDifference::CapacityAsAllocatable { group, real: 0, .. } => write!(
                f,
                "It would add a node of {} that the pod cannot use: it takes an empty group's capacity for allocatable.",
                group.key.name
            ),
            StockDifference::CapacityAsAllocatable { group, stock, real } => write!(
                f,
                "It would expect {} on a node of {}, which holds {real}, and so scale up in several rounds.",
                count(*stock as usize, "pod"),
                group.key.name
            ),
            StockDifference::UnderMinimumFirst { group } => {
                write!(
                    f,
                    "It might grow any equal group; bellows takes {}, which is under its minimum.",
                    group.key.name
                )
            }
            StockDifference::OneGroupAPass { groups } => {
                write!(f, "It grows one group a pass; bellows plans {} together.", names(groups))
            }
            StockDifference::LeastWaste => {
                write!(f, "With no expander given it chooses by least waste; bellows by lowest cost.")
            }
            StockDifference::WaitsForTimeout { group } => write!(
                f,
                "It would wait out the provision time of {} before trying another group; bellows reads the cloud's refusal.",
                group.key.name
            ),
        }
    }
}
