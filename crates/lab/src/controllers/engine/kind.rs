//! The kinds of object that the controllers read and write.

use std::collections::BTreeMap;

use k8s_openapi::api::{apps, core};
use kube::api::ApiResource;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    MachineSet,
    Machine,
    MachineDeployment,
    MachinePool,
    CapiMachineSet,
    CapiMachine,
    MachineTemplate,
    Node,
    DaemonSet,
    Pod,
    Event,
}

impl Kind {
    /// The kinds that turn into nodes.
    pub const MACHINES: [Self; 2] = [Self::Machine, Self::CapiMachine];
    /// The kinds that own machines, or own those that do.
    pub const GROUPS: [Self; 4] = [Self::MachineSet, Self::CapiMachineSet, Self::MachineDeployment, Self::MachinePool];

    /// Where each kind is found. Custom kinds that are not `served` are left out.
    pub fn resources(served: &[ApiResource]) -> BTreeMap<Self, ApiResource> {
        let built_in = [
            (Self::Node, ApiResource::erase::<core::v1::Node>(&())),
            (Self::Pod, ApiResource::erase::<core::v1::Pod>(&())),
            (Self::Event, ApiResource::erase::<core::v1::Event>(&())),
            (Self::DaemonSet, ApiResource::erase::<apps::v1::DaemonSet>(&())),
        ];
        let custom = served.iter().filter_map(|resource| Some((Self::custom(resource)?, resource.clone())));
        let mut resources: BTreeMap<_, _> = built_in.into_iter().chain(custom).collect();
        // A group cannot be kept at its size where its members cannot exist.
        for (group, member) in [
            (Self::MachineSet, Self::Machine),
            (Self::MachinePool, Self::CapiMachine),
            (Self::CapiMachineSet, Self::CapiMachine),
            (Self::MachineDeployment, Self::CapiMachineSet),
        ] {
            if !resources.contains_key(&member) {
                resources.remove(&group);
            }
        }
        resources
    }

    fn custom(resource: &ApiResource) -> Option<Self> {
        match (resource.group.as_str(), resource.kind.as_str()) {
            ("machine.openshift.io", "Machine") => Some(Self::Machine),
            ("machine.openshift.io", "MachineSet") => Some(Self::MachineSet),
            ("cluster.x-k8s.io", "Machine") => Some(Self::CapiMachine),
            ("cluster.x-k8s.io", "MachineSet") => Some(Self::CapiMachineSet),
            ("cluster.x-k8s.io", "MachineDeployment") => Some(Self::MachineDeployment),
            ("cluster.x-k8s.io", "MachinePool") => Some(Self::MachinePool),
            ("infrastructure.cluster.x-k8s.io", "DevMachineTemplate") => Some(Self::MachineTemplate),
            _ => None,
        }
    }
}
