//! Works out what blocks scale-up, for the cluster and for each node group. The stock status has no place for it, so it
//! has a key of its own in the status ConfigMap, from which the operator copies it.

use std::collections::BTreeMap;

use bellows_client::status::{Growth, Obstacle};
use bellows_core::report::{GroupRefusal, Hold, Limit, PodVerdict, Refusal, Report};

const LONGEST_MESSAGE: usize = 500;

pub(super) fn of(report: &Report) -> Growth {
    let (mut pending, mut stuck, mut refused) = (0, 0, BTreeMap::new());
    for batch in &report.pending {
        pending += batch.pods.len() as u32;
        let PodVerdict::Stuck { refusals } = &batch.verdict else { continue };
        stuck += batch.pods.len();
        for GroupRefusal { group, refusal } in refusals {
            refused.extend(reason(refusal).map(|reason| (group, (reason, refusal))));
        }
    }
    let groups = refused.iter().map(|(group, (reason, refusal))| (group.to_string(), obstacle(reason, refusal)));
    let mut growth = Growth { version: Growth::VERSION, pending, cluster: None, groups: groups.collect() };
    if let Some(hold) = report.cluster.hold.as_ref().filter(|hold| hold.stops_growth()) {
        let held = obstacle(if *hold == Hold::Paused { "Paused" } else { "OnHold" }, hold);
        growth.groups =
            super::autoscaled_groups(report).map(|(group, _)| (group.id.to_string(), held.clone())).collect();
        growth.cluster = Some(held);
    } else if stuck > 0 {
        // A cluster-wide limit explains more than one group's problem does.
        let (reason, why) = match refused.iter().min_by_key(|(_, (reason, _))| !reason.ends_with("Limit")) {
            Some((group, (reason, refusal))) => (*reason, format!("{}: {refusal}", group.key.name)),
            None => ("NoGroupFits", "they fit no autoscaled group".into()),
        };
        growth.cluster = Some(obstacle(reason, format!("pods that get no node: {stuck}; {why}")));
    }
    growth
}

/// `None` where the refusal is about the pod, or is transient.
fn reason(refusal: &Refusal) -> Option<&'static str> {
    Some(match refusal {
        Refusal::Limits { breaches } => match breaches.first()?.limit {
            Limit::Nodes => "NodeLimit",
            Limit::Cores => "CoreLimit",
            Limit::Memory => "MemoryLimit",
            Limit::Gpu { .. } => "GPULimit",
        },
        Refusal::AtMaximum { .. } | Refusal::AtSharedMaximum { .. } => "AtMaximum",
        Refusal::BackedOff { .. } => "BackedOff",
        Refusal::Unhealthy { .. } => "Unhealthy",
        Refusal::NoTemplate => "UnknownNodeSize",
        Refusal::Invalid { .. } => "Invalid",
        _ => return None,
    })
}

fn obstacle(reason: &str, message: impl ToString) -> Obstacle {
    Obstacle { reason: reason.into(), message: message.to_string().chars().take(LONGEST_MESSAGE).collect() }
}
