//! The real controller against a faulty API server, in virtual time. `docs/guarantees.md` has the commands.
//!
//! `BELLOWS_SEEDS` sets the number of seeds, and `BELLOWS_SEED` the first. A single seed prints all that happens in it.

mod api;
mod cluster;
mod consolidation;
mod derived;
mod disputes;
mod doubts;
mod faults;
mod history;
mod rest;
mod rotation;
mod rules;
mod run;
mod rushes;
mod sabotage;
mod server;
mod setup;
mod start_first;
mod steering;
mod store;
mod wire;
mod world;

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use run::run;
use setup::{FIRST_RUSH_SEED, Rotation, Setup};
use world::Record;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const SEEDS: u64 = 200;
const RUSH_SEEDS: u64 = 4;

fn seeds() -> Range<u64> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a number of seeds"));
    let first = setting("BELLOWS_SEED", 0);
    first..first + setting("BELLOWS_SEEDS", SEEDS)
}

/// Runs the cases on all cores, fails if one breaks a rule, and returns how often each thing happened.
fn check(cases: impl Iterator<Item = (u64, Setup)> + Send, prints: bool) -> BTreeMap<&'static str, u32> {
    let (cases, totals, failures) = (Mutex::new(cases), Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    let next = || cases.lock().unwrap().next();
    let work = || {
        while let Some((seed, setup)) = next() {
            let (crash, record) = (setup.crash, run(seed, setup, prints));
            let crash = crash.map(|crash| format!(" with the crash {crash:?}")).unwrap_or_default();
            if let Some((rule, why)) = record.broken {
                eprintln!("seed {seed}{crash} breaks {rule:?}: {why}");
                failures.lock().unwrap().push(seed);
            }
            if (seed + 1) % 5000 == 0 {
                eprintln!("seed {seed} is done");
            }
            record
                .counts
                .into_iter()
                .for_each(|(what, count)| *totals.lock().unwrap().entry(what).or_default() += count);
        }
    };
    thread::scope(|scope| (0..thread::available_parallelism().unwrap().get()).for_each(|_| drop(scope.spawn(work))));
    assert_eq!(failures.into_inner().unwrap(), [0; 0], "the seeds that break a rule");
    totals.into_inner().unwrap()
}

#[test]
fn every_rule_holds_through_the_faults_and_the_cluster_settles() {
    let (seeds, count) = (seeds(), seeds().count() as u64);
    if count == 1 {
        eprintln!("{:?}", Setup::of(seeds.start));
        bellows_client::log::start(4, false, bellows_client::log::Output::new(std::io::stderr));
    }
    let totals = check(seeds.map(|seed| (seed, Setup::of(seed))), count == 1);
    eprintln!("{count} seeds: {totals:?}");
    let expected = "grow, shrink, taint, release, evict, mark, unmark, machine deleted, conflict, 409, 410, 429, 5xx, \
        crash before a write, crash after a write, lost request, lost reply, late write, slow request, broken watch, silent watch, \
        lagging watch, clock jumps, lease lost, SIGTERM, administrator resizes, administrator cordons, \
        administrator marks, machine fails, machine hangs, machine vanishes, all instances vanish, spot notice, \
        node tried, replacement ordered, removal: empty, removal: underutilized, removal: unready, \
        removal: consolidated, removal: failed, removal: unregistered, deletion cost set, \
        deletion cost removed, administrator sets a deletion cost, group created, group updated, group deleted, \
        outdated node's replacement ordered, removal: drifted, removal: expired, pod detached, detached pod evicted, \
        history compressed";
    let missing: Vec<_> = expected.split(", ").filter(|what| !totals.contains_key(what)).collect();
    assert!(count < SEEDS || missing.is_empty(), "these never happened: {missing:?}");
}

#[test]
fn rushes_of_short_pods_break_no_rule() {
    let totals = check((FIRST_RUSH_SEED..FIRST_RUSH_SEED + RUSH_SEEDS).map(|seed| (seed, Setup::of(seed))), false);
    for what in ["rush", "pod finishes", "removal: cancelled", "crash after a write"] {
        assert!(totals.contains_key(what), "{what} never happened: {totals:?}");
    }
}

