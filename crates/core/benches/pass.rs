//! Times one pass of the planner on large clusters: `cargo bench -p bellows-core --bench pass [-- CASE]`.
//!
//! Each case runs in a process of its own, so that the peak of resident memory is that case's. Needs Linux.

use bellows_testkit::large;
use bellows_testkit::model as build;
use bellows_testkit::usage;

use std::collections::BTreeMap;
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use bellows_core::model::*;
use bellows_core::report::NodeVerdict;
use bellows_core::{Action, Config, Memory, Plan, Snapshot, plan};
use build::*;
use cpu_time::ThreadTime;
use large::LargeCluster;

const ROUNDS: usize = 15;
const TENTH: LargeCluster = LargeCluster { groups: 20, ..LargeCluster::FULL };
const QUIET: LargeCluster = LargeCluster { pending: false, ..LargeCluster::FULL };

type Case = (&'static str, fn() -> Figures);
const CASES: [Case; 12] = [
    ("burst", || first_pass(&large::burst())),
    ("slack", || first_pass(&large::slack())),
    ("flood", || first_pass(&large::flood())),
    ("estate", || first_pass(&LargeCluster::FULL.build())),
    ("estate-topology", || first_pass(&LargeCluster { topology: true, ..LargeCluster::FULL }.build())),
    ("tenth", || first_pass(&TENTH.build())),
    ("tenth-topology", || first_pass(&LargeCluster { topology: true, ..TENTH }.build())),
    ("one-change", || after_one_change(QUIET.build())),
    ("one-change-few-pods", || after_one_change(LargeCluster { pods_per_node: 3, ..QUIET }.build())),
    ("one-change-tenth", || after_one_change(LargeCluster { pending: false, ..TENTH }.build())),
    ("churn-100k", || churn(100_000)),
    ("churn-1m", || churn(1_000_000)),
];

#[derive(Clone, Copy)]
struct Figures {
    /// The median CPU time of a pass.
    millis: f64,
    /// The fastest, which a busy machine disturbs least. Ratios use it.
    least_millis: f64,
    peak_mib: f64,
}

/// Runs `pass` a number of times, and says what its last plan decided, since doing nothing would be quick too.
fn measure(rounds: usize, mut pass: impl FnMut(usize) -> (Plan, Duration)) -> Figures {
    let mut times: Vec<_> = (1..rounds).map(|round| pass(round).1).collect();
    let (plan, time) = pass(rounds);
    times.push(time);
    times.sort();
    let growth = |action: &Action| if let Action::Grow { resize, .. } = action { resize.to - resize.from } else { 0 };
    let unneeded = plan.report.nodes.iter().filter(|node| matches!(node.verdict, NodeVerdict::Unneeded { .. }));
    eprint!("{:>8} {:>8}", plan.actions.iter().map(growth).sum::<u32>(), unneeded.count());

    let millis = |rank: usize| times[rank].as_secs_f64() * 1000.0;
    Figures { millis: millis(times.len() / 2), least_millis: millis(0), peak_mib: usage::peak_mebibytes() }
}

fn timed_pass(cluster: &Snapshot, memory: &mut Memory) -> (Plan, Duration) {
    let (config, start) = (Config::default(), ThreadTime::now());
    let (plan, next) = plan(cluster, &config, std::mem::take(memory), NOW);
    *memory = next;
    (plan, start.elapsed())
}

fn first_pass(cluster: &Snapshot) -> Figures {
    measure(ROUNDS, |_| timed_pass(cluster, &mut Memory::default()))
}

fn after_one_change(mut cluster: Snapshot) -> Figures {
    let mut memory = Memory::default();
    measure(ROUNDS, |round| {
        cluster.add_pod(pod(&format!("extra-{round}"), 10).on("g0-1"));
        timed_pass(&cluster, &mut memory)
    })
}

/// Pods that share no name, label, shape or owner are created pending, bound and deleted, 1,000 between passes.
fn churn(pods: usize) -> Figures {
    const WAVE: usize = 1000;
    let (mut cluster, mut memory) = (LargeCluster { pending: false, ..TENTH }.build(), Memory::default());
    let job = |number: usize| {
        let app = format!("job{number}");
        pod(&format!("{app}-0"), 10).shaped(|shape| shape.requests.memory += number as i64).avoiding(&app, ZONE)
    };
    measure(pods / WAVE, |round| {
        let batch: Vec<Pod> = (round * WAVE..(round + 1) * WAVE).map(job).collect();
        batch.iter().for_each(|pod| cluster.add_pod(pod.clone()));
        let timed = timed_pass(&cluster, &mut memory);
        for (index, pod) in batch.into_iter().enumerate() {
            cluster.add_pod(pod.clone().on(&format!("g{}-{}", index % 20, index % 25)));
            cluster.remove(&ObjectId::new(Kind::Pod, pod.key.clone()));
            cluster.remove(&ObjectId::new(Kind::ReplicaSet, key(&pod.attributes.controller.as_ref().unwrap().name)));
        }
        timed
    })
}

fn in_own_process(case: &str) -> Figures {
    eprint!("{case:<20}");
    let output = Command::new(std::env::current_exe().unwrap()).arg(case).stderr(Stdio::inherit()).output().unwrap();
    let numbers: Vec<f64> = String::from_utf8_lossy(&output.stdout).split_whitespace().flat_map(str::parse).collect();
    let [millis, least_millis, peak_mib] = numbers[..] else { panic!("the case {case} failed") };
    eprintln!(" {millis:>9.2} {peak_mib:>9.1}");
    Figures { millis, least_millis, peak_mib }
}

fn main() -> ExitCode {
    if let Some(wanted) = std::env::args().skip(1).find(|argument| !argument.starts_with('-')) {
        let names = CASES.map(|(name, _)| name);
        let (_, run) = CASES.iter().find(|(name, _)| *name == wanted).unwrap_or_else(|| panic!("cases: {names:?}"));
        let Figures { millis, least_millis, peak_mib } = run();
        println!(" {millis:.3} {least_millis:.3} {peak_mib:.2}");
        return ExitCode::SUCCESS;
    }
    eprintln!("{:<20}{:>8} {:>8} {:>9} {:>9}", "case", "ordered", "unneeded", "ms", "peak MiB");
    let figures = BTreeMap::from(CASES.map(|(name, _)| (name, in_own_process(name))));
    let (time, peak) = (|case| figures[case].millis, |case| figures[case].peak_mib);
    let ratio = |large, small| figures[large].least_millis / figures[small].least_millis;
    let targets = [
        ("burst, ms: a fiftieth of the stock 720", time("burst"), 720.0 / 50.0),
        ("slack, ms: a fiftieth of the stock 930", time("slack"), 930.0 / 50.0),
        ("flood, MiB", peak("flood"), 300.0),
        ("estate, ms", time("estate"), 250.0),
        ("estate, MiB", peak("estate"), 250.0),
        ("topology over none, time", ratio("estate-topology", "estate"), 3.0),
        // Not `tenth`: it is small enough for the search for a cheaper node mix, whose fixed cost would flatter the
        // ratio.
        ("ten times the cluster, time with none pending", ratio("one-change", "one-change-tenth"), 12.0),
        ("ten times the cluster, time with pods pending", ratio("estate-topology", "tenth-topology"), 12.0),
        ("ten times the cluster, memory", peak("estate") / peak("tenth"), 12.0),
        ("one change among ten times the pods, time", ratio("one-change", "one-change-few-pods"), 3.0),
        ("ten times the churn, memory", peak("churn-1m") / peak("churn-100k"), 1.1),
    ];
    eprintln!();
    for (what, figure, most) in targets {
        eprintln!("{what:<45} {figure:>8.2}  at most {most:<6} {}", if figure <= most { "met" } else { "MISSED" });
    }
    if targets.iter().all(|(_, figure, most)| figure <= most) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
