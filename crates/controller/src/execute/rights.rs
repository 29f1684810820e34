//! The rights that a role may lack. OpenShift's allows a group's scale subresource for the Machine API only, no patch of
//! a pod, no reading of a Deployment, and no creation or deletion of a MachineSet.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use bellows_client::{Collection, Right};
use bellows_core::Action;
use bellows_core::model::{Kind, ObjectId, ObjectKey};
use tokio::time::Instant;

use super::Shared;

/// How long a change of the role may go unnoticed.
const LIFETIME: Duration = Duration::from_mins(2);

/// A verb, and one object or all of a kind.
type Target = (&'static str, Kind, Option<ObjectKey>);

/// The server's recent answers, and when it gave them. A role can name single groups.
#[derive(Default)]
pub(super) struct Rights(Mutex<BTreeMap<Target, (bool, Instant)>>);

pub(super) fn deployments() -> Collection {
    Collection::new("apps/v1", "Deployment", "deployments")
}

impl Shared {
    pub(super) async fn may_scale(&self, group: &ObjectId) -> bool {
        let collection = self.scope.collection(group.kind).within(&group.key.namespace).named(&group.key.name);
        self.allows(("update", group.kind, Some(group.key.clone())), &collection, "scale").await
    }

    /// What the action needs beyond the stock role and does not have, in words.
    pub(super) async fn lacks_optional_right(&self, action: &Action) -> Option<&'static str> {
        let sets = |group: &ObjectId| (group.kind, self.scope.collection(group.kind).within(&group.key.namespace));
        // No Deployment is in the model, so the answer is kept under the kind that it owns.
        if matches!(action, Action::Detach { .. })
            && !self.allows(("get", Kind::ReplicaSet, None), &deployments(), "").await
        {
            return Some("getting Deployments");
        }
        let (verb, (kind, collection), words) = match action {
            Action::SetDeletionCost { .. } | Action::Detach { .. } => {
                ("patch", (Kind::Pod, self.scope.collection(Kind::Pod)), "patching pods")
            }
            Action::Grow { resize, .. } if resize.creation().is_some() => {
                ("create", sets(&resize.group), "creating MachineSets")
            }
            Action::DeleteGroup { group, .. } => ("delete", sets(group), "deleting MachineSets"),
            _ => return None,
        };
        (!self.allows((verb, kind, None), &collection, "").await).then_some(words)
    }

    /// True also if the server does not say.
    async fn allows(&self, key: Target, collection: &Collection, subresource: &str) -> bool {
        let answers = &self.rights.0;
        answers.lock().unwrap().retain(|_, (_, at)| at.elapsed() < LIFETIME);
        if let Some((allowed, _)) = answers.lock().unwrap().get(&key) {
            return *allowed;
        }
        let api = self.servers.of(key.1);
        let Ok(endpoint) = &api.endpoint(collection).await else { return true };
        let answer = api.allows(Right { verb: key.0, collection, endpoint, subresource }).await;
        answers.lock().unwrap().extend(answer.map(|allowed| (key, (allowed, Instant::now()))));
        answer.unwrap_or(true)
    }
}
