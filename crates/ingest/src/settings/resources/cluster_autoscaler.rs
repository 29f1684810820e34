//! A ClusterAutoscaler, and the arguments that the stock operator makes of it.

use std::fmt::Display;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ClusterAutoscalerSpec, ExpanderName, Invalid, Limit, Release, Switch, read_spec};
use crate::objects::Provider;
use crate::objects::decode::wire::text;
use crate::settings::flags::Settings;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClusterAutoscaler {
    pub name: String,
    pub spec: ClusterAutoscalerSpec,
    /// It was read from a BellowsAutoscaler.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub beside: bool,
}

/// What the arguments depend on beside the resource: the operator's own settings and the cluster it runs in.
#[derive(Clone, Debug, PartialEq)]
pub struct Installation {
    pub release: Release,
    pub namespace: String,
    pub cloud_provider: String,
    /// The Infrastructure's `status.platformStatus.type`, such as `AWS`.
    pub platform: String,
    /// The operator's own, as Go names it.
    pub architecture: String,
    /// Whether the platform's Cluster API feature gate is on.
    pub cluster_api: bool,
    /// Whether the gate `ProvisioningRequestAvailable` is on.
    pub provisioning_requests: bool,
    /// For a resource without `logVerbosity`.
    pub verbosity: i32,
    pub extra_arguments: Vec<String>,
}

impl Default for Installation {
    fn default() -> Self {
        Installation {
            release: Release::NEWEST,
            namespace: Provider::MACHINE_API_NAMESPACE.into(),
            cloud_provider: "openshift".into(),
            platform: String::new(),
            architecture: "amd64".into(),
            cluster_api: false,
            provisioning_requests: false,
            verbosity: 1,
            extra_arguments: Vec::new(),
        }
    }
}

impl Installation {
    /// A default installation on a platform such as `AWS`.
    pub fn on(platform: &str) -> Self {
        Installation { platform: platform.into(), ..Installation::default() }
    }

    /// The same, with the defaults of another release's operator.
    pub fn at(self, release: Release) -> Self {
        Installation { release, cloud_provider: release.cloud_provider().into(), ..self }
    }

    /// The autoscaler's variables, in the stock operator's order.
    pub fn variables(&self) -> Vec<(&'static str, &str)> {
        let mut variables = Vec::new();
        // Before the provider `openshift`, these two pointed the provider `clusterapi` at the Machine API.
        if !self.since(23) && self.cloud_provider == "clusterapi" {
            variables.extend([("CAPI_GROUP", "machine.openshift.io"), ("CAPI_VERSION", "v1beta1")]);
        }
        if self.since(16) {
            variables.push(("CAPI_SCALE_ZERO_DEFAULT_ARCH", &*self.architecture));
        }
        if (self.since(23) || self.cloud_provider == "openshift") && !self.scales_cluster_api() {
            variables.push(("OPENSHIFT_CLUSTERAPI_DISABLE", "true"));
        }
        variables
    }

    fn since(&self, minor: u32) -> bool {
        self.release >= Release::v4(minor)
    }

    /// Earlier releases have the gate too, but their autoscalers may not read Cluster API.
    fn scales_cluster_api(&self) -> bool {
        self.cluster_api && self.since(23)
    }

    /// Labels in which the platform's like nodes differ.
    fn ignored_labels(&self) -> &'static [&'static str] {
        const AWS: [&str; 7] = [
            "topology.ebs.csi.aws.com/zone",
            "lifecycle",
            "k8s.amazonaws.com/eniConfig",
            "eks.amazonaws.com/nodegroup",
            "alpha.eksctl.io/nodegroup-name",
            "alpha.eksctl.io/instance-id",
            "topology.k8s.aws/zone-id",
        ];
        match &*self.platform {
            "AlibabaCloud" if !self.since(18) => &["topology.diskplugin.csi.alibabacloud.com/zone"],
            "AWS" if self.since(17) => &AWS,
            "AWS" => &AWS[..6],
            "Azure" => &["topology.disk.csi.azure.com/zone", "agentpool", "kubernetes.azure.com/agentpool"],
            "GCP" => &["topology.gke.io/zone"],
            "IBMCloud" => &[
                "ibm-cloud.kubernetes.io/worker-id",
                "vpc-block-csi-driver-labels",
                "ibm-cloud.kubernetes.io/vpc-instance-id",
            ],
            "Nutanix" => &[
                "nutanix.com/prism-element-name",
                "nutanix.com/prism-element-uuid",
                "nutanix.com/prism-host-name",
                "nutanix.com/prism-host-uuid",
            ],
            _ => &[],
        }
    }
}

impl ClusterAutoscaler {
    /// The one name that the operator accepts, unless told otherwise.
    pub const NAME: &str = "default";

    /// The flags that the operator passes only where a field is set.
    pub const OPTIONAL_FLAGS: [&str; 23] = [
        "--balance-similar-node-groups",
        "--balancing-ignore-label",
        "--cordon-node-before-terminating",
        "--cores-total",
        "--enforce-node-group-min-size",
        "--expander",
        "--expendable-pods-priority-cutoff",
        "--gpu-total",
        "--ignore-daemonsets-utilization",
        "--max-graceful-termination-sec",
        "--max-node-provision-time",
        "--max-nodes-total",
        "--memory-total",
        "--new-pod-scale-up-delay",
        "--scale-down-delay-after-add",
        "--scale-down-delay-after-delete",
        "--scale-down-delay-after-failure",
        "--scale-down-enabled",
        "--scale-down-unneeded-time",
        "--scale-down-utilization-threshold",
        "--scan-interval",
        "--skip-nodes-with-local-storage",
        "--startup-taint",
    ];

