//! Which cloud and region the prices have to be for.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use bellows_client::Collection;
use bellows_core::catalog::Cloud;
use bellows_core::model::keys;
use bellows_core::price::Prices;
use bellows_ingest::price_lists::Wanted;

use crate::json::text;
use crate::session::Session;

const PROVIDER_IDS: [(&str, Cloud); 3] = [("aws:", Cloud::Aws), ("azure:", Cloud::Azure), ("gce:", Cloud::Gcp)];

/// What a cluster's nodes tell.
#[derive(Default)]
pub struct Place {
    cloud: Option<Cloud>,
    /// Each with its number of nodes.
    regions: BTreeMap<String, usize>,
    instance_types: BTreeSet<String>,
}

impl Place {
    pub async fn of_cluster(session: &Session<'_>) -> Result<Place> {
        let mut place = Place::default();
        for node in session.list(&Collection::new("v1", "Node", "nodes")).await? {
            let label = |names: [&str; 2]| names.iter().find_map(|key| node["metadata"]["labels"][key].as_str());
            let id = text(&node["spec"]["providerID"]);
            place.cloud =
                place.cloud.or(PROVIDER_IDS.iter().find(|(start, _)| id.starts_with(start)).map(|found| found.1));
            place.instance_types.extend(label(keys::INSTANCE_TYPE).map(str::to_owned));
            if let Some(region) = label(keys::REGION) {
                *place.regions.entry(region.to_lowercase()).or_default() += 1;
            }
        }
        Ok(place)
    }
}

/// The cluster has the last word. Without one, the options outrank the policy's present list.
pub fn wanted(cloud: Option<Cloud>, region: Option<String>, cluster: Option<Place>, prices: &Prices) -> Result<Wanted> {
    let (place, region) = (cluster.unwrap_or_default(), region.map(|region| region.trim().to_lowercase()));
    if let Some((given, found)) = cloud.zip(place.cloud) {
        ensure!(given == found, "--cloud is {given}, and the cluster is on {found}");
    }
    let usual = place.regions.iter().max_by_key(|(_, nodes)| **nodes).map(|(name, _)| name.clone());
    if let Some((given, usual)) = region.as_ref().zip(usual.as_ref()) {
        ensure!(place.regions.contains_key(given), "--region is {given}, and the cluster's nodes are in {usual}");
    }
    let cloud = cloud.or(place.cloud);
    let list = prices.list.as_ref().filter(|list| cloud.is_none() || cloud == list.cloud);
    Ok(Wanted {
        cloud: cloud.or(list.and_then(|list| list.cloud)),
        region: region.or(usual).or(list.and_then(|list| Some(list.region.as_ref()?.to_string()))),
        currency: prices.currency().into(),
        in_use: place.instance_types.into_iter().collect(),
    })
}
