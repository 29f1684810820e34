//! PersistentVolumeClaims: their default class, and the volumes that are provisioned for them.

use bellows_core::model::*;
use bellows_platform::manifest::{annotation, name};
use serde_json::Value;

use super::World;

const IS_DEFAULT: &str = "storageclass.kubernetes.io/is-default-class";
/// Stands for the default class that a cloud's cluster comes with.
const PLATFORM_CLASS: &str = "(default)";

impl World {
    pub(super) fn apply_claim(&mut self, id: ObjectId, mut claim: Claim, object: &Value) {
        claim.volume = claim.volume.or_else(|| self.snapshot.claim(&id.key)?.volume.clone());
        // An empty name asks for no class.
        if claim.class.is_none() && object["spec"]["storageClassName"].is_null() {
            let default = self.declared("StorageClass").find(|class| annotation(class, IS_DEFAULT) == Some("true"));
            claim.class = Some(default.map_or(PLATFORM_CLASS, name).into());
        }
        if let Some(class) = claim.class.as_ref().filter(|_| claim.volume.is_none()) {
            self.make_provisioning(class);
        }
        self.snapshot.put(id, Object::Claim(claim));
    }

    /// Volumes are made where their first pod runs, so every class is played as one that waits for that.
    fn make_provisioning(&mut self, name: &Str) {
        let class = match self.snapshot.storage_class(name) {
            Some(class) if class.waits_for_consumer => return,
            Some(class) => {
                self.warnings.insert(format!("StorageClass/{name} is played as if it were WaitForFirstConsumer"));
                class.clone()
            }
            None => {
                self.warnings
                    .insert(format!("StorageClass/{name} is not given, and is taken to make volumes in any zone"));
                StorageClass { provisioner: Some(name.clone()), ..StorageClass::default() }
            }
        };
        let id = ObjectId::new(Kind::StorageClass, ObjectKey::global(name.clone()));
        self.snapshot.put(id, Object::StorageClass(StorageClass { waits_for_consumer: true, ..class }));
    }

    /// Provisions the claims of a pod that has just got its node.
    pub(super) fn provision_claims(&mut self, pod: &ObjectKey, node: &str) {
        for name in self.snapshot.pod(pod).map(|pod| pod.claims.clone()).unwrap_or_default() {
            let key = pod.sibling(&name);
            let provisions =
                |class: &Str| self.snapshot.storage_class(class).is_some_and(|it| it.provisioner.is_some());
            let is_wanted = |claim: &&Claim| claim.volume.is_none() && claim.class.as_ref().is_some_and(provisions);
            if let Some(claim) = self.snapshot.claim(&key).filter(is_wanted).cloned() {
                self.provision_claim(key, claim, node);
            }
        }
    }

    /// Binds a claim to a new volume, which is tied to the node's zone unless several nodes may mount it.
    pub(super) fn provision_claim(&mut self, key: ObjectKey, claim: Claim, node: &str) {
        let zone = self.snapshot.node(node).and_then(|node| node.label(keys::ZONE)).filter(|_| !claim.shared);
        let volume = Volume { zones: Vec::from_iter(zone.cloned()), ..Volume::default() };
        let name = ObjectKey::global(key.to_string());
        let bound = Claim { volume: Some(name.name.clone()), ..claim };
        self.snapshot.put(ObjectId::new(Kind::PersistentVolume, name), Object::Volume(volume));
        self.snapshot.put(ObjectId::new(Kind::PersistentVolumeClaim, key), Object::Claim(bound));
    }
}
