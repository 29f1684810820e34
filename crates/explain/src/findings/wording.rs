//! The words of each finding.

use bellows_core::Time;
use bellows_core::model::keys;
use bellows_core::report::Refusal;

use super::{Fault, Short, Shortfall};
use crate::words::{agree, count, list, moment, names, sentence, some};

impl Fault {
    pub(super) fn word(&self, now: Time) -> String {
        match self {
            Fault::Held { hold } if !hold.stops_growth() => format!("No node is removed: {hold}. Other zones still grow."),
            Fault::Held { hold } => format!("Nothing is scaled: {hold}."),
            Fault::NothingAutoscaled => "No group is autoscaled. A MachineAutoscaler, or the min-size and max-size annotations, give a group its bounds.".into(),
            Fault::NoClusterAutoscaler => "There are MachineAutoscalers but no ClusterAutoscaler named default, so no autoscaler runs.".into(),
            Fault::InvalidClusterAutoscaler { why } => format!("The ClusterAutoscaler is invalid, so its settings are not in force: {why}."),
            Fault::InvalidMachineAutoscaler { autoscaler, why } => format!("MachineAutoscaler {} is invalid: {why}.", autoscaler.name),
            Fault::NoTarget { autoscaler, target } => format!(
                "MachineAutoscaler {} scales nothing: there is no MachineSet {target} in {}.",
                autoscaler.name, autoscaler.namespace
            ),
            Fault::NotApplied { autoscaler, group } => format!(
                "{} does not carry the bounds of MachineAutoscaler {}. The operator is not running, or another \
                 MachineAutoscaler has claimed the set.",
                group.key.name, autoscaler.name
            ),
            Fault::InvalidGroup { group, why } => format!("{} is not autoscaled: {why}.", group.key.name),
            Fault::BackedOff { group, backoff } => {
                format!("{} is backed off, and is tried again {}. {}", group.key.name, moment(backoff.until, now), sentence(&backoff.failure))
            }
            Fault::Unhealthy { group, unready } => format!("{} does not grow while {unready} of its nodes are not ready.", group.key.name),
            Fault::UnknownSize { group } => format!("{} cannot grow: {}.", group.key.name, Refusal::NoTemplate),
            Fault::BadAnnotation { group, why } => format!("{} has a setting that is passed over: {why}.", group.key.name),
            Fault::NotDerived { problem } => sentence(problem),
            Fault::Unreadable { objects: 1, first, why } => format!("{first} cannot be read: {why}."),
            Fault::Unreadable { objects, first, why } => format!("{objects} objects cannot be read. The first is {first}: {why}."),
            Fault::OneZone { owners, zone, lacking, label } => format!(
                "The pods of {} can only go to one zone, {zone}: they select {label}, which {} {}.",
                some(owners, 2),
                names(lacking),
                agree(lacking.len(), "lacks", "lack")
            ),
            Fault::UnderMinimum { groups, enforced, missing_label } => {
                let cause = match (enforced, missing_label) {
                    (true, _) => "Minimums are enforced, but a limit, a backoff or a pause holds the growth back.".into(),
                    (false, None) => "A minimum only stops scale-down: a group grows when a pending pod needs it.".into(),
                    (false, Some(label)) => format!(
                        "A minimum only stops scale-down: a group grows when a pending pod fits it, and pods that select {label} do not."
                    ),
                };
                format!("{} {cause}", under_minimum(groups))
            }
            Fault::LimitsBeforeMaximums { limits } => limits_first(limits),
            Fault::IdleGpuLimit { accelerator, known } => format!(
                "The GPU limit of type {accelerator} applies to no group. The type must equal the node label {}, {}.",
                keys::ACCELERATOR,
                if known.is_empty() { "which no group has".into() } else { format!("which here is {}", list(known)) }
            ),
            Fault::NearlySimilar { first, second, difference } => {
                format!("{} and {} look alike but will not be balanced: {difference}.", first.key.name, second.key.name)
            }
            Fault::ScaleDownOff => "Scale-down is off, so no node is ever removed.".into(),
        }
    }
}

fn under_minimum(groups: &[Short]) -> String {
    let (Short { replicas, min, .. }, who) = (&groups[0], names(groups.iter().map(|short| &short.group)));
    let are_alike = groups.iter().all(|short| (short.replicas, short.min) == (*replicas, *min));
    match replicas {
        _ if !are_alike => format!("{who} are under their minimums."),
        0 => format!("{who} {} empty, under a minimum of {min}.", agree(groups.len(), "is", "are")),
        _ => format!(
            "{who} {} {}, under a minimum of {min}.",
            agree(groups.len(), "has", "have"),
            count(*replicas as usize, "node")
        ),
    }
}

fn limits_first(limits: &[Shortfall]) -> String {
    let Shortfall { limit, max, needed, room, .. } = &limits[0];
    let left =
        if *room == 0 { "no further node".into() } else { format!("only {}", count(*room as usize, "more node")) };
    let mut text = format!(
        "The limit on {limit}, {}, allows {left}; the groups' maximums add up to {}.",
        limit.amount(*max),
        limit.amount(*needed)
    );
    if limits.len() > 1 {
        let word = |next: &Shortfall| {
            format!("{} ({} against {})", next.limit, next.limit.amount(next.max), next.limit.amount(next.needed))
        };
        text += &format!(" Next comes the limit on {}.", list(limits[1..].iter().map(word)));
    }
    text
}
