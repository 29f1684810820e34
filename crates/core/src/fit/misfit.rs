//! Why a pod does not fit a node.

use std::fmt;

use serde::Serialize;

use crate::model::*;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(tag = "code", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Misfit {
    Cordoned,
    Taint {
        taint: Taint,
    },
    Selector {
        unmet: Option<Requirement>,
    },
    Port {
        port: HostPort,
    },
    Short {
        shortages: Vec<Shortage>,
    },
    /// The pod asks for ephemeral storage, and nothing tells the size of this empty group's disks.
    UnknownStorage,
    ClaimMissing {
        claim: Str,
    },
    ClaimUnbound {
        claim: Str,
    },
    ClaimInUse {
        claim: Str,
    },
    VolumeAffinity {
        unmet: Option<Requirement>,
    },
    VolumeZone,
    NoVolumeToBind,
    /// No CSIStorageCapacity within reach has room for a new volume.
    StorageCapacity {
        class: Str,
        bytes: i64,
    },
    VolumeLimit {
        driver: Str,
        limit: i64,
    },
    SpreadLabel {
        key: Str,
    },
    Spread {
        key: Str,
        skew: i32,
        max_skew: i32,
    },
    Affinity {
        key: Str,
    },
    AntiAffinity {
        key: Str,
    },
    Repelled {
        key: Str,
    },
    Devices {
        claim: Str,
    },
    /// Too few free devices match. `class` is that of the pod's first request.
    NoDevices {
        class: Str,
    },
    DeviceSelector {
        expression: Str,
        why: Str,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Shortage {
    pub resource: Str,
    pub asked: i64,
    pub free: i64,
}

impl Misfit {
    /// The scheduler's own words, which people search for and stock events repeat.
    pub fn scheduler_reasons(&self) -> Vec<String> {
        let text = match self {
            Misfit::Short { shortages } => return shortages.iter().map(Shortage::scheduler_reason).collect(),
            Misfit::ClaimMissing { claim } => return vec![format!("persistentvolumeclaim {claim:?} not found")],
            Misfit::Cordoned => "node(s) were unschedulable",
            Misfit::Taint { .. } => "node(s) had untolerated taint(s)",
            Misfit::Selector { .. } => "node(s) didn't match Pod's node affinity/selector",
            Misfit::Port { .. } => "node(s) didn't have free ports for the requested pod ports",
            Misfit::UnknownStorage => "Insufficient ephemeral-storage",
            Misfit::ClaimUnbound { .. } => "pod has unbound immediate PersistentVolumeClaims",
            Misfit::ClaimInUse { .. } => {
                "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by \
                 another pod"
            }
            Misfit::VolumeAffinity { .. } => "node(s) didn't match PersistentVolume's node affinity",
            Misfit::VolumeZone => "node(s) had no available volume zone",
            Misfit::NoVolumeToBind => "node(s) didn't find available persistent volumes to bind",
            Misfit::StorageCapacity { .. } => "node(s) did not have enough free storage",
            Misfit::VolumeLimit { .. } => "node(s) exceed max volume count",
            Misfit::SpreadLabel { .. } => {
                "node(s) didn't match pod topology spread constraints (missing required label)"
            }
            Misfit::Spread { .. } => "node(s) didn't match pod topology spread constraints",
            Misfit::Affinity { .. } => "node(s) didn't match pod affinity rules",
            Misfit::AntiAffinity { .. } => "node(s) didn't match pod anti-affinity rules",
            Misfit::Repelled { .. } => "node(s) didn't satisfy existing pods anti-affinity rules",
            Misfit::Devices { .. } | Misfit::NoDevices { .. } | Misfit::DeviceSelector { .. } => {
                "cannot allocate all claims"
            }
        };
        vec![text.to_owned()]
    }
}

impl Shortage {
    fn scheduler_reason(&self) -> String {
        match &*self.resource {
            PODS => "Too many pods".to_owned(),
            name => format!("Insufficient {name}"),
        }
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Shortage { resource, asked, free } = self;
        write!(f, "{} {resource} usable against {} asked", Amount(resource, *free), Amount(resource, *asked))
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Misfit::Cordoned => write!(f, "the node is cordoned"),
            Misfit::Taint { taint } => write!(f, "the pod does not tolerate the taint {taint}"),
            Misfit::Selector { unmet: Some(unmet) } => write!(f, "the pod needs the node label {unmet}"),
            Misfit::Selector { unmet: None } => write!(f, "the pod's node affinity has no term that can match"),
            Misfit::Port { port } => write!(f, "host port {}/{} is taken", port.port, port.protocol),
            Misfit::Short { shortages } => {
                write!(f, "{}", shortages.iter().map(Shortage::to_string).collect::<Vec<_>>().join(", "))
            }
            Misfit::UnknownStorage => write!(
                f,
                "its ephemeral storage is unknown; set the annotation \
                 capacity.cluster-autoscaler.kubernetes.io/ephemeral-disk on the group"
            ),
            Misfit::ClaimMissing { claim } => write!(f, "the claim {claim}, or its volume, does not exist"),
            Misfit::ClaimUnbound { claim } => write!(f, "the claim {claim} is not bound yet"),
            Misfit::ClaimInUse { claim } => write!(f, "another pod holds the ReadWriteOncePod claim {claim}"),
            Misfit::VolumeAffinity { unmet: Some(unmet) } => write!(f, "a volume of the pod needs the label {unmet}"),
            Misfit::VolumeAffinity { unmet: None } => write!(f, "a volume of the pod can be attached nowhere"),
            Misfit::VolumeZone => write!(f, "a volume of the pod is in another zone"),
            Misfit::NoVolumeToBind => write!(f, "no volume for the pod's claim can be found or made there"),
            Misfit::StorageCapacity { class, bytes } => {
                write!(f, "the storage class {class} has no room there for a claim of {}", Amount(STORAGE, *bytes))
            }
            Misfit::VolumeLimit { driver, limit } => write!(f, "{driver} attaches at most {limit} volumes there"),
            Misfit::SpreadLabel { key } => write!(f, "the pod spreads over the label {key}, which is missing"),
            Misfit::Spread { key, skew, max_skew } => {
                write!(f, "the skew over {key} would be {skew}, and maxSkew is {max_skew}")
            }
            Misfit::Affinity { key } => write!(f, "no pod that it must run beside shares the {key}"),
            Misfit::AntiAffinity { key } => write!(f, "a pod that it must avoid shares the {key}"),
            Misfit::Repelled { key } => write!(f, "a pod that must avoid it shares the {key}"),
            Misfit::Devices { claim } => write!(f, "the devices of the claim {claim} cannot be allocated there"),
            Misfit::NoDevices { class } => {
                write!(f, "too few free devices there match its claims on the class {class}")
            }
            Misfit::DeviceSelector { expression, why } => {
                write!(f, "the device selector {expression:?} cannot be evaluated: {why}")
            }
        }
    }
}
