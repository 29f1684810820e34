//! What is amiss in a cluster's set-up, whether or not a pod is waiting on it yet.

mod limits;
mod resources;
mod similar;
mod wording;

use bellows_core::Difference;
use bellows_core::derived::Problem;
use bellows_core::model::{ObjectId, ObjectKey, Requirement, Scaling, Str};
use bellows_core::report::{BackedOff, Hold};
pub use limits::Shortfall;
use serde::Serialize;

use crate::Case;
use crate::owner::Owner;
use crate::page::{Page, Tone};
use crate::remedy::{Change, Depth, Effect, Remedy, Trial, orders};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    /// Scaling is stopped, somewhere.
    Problem,
    /// It works, but probably not as meant.
    Warning,
    Note,
}

#[derive(Serialize)]
#[serde(tag = "code", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Fault {
    Held {
        hold: Hold,
    },
    NothingAutoscaled,
    NoClusterAutoscaler,
    InvalidClusterAutoscaler {
        why: String,
    },
    InvalidMachineAutoscaler {
        autoscaler: ObjectKey,
        why: String,
    },
    NoTarget {
        autoscaler: ObjectKey,
        target: Str,
    },
    /// The MachineSet does not carry its MachineAutoscaler's bounds.
    NotApplied {
        autoscaler: ObjectKey,
        group: ObjectId,
    },
    InvalidGroup {
        group: ObjectId,
        why: Str,
    },
    BackedOff {
        group: ObjectId,
        backoff: BackedOff,
    },
    Unhealthy {
        group: ObjectId,
        unready: u32,
    },
    UnknownSize {
        group: ObjectId,
    },
    BadAnnotation {
        group: ObjectId,
        why: Str,
    },
    Unreadable {
        objects: usize,
        first: ObjectId,
        why: Str,
    },
    /// Workloads can use one zone only, because the similar groups of other zones lack a label.
    OneZone {
        owners: Vec<Owner>,
        zone: Str,
        lacking: Vec<ObjectId>,
        label: Requirement,
    },
    /// `missing_label` is a label that a workload selects and that all of these groups lack.
    UnderMinimum {
        groups: Vec<Short>,
        enforced: bool,
        #[serde(rename = "shunned")]
        missing_label: Option<Requirement>,
    },
    /// In the order in which they are reached.
    LimitsBeforeMaximums {
        limits: Vec<Shortfall>,
    },
    IdleGpuLimit {
        accelerator: Str,
        known: Vec<Str>,
    },
    /// Two groups look alike, but differ enough not to be balanced.
    #[serde(rename = "nearTwins")]
    NearlySimilar {
        first: ObjectId,
        second: ObjectId,
        difference: Difference,
    },
    ScaleDownOff,
    NotDerived {
        problem: Problem,
    },
}

#[derive(Serialize)]
pub struct Short {
    pub group: ObjectId,
    pub replicas: u32,
    pub min: u32,
}

#[derive(Serialize)]
pub struct Finding {
    pub severity: Severity,
    #[serde(flatten)]
    pub fault: Fault,
    pub text: String,
    pub remedy: Option<Remedy>,
}

/// Worst first, and without remedies, each of which costs a pass of the planner.
pub fn find(case: &Case) -> Vec<Finding> {
    let mut faults = of_cluster(case);
    faults.extend(resources::faults(case));
    faults.extend(of_groups(case));
    faults
        .extend(case.report().derivation_problems.iter().map(|problem| Fault::NotDerived { problem: problem.clone() }));
    let one_zone = similar::one_zone(case);
    let (under_minimum, nearly_similar) = (under_minimum(case, &one_zone), similar::nearly_similar(case, &one_zone));
    faults.extend(one_zone.into_iter().chain(under_minimum).chain(limits::faults(case)).chain(nearly_similar));
    let finding =
        |fault: Fault| Finding { severity: fault.severity(), text: fault.word(case.now), fault, remedy: None };
    let mut findings: Vec<_> = faults.into_iter().map(finding).collect();
    findings.sort_by_key(|finding| finding.severity);
    findings
}

fn of_cluster(case: &Case) -> Vec<Fault> {
    let hold = case.report().cluster.hold.clone().filter(|hold| !matches!(hold, Hold::Unsynced { .. }));
    let is_scaled = case.autoscaled().next().is_some();
    let unreadable = case.snapshot().unreadable().next().map(|(first, why)| Fault::Unreadable {
        objects: case.snapshot().unreadable().count(),
        first: first.clone(),
        why: why.clone(),
    });
    let faults = [
        hold.map(|hold| Fault::Held { hold }),
        (!is_scaled && !case.report().groups.is_empty()).then_some(Fault::NothingAutoscaled),
        unreadable,
        (is_scaled && !case.config.scale_down.enabled).then_some(Fault::ScaleDownOff),
    ];
    faults.into_iter().flatten().collect()
}

fn of_groups(case: &Case) -> Vec<Fault> {
    let mut faults = Vec::new();
    for report in &case.report().groups {
        let group = || report.id.clone();
        match &report.scaling {
            Scaling::Invalid(why) => faults.push(Fault::InvalidGroup { group: group(), why: why.clone() }),
            Scaling::Auto(_) => {
                faults.extend(report.backoff.clone().map(|backoff| Fault::BackedOff { group: group(), backoff }));
                faults.extend(
                    (!report.healthy).then(|| Fault::Unhealthy { group: group(), unready: report.counts.unready }),
                );
                faults.extend(report.template.is_none().then(|| Fault::UnknownSize { group: group() }));
                faults.extend(
                    report.warnings.iter().map(|why| Fault::BadAnnotation { group: group(), why: why.clone() }),
                );
            }
            Scaling::Manual | Scaling::Paused => {}
        }
    }
    faults
}

