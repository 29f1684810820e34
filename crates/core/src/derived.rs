//! Derived groups: copies of a MachineSet with other instance types, which the policy allows.
//!
//! This works out which there may be. The planner sees each that does not exist as an empty group, and the scale-up that
//! first chooses one creates it.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bellows_catalog::{Cloud, Constraint, InstanceType};
use serde::Serialize;

use crate::Snapshot;
use crate::model::*;
use crate::policy::DerivedGroups;

/// A Machine's name is its set's and six more characters, and the clouds take 63.
const LONGEST_NAME: usize = 57;

/// What the policy's `derivedGroups` come to in a cluster.
#[derive(Default)]
pub struct Offers {
    /// In order of id.
    pub groups: Vec<Offer>,
    pub problems: Vec<Problem>,
}

pub struct Offer {
    /// As it would be just after its creation, but with no uid and the generation 0.
    pub group: Group,
    pub delete_after: Duration,
}

/// Why the policy's word is not followed.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Problem {
    /// The source, or the `like` that matches none.
    pub like: Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instance_type: Option<Str>,
    #[serde(flatten)]
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Cause {
    NoSource,
    NotAutoscaled,
    ClusterApi,
    UnknownCloud,
    WindowsOnAzure,
    OtherCloud {
        cloud: Cloud,
    },
    OtherArchitecture {
        source: Str,
    },
    Constrained {
        constraint: Constraint,
    },
    NameTaken {
        name: Str,
    },
    /// Every type that the patterns match is ruled out.
    NoType,
}

