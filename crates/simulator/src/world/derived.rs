//! The autoscaler's writes of derived groups.

use std::sync::Arc;

use anyhow::Result;
use bellows_core::Outcome;
use bellows_core::action::Resize;
use bellows_core::derived::Offers;
use bellows_core::model::*;
use bellows_core::report::Template;
use bellows_ingest::objects::derive;
use serde_json::Value;

use super::World;
use super::autoscaler::FIELD_MANAGER;
use super::groups::{NodeGroup, NodeTemplate};
use crate::scenario::Name;

fn outcome(result: Result<()>) -> Outcome {
    result.map_or_else(|error| Outcome::Failed(format!("{error:#}")), |()| Outcome::Done)
}

impl World {
    /// As the provider has annotated it. `None` for a group of a dump.
    fn manifest_of(&self, group: &ObjectId) -> Option<Value> {
        let manifest = self.node_groups.get(group)?.node_template.as_ref()?.manifest();
        manifest.is_object().then(|| manifest.clone())
    }

    /// The derived groups that a step may name although they do not exist yet.
    pub(super) fn offered_groups(&self) -> Vec<ObjectId> {
        let offers = Offers::of(&self.snapshot, &self.settings.config.policy.derived_groups);
        offers.groups.into_iter().map(|offer| offer.group.id).filter(|id| !self.node_groups.contains_key(id)).collect()
    }

    pub(super) fn create_derived(&mut self, resize: &Resize, derivation: &Derivation, node: &Arc<Template>) -> Outcome {
        let (id, source) = (&resize.group, resize.source());
        if let Some(manifest) = self.manifest_of(&source) {
            if let failed @ Outcome::Failed(_) = outcome(self.apply(derive::create(&manifest, derivation, 0))) {
                return failed;
            }
        } else if let Some(group) = self.snapshot.group(&source).map(|source| derivation.group(source)) {
            let inferred = NodeTemplate::Inferred(Arc::new((node.clone(), self.unmanaged_pods(&node.daemons))));
            self.node_groups.insert(id.clone(), NodeGroup::new(Some(inferred)));
            let uid = self.new_uid();
            self.put_group(Group { uid, generation: 1, ..group });
        }
        let zone = self.snapshot.group(id).and_then(|group| group.declared.zone.as_ref());
        let fault = self.coming_faults.get(id).copied().or(zone.and_then(|zone| self.zone_faults.get(zone).copied()));
        self.node_groups.entry(id.clone()).and_modify(|node_group| node_group.fault = fault);
        self.resize(id, resize.to, FIELD_MANAGER);
        Outcome::Done
    }

    /// A source is edited by applying a manifest, so it has one.
    pub(super) fn update_derived(&mut self, id: &ObjectId, derivation: &Derivation) -> Outcome {
        let (Some(source), Some(group)) = (self.manifest_of(&derivation.source_of(id)), self.snapshot.group(id)) else {
            return Outcome::Failed("the dump does not have the source's manifest".into());
        };
        let mut set = self.manifest_of(id).unwrap_or_else(|| derive::create(&source, derivation, 0));
        set["spec"]["replicas"] = group.replicas.into();
        derive::update(&mut set, &source, derivation);
        outcome(self.apply(set))
    }

    pub(super) fn delete_derived(&mut self, id: &ObjectId) {
        match self.node_groups.remove(id).and_then(|node_group| node_group.fault) {
            Some(fault) => self.coming_faults.insert(id.clone(), fault),
            None => self.coming_faults.remove(id),
        };
        self.manifests.remove(&Name::from(id));
        self.snapshot.remove(id);
    }
}
