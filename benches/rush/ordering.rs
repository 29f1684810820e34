//! When a pod has a node ordered, judged from outside the autoscaler.
//!
//! It has one once it and all pods that were unschedulable before it can be packed, largest first, into the room on the
//! nodes and on the replicas that have no node yet.

use std::collections::BTreeMap;
use std::time::Duration;

use bellows_testkit::machine_types::Size;

use crate::history::History;

/// For each pod that had no room when it turned unschedulable: the time until it had, or was bound.
pub fn delays(history: &History) -> Vec<Duration> {
    let resizes = history.resizes.iter().map(|(at, _)| *at);
    let mut changes: Vec<_> = resizes.chain(history.pods.iter().filter_map(|pod| pod.finished)).collect();
    changes.sort();
    let unschedulable = history.pods.iter().filter_map(|pod| Some((pod.unschedulable?, pod.bound.as_ref()?.0)));
    let delay = |(since, bound): (Duration, Duration)| {
        let mut later = changes.iter().copied().filter(|at| (since..bound).contains(at));
        later.find(|at| has_room(history, since, *at)).unwrap_or(bound) - since
    };
    unschedulable.filter(|(since, _)| !has_room(history, *since, *since)).map(delay).collect()
}

/// Whether there is room `now` for the pods that have been unschedulable `since` then or longer.
fn has_room(history: &History, since: Duration, now: Duration) -> bool {
    let (mut free, mut pending) = (BTreeMap::new(), BTreeMap::<_, i64>::new());
    for pod in &history.pods {
        match pod.bound.as_ref().filter(|(at, _)| *at <= now) {
            Some((_, node)) if pod.finished.is_none_or(|at| at > now) => {
                take(free.entry(node).or_insert(history.allocatable), pod.size, 1);
            }
            None if pod.unschedulable.is_some_and(|at| at <= since) => {
                *pending.entry((pod.size.milli_cpu, pod.size.mebibytes)).or_default() += 1;
            }
            _ => {}
        }
    }
    let replicas = history.resizes.iter().rfind(|(at, _)| *at <= now).map_or(0, |(_, replicas)| *replicas);
    let mut free: Vec<_> = free.into_values().collect();
    free.resize(replicas, history.allocatable);
    pending.into_iter().rev().all(|((milli_cpu, mebibytes), mut left)| {
        for room in &mut free {
            let count = left.min(room.milli_cpu / milli_cpu).min(room.mebibytes / mebibytes).max(0);
            take(room, Size { milli_cpu, mebibytes }, count);
            left -= count;
        }
        left == 0
    })
}

fn take(room: &mut Size, pod: Size, count: i64) {
    room.milli_cpu -= pod.milli_cpu * count;
    room.mebibytes -= pod.mebibytes * count;
}
