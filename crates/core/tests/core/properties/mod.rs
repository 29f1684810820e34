//! What holds of the planner in any cluster. Every pass of every test also goes through the checker.
//!
//! `BELLOWS_SEEDS` sets the number of seeds, and `BELLOWS_SEED` the first.

mod controllers;
mod generate;
mod world;

use std::collections::HashSet;
use std::mem::discriminant;
use std::time::Duration;

use bellows_core::action::Purpose;
use bellows_core::report::PodVerdict;
use bellows_core::{Action, Memory, Plan, Snapshot, Time, plan, plan_in_brief, plan_in_detail};
use world::World;

use bellows_testkit::model::Fill;

fn worlds() -> impl Iterator<Item = World> {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect("a number"));
    let first = setting("BELLOWS_SEED", 0);
    (first..first + setting("BELLOWS_SEEDS", 40)).map(generate::world)
}

/// Simulates an eventful hour or so. `before_pass` sees the world just before each pass.
fn play(world: &mut World, mut before_pass: impl FnMut(&mut World)) -> Vec<Action> {
    let mut actions = Vec::new();
    world.faults = world.rng.pick(&[0, 10, 25]);
    for _ in 0..80 {
        if world.rng.chance(15) {
            generate::disturb(world);
        }
        let seconds = world.rng.pick(&[1, 10, 10, 30, 60, 200]);
        world.wait(seconds);
        before_pass(world);
        actions.extend(world.pass().actions);
    }
    actions
}

#[test]
fn every_plan_passes_the_checker() {
    let actions: Vec<_> = worlds().flat_map(|mut world| play(&mut world, |_| {})).collect();
    let kinds: HashSet<_> = actions.iter().map(discriminant).collect();
    assert!(
        kinds.len() >= 8,
        "the seeds must lead to growth, every taint, steering, evictions, releases and shrinking"
    );
}

#[test]
fn neither_the_order_of_arrival_nor_detail_changes_a_plan() {
    let compare = |world: &mut World| {
        let mut objects: Vec<_> = world.objects.iter().collect();
        objects.sort_by_cached_key(|_| world.rng.roll(0, 1 << 30));
        let mut shuffled = Snapshot::default();
        objects.into_iter().for_each(|(id, object)| shuffled.add(id.clone(), object.clone()));
        let (config, memory, now) = (&world.config, || world.memory.clone(), world.now);
        let planned = plan(&world.snapshot, config, memory(), now);
        assert!(plan(&shuffled, config, memory(), now) == planned, "{}", world.story());
        let (brief, remembered) = plan_in_brief(&shuffled, config, memory(), now);
        let decisions = |plan: &Plan| (plan.actions.clone(), plan.wake_at, plan.report.groups.clone());
        assert!(decisions(&brief) == decisions(&planned.0) && remembered == planned.1, "{}", world.story());
        assert_eq!(plan_in_detail(&shuffled, config, memory(), now).0.actions, planned.0.actions, "{}", world.story());
    };
    worlds().for_each(|mut world| drop(play(&mut world, compare)));
}

#[test]
fn the_saved_state_reads_back_as_it_was_written() {
    let mut phases = HashSet::new();
    let round_trip = |world: &mut World, phases: &mut HashSet<String>| {
        let written = serde_json::to_value(world.memory.save(world.now)).unwrap();
        let resumed = Memory::resume(serde_json::from_value(written.clone()).unwrap(), world.now);
        assert_eq!(serde_json::to_value(resumed.save(world.now)).unwrap(), written, "{}", world.story());
        for phase in written["disruptions"].as_array().into_iter().flatten().map(|disruption| &disruption["phase"]) {
            let with_reason = || phase.as_object()?.keys().next().map(String::as_str);
            phases.extend(phase.as_str().or_else(with_reason).map(str::to_owned));
        }
    };
    for seed in 0..400 {
        if phases.len() < 7 {
            play(&mut generate::world(seed), |world| round_trip(world, &mut phases));
        }
    }
    assert_eq!(phases.len(), 7, "the seeds must reach every phase: {phases:?}");
}

#[test]
fn nothing_is_due_before_the_wake_up() {
    let mut timers = 0;
    let mut look_ahead = |world: &mut World| {
        let (first, memory) = plan(&world.snapshot, &world.config, world.memory.clone(), world.now);
        if first.actions.is_empty() {
            timers += u32::from(first.wake_at.is_some());
            let just_before = first.wake_at.map_or(world.now + Duration::from_secs(86_400), |at| Time(at.0 - 1));
            let later = plan(&world.snapshot, &world.config, memory, just_before).0;
            let changed: Vec<_> = first.report.nodes.iter().zip(&later.report.nodes).filter(|(a, b)| a != b).collect();
            assert_eq!(later.actions, [], "{}{changed:?}", world.story());
        }
    };
    worlds().for_each(|mut world| drop(play(&mut world, &mut look_ahead)));
    assert!(timers > 0);
}

fn scales_up_for_pods(action: &Action) -> bool {
    matches!(action, Action::Grow { purpose: Purpose::Pods { .. }, .. })
}

#[test]
fn no_scale_up_is_repeated_after_the_memory_is_lost() {
    let mut scale_ups = 0;
    for mut world in worlds() {
        world.config.scale_down.enabled = false;
        world.wait(1);
        scale_ups += world.pass().actions.iter().filter(|action| scales_up_for_pods(action)).count();
        // First before the sets have made their machines, then while those boot.
        for seconds in [1, 60, 60] {
            world.memory = Memory::default();
            assert!(!world.pass().actions.iter().any(scales_up_for_pods), "{}", world.story());
            world.wait(seconds);
        }
    }
    assert!(scale_ups > 0);
}

#[test]
fn a_cluster_settles_and_stays_settled() {
    for mut world in worlds() {
        play(&mut world, |_| {});
        (world.faults, world.outages) = (0, Default::default());
        let (deadline, mut last_action) = (world.now + Duration::from_secs(12 * 3600), world.now);
        // Longer than any delay or backoff.
        while world.now.since(last_action) < Duration::from_secs(2 * 3600) {
            assert!(world.now < deadline, "never settled: {}", world.story());
            let plan = world.pass();
            if !plan.actions.is_empty() {
                last_action = world.now;
            }
            let quiet = world.now.since(last_action).as_secs() as u32;
            world.wait((quiet / 2).clamp(10, 900));
        }
        let settled = world.pass();
        let stuck = |verdict: &PodVerdict| matches!(verdict, PodVerdict::Stuck { .. } | PodVerdict::Held { .. });
        let waiting = settled.report.pending.iter().find(|pods| !stuck(&pods.verdict));
        assert_eq!(waiting.map(|pods| (&pods.pods[0].key, &pods.verdict)), None, "{}", world.story());
        assert!(world.snapshot.nodes().all(|node| node.removal_note.is_none()), "a taint is left: {}", world.story());
    }
}
