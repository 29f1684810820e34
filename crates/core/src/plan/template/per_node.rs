//! Labels, taints and device attributes that tell of one node, and not of its group.

use crate::config::Templates;
use crate::model::*;

/// Labels that record a node's state, by prefix. A new node has them only if its group declares them.
const STATE_LABELS: [&str; 9] = [
    "aws-node-termination-handler/",
    "egress-service.k8s.ovn.org/",
    "node.kubernetes.io/exclude-from-external-load-balancers",
    "nvidia.com/gpu-driver-upgrade",
    "remediation.medik8s.io/",
    "windowsmachineconfig.openshift.io/upgrading",
    "machineconfiguration.openshift.io/",
    "upgrade.managed.openshift.io/",
    "alpha.service-controller.kubernetes.io/exclude-balancer",
];

/// Labels that every node has with a value that cannot be foreseen, by prefix.
const UNFORESEEABLE_LABELS: [&str; 5] = [
    keys::HOSTNAME,
    "topology.k8s.aws/network-node-layer-",
    "topology.rook.io/rack",
    "node.cluster.x-k8s.io/esxi-host",
    "nvidia.com/gfd.timestamp",
];

/// Taints of notices, maintenance and remediation, by prefix.
const EVENT_TAINTS: [&str; 14] = [
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
    "aks-node-termination-handler/",
    "remediator.",
    "karpenter.sh/disrupt",
    "medik8s.io/",
    "remediation.medik8s.io/",
    "kubevirt.io/drain",
    "node.kubernetes.io/out-of-service",
    "node.cluster.x-k8s.io/outdated-revision",
    "weave.works/kured",
    "nodeutilization.descheduler.openshift.io/",
    "node.machine.openshift.io/",
    "UpdateInProgress",
];

/// Whether an agent is known to lift the taint once it runs on the node.
pub(super) fn is_lifted_by_an_agent(key: &str) -> bool {
    key.ends_with("/agent-not-ready")
        || key.starts_with("readiness.k8s.io/")
        || ["cni.istio.io/not-ready", "node.cluster.x-k8s.io/uninitialized"].contains(&key)
}

/// Whether a taint that a group does not declare could be one that all its new nodes keep.
pub(super) fn may_last(taint: &Taint, templates: &Templates) -> bool {
    taint.effect != Effect::PreferNoSchedule
        && !templates.is_passing_taint(&taint.key)
        && !is_lifted_by_an_agent(&taint.key)
        && !is_event_taint(&taint.key)
}

/// Whether a taint is known to tell of something that happened to its node.
pub fn is_event_taint(key: &str) -> bool {
    EVENT_TAINTS.iter().any(|prefix| key.starts_with(prefix))
}

/// The names by which labels refer to a node.
pub(super) struct Names<'a>([Option<&'a str>; 5]);

impl<'a> Names<'a> {
    pub fn new(node: &'a str, labels: &'a Labels, provider_id: Option<&'a Str>, machine: Option<&'a Machine>) -> Self {
        Names([
            Some(node),
            node.split_once('.').map(|(host, _)| host),
            labels.get(keys::HOSTNAME).map(|name| &**name),
            provider_id.and_then(|id| id.rsplit('/').next()),
            machine.map(|machine| &*machine.id.key.name),
        ])
    }

    fn has(&self, text: &str) -> bool {
        !text.is_empty() && self.0.contains(&Some(text))
    }

    /// Whether a new node will lack the label.
    pub fn is_state(&self, key: &str) -> bool {
        STATE_LABELS.iter().any(|prefix| key.starts_with(prefix))
            || key.split_once('/').is_some_and(|(domain, name)| self.has(name) && !domain.starts_with("node-role."))
    }

    /// Whether a new node will have the label with a value of its own.
    pub fn is_own(&self, key: &str, value: &str) -> bool {
        self.has(value) || UNFORESEEABLE_LABELS.iter().any(|prefix| key.starts_with(prefix))
    }
}

/// The value on a new node of a label that also tells of a node's health.
pub(super) fn healthy_value(key: &str) -> Option<&'static str> {
    (key == "kubevirt.io/schedulable").then_some("true")
}

/// The device as a new node would publish it: untainted, and with identifiers that no claim can be asking for.
pub(super) fn like_new(device: &Device) -> Device {
    let mut device = Device { taints: Vec::new(), ..device.clone() };
    for (name, value) in &mut device.attributes {
        let id = name.rsplit('/').next().unwrap_or(name).to_lowercase();
        if ["uuid", "guid", "serial", "serialnumber", "mac", "macaddress"].iter().any(|known| id.ends_with(known))
            && let Attribute::String(text) = value
        {
            *text = format!("new-{text}").into();
        }
    }
    device
}
