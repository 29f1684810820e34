//! ProvisioningRequests: capacity asked for ahead of its pods, all or nothing.

use std::sync::Arc;
use std::time::Duration;

use super::classes::PodSource;
use super::placement::ScaleUp;
use crate::action::{Action, Answer, Ref};
use crate::memory::Subject;
use crate::model::*;
use crate::plan::builder::PlanBuilder;
use crate::plan::cluster_state::ClusterState;

const BOOKING: Duration = Duration::from_secs(10 * 60);
const LIFETIME: Duration = Duration::from_secs(7 * 24 * 60 * 60);
/// Each may cost a plan of its own. An answer leads to another pass, which takes the next ones.
const PER_PASS: usize = 10;

type Request<'a> = (&'a ObjectKey, &'a ProvisioningRequest);

fn ours<'a>(cluster: &ClusterState<'a>) -> impl Iterator<Item = Request<'a>> {
    let rules = &cluster.config.provisioning;
    cluster.snapshot.provisioning_requests.iter().filter(|(_, request)| {
        rules.enabled
            && match request.class {
                Some(ProvisioningClass::CheckCapacity) => request.processor == rules.processor,
                Some(ProvisioningClass::AtomicScaleUp) => rules.processor.is_empty(),
                None => false,
            }
    })
}

fn answer((key, request): Request<'_>, answer: Answer, builder: &mut PlanBuilder) {
    builder.issue(Action::Answer { request: Ref { key: key.clone(), uid: request.uid.clone() }, answer });
}

/// Fails with the name of a missing template.
fn pods<'a>((key, request): Request<'a>, cluster: &ClusterState<'a>) -> Result<Vec<&'a Arc<Pod>>, Str> {
    let mut pods = Vec::new();
    for (name, count) in &request.pod_sets {
        let template = cluster.snapshot.pod_templates.get(&key.sibling(name));
        let template = template.filter(|pod| pod.attributes.unreadable.is_none()).ok_or_else(|| name.clone())?;
        pods.extend(std::iter::repeat_n(template, *count as usize));
    }
    Ok(pods)
}

/// Retires what has run out, and returns the pods for which room is still booked.
pub(super) fn bookings<'a>(cluster: &ClusterState<'a>, builder: &mut PlanBuilder) -> Vec<&'a Arc<Pod>> {
    let mut booked = Vec::new();
    for entry @ (key, request) in ours(cluster) {
        match request.stage {
            ProvisioningStage::Open if builder.reached(request.created + LIFETIME) => {
                answer(entry, Answer::Expired, builder)
            }
            ProvisioningStage::Closed(at) if builder.reached(at + LIFETIME) => answer(entry, Answer::Delete, builder),
            ProvisioningStage::Booked(at) if builder.reached(at + BOOKING) => {
                answer(entry, Answer::BookingExpired, builder)
            }
            ProvisioningStage::Booked(_) => {
                let consumes = |pod: &&Arc<Pod>| {
                    pod.attributes.provisioning_request.as_ref() == Some(&key.name)
                        && pod.key.namespace == key.namespace
                };
                let arrived = cluster.snapshot.pods().filter(consumes).filter(|pod| pod.node().is_some()).count();
                booked.extend(pods(entry, cluster).unwrap_or_default().into_iter().skip(arrived));
            }
            ProvisioningStage::Open | ProvisioningStage::Closed(_) => {}
        }
    }
    booked
}

impl<'a> ScaleUp<'_, 'a> {
    pub(super) fn serve_requests(&mut self, builder: &mut PlanBuilder) {
        let cluster = self.cluster;
        let mut open: Vec<_> = ours(cluster).filter(|(_, request)| request.stage == ProvisioningStage::Open).collect();
        builder.memory.request_retries.retain(|uid, _| open.iter().any(|(_, request)| request.uid == *uid));
        open.retain(|(_, request)| {
            let retry = builder.memory.request_retries.get(&request.uid).copied();
            cluster.growth_hold().is_none() && retry.is_none_or(|(at, _)| builder.reached(at))
        });
        open.sort_by_key(|(_, request)| request.created);
        for entry in open.into_iter().take(PER_PASS) {
            let verdict = match pods(entry, cluster) {
                Ok(pods) => self.serve(entry, pods, builder),
                Err(template) => Some(Answer::MissingTemplate { template }),
            };
            let Some(verdict) = verdict.filter(|_| !builder.is_busy(&Subject::Request(entry.0.clone()))) else {
                continue;
            };
            if verdict == (Answer::CapacityNotFound { retry: true }) {
                let (rules, last) = (&cluster.config.provisioning, builder.memory.request_retries.get(&entry.1.uid));
                let pause =
                    last.map_or(rules.initial_backoff, |(_, last)| last.saturating_mul(2).min(rules.max_backoff));
                builder.memory.request_retries.insert(entry.1.uid.clone(), (builder.now + pause, pause));
                builder.reached(builder.now + pause);
            }
            answer(entry, verdict, builder);
        }
    }

    /// `None` until the resize that it needs is confirmed.
    fn serve(
        &mut self,
        (key, request): Request<'a>,
        pods: Vec<&'a Arc<Pod>>,
        builder: &mut PlanBuilder,
    ) -> Option<Answer> {
        let may_add_nodes = request.class == Some(ProvisioningClass::AtomicScaleUp);
        let source = if may_add_nodes { PodSource::Request(key) } else { PodSource::Check };
        let (first, new_nodes) = (self.classes.len(), self.new_nodes.clone());
        if !self.admit(source, pods) && may_add_nodes {
            self.settle(builder);
        }
        if !self.all_placed_from(first) {
            self.classes.truncate(first);
            self.placements_by_class.truncate(first);
            self.new_nodes = new_nodes;
            self.place_again();
            return Some(Answer::CapacityNotFound { retry: may_add_nodes || !request.no_retry });
        }
        let cluster = self.cluster;
        let on_nodes = self.placements_by_class[first..].iter().flat_map(|placements| &placements.on_nodes);
        let coming: Vec<_> =
            on_nodes.map(|(node_id, _)| *node_id).filter(|node_id| *node_id >= cluster.nodes.len()).collect();
        let unconfirmed = cluster.node_groups.iter().enumerate().any(|(id, node_group)| {
            (node_group.ordering || self.new_nodes.counts[id] > 0)
                && self.upcoming[id].iter().any(|node_id| coming.contains(node_id))
        });
        (!unconfirmed).then_some(if coming.is_empty() { Answer::CapacityFound } else { Answer::CapacityProvisioned })
    }
}
