//! Beside the stock operator: our autoscaler runs only while the stock one is not wanted.
//!
//! The Lease alone keeps the two from acting at once. This decides which of them gets it, so that a ClusterAutoscaler
//! that comes back is in force, and does not wait for the next restart of our pod.

use anyhow::Result;
use bellows_client::handover::{Leftovers, is_held_by_bellows};
use bellows_client::{Clock, log};
use bellows_ingest::settings::resources::beside::STOCK_DEPLOYMENT;
use serde_json::Value;

use super::Pass;
use crate::cache::{Cache, Source, is_deleting, key_of, text};

/// Why our autoscaler must not run, if that is so.
pub fn standby(cache: &Cache) -> Option<String> {
    let deployment = cache.one(Source::StockDeployment);
    if !cache.one(Source::StockAutoscaler).is_null() {
        let choices = "run `bellows install` to move its settings here, or `bellows uninstall`";
        Some(format!("a ClusterAutoscaler exists, so the stock autoscaler is in charge; {choices}"))
    } else if !deployment.is_null() && deployment["spec"]["replicas"] != 0 {
        Some(format!("the stock autoscaler's Deployment {STOCK_DEPLOYMENT} still exists; delete it if it stays"))
    } else {
        None
    }
}

/// Stops our autoscaler if it is not wanted, and then undoes its unfinished removals. `cleaned_under` is the Lease's
/// holder at the last complete cleanup, which spares listing every node on each pass.
pub async fn stand_down(pass: &mut Pass<'_>, cleaned_under: &mut Option<Value>) -> Result<()> {
    let cache = pass.cache;
    let has_no_settings =
        cache.endpoint(Source::ClusterAutoscaler).is_ok() && cache.one(Source::ClusterAutoscaler).is_null();
    let (deployment, lease) = (cache.one(Source::Deployment), cache.one(Source::AutoscalerLease));
    let is_wanted = standby(cache).is_none() && !has_no_settings;
    if is_wanted || !deployment.is_null() || is_held_by_bellows(lease, Clock::system().now()) {
        *cleaned_under = None;
        if !is_wanted && !deployment.is_null() && !is_deleting(deployment) {
            pass.writer.delete(Source::Deployment, deployment).await?;
            log::info!(0, "Deleted the Deployment {}", key_of(deployment));
        }
        return Ok(());
    }
    let holder = &lease["spec"]["holderIdentity"];
    if cleaned_under.as_ref() == Some(holder) || cache.endpoint(Source::AutoscalerLease).is_err() {
        return Ok(());
    }
    let leftovers = Leftovers::find(pass.writer.api(), lease).await?;
    for (path, object) in &leftovers.cleaned {
        pass.writer.replace_at(path, object).await?;
        log::info!(0, "Undid the removal of {} {}", text(&object["kind"]), key_of(object));
    }
    *cleaned_under = (!leftovers.is_partial).then(|| holder.clone());
    Ok(())
}
