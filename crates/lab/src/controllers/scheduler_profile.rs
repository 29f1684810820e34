//! Keeps kube-scheduler on the profile that `Scheduler/cluster` names.

use std::pin::pin;

use bellows_platform::manifest::text;
use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject};
use kube::runtime::watcher::watch_object;
use kube::{Api, Client};

use crate::control_plane::Scheduler;

/// Never returns, because that would drop the scheduler.
pub async fn follow(client: Client, served: Vec<ApiResource>, mut scheduler: Scheduler) {
    if let Some(resource) = served.iter().find(|r| r.group == "config.openshift.io" && r.kind == "Scheduler") {
        let mut versions = pin!(watch_object(Api::<DynamicObject>::all_with(client, resource), "cluster"));
        while let Some(version) = versions.next().await {
            let outcome = version.map_err(anyhow::Error::from).and_then(|object| {
                scheduler.use_profile(object.as_ref().map_or("", |object| text(&object.data["spec"]["profile"])))
            });
            if let Err(error) = outcome {
                tracing::warn!("cannot follow Scheduler/cluster: {error:#}");
                tokio::time::sleep(super::engine::RETRY).await;
            }
        }
    }
    std::future::pending().await
}