#[test]
fn the_seeds_that_once_broke_a_rule_no_longer_do() {
    let seeds = [1684, 3949, 21_253, 26_518, 123_220, 137_226, 414_211, 428_398]
        .map(|seed| (seed, Setup { derived: None, rotation: Rotation::default(), ..Setup::of(seed) }));
    let as_drawn =
        [701_340, 702_413, 814_279].map(|seed| (seed, Setup { rotation: Rotation::default(), ..Setup::of(seed) }));
    let with_rotation = [5388, 5597, 5838].map(|seed| (seed, Setup::of(seed)));
    let totals = check(seeds.into_iter().chain(as_drawn).chain(with_rotation), false);
    assert_eq!(totals["faults end"], 14);
}

/// Finds a run without faults in which all of `events` happen, and crashes it at each write in turn.
fn crash_at_each_write(suits: fn(&Setup) -> bool, events: &[&str]) {
    let mut fair_runs =
        (0..SEEDS).filter(|&seed| suits(&Setup::of(seed))).map(|seed| (seed, run(seed, Setup::fair(seed), false)));
    let has_events = |record: &Record| events.iter().all(|event| record.counts.contains_key(event));
    let (seed, record) = fair_runs.find(|(_, record)| has_events(record)).expect("a run with these events");
    let writes = "grow, soft taint, taint, evict, mark, shrink, group created, group deleted, pod detached, \
        detached pod evicted, pod given back";
    let writes = writes.split(", ").filter_map(|write| record.counts.get(write)).sum::<u32>();
    let crashes = (1..=writes as usize).flat_map(|write| [(write, false), (write, true)]);
    let totals = check(crashes.map(|crash| (seed, Setup { crash: Some(crash), ..Setup::fair(seed) })), false);
    assert_eq!([totals["crash before a write"], totals["crash after a write"]], [writes; 2]);
}

#[test]
fn a_crash_before_or_after_any_write_of_a_replacement_breaks_no_rule() {
    crash_at_each_write(|setup| setup.derived.is_none(), &["replacement ordered", "evict"]);
}

#[test]
fn a_crash_before_or_after_any_write_of_a_derived_group_breaks_no_rule() {
    crash_at_each_write(|setup| setup.derived.is_some(), &["group created", "group deleted"]);
}

#[test]
fn a_crash_before_or_after_any_write_of_a_drifted_nodes_replacement_breaks_no_rule() {
    crash_at_each_write(starts_first_for_drift, &["removal: drifted", "detached pod evicted"]);
}

fn starts_first_for_drift(setup: &Setup) -> bool {
    setup.rotation.drift && setup.rotation.starts_first && setup.consolidation.is_none()
}

/// The random seeds detach too few pods to be stopped while one is.
#[test]
fn a_process_that_is_stopped_gives_its_detached_pod_back() {
    let seeds = (0..SEEDS).filter(|&seed| starts_first_for_drift(&Setup::of(seed)));
    let mut runs =
        seeds.map(|seed| check([(seed, Setup { stops_on_detach: true, ..Setup::fair(seed) })].into_iter(), false));
    let totals = runs.find(|totals| totals.contains_key("pod detached")).expect("a run that detaches a pod");
    assert_eq!(totals.get("pod given back"), Some(&1), "{totals:?}");
}

#[test]
fn a_seed_replays_exactly() {
    let digest = |seed| thread::spawn(move || run(seed, Setup::of(seed), false).digest.finish()).join().unwrap();
    let digests: Vec<_> = (0..6).map(digest).collect();
    assert_eq!(digests, (0..6).map(digest).collect::<Vec<_>>());
    assert!(digests.windows(2).all(|pair| pair[0] != pair[1]));
}

#[test]
fn each_rule_is_seen_to_break_under_sabotage() {
    for (sabotage, rule) in sabotage::SABOTAGES {
        let broken = |seed| run(seed, Setup { sabotage: Some(sabotage), ..Setup::of(seed) }, false).broken;
        let mut seeds = (0..).filter(|&seed| sabotage.suits(&Setup::of(seed))).take(SEEDS as usize);
        let caught = seeds.find(|&seed| broken(seed).is_some_and(|(found, _)| found == rule));
        eprintln!("{sabotage:?} breaks {rule:?} at the seed {caught:?}");
        assert!(caught.is_some(), "{sabotage:?} does not break {rule:?}");
    }
}
