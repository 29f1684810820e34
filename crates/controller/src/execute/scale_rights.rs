//! Whether a group's scale subresource may be written. OpenShift's role allows it for the Machine API only.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use bellows_client::Right;
use bellows_core::model::ObjectId;
use tokio::time::Instant;

use super::Shared;

/// How long a change of the role may go unnoticed.
const LIFETIME: Duration = Duration::from_mins(2);

/// The server's recent answers, and when it gave them. A role can name single groups.
#[derive(Default)]
pub(super) struct ScaleRights(Mutex<BTreeMap<ObjectId, (bool, Instant)>>);

impl Shared {
    /// True also if the server does not say.
    pub(super) async fn may_scale(&self, group: &ObjectId) -> bool {
        let answers = &self.scale_rights.0;
        answers.lock().unwrap().retain(|_, (_, at)| at.elapsed() < LIFETIME);
        if let Some((allowed, _)) = answers.lock().unwrap().get(group) {
            return *allowed;
        }
        let api = self.servers.of(group.kind);
        let collection = &self.scope.collection(group.kind).within(&group.key.namespace).named(&group.key.name);
        let Ok(endpoint) = &api.endpoint(collection).await else { return true };
        let answer = api.allows(Right { verb: "update", collection, endpoint, subresource: "scale" }).await;
        answers.lock().unwrap().extend(answer.map(|allowed| (group.clone(), (allowed, Instant::now()))));
        answer.unwrap_or(true)
    }
}
