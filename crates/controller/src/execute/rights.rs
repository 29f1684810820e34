//! The rights that a role may lack. OpenShift's allows a group's scale subresource for the Machine API only, and no
//! patch of a pod.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use bellows_client::{Collection, Right};
use bellows_core::model::{Kind, ObjectId, ObjectKey};
use tokio::time::Instant;

use super::Shared;

/// How long a change of the role may go unnoticed.
const LIFETIME: Duration = Duration::from_mins(2);

/// One object, or all of a kind.
type Target = (Kind, Option<ObjectKey>);

/// The server's recent answers, and when it gave them. A role can name single groups.
#[derive(Default)]
pub(super) struct Rights(Mutex<BTreeMap<Target, (bool, Instant)>>);

impl Shared {
    pub(super) async fn may_scale(&self, group: &ObjectId) -> bool {
        let collection = self.scope.collection(group.kind).within(&group.key.namespace).named(&group.key.name);
        self.allows((group.kind, Some(group.key.clone())), "update", &collection, "scale").await
    }

    pub(super) async fn may_patch_pods(&self) -> bool {
        self.allows((Kind::Pod, None), "patch", &self.scope.collection(Kind::Pod), "").await
    }

    /// True also if the server does not say.
    async fn allows(&self, key: Target, verb: &str, collection: &Collection, subresource: &str) -> bool {
        let answers = &self.rights.0;
        answers.lock().unwrap().retain(|_, (_, at)| at.elapsed() < LIFETIME);
        if let Some((allowed, _)) = answers.lock().unwrap().get(&key) {
            return *allowed;
        }
        let api = self.servers.of(key.0);
        let Ok(endpoint) = &api.endpoint(collection).await else { return true };
        let answer = api.allows(Right { verb, collection, endpoint, subresource }).await;
        answers.lock().unwrap().extend(answer.map(|allowed| (key, (allowed, Instant::now()))));
        answer.unwrap_or(true)
    }
}
