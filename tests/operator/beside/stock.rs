//! A stand-in for the stock autoscaler, with what matters to a handover: it acts only under the Lease, never releases
//! that, and knows nothing of bellows' annotations. It gives the group `slow` a machine for each pod of `web`.

use std::time::Duration;

use bellows_client::{Api, Clock, Lease, LeaseConfig};
use bellows_ingest::settings::flags::LeaderElection;
use kube::api::{Patch, PatchParams};
use kube::core::Request;

use crate::harness::*;

pub const FIELD_MANAGER: &str = "stock";

pub async fn autoscale(client: kube::Client, pod: String) {
    let [lease_duration, renew_deadline, retry_period] = [6, 4, 1].map(Duration::from_secs);
    let election = LeaderElection {
        enabled: true,
        name: "cluster-autoscaler".into(),
        lease_duration,
        renew_deadline,
        retry_period,
    };
    let config = LeaseConfig { namespace: NAMESPACE.into(), identity: pod, election };
    let api = Api::new(client.clone());
    let mut lease = Lease::new(api.clone(), config, Clock::system());
    loop {
        let permit = lease.acquire().await;
        let scale_up = async {
            loop {
                tokio::time::sleep(Duration::from_millis(300)).await;
                let Ok(Some(pods)) = api.find(&format!("{PODS}?labelSelector=app%3Dweb")).await else { continue };
                let patch = Patch::Merge(json!({ "spec": { "replicas": items(&pods["items"]).len() } }));
                let options = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
                if permit.holds() {
                    let _ = client.request_text(Request::new(SETS).patch("slow", &options, &patch).unwrap()).await;
                }
            }
        };
        tokio::select! {
            () = lease.clone().keep(permit.clone()) => {}
            () = scale_up => {}
        }
    }
}