    /// Reads a manifest, checking only the types of its fields.
    pub fn from_value(resource: &Value) -> Result<Self, Invalid> {
        let (name, beside) = (text(&resource["metadata"]["name"]).into(), resource["kind"] == super::beside::KIND);
        Ok(ClusterAutoscaler { name, spec: read_spec(resource)?, beside })
    }

    /// The settings of the autoscaler that the operator would start for this resource, which is validated first.
    pub fn settings(&self, installation: &Installation) -> Result<Settings, Invalid> {
        self.validate(Self::NAME)?;
        Settings::parse(self.arguments(installation)).map_err(|error| Invalid(vec![error.to_string()]))
    }

    /// The arguments of the release's stock operator, in its order. A field that its CRD lacks is passed all the same:
    /// it can be set only under our own CRD.
    pub fn arguments(&self, installation: &Installation) -> Vec<String> {
        let (spec, limits) = (&self.spec, &self.spec.resource_limits);
        let range = |limit: Limit| format!("{}:{}", limit.min, limit.max);
        let is_on = |switch| switch == Switch::Enabled;
        let mut out = Arguments(vec!["--logtostderr".into(), "--record-duplicated-events".into()]);
        out.each("cloud-provider", [&installation.cloud_provider]);
        out.each("namespace", [&installation.namespace]);
        out.each("leader-elect-lease-duration", ["137s"]);
        out.each("leader-elect-renew-deadline", ["107s"]);
        out.each("leader-elect-retry-period", ["26s"]);
        match installation.since(16) {
            true => out.each("max-bulk-soft-taint-count", [0]),
            false => out.each("scale-up-from-zero-default-arch", [&installation.architecture]),
        }
        out.each("kube-api-content-type", installation.since(22).then_some("application/json"));
        let discovery = format!("clusterapi:namespace={}", Provider::CLUSTER_API_NAMESPACE);
        out.each("node-group-auto-discovery", installation.scales_cluster_api().then_some(discovery));
        let takes_requests = installation.provisioning_requests && installation.since(21);
        out.each("enable-provisioning-requests", takes_requests.then_some(true));
        out.each("startup-taint", &spec.startup_taints);
        out.each("max-graceful-termination-sec", spec.max_pod_grace_period);
        out.each("max-node-provision-time", filled(&spec.max_node_provision_time));
        out.each("expendable-pods-priority-cutoff", spec.pod_priority_threshold);
        out.each("max-nodes-total", limits.max_nodes_total);
        out.each("cores-total", limits.cores.map(range));
        out.each("memory-total", limits.memory.map(range));
        out.each("gpu-total", limits.gpus.iter().map(|gpu| format!("{}:{}:{}", gpu.accelerator, gpu.min, gpu.max)));
        out.each("scale-down-enabled", spec.scale_down.as_ref().map(|down| down.enabled));
        if let Some(down) = spec.scale_down.as_ref().filter(|down| down.enabled) {
            out.each("scale-down-delay-after-add", &down.delay_after_add);
            out.each("scale-down-delay-after-delete", &down.delay_after_delete);
            out.each("scale-down-delay-after-failure", &down.delay_after_failure);
            out.each("scale-down-unneeded-time", &down.unneeded_time);
            out.each("scale-down-utilization-threshold", &down.utilization_threshold);
            out.each("cordon-node-before-terminating", down.cordon_node_before_terminating.map(is_on));
        }
        out.each("new-pod-scale-up-delay", &spec.scale_up.new_pod_scale_up_delay);
        if let Some(balance) = spec.balance_similar_node_groups {
            out.each("balance-similar-node-groups", [balance]);
            out.each("balancing-ignore-label", installation.ignored_labels());
        }
        out.each("ignore-daemonsets-utilization", spec.ignore_daemonsets_utilization);
        out.each("skip-nodes-with-local-storage", spec.skip_nodes_with_local_storage);
        out.each("balancing-ignore-label", &spec.balancing_ignored_labels);
        out.each("v", [spec.log_verbosity.unwrap_or(installation.verbosity)]);
        let chain = spec.expanders.iter().map(|name| match name {
            ExpanderName::LeastWaste => "least-waste",
            ExpanderName::Priority => "priority",
            ExpanderName::Random => "random",
        });
        out.each("expander", Some(chain.collect::<Vec<_>>().join(",")).filter(|chain| !chain.is_empty()));
        out.each("enforce-node-group-min-size", spec.enforce_node_group_min_size.map(is_on));
        out.each("scan-interval", filled(&spec.scan_interval));
        out.0.extend_from_slice(&installation.extra_arguments);
        out.0
    }
}

pub(super) fn filled(field: &Option<String>) -> Option<&String> {
    field.as_ref().filter(|text| !text.is_empty())
}

struct Arguments(Vec<String>);

impl Arguments {
    fn each(&mut self, flag: &str, values: impl IntoIterator<Item = impl Display>) {
        self.0.extend(values.into_iter().map(|value| format!("--{flag}={value}")));
    }
}