/// A group that this pass brings to its minimum is not among them.
fn under_minimum(case: &Case, one_zone: &[Fault]) -> Option<Fault> {
    let orders = orders(&case.plan);
    let short = case.autoscaled().filter_map(|group| {
        let Scaling::Auto(bounds) = group.scaling else { return None };
        let size = orders.iter().find(|order| order.group == group.id).map_or(group.replicas, |order| order.to);
        (size < bounds.min).then(|| Short { group: group.id.clone(), replicas: group.replicas, min: bounds.min })
    });
    let groups: Vec<_> = short.collect();
    let missing_label = one_zone.iter().find_map(|fault| match fault {
        Fault::OneZone { lacking, label, .. } if groups.iter().all(|short| lacking.contains(&short.group)) => {
            Some(label.clone())
        }
        _ => None,
    });
    (!groups.is_empty()).then_some(Fault::UnderMinimum {
        groups,
        enforced: case.config.scale_up.enforce_minimum,
        missing_label,
    })
}

/// Enforces the minimums, and makes room for them under the limits.
fn reach_minimums(case: &Case, groups: &[Short], enforced: bool) -> Option<Remedy> {
    let missing =
        |id: &ObjectId| groups.iter().find(|short| short.group == *id).map_or(0, |short| short.min - short.replicas);
    let raises = limits::shortfalls(case, &case.report().cluster.limits, |group| missing(&group.id));
    let changes: Vec<_> =
        (!enforced).then_some(Change::EnforceMinimum).into_iter().chain(raises.iter().map(Shortfall::raise)).collect();
    let mut orders = orders(&Trial::run(case, &changes, Depth::Decisions).plan);
    orders.retain(|order| missing(&order.group) > 0);
    (!changes.is_empty() && !orders.is_empty()).then(|| Remedy::new(case, changes, Effect::Grows { orders }))
}

impl Fault {
    fn severity(&self) -> Severity {
        use Fault::*;
        match self {
            Held { .. } | NoClusterAutoscaler | InvalidClusterAutoscaler { .. } | InvalidMachineAutoscaler { .. } => {
                Severity::Problem
            }
            NotApplied { .. } | InvalidGroup { .. } | BackedOff { .. } | Unhealthy { .. } | UnknownSize { .. } => {
                Severity::Problem
            }
            NoTarget { .. } | BadAnnotation { .. } | Unreadable { .. } | OneZone { .. } | UnderMinimum { .. } => {
                Severity::Warning
            }
            LimitsBeforeMaximums { .. } | IdleGpuLimit { .. } | NearlySimilar { .. } | NotDerived { .. } => {
                Severity::Warning
            }
            NothingAutoscaled | ScaleDownOff => Severity::Note,
        }
    }

    pub fn concerns(&self, id: &ObjectId) -> bool {
        use Fault::*;
        match self {
            NotApplied { group, .. } | InvalidGroup { group, .. } | BackedOff { group, .. } => group == id,
            Unhealthy { group, .. } | UnknownSize { group } | BadAnnotation { group, .. } => group == id,
            OneZone { lacking, .. } => lacking.contains(id),
            UnderMinimum { groups, .. } => groups.iter().any(|short| short.group == *id),
            NotDerived { problem } => problem.like == id.key.name,
            NearlySimilar { first, second, .. } => first == id || second == id,
            LimitsBeforeMaximums { limits } => limits.iter().any(|limit| limit.groups.contains(id)),
            Held { .. } | NoClusterAutoscaler | InvalidClusterAutoscaler { .. } => true,
            InvalidMachineAutoscaler { .. } | NoTarget { .. } | Unreadable { .. } | IdleGpuLimit { .. } => false,
            NothingAutoscaled | ScaleDownOff => false,
        }
    }
}

impl Finding {
    /// Looks for a remedy, and returns whether there is one.
    pub fn try_remedy(&mut self, case: &Case) -> bool {
        self.remedy = match &self.fault {
            Fault::OneZone { owners, lacking, label, .. } => similar::share_label(case, &owners[0], lacking, label),
            Fault::UnderMinimum { groups, enforced, .. } => reach_minimums(case, groups, *enforced),
            Fault::LimitsBeforeMaximums { limits } => limits::raise(case, limits),
            Fault::NearlySimilar { first, second, difference } => {
                similar::ignore_label(case, first, second, difference)
            }
            Fault::ScaleDownOff => Some(enable_scale_down(case)),
            _ => None,
        };
        self.remedy.is_some()
    }

    pub fn write(&self, page: &mut Page) {
        let (tone, mark) = match self.severity {
            Severity::Problem => (Tone::Bad, "!!"),
            Severity::Warning => (Tone::Wary, " !"),
            Severity::Note => (Tone::Faint, " -"),
        };
        page.marked(1, tone, mark, &self.text);
        self.remedy.iter().for_each(|remedy| remedy.write(page, 4, true));
    }
}

fn enable_scale_down(case: &Case) -> Remedy {
    let changes = vec![Change::EnableScaleDown];
    let report = Trial::run(case, &changes, Depth::Decisions).plan.report;
    let nodes = report.groups.iter().map(|group| group.unneeded as usize).sum();
    Remedy::new(case, changes, if case.is_partial() { Effect::Unproven } else { Effect::Unneeded { nodes } })
}
