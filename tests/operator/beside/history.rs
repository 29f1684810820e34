//! Who resized the group `slow`, and who held the Lease at that moment, as the API server recorded it. All kinds share
//! one etcd, so their resource versions give one order.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::{AsyncBufReadExt, StreamExt};
use tokio::task::JoinSet;

use crate::harness::*;

const LEASES: &str = "/apis/coordination.k8s.io/v1/namespaces/openshift-machine-api/leases";

pub struct History {
    versions: Arc<Mutex<BTreeMap<u64, Value>>>,
    _watches: JoinSet<()>,
}

#[derive(Debug)]
pub struct Resize {
    pub replicas: u64,
    /// The field manager.
    pub writer: String,
    pub holder: String,
}

impl History {
    pub async fn record(lab: &Lab) -> Self {
        let (versions, mut watches) = (Arc::<Mutex<BTreeMap<_, _>>>::default(), JoinSet::new());
        for (url, name) in [(SETS, "slow"), (LEASES, "cluster-autoscaler")] {
            let url =
                format!("{url}?watch=true&resourceVersion=0&timeoutSeconds=3600&fieldSelector=metadata.name%3D{name}");
            let stream = lab.client().request_stream(hyper::Request::get(url).body(Vec::new()).unwrap()).await.unwrap();
            let versions = versions.clone();
            watches.spawn(stream.lines().for_each(move |line| {
                let event: Value = line.ok().and_then(|line| serde_json::from_str(&line).ok()).unwrap_or_default();
                assert_ne!(event["type"], "ERROR", "{event}");
                if let Ok(version) = text(&event["object"]["metadata"]["resourceVersion"]).parse() {
                    versions.lock().unwrap().insert(version, event["object"].clone());
                }
                std::future::ready(())
            }));
        }
        History { versions, _watches: watches }
    }

    pub fn resizes(&self) -> Vec<Resize> {
        let (mut resizes, mut holder, mut size) = (Vec::new(), String::new(), None);
        for object in self.versions.lock().unwrap().values() {
            let Some(replicas) = object["spec"]["replicas"].as_u64() else {
                holder = text(&object["spec"]["holderIdentity"]).into();
                continue;
            };
            if size.replace(replicas).is_some_and(|before| before != replicas) {
                let mut managers = items(&object["metadata"]["managedFields"]).iter();
                let writer = managers.find(|entry| entry["fieldsV1"]["f:spec"]["f:replicas"].is_object()).unwrap();
                resizes.push(Resize { replicas, writer: text(&writer["manager"]).into(), holder: holder.clone() });
            }
        }
        resizes
    }
}
