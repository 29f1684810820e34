//! What the name of an instance type tells: its size, about what it costs, and which machines can be changed to it.
//!
//! Each cloud's file has its naming rules, and a table of what they leave out. The rules also read a type that is newer
//! than the table. Estimates are for Linux on demand in the cloud's cheapest US region.

mod aws;
pub mod azure;
pub mod gcp;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Cloud {
    #[serde(rename = "AWS")]
    Aws,
    Azure,
    #[serde(rename = "GCP")]
    Gcp,
}

impl Cloud {
    pub const ALL: [Cloud; 3] = [Cloud::Aws, Cloud::Azure, Cloud::Gcp];

    /// In any letter case.
    pub fn named(name: &str) -> Option<Cloud> {
        Cloud::ALL.into_iter().find(|cloud| cloud.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Cloud::Aws => "AWS",
            Cloud::Azure => "Azure",
            Cloud::Gcp => "GCP",
        }
    }

    /// The label under which its disk driver repeats the zone.
    pub fn csi_zone_key(self) -> &'static str {
        match self {
            Cloud::Aws => "topology.ebs.csi.aws.com/zone",
            Cloud::Azure => "topology.disk.csi.azure.com/zone",
            Cloud::Gcp => "topology.gke.io/zone",
        }
    }

    /// The share that a spot machine is taken to cost less.
    pub fn usual_spot_discount(self) -> f64 {
        match self {
            Cloud::Aws => 0.6,
            Cloud::Azure => 0.7,
            Cloud::Gcp => 0.55,
        }
    }
}

impl fmt::Display for Cloud {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The size that the cloud sells. A node reports a little less memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstanceType {
    pub cloud: Cloud,
    pub cores: u32,
    pub memory_mib: u32,
    pub gpus: u32,
    is_arm: bool,
    micro_dollars: u32,
}

/// Name, cores, GiB, GPUs and dollars an hour, of a type that follows no rule.
type Irregular = (&'static str, u32, f64, u32, f64);

impl InstanceType {
    fn new(cloud: Cloud, cores: u32, gib: f64, dollars: f64) -> Self {
        let (memory_mib, micro_dollars) = ((gib * 1024.0).round() as u32, (dollars * 1e6).round() as u32);
        InstanceType { cloud, cores, memory_mib, gpus: 0, is_arm: false, micro_dollars }
    }

    fn irregular(cloud: Cloud, table: &[Irregular], name: &str) -> Option<Self> {
        let &(_, cores, gib, gpus, dollars) = table.iter().find(|row| row.0.eq_ignore_ascii_case(name))?;
        Some(InstanceType { gpus, ..InstanceType::new(cloud, cores, gib, dollars) })
    }

    /// As the label `kubernetes.io/arch` has it.
    pub fn architecture(&self) -> &'static str {
        if self.is_arm { "arm64" } else { "amd64" }
    }

    /// In US dollars an hour.
    pub fn estimate(&self) -> f64 {
        f64::from(self.micro_dollars) / 1e6
    }
}

/// No two clouds use the same name. Elsewhere a flavor may borrow one, so compare the cloud or the size.
pub fn lookup(name: &str) -> Option<InstanceType> {
    aws::lookup(name).or_else(|| azure::lookup(name)).or_else(|| gcp::lookup(name))
}

/// The types that are known to be sold, spelt as their cloud does.
pub fn listed() -> &'static BTreeSet<String> {
    static ALL: LazyLock<BTreeSet<String>> =
        LazyLock::new(|| aws::listed().chain(azure::listed()).chain(gcp::listed()).collect());
    &ALL
}

/// Types with the same kind of processor and of about the same age, in each ratio of memory to cores.
pub fn alternatives(name: &str) -> Vec<&'static str> {
    let Some(own) = lookup(name).filter(|own| own.gpus == 0) else { return Vec::new() };
    let families = match own.cloud {
        Cloud::Aws => aws::related_families(name),
        Cloud::Azure => azure::related_families(name),
        Cloud::Gcp => gcp::related_families(name),
    };
    let is_useful = |found: InstanceType| {
        found.cores.is_power_of_two() && (4..=own.cores.max(16)).contains(&found.cores) && found.suits_openshift()
    };
    let related = listed().iter().filter(|other| families.contains(&family(other)));
    related.filter(|other| lookup(other).is_some_and(is_useful)).map(String::as_str).collect()
}

impl InstanceType {
    /// OpenShift asks for 2 cores and 8 GB in a worker.
    pub fn suits_openshift(&self) -> bool {
        self.cores >= 2 && self.memory_mib >= 7 * 1024
    }
}

/// The name without its size: `m6i`, `Ds_v5` or `n2`.
fn family(name: &str) -> String {
    azure::family(name).unwrap_or_else(|| name.split(if name.contains('.') { '.' } else { '-' }).take(1).collect())
}

/// Something in a machine's providerSpec that not every instance type can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Constraint {
    ConfidentialComputing,
    DedicatedHost,
    ElasticFabricAdapter,
    Gpus,
    PremiumDisk,
    EphemeralOsDisk,
    Generation1Image,
    StandardPersistentDisk,
    PersistentDisk,
    Hyperdisk,
}

impl Constraint {
    /// Whether a machine of the type `source` that has this constraint also works as `target`.
    pub fn allows(self, source: &str, target: &str) -> bool {
        use Constraint::*;
        family(source) == family(target)
            || match self {
                ConfidentialComputing | DedicatedHost | ElasticFabricAdapter | Gpus => false,
                PremiumDisk | EphemeralOsDisk | Generation1Image => azure::supports(target, self),
                StandardPersistentDisk | PersistentDisk | Hyperdisk => gcp::supports(target, self),
            }
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Constraint::ConfidentialComputing => "confidential computing, which only its own family is known to have",
            Constraint::DedicatedHost => "a dedicated host, which runs one family",
            Constraint::ElasticFabricAdapter => "an Elastic Fabric Adapter, which only its own family is known to have",
            Constraint::Gpus => "GPUs, and its labels may name their model",
            Constraint::PremiumDisk => "a premium disk, which needs a size with s in its name",
            Constraint::EphemeralOsDisk => "an ephemeral OS disk, which needs a size with a local disk",
            Constraint::Generation1Image => "a generation 1 image, and that size boots only generation 2",
            Constraint::StandardPersistentDisk => "a pd-standard disk, which that series cannot attach",
            Constraint::PersistentDisk => "a persistent disk, and that series takes only Hyperdisk",
            Constraint::Hyperdisk => "a Hyperdisk, which that series cannot boot from",
        })
    }
}

/// Splits `48xlarge` into 48 and `xlarge`.
fn leading_number(text: &str) -> Option<(u32, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = text[..text.len() - rest.len()].parse::<u16>().ok().filter(|number| *number > 0)?;
    Some((number.into(), rest))
}
