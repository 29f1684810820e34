//! A snapshot's objects, given back as they were put in.

use std::collections::BTreeMap;

use super::Snapshot;
use crate::model::*;

fn table<K: Clone, V: Clone>(
    kind: Kind,
    objects: &BTreeMap<K, V>,
    key: fn(K) -> ObjectKey,
    wrap: fn(V) -> Object,
) -> impl Iterator<Item = (ObjectId, Object)> {
    objects.iter().map(move |(name, object)| (ObjectId::new(kind, key(name.clone())), wrap(object.clone())))
}

impl Snapshot {
    /// Putting these into an empty snapshot gives an equal one. Their order does not depend on the order of arrival.
    pub fn objects(&self) -> impl Iterator<Item = (ObjectId, Object)> {
        let (global, namespaced) = (ObjectKey::global, |key| key);
        let template = |pod: std::sync::Arc<Pod>| Object::Template(Pod::clone(&pod));
        let mut pods: Vec<_> = self.pods().collect();
        pods.sort_by_key(|pod| &pod.key);
        let workloads: BTreeMap<_, _> = self.workloads.iter().collect();
        let node = |node: &Node| {
            (ObjectId::new(Kind::Node, ObjectKey::global(node.name.clone())), Object::Node(node.clone().into()))
        };
        (self.nodes().map(node))
            .chain(self.groups().map(|group| (group.id.clone(), Object::Group(Box::new(group.clone())))))
            .chain(self.machines().map(|machine| (machine.id.clone(), Object::Machine(Box::new(machine.clone())))))
            .chain(table(Kind::InfrastructureTemplate, &self.infrastructure, namespaced, Object::Infrastructure))
            .chain(table(Kind::DaemonSet, &self.daemon_sets, namespaced, template))
            .chain(table(Kind::PodTemplate, &self.pod_templates, namespaced, template))
            .chain(table(Kind::Namespace, &self.namespaces, global, Object::Namespace))
            .chain(workloads.into_iter().map(|(id, workload)| (id.clone(), Object::Workload(workload.clone()))))
            .chain(table(Kind::PodDisruptionBudget, &self.budgets, namespaced, Object::Budget))
            .chain(table(Kind::PersistentVolumeClaim, &self.claims, namespaced, Object::Claim))
            .chain(table(Kind::PersistentVolume, &self.volumes, global, Object::Volume))
            .chain(table(Kind::StorageClass, &self.storage_classes, global, Object::StorageClass))
            .chain(table(Kind::CsiNode, &self.attach_limits, global, Object::AttachLimits))
            .chain(table(Kind::CsiDriver, &self.csi_drivers, global, Object::CsiDriver))
            .chain(table(Kind::CsiStorageCapacity, &self.storage_capacities, namespaced, Object::StorageCapacity))
            .chain(table(Kind::ResourceClaim, &self.device_claims, namespaced, Object::DeviceClaim))
            .chain(table(Kind::DeviceClass, &self.device_classes, global, Object::DeviceClass))
            .chain(table(Kind::ResourceSlice, &self.device_slices, global, Object::DeviceSlice))
            .chain(table(
                Kind::ProvisioningRequest,
                &self.provisioning_requests,
                namespaced,
                Object::ProvisioningRequest,
            ))
            .chain(table(Kind::ConfigMap, &self.priorities, namespaced, Object::Priorities))
            .chain(table(Kind::ClusterVersion, &self.upgrades, global, Object::Upgrade))
            .chain(
                pods.into_iter().map(|pod| (ObjectId::new(Kind::Pod, pod.key.clone()), Object::Pod(Pod::clone(pod)))),
            )
            // Last, since each stands beside the last readable version of its object.
            .chain(self.unreadable().map(|(id, why)| (id.clone(), Object::Unreadable(why.clone()))))
    }
}
