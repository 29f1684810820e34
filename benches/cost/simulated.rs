//! Plays a workload in the simulator, at the default timers, and goes on for a day of steady load.

use anyhow::{Result, ensure};
use bellows_core::Action;
use bellows_core::model::Pod;
use bellows_simulator::{Options, Pass, Scenario};
use bellows_testkit::machine_types::MachineType;
use serde_json::{Value, json};

use crate::lab::{BOOT, POD_INTERVAL};
use crate::tally::{Tally, rounds};
use crate::workload::Workload;
use crate::{Contender, LoadPattern};

const BOOT_SECONDS: f64 = 180.0;
const FALL_SECONDS: f64 = 11.0 * 60.0;
const STEADY_SECONDS: f64 = 4.0 * 3600.0;

pub fn play(workload: &Workload, types: &[MachineType], contender: &Contender, load: LoadPattern) -> Result<Tally> {
    let folder = tempfile::tempdir()?;
    let write = |name: &str, content: Value| std::fs::write(folder.path().join(name), content.to_string());
    write("start.json", contender.cluster(types).into())?;
    let mut steps = Vec::new();
    for (pod, (app, replicas)) in (0..).zip(workload.one_at_a_time()).filter(|_| load.one_at_a_time) {
        write(&format!("pod-{pod}.json"), workload.deployment(app, replicas))?;
        steps.push(json!({ "at": format!("{:?}", POD_INTERVAL * pod), "apply": format!("pod-{pod}.json") }));
    }
    let boot_seconds = if load.one_at_a_time { BOOT.as_secs_f64() } else { BOOT_SECONDS };
    for (go, part) in workload.burst(load.goes).enumerate().filter(|_| !load.one_at_a_time) {
        write(&format!("burst-{go}.json"), [workload.budgets(), part.deployments()].concat().into())?;
        steps.push(json!({ "apply": format!("burst-{go}.json") }));
    }
    write("fall.json", workload.reduced().deployments().into())?;
    steps.push(json!({ "at": format!("{FALL_SECONDS}s"), "apply": "fall.json" }));
    let duration = format!("{}s", if load.burst_only { FALL_SECONDS } else { STEADY_SECONDS + 24.0 * 3600.0 });
    write(
        "scenario.yaml",
        json!({ "version": 1, "start": ["start.json"], "flags": contender.flags, "bootTime": format!("{boot_seconds}s"), "steps": steps, "duration": duration }),
    )?;

    let (mut tally, mut scaled_up_at, mut steady_state_actions) = (Tally::default(), Vec::new(), 0);
    let reduced = workload.reduced();
    let mut watch = |Pass { snapshot, plan, elapsed, .. }: Pass<'_>| {
        let (seconds, app) =
            (elapsed.as_secs_f64(), |pod: &Pod| pod.identity.labels.get("app").cloned().unwrap_or_default());
        snapshot.pods().filter(|pod| pod.node().is_some()).for_each(|pod| tally.evictions.running(&app(pod), &pod.uid));
        let mut gone = Vec::new();
        for action in &plan.actions {
            match action {
                Action::Grow { .. } if seconds < FALL_SECONDS => scaled_up_at.push(seconds),
                Action::Evict { pod, daemon: false, .. } => {
                    let Some(pod) = snapshot.pod(&pod.key) else { continue };
                    gone.push(&pod.uid);
                    let runs =
                        |other: &Pod| other.node().is_some() && other.deletion.is_none() && !gone.contains(&&other.uid);
                    let running = snapshot.pods().filter(|other| app(other) == app(pod) && runs(other)).count();
                    let wanted = if seconds < FALL_SECONDS { workload } else { &reduced }.replicas(&app(pod));
                    tally.evictions.evicted(&app(pod), &pod.uid, wanted.saturating_sub(running));
                }
                _ => {}
            }
            steady_state_actions += usize::from(seconds > STEADY_SECONDS);
        }
    };
    let run = Scenario::read(folder.path())?.play(Options { moments: false, watch: Some(&mut watch) })?;
    let ends = &run.steps[run.steps.len() - 2..];
    ensure!(ends.iter().all(|step| step.pending == 0), "pods stayed pending:\n{run}");
    let cost = |step: usize| {
        ends[step].groups.iter().map(|(group, nodes)| MachineType::price_of(types, group) * f64::from(*nodes)).sum()
    };
    Ok(Tally {
        after_burst: cost(0),
        after_fall: cost(1),
        rounds: rounds(scaled_up_at, boot_seconds),
        steady_state_actions: Some(steady_state_actions),
        ..tally
    })
}
