//! A real kube-scheduler and bellows judge the same random pods on the same random nodes, and have to agree.
//!
//! `BELLOWS_CASES` sets the number of cases, and `BELLOWS_SEED` the seed of the first random cluster, a [`World`]. A
//! long run uses several labs, since each mostly waits.

mod devices;

mod ours;
mod pods;
mod storage;
mod theirs;
mod world;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use bellows_core::fit::Misfit;
use bellows_lab::{Lab, Options};
use futures::future::try_join_all;

use crate::ours::Model;
use crate::theirs::Cluster;
use crate::world::{CASES_PER_WORLD, World};

const DEFAULT_CASES: usize = 1500;
const MOST_LABS: usize = 3;
const FITS: &str = "fits";
/// The codes of the refusals that even the default run has to meet.
const REFUSALS: [&str; 20] = [
    "cordoned",
    "taint",
    "selector",
    "port",
    "short",
    "claimMissing",
    "claimUnbound",
    "claimInUse",
    "volumeAffinity",
    "volumeZone",
    "noVolumeToBind",
    "volumeLimit",
    "spreadLabel",
    "spread",
    "affinity",
    "antiAffinity",
    "repelled",
    "devices",
    "noDevices",
    "storageCapacity",
];

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

/// Our verdict on each case of a world, or the first disagreement.
async fn play(cluster: &Cluster, seed: usize, prefix: &str, settle: Duration) -> Result<Result<Vec<String>, String>> {
    let world = World::generate(seed as u64, prefix);
    let mut model = Model::default();
    cluster.build(&world).await?.iter().for_each(|object| model.put(object));
    let mut events = cluster.watch().await?;
    tokio::time::sleep(settle).await;

    let mut verdicts = Vec::new();
    for case in &world.cases {
        let pod = cluster.create(&case.pod).await?;
        let ours = model.judge(&pod, &case.node);
        let refusal = events.refusal_of(&pod).await?;
        if ours.misfit.is_some() != refusal.is_some() || ours.checker_refuses != refusal.is_some() {
            let (node, spec, claims) = (&case.node, &case.pod, world.claims_of(case));
            let verdicts = format!("seed {seed}, on {node}\nscheduler: {refusal:?}\nbellows: {ours:?}");
            return Ok(Err(format!("{verdicts}\n{spec}\n{claims}")));
        }
        if refusal.is_some() {
            cluster.delete(&pod).await?;
            model.forget(&pod);
        } else if seed % 2 == 1 && !case.has_claims() {
            model.keep_on_trial(&pod, &case.node);
        } else {
            model.bind(&pod, &case.node);
            if case.has_claims() {
                cluster.claims_and_volumes(prefix).await?.iter().for_each(|object| model.put(object));
            }
        }
        let code = |misfit: Misfit| serde_json::json!(misfit)["code"].as_str().unwrap().to_owned();
        verdicts.push(ours.misfit.map_or(FITS.to_owned(), code));
    }
    Ok(Ok(verdicts))
}

/// Plays worlds in one lab until none is left. Each outcome comes with whether it took a second try.
async fn play_all(seeds: &RefCell<Range<usize>>) -> Result<Vec<(Result<Vec<String>, String>, bool)>> {
    let lab = Lab::start(Options { daemon_sets: false, ..Options::default() }).await?;
    let (cluster, mut outcomes) = (Cluster::new(lab.client()).await?, Vec::new());
    let next = || seeds.borrow_mut().next();
    while let Some(seed) = next() {
        let mut outcome = play(&cluster, seed, &format!("w{seed}"), Duration::from_millis(200)).await?;
        // Nothing tells when the scheduler's caches have caught up. A world has only one right sequence of verdicts, so
        // a true disagreement shows again after a longer wait.
        let is_replayed = outcome.is_err();
        if is_replayed {
            outcome = play(&cluster, seed, &format!("again{seed}"), Duration::from_secs(5)).await?;
        }
        match &outcome {
            Err(disagreement) => eprintln!("{disagreement}\n"),
            Ok(_) if (seed + 1) % 100 == 0 => eprintln!("seed {seed} is done"),
            Ok(_) => {}
        }
        outcomes.push((outcome, is_replayed));
    }
    Ok(outcomes)
}

#[tokio::test]
async fn bellows_agrees_with_the_scheduler() -> Result<()> {
    let (first, worlds) =
        (setting("BELLOWS_SEED", 0), setting("BELLOWS_CASES", DEFAULT_CASES).div_ceil(CASES_PER_WORLD));
    let seeds = RefCell::new(first..first + worlds);
    let labs = (0..worlds.div_ceil(20).min(MOST_LABS)).map(|_| play_all(&seeds));

    let (mut tally, mut disagreements, mut replays) = (BTreeMap::<String, usize>::new(), 0, 0);
    for (outcome, is_replayed) in try_join_all(labs).await?.into_iter().flatten() {
        replays += usize::from(is_replayed);
        match outcome {
            Ok(verdicts) => verdicts.into_iter().for_each(|verdict| *tally.entry(verdict).or_default() += 1),
            Err(_) => disagreements += 1,
        }
    }

    let (cases, fits) = (tally.values().sum::<usize>(), tally.get(FITS).copied().unwrap_or(0));
    println!("{cases} cases agree, {replays} of {worlds} worlds were replayed: {tally:#?}");
    assert_eq!(disagreements, 0, "worlds with a disagreement");
    if worlds * CASES_PER_WORLD >= DEFAULT_CASES {
        assert!((30..=70).contains(&(100 * fits / cases)), "{fits} of {cases} cases fit, which is no mix");
        let unmet: Vec<_> = REFUSALS.iter().filter(|code| !tally.contains_key(**code)).collect();
        assert!(unmet.is_empty(), "no case was refused for {unmet:?}");
    }
    Ok(())
}