/// Whether a name is the pattern, in which `*` stands for any text.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    let (middle, end) = tail.rsplit_once('*').unwrap_or(("", tail));
    let rest = name.strip_prefix(head).and_then(|rest| rest.strip_suffix(end));
    rest.and_then(|rest| middle.split('*').try_fold(rest, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// FNV-1a. The result is stored in the cluster, so it must never change.
pub fn stable_hash(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}

impl Derivation {
    /// The derived set's name. Two leaders that want the same set ask for the same name, and so make it once.
    pub fn name(&self) -> String {
        let instance_type = self.instance_type.to_lowercase().replace(['.', '_'], "-");
        let tail = format!("{}{}", instance_type.trim_start_matches("standard-"), if self.spot { "-spot" } else { "" });
        let whole = format!("{}-{tail}", self.source);
        if whole.len() <= LONGEST_NAME {
            return whole;
        }
        let head = &self.source[..self.source.floor_char_boundary(LONGEST_NAME.saturating_sub(tail.len() + 8))];
        format!("{}-{:06x}-{tail}", head.trim_end_matches(['-', '.']), stable_hash(&whole) >> 40)
    }

    pub fn source_of(&self, derived: &ObjectId) -> ObjectId {
        ObjectId::new(derived.kind, derived.key.sibling(&self.source))
    }

    /// The empty group that copying `source` gives.
    pub fn group(&self, source: &Group) -> Group {
        let mut declared = source.declared.clone();
        declared.instance_type = Some(self.instance_type.clone());
        declared.labels.edit(|key, _| &**key != keys::SPOT && !keys::INSTANCE_TYPE.contains(&&**key));
        if self.spot {
            declared.labels.set(keys::SPOT, "");
        }
        let nominal = &source.declared.nominal;
        declared.nominal = Resources::new(0, 0, nominal.storage, nominal.pods);
        if declared.hardware.is_some() {
            declared.nominal.set(keys::GPU_RESOURCES[0], nominal.gpus());
        }
        declared.attach_limits.clear();
        let mut spec = MachineSpec::clone(&source.spec);
        for name in ["instanceType", "vmSize", "machineType"] {
            spec.fields.entry(name.into()).and_modify(|field| *field = Field::Text(self.instance_type.clone()));
        }
        spec.fields.entry("spot".into()).and_modify(|field| *field = Field::Text(self.spot.to_string().into()));
        Group {
            id: ObjectId::new(source.id.kind, source.id.key.sibling(&self.name().into())),
            uid: Str::default(),
            generation: 0,
            replicas: 0,
            observed_replicas: 0,
            scaling: Scaling::Auto(Bounds { min: 0, max: 0 }),
            declared,
            replicas_manager: None,
            warnings: Vec::new(),
            revision: Str::default(),
            derivation: Some(self.clone()),
            spec: Arc::new(spec),
            ..source.clone()
        }
    }
}

impl Offers {
    pub fn of(snapshot: &Snapshot, entries: &[DerivedGroups]) -> Offers {
        let mut offers = Offers::default();
        for entry in entries {
            let is_named = |group: &&Group| group.derivation.is_none() && matches(&entry.like, &group.id.key.name);
            let is_meant = |group: &&Group| !entry.like.contains('*') || matches!(group.scaling, Scaling::Auto(_));
            let sources: Vec<_> = snapshot.top_groups().filter(is_named).filter(is_meant).collect();
            if sources.is_empty() {
                offers.refuse(&entry.like, None, Cause::NoSource);
            }
            for source in sources {
                match unusable(source) {
                    Some(cause) => offers.refuse(&source.id.key.name, None, cause),
                    None => offers.derive(source, entry, snapshot),
                }
            }
        }
        offers.groups.sort_by(|a, b| a.group.id.cmp(&b.group.id));
        offers.groups.dedup_by(|a, b| a.group.id == b.group.id);
        offers
    }

    pub fn find(&self, id: &ObjectId) -> Option<&Offer> {
        self.groups.binary_search_by(|offer| offer.group.id.cmp(id)).ok().map(|at| &self.groups[at])
    }

    fn refuse(&mut self, like: &Str, instance_type: Option<&Str>, cause: Cause) {
        self.problems.push(Problem { like: like.clone(), instance_type: instance_type.cloned(), cause });
    }

    fn derive(&mut self, source: &Group, entry: &DerivedGroups, snapshot: &Snapshot) {
        let (like, is_spot) = (&source.id.key.name, source.declared.labels.has(keys::SPOT));
        let mut has_any = false;
        for (instance_type, is_named) in &entry.instance_types {
            let Some(sold) = bellows_catalog::lookup(instance_type) else { continue };
            let conflict = conflict(source, instance_type, &sold);
            has_any |= *is_named || conflict.is_none();
            if let Some(cause) = conflict {
                if *is_named {
                    self.refuse(like, Some(instance_type), cause);
                }
                continue;
            }
            let is_own =
                source.declared.instance_type.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(instance_type));
            let markets = [false].into_iter().chain(entry.spot.unwrap_or(is_spot).then_some(true));
            for spot in markets.filter(|spot| !is_own || *spot != is_spot) {
                let revision = source.revision.clone();
                let derivation =
                    Derivation { source: like.clone(), instance_type: instance_type.clone(), spot, revision };
                let group = derivation.group(source);
                let is_foreign = |found: &Group| found.source() != group.source();
                if snapshot.group(&group.id).map_or(snapshot.unreadable.contains_key(&group.id), is_foreign) {
                    self.refuse(like, Some(instance_type), Cause::NameTaken { name: group.id.key.name });
                } else {
                    self.groups.push(Offer { group, delete_after: entry.delete_after });
                }
            }
        }
        if !has_any {
            self.refuse(like, None, Cause::NoType);
        }
    }
}

fn unusable(source: &Group) -> Option<Cause> {
    match source.declared.cloud() {
        _ if source.id.kind.is_cluster_api() => Some(Cause::ClusterApi),
        None => Some(Cause::UnknownCloud),
        Some(Cloud::Azure) if source.declared.is_windows() => Some(Cause::WindowsOnAzure),
        _ => (!matches!(source.scaling, Scaling::Auto(_))).then_some(Cause::NotAutoscaled),
    }
}

/// Why a source's machines would not work with this instance type.
pub fn conflict(source: &Group, name: &str, sold: &InstanceType) -> Option<Cause> {
    let (declared, own) = (&source.declared, source.declared.sold_as());
    if declared.cloud() != Some(sold.cloud) {
        return Some(Cause::OtherCloud { cloud: sold.cloud });
    }
    let labelled = declared.labels.get(keys::ARCH[0]).map(|found| &**found);
    let architecture = own.map(|own| own.architecture()).or(labelled).unwrap_or("amd64");
    if architecture != sold.architecture() {
        return Some(Cause::OtherArchitecture { source: architecture.into() });
    }
    let has_gpus = declared.size().gpus() > 0 || declared.labels.has(keys::ACCELERATOR);
    let mut constraints = source.constraints.iter().copied().chain(has_gpus.then_some(Constraint::Gpus));
    let own_name = declared.instance_type.as_deref().unwrap_or_default();
    constraints
        .find(|constraint| !constraint.allows(own_name, name))
        .map(|constraint| Cause::Constrained { constraint })
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = self.instance_type.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
        write!(f, "no group{what} is derived from {}: ", self.like)?;
        match &self.cause {
            Cause::NoSource => write!(f, "no autoscaled MachineSet has such a name"),
            Cause::NotAutoscaled => write!(f, "it is not autoscaled, so there is no maximum to share"),
            Cause::ClusterApi => write!(f, "it belongs to Cluster API, which keeps the type in another object"),
            Cause::UnknownCloud => write!(f, "instance types are known only on AWS, Azure and GCP"),
            Cause::WindowsOnAzure => write!(f, "on Azure the name of a Windows MachineSet has 9 characters at most"),
            Cause::OtherCloud { cloud } => write!(f, "that is a type of {cloud}"),
            Cause::OtherArchitecture { source } => {
                write!(f, "its boot image is for {source}; derive that type from a MachineSet of its own architecture")
            }
            Cause::Constrained { constraint } => write!(f, "it has {constraint}"),
            Cause::NameTaken { name } => write!(f, "the MachineSet {name} exists, and bellows did not create it"),
            Cause::NoType => write!(f, "none of the types that match suits its cloud, architecture and disks"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_star_stands_for_any_text() {
        let matching = [("m6i.*", "m6i.large"), ("*", ""), ("*.2x*e", "c5.2xlarge"), ("a*b*c*d", "abcd"), ("a", "a")];
        assert!(matching.iter().all(|(pattern, name)| matches(pattern, name)));
        let others = [("m6i.*", "m6id.large"), ("a*a", "a"), ("a*b*c*d", "acbd"), ("m6i", "m6i.large")];
        assert!(!others.iter().any(|(pattern, name)| matches(pattern, name)));
    }

    #[test]
    fn a_name_is_stable_and_short_enough_for_the_cloud() {
        let name = |source: &str, instance_type: &str, spot| {
            Derivation { source: source.into(), instance_type: instance_type.into(), spot, revision: "".into() }.name()
        };
        assert_eq!(name("worker-1a", "c6i.2xlarge", false), "worker-1a-c6i-2xlarge");
        assert_eq!(name("worker-1", "Standard_D8s_v5", true), "worker-1-d8s-v5-spot");
        let [a, b] =
            ["a", "b"].map(|zone| name(&format!("{}-ap-southeast-2{zone}", "x".repeat(40)), "m6i.xlarge", true));
        assert!(a != b && a.len() == LONGEST_NAME && a.ends_with("-m6i-xlarge-spot"), "{a} {b}");
        assert_eq!(stable_hash("a"), 0xaf63_dc4c_8601_ec8c);
    }
}
