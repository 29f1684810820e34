//! One try at an action: read afresh, verify, and write conditionally on what was read.

use std::sync::atomic::Ordering;

use bellows_client::{ApiError, Endpoint};
use bellows_core::action::{Action, Answer, MachineDeletion, Outcome, Ref, Resize};
use bellows_core::model::{Kind, ObjectId};
use bellows_core::report::Hold;
use bellows_core::start_first::NO_SURGE;
use bellows_core::{Config, Time};
use bellows_ingest::objects::{derive, edit};
use hyper::Method;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::live::{Live, node_id};
use super::rights::deployments;
use super::{Shared, Stop};

pub(super) struct Attempt<'a> {
    pub shared: &'a Shared,
    pub action: &'a Action,
    pub config: &'a Config,
    pub expires: Instant,
}

impl Attempt<'_> {
    pub async fn run(&self) -> Result<(), Stop> {
        // This may take a request, which must not come between the reads and the write.
        let may_scale = match self.action {
            Action::Grow { resize, .. } if resize.creation().is_some() => false,
            Action::Grow { resize, .. } | Action::Shrink { resize, .. } => self.shared.may_scale(&resize.group).await,
            _ => false,
        };
        if let Some(lacking) = self.shared.lacks_optional_right(self.action).await {
            return Err(Stop::Finished(Outcome::Refused(format!("the role does not allow {lacking}"))));
        }
        let mut live = self.read().await?;
        match self.action {
            Action::Grow { resize, .. } if let Some(derivation) = resize.creation() => {
                let (path, source) = live.take(&resize.source())?;
                let (sets, set) =
                    (path.rsplit_once('/').unwrap_or_default().0, derive::create(&source, derivation, resize.to));
                let written = self.write(resize.group.kind, Method::POST, sets, &set).await?;
                written.map_err(|error| Stop::resizing(resize, error))
            }
            Action::Grow { resize, .. } => self.resize(live, resize, may_scale).await,
            Action::Shrink { resize, machines } => {
                // Marking the machines for deletion takes time, in which a pod may be bound or another machine fail.
                while self.mark(&mut live, machines).await? {
                    live = self.read().await?;
                }
                self.resize(live, resize, may_scale).await
            }
            Action::UpdateGroup { group, derivation, .. } => {
                let (_, source) = live.take(&derivation.source_of(group))?;
                self.edit(&mut live, group, |set, _| derive::update(set, &source, derivation)).await.map(drop)
            }
            Action::DeleteGroup { group, .. } => self.delete(live, group).await,
            Action::Unmark { machine, .. } => {
                self.edit(&mut live, machine, |machine, _| edit::unmark(machine)).await.map(drop)
            }
            Action::Taint { node, cordon, .. } => {
                self.edit_node(live, node, |node, now| edit::taint(node, *cordon, now)).await
            }
            Action::Release { node, uncordon, .. } => {
                self.edit_node(live, node, |node, _| edit::release(node, *uncordon)).await
            }
            Action::SoftTaint { node, on } => {
                self.edit_node(live, node, |node, now| edit::soft_taint(node, *on, now)).await
            }
            Action::SteeringTaint { node, cost } => {
                self.edit_node(live, node, |node, _| edit::steering_taint(node, *cost)).await
            }
            Action::SetDeletionCost { pod, cost } => {
                self.patch_pod(live, pod, |pod| edit::deletion_cost_patch(pod, *cost)).await
            }
            Action::Detach { pod, replica_set, .. } => {
                self.patch_pod(live, pod, |pod| edit::detach_patch(pod, replica_set)).await
            }
            Action::Reattach { pod, replica_set } => {
                self.patch_pod(live, pod, |pod| edit::reattach_patch(pod, replica_set)).await
            }
            Action::Evict { pod, grace_seconds, .. } | Action::EvictOrphan { pod, grace_seconds, .. } => {
                self.evict(pod, *grace_seconds).await
            }
            Action::Answer { request, answer } => self.answer(live, request, answer).await,
        }
    }

    /// Reads what [`Action::verify`] asks for, and verifies.
    async fn read(&self) -> Result<Live<'_>, Stop> {
        let mut live = Live::new(self.shared);
        match self.action {
            Action::Grow { resize, .. } => {
                if resize.shares_maximum {
                    live.groups_beside(&resize.group).await?;
                }
                live.object(&resize.creation().map_or_else(|| resize.group.clone(), |_| resize.source())).await?;
            }
            Action::UpdateGroup { group, derivation, .. } => {
                live.object(&derivation.source_of(group)).await?;
                live.object(group).await?;
            }
            Action::DeleteGroup { group, .. } => live.group_with_machines(group).await?,
            Action::Shrink { resize, machines } => {
                live.group_with_machines(&resize.group).await?;
                for deletion in machines {
                    live.object(&deletion.machine).await?;
                    let joined =
                        live.snapshot.machines().find(|m| m.id == deletion.machine).and_then(|m| m.node.clone());
                    if let Some(name) = deletion.node.as_ref().map(|node| node.key.name.clone()).or(joined) {
                        live.node_with_pods(&name).await?;
                    }
                }
            }
            Action::Unmark { machine, group, .. } => {
                if let Some(group) = group {
                    live.group_with_machines(group).await?;
                }
                live.object(machine).await?;
            }
            Action::Release { node, machine, group, .. } => {
                if let Some(machine) = machine {
                    live.object(machine).await?;
                }
                if let Some(group) = group.as_ref().filter(|_| live.snapshot.machines().any(|m| m.mark.is_some())) {
                    live.group_with_machines(group).await?;
                }
                live.object(&node_id(&node.key.name)).await?;
            }
            Action::Taint { node, .. } | Action::SoftTaint { node, .. } | Action::SteeringTaint { node, .. } => {
                live.object(&node_id(&node.key.name)).await?;
            }
            Action::SetDeletionCost { pod, .. } | Action::Reattach { pod, .. } => live.object(&pod_id(pod)).await?,
            Action::Detach { pod, node, replica_set } => {
                self.check_strategy(&pod.key.namespace, replica_set).await?;
                live.object(&node_id(node)).await?;
                live.object(&pod_id(pod)).await?;
            }
            Action::EvictOrphan { pod, replica_set, .. } => {
                live.object(&ObjectId::new(Kind::ReplicaSet, pod.key.sibling(replica_set))).await?;
                live.object(&pod_id(pod)).await?;
            }
            Action::Evict { node, .. } => live.object(&node_id(node)).await?,
            Action::Answer { request, .. } => live.object(&request_id(request)).await?,
        }
        self.action.verify(&live.snapshot, self.config, self.shared.clock.now()).map_err(Stop::stale)?;
        Ok(live)
    }

    /// A ReplicaSet's annotations do not follow a change of its Deployment's strategy, so the Deployment is asked.
    async fn check_strategy(&self, namespace: &str, replica_set: &str) -> Result<(), Stop> {
        let (api, name) = (self.shared.servers.of(Kind::Pod), replica_set.rsplit_once('-').unwrap_or_default().0);
        let endpoint = api.endpoint(&deployments()).await.map_err(Stop::reading)?;
        match api.find(&endpoint.object(namespace, name)).await.map_err(Stop::reading)? {
            Some(deployment) if edit::allows_surge(&deployment) => Ok(()),
            Some(_) => Err(Stop::Finished(Outcome::Refused(NO_SURGE.into()))),
            None => Err(Stop::Finished(Outcome::Failed(format!("its Deployment {name} is gone")))),
        }
    }

    async fn patch_pod(&self, mut live: Live<'_>, pod: &Ref, patch: impl FnOnce(&Value) -> Value) -> Result<(), Stop> {
        let (path, pod) = live.take(&pod_id(pod))?;
        self.write(Kind::Pod, Method::PATCH, &path, &patch(&pod)).await?.map_err(Stop::writing)
    }

    /// Gives the machines the delete annotation. Returns whether any had to be written.
    async fn mark(&self, live: &mut Live<'_>, machines: &[MachineDeletion]) -> Result<bool, Stop> {
        let mut wrote = false;
        for deletion in machines {
            wrote |= self.edit(live, &deletion.machine, edit::mark).await.map_err(|stop| match stop {
                // Whatever became of the annotation, the replicas were not lowered.
                Stop::Unanswered(Outcome::Unknown(why)) => Stop::Unanswered(Outcome::Stale(why)),
                other => other,
            })?;
        }
        Ok(wrote)
    }

    /// The scale subresource comes first, because webhooks on the group itself can refuse it for unrelated faults.
    async fn resize(&self, mut live: Live<'_>, resize: &Resize, may_scale: bool) -> Result<(), Stop> {
        let (kind, (path, mut group)) = (resize.group.kind, live.take(&resize.group)?);
        let identity = ["name", "namespace", "uid", "resourceVersion"].map(|key| (key, group["metadata"][key].clone()));
        let scale = json!({
            "apiVersion": "autoscaling/v1", "kind": "Scale",
            "metadata": Value::from_iter(identity), "spec": { "replicas": resize.to },
        });
        let scaled = match may_scale {
            true => Some(self.write(kind, Method::PUT, &format!("{path}/scale"), &scale).await?),
            false => None,
        };
        let written = match scaled.filter(|scaled| !scaled.as_ref().is_err_and(lacks_right)) {
            Some(written) => written,
            None => {
                edit::replicas(&mut group, resize.to);
                self.write(kind, Method::PUT, &path, &group).await?
            }
        };
        written.map_err(|error| Stop::resizing(resize, error))
    }

    async fn edit_node(
        &self,
        mut live: Live<'_>,
        node: &Ref,
        change: impl FnOnce(&mut Value, Time) -> bool,
    ) -> Result<(), Stop> {
        self.edit(&mut live, &node_id(&node.key.name), change).await.map(drop)
    }

    /// Returns whether there was anything to write.
    async fn edit(
        &self,
        live: &mut Live<'_>,
        id: &ObjectId,
        change: impl FnOnce(&mut Value, Time) -> bool,
    ) -> Result<bool, Stop> {
        let (path, mut object) = live.take(id)?;
        let changed = change(&mut object, self.shared.clock.now());
        let part = if id.kind == Kind::ProvisioningRequest { "/status" } else { "" };
        if changed {
            self.write(id.kind, Method::PUT, &(path + part), &object).await?.map_err(Stop::writing)?;
        }
        Ok(changed)
    }

    async fn evict(&self, pod: &Ref, grace_seconds: u32) -> Result<(), Stop> {
        let eviction = json!({
            "apiVersion": "policy/v1", "kind": "Eviction", "metadata": pod.key,
            // A StatefulSet's next pod has the same name.
            "deleteOptions": { "gracePeriodSeconds": grace_seconds, "preconditions": { "uid": pod.uid } },
        });
        let path = Endpoint::core("pods").object(&pod.key.namespace, &pod.key.name) + "/eviction";
        match self.write(Kind::Pod, Method::POST, &path, &eviction).await? {
            Ok(()) | Err(ApiError::Status { code: 404, .. }) => Ok(()),
            Err(ApiError::Status { message, by_budget: true, .. }) => Err(Stop::Finished(Outcome::Refused(message))),
            Err(error) => Err(Stop::writing(error)),
        }
    }

    async fn answer(&self, mut live: Live<'_>, request: &Ref, answer: &Answer) -> Result<(), Stop> {
        let id = request_id(request);
        if *answer != Answer::Delete {
            return self.edit(&mut live, &id, |request, now| edit::answer(request, answer, now)).await.map(drop);
        }
        self.delete(live, &id).await
    }

    async fn delete(&self, mut live: Live<'_>, id: &ObjectId) -> Result<(), Stop> {
        let (path, object) = live.take(id)?;
        let seen = Value::from_iter(["uid", "resourceVersion"].map(|key| (key, object["metadata"][key].clone())));
        let options = json!({ "apiVersion": "v1", "kind": "DeleteOptions", "preconditions": seen });
        self.write(id.kind, Method::DELETE, &path, &options).await?.map_err(Stop::writing)
    }

    /// Every write goes through here. The outer error means that none was tried.
    async fn write(&self, kind: Kind, method: Method, path: &str, body: &Value) -> Result<Result<(), ApiError>, Stop> {
        if !self.shared.permit.holds() {
            return Err(Stop::stale("this process no longer leads"));
        }
        if self.shared.paused.load(Ordering::Relaxed) {
            return Err(Stop::stale(Hold::Paused));
        }
        if Instant::now() >= self.expires {
            return Err(Stop::too_old());
        }
        Ok(self.shared.servers.of(kind).write(method, path, body).await.map(drop))
    }
}

/// An admission webhook may answer 403 too.
fn lacks_right(error: &ApiError) -> bool {
    matches!(error, ApiError::Status { code: 403, message, .. } if message.contains("cannot update resource"))
}

fn pod_id(pod: &Ref) -> ObjectId {
    ObjectId::new(Kind::Pod, pod.key.clone())
}

fn request_id(request: &Ref) -> ObjectId {
    ObjectId::new(Kind::ProvisioningRequest, request.key.clone())
}
