//! What the kubelet reserves on a node, predicted from what it reserves on others.
//!
//! OpenShift reserves a fixed amount, or with `autoSizingReserved` one that grows with the machine. The rules for that
//! have changed between releases, so the one in force is the one that explains the nodes that exist.

use crate::memory::Learned;
use crate::model::{GIB, MIB, Resources};

const FIXED_MILLI_CPU: i64 = 500;
const EVICTION_THRESHOLD: i64 = 100 * MIB;
const WINDOWS_MEMORY: i64 = 2 * GIB;

/// From a node's amount to what is reserved of it.
type Rule = fn(i64) -> i64;

const CPU_RULES: [Rule; 4] = [
    |_| FIXED_MILLI_CPU,
    |milli_cpu| ((60 + 12 * (milli_cpu / 1000 - 1) + 5) / 10 * 10).max(FIXED_MILLI_CPU),
    |milli_cpu| cpu_until_4_16(milli_cpu).max(FIXED_MILLI_CPU),
    cpu_until_4_16,
];
const MEMORY_RULES: [Rule; 3] = [|_| GIB + EVICTION_THRESHOLD, memory_from_4_21, memory_until_4_20];

fn cpu_until_4_16(milli_cpu: i64) -> i64 {
    match milli_cpu / 1000 {
        ..=1 => 60,
        cores @ 2..=4 => 60 + 5 * cores,
        cores => 80 + (5 * (cores - 4) + 1) / 2,
    }
}

fn memory_until_4_20(bytes: i64) -> i64 {
    whole_gibibytes(match bytes / GIB {
        gib @ ..=4 => 25 * gib,
        gib @ 5..=8 => 100 + 20 * (gib - 4),
        gib @ 9..=16 => 180 + 10 * (gib - 8),
        gib @ 17..=128 => 260 + 6 * (gib - 16),
        gib => 932 + 2 * (gib - 128),
    })
}

fn memory_from_4_21(bytes: i64) -> i64 {
    whole_gibibytes(match bytes / GIB {
        ..=8 => 100,
        gib @ 9..=128 => 100 + 6 * (gib - 8),
        gib => 772 + 2 * (gib - 120),
    })
}

fn whole_gibibytes(hundredths: i64) -> i64 {
    (hundredths + 50) / 100 * GIB + EVICTION_THRESHOLD
}

/// The CPU and memory that a node does not offer. Huge pages are not among them: they belong to that node's group.
fn reserved_on(sample_node: &Learned) -> Resources {
    let kept = sample_node.capacity.minus(&sample_node.allocatable);
    Resources::new(kept.milli_cpu, kept.memory - sample_node.allocatable.huge_pages(), 0, 0)
}

/// What OpenShift reserves where no node tells.
pub(super) fn by_default(windows: bool) -> Resources {
    Resources::new(FIXED_MILLI_CPU, if windows { WINDOWS_MEMORY } else { GIB + EVICTION_THRESHOLD }, 0, 0)
}

/// What is reserved on a node of this capacity. `peers` are configured like it, the most alike first.
pub(super) fn like(peers: &[&Learned], capacity: &Resources) -> Option<Resources> {
    let kept: Vec<_> = peers.iter().map(|peer| (&peer.capacity, reserved_on(peer))).collect();
    let predict = |rules: &[Rule], tolerance: i64, amount: fn(&Resources) -> i64| {
        let (own, (theirs, reserved)) =
            (amount(capacity), kept.first().map(|(all, kept)| (amount(all), amount(kept)))?);
        let explains =
            |rule: Rule, (all, kept): &(&Resources, Resources)| (rule(amount(all)) - amount(kept)).abs() <= tolerance;
        let fitting = rules.iter().filter(|rule| explains(**rule, &kept[0]));
        let best = fitting.rev().max_by_key(|rule| kept.iter().filter(|peer| explains(**rule, peer)).count());
        Some(match best {
            Some(rule) => reserved + rule(own) - rule(theirs),
            // So large an amount cannot be a fixed one.
            None if own < theirs && reserved > own / 4 => (reserved as f64 * own as f64 / theirs as f64) as i64,
            None => reserved,
        })
    };
    let milli_cpu = predict(&CPU_RULES, 1, |amounts| amounts.milli_cpu)?;
    Some(Resources::new(milli_cpu, predict(&MEMORY_RULES, 128 * MIB, |amounts| amounts.memory)?, 0, 0))
}

/// A root disk less the eviction threshold of 10% and the reservation.
pub(super) fn usable_disk(bytes: i64) -> i64 {
    bytes / 10 * 9 - GIB
}
