//! Which groups are ours to scale.

use std::str::FromStr;

use bellows_core::Snapshot;
use bellows_core::model::{Group, Kind, Object, Scaling, Str, keys};

use super::Decoder;
use crate::units::BadValue;

/// What `--cloud-provider` and the variables select.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    /// Machine API MachineSets, and the Cluster API MachineSets of `openshift-cluster-api`.
    OpenShift,
    /// Machine API MachineSets alone.
    MachineApi,
    ClusterApi,
}

impl Provider {
    /// Where OpenShift keeps its Machine API objects.
    pub const MACHINE_API_NAMESPACE: &str = keys::MACHINE_API_NAMESPACE;
    /// Where OpenShift keeps its Cluster API objects.
    pub const CLUSTER_API_NAMESPACE: &str = keys::CLUSTER_API_NAMESPACE;
}

/// One `--node-group-auto-discovery` value. All of its terms must hold.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Discovery {
    pub namespace: Option<Str>,
    pub cluster_name: Option<Str>,
    pub labels: Vec<(Str, Str)>,
}

impl FromStr for Discovery {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        let bad = || BadValue::new(text, "of the form clusterapi:key=value,key=value");
        let terms = text.strip_prefix("clusterapi:").filter(|terms| !terms.contains(':')).ok_or_else(bad)?;
        let mut discovery = Discovery::default();
        for term in terms.split(',').filter(|term| !term.is_empty()) {
            let (key, value) = term.split_once('=').filter(|(_, value)| !value.contains('=')).ok_or_else(bad)?;
            let given = (!value.is_empty()).then(|| value.into());
            match key {
                "namespace" => discovery.namespace = given,
                "clusterName" => discovery.cluster_name = given,
                _ => discovery.labels.push((key.into(), value.into())),
            }
        }
        Ok(discovery)
    }
}

impl Discovery {
    fn matches(&self, group: &Group) -> bool {
        self.namespace.as_ref().is_none_or(|namespace| *namespace == group.id.key.namespace)
            && (self.cluster_name.is_none() || self.cluster_name == group.cluster_name)
            && self.labels.iter().all(|(key, value)| group.labels.get(key) == Some(value))
    }
}

impl Decoder {
    /// Whether the group is among those that may be autoscaled.
    pub fn discovers(&self, group: &Group) -> bool {
        let (kind, namespace) = (group.id.kind, &*group.id.key.namespace);
        let is_served = match self.provider {
            None => true,
            Some(Provider::ClusterApi) => kind.is_cluster_api(),
            Some(Provider::MachineApi) => (kind, namespace) == (Kind::MachineSet, Provider::MACHINE_API_NAMESPACE),
            Some(Provider::OpenShift) => matches!(
                (kind, namespace),
                (Kind::MachineSet, Provider::MACHINE_API_NAMESPACE)
                    | (Kind::CapiMachineSet, Provider::CLUSTER_API_NAMESPACE)
            ),
        };
        let is_filtered =
            !self.discovery.is_empty() && (kind.is_cluster_api() || self.provider == Some(Provider::MachineApi));
        is_served && group.parent.is_none() && (!is_filtered || self.discovery.iter().any(|spec| spec.matches(group)))
    }

    /// Stops autoscaling the groups that it does not discover, in a snapshot that was read before the settings were.
    pub fn restrict(&self, snapshot: &mut Snapshot) {
        let others: Vec<_> = snapshot.groups().filter(|group| !self.discovers(group)).cloned().collect();
        for group in others {
            snapshot.put(group.id.clone(), Object::Group(Box::new(Group { scaling: Scaling::Manual, ..group })));
        }
    }

    /// The prefix of a group's or machine's annotations.
    pub(super) fn api_group(&self, kind: Kind) -> &str {
        if kind.is_cluster_api() { &self.capi_group } else { super::MACHINE_API }
    }
}
