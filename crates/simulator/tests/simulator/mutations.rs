//! Seeded damage to what people write and to what bellows saves. It is refused with a reason, or it runs.

use std::time::Duration;

use bellows_core::{Memory, Outcome, plan};
use bellows_ingest::settings::flags::Settings;
use bellows_simulator::{Options, Pass};
use serde_json::json;

use crate::rig::*;

const ROUNDS: usize = 200;
const WORDS: &str = "0 -1 0.0000001 4294967295 9223372036854775807 -9223372036854775808 18446744073709551615 1e308 \
    NaN .inf null 2562047h 1ns 4294967295d 8Ei 100% é \u{0} \" [ { *a , : = \n";

/// Copies of `text` in which one word is extreme or missing, or at which the text ends.
fn damaged(text: &str, seed: u64) -> impl Iterator<Item = String> {
    let (mut rng, words) = (bellows_testkit::Rng::new(seed), WORDS.split(' ').collect::<Vec<_>>());
    let found =
        regex_lite::Regex::new(r"[\w.%]+").unwrap().find_iter(text).map(|word| word.range()).collect::<Vec<_>>();
    let numbers = found.iter().filter(|word| text.as_bytes()[word.start].is_ascii_digit()).cloned().collect::<Vec<_>>();
    let rounds = std::env::var("BELLOWS_ROUNDS").map_or(ROUNDS, |rounds| rounds.parse().unwrap());
    (0..rounds).map(move |_| {
        let among = if rng.chance(70) { &numbers } else { &found };
        let (word, mut text) = (rng.pick(among), text.to_owned());
        match rng.roll(0, 19) {
            0 => text.truncate(word.start),
            1 => text.replace_range(word, ""),
            _ => text.replace_range(word, rng.pick(&words)),
        }
        text
    })
}

/// `try_out` must take the intact text, and neither take nor refuse nearly all of the damaged ones.
fn assert_survives(intact: &str, seed: u64, try_out: impl Fn(&str) -> anyhow::Result<()>) {
    try_out(intact).unwrap();
    let mut counts = [0, 0];
    for text in damaged(intact, seed) {
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| try_out(&text)));
        counts[usize::from(result.unwrap_or_else(|_| panic!("a panic on:\n{text}")).is_ok())] += 1;
    }
    assert!(counts.iter().all(|count| *count >= (counts[0] + counts[1]) / 30), "refused and taken: {counts:?}");
}

fn small() -> Case {
    case([group("g", 0, 4, 2), group("h", 0, 2, 0), deployment("web", 3, "3")])
}

/// Damages a text that is given to the planner together with a cluster that has pending pods and an idle node.
fn assert_planner_survives(
    intact: &str,
    seed: u64,
    read: impl Fn(&str, &mut bellows_core::Config) -> anyhow::Result<Memory>,
) {
    let mut last = None;
    let mut watch = |pass: Pass<'_>| last = Some((pass.snapshot.clone(), pass.config.clone(), pass.now));
    let scenario =
        case([group("g", 0, 4, 2), deployment("web", 1, "1"), deployment("big", 2, "30")]).read("1m").unwrap();
    scenario.play(Options { moments: false, watch: Some(&mut watch) }).unwrap();
    let (snapshot, config, now) = last.unwrap();
    assert_survives(intact, seed, |text| {
        let mut config = config.clone();
        let mut memory = read(text, &mut config)?;
        for minutes in [0, 20, 21] {
            let now = now + Duration::from_mins(minutes);
            let planned;
            (planned, memory) = plan(&snapshot, &config, memory, now);
            let rejected = Outcome::Failed("rejected".into());
            planned.actions.iter().for_each(|action| memory.record(action, &rejected, &config, now));
        }
        Ok(())
    });
}

#[test]
fn a_damaged_policy_is_refused_or_planned_with() {
    let policy = "version: 1\ntimeZone: Europe/Berlin\n\
        prices: {groups: {g: 0.05}, csv: \"instance_type,price\\nm6i.xlarge,0.192\", spotDiscount: 60%}\n\
        consolidation: {enabled: true, minSaving: 0.2}\n\
        disruption: {maxNodes: 2, evictionsPerHour: 100, windows: [{days: [Fri-Mon], from: '22:00', to: '6:00'}]}\n\
        headroom: [{requests: {cpu: 1, memory: 2Gi}, pods: 3, share: 10%, nodeSelector: {kubernetes.io/os: linux}}]\n\
        minimums: [{group: g, min: 1, window: {from: '07:30', to: '24:00'}}]\n";
    assert_planner_survives(policy, 1, |text, config| {
        config.policy = bellows_ingest::settings::policy::parse(text)?;
        Ok(Memory::default())
    });
}

#[test]
fn damaged_flags_are_refused_or_planned_with() {
    let flags = "--cores-total=0:64 --memory-total=0:256 --gpu-total=t4:0:2 --max-nodes-total=9 \
        --scale-down-unneeded-time=1m30s --scale-down-utilization-threshold=0.5 --max-node-provision-time=15m \
        --initial-node-group-backoff-duration=5m --drain-priority-config=1000:20,0:60 --max-drain-parallelism=2 \
        --node-group-auto-discovery=clusterapi:namespace=fleet,tier=1 --expander=priority,least-waste";
    assert_planner_survives(flags, 2, |text, config| {
        *config = Settings::parse(text.split(' '))?.config;
        Ok(Memory::default())
    });
}

#[test]
fn a_damaged_memory_is_refused_or_resumed() {
    let (mut memory, mut saved) = (Memory::default(), None);
    let mut watch = |Pass { snapshot, config, now, .. }: Pass<'_>| {
        let planned;
        (planned, memory) = plan(snapshot, config, std::mem::take(&mut memory), now);
        for (action, outcome) in planned.actions.iter().zip([Outcome::Done, Outcome::Failed("rejected".into())]) {
            memory.record(action, &outcome, config, now);
        }
        saved = Some(memory.save(now));
    };
    let scenario = small().at("0s", json!({ "scale": { "web": 6 } })).at("1m", json!({ "scale": { "web": 1 } }));
    scenario.read("5m").unwrap().play(Options { moments: false, watch: Some(&mut watch) }).unwrap();
    let (at, saved) = (saved.as_ref().unwrap().at, serde_json::to_string(&saved).unwrap());
    assert_says(&saved, &["\"backoff\":{", "\"learned\":{", "\"unneeded\":{\""]);
    assert_planner_survives(&saved, 3, |text, _| Ok(Memory::resume(serde_json::from_str(text)?, at)));
}

fn play_briefly(case: Case) -> anyhow::Result<()> {
    let mut scenario = case.read("1h")?;
    scenario.set_duration(Duration::from_secs(20));
    scenario.play(Options::default()).map(drop)
}

#[test]
fn a_damaged_scenario_is_refused_or_played() {
    let scenario = "version: 1\nstart: [start.json]\nduration: 1d2h\nstartTime: '2026-01-02T15:04:05Z'\nbootTime: 5s\n\
        bootJitter: 1s\nsteps:\n\
        - {at: 1s, scale: {deployment/web: 2}, bounds: {g: [1, 5]}, set: {scaleDown.unneededTime: 5m}, taint: {h: 'a=1:NoSchedule'}}\n\
        - {at: 2s, addGroup: {name: i, like: g, type: m6i.2xlarge, max: 2}, expect: {nodes: {min: 1}, maxWait: 1m}}\n\
        load:\n\
        - {workload: deployment/web, start: 3s, until: 9s, ramp: {from: 1, to: 4, every: 2s}}\n\
        - {workload: deployment/web, start: 10s, cycle: {min: 1, max: 3, period: 1h, peak: 14m, every: 5m}}\n\
        - {workload: deployment/web, jobs: {pods: 2, every: 10m, runTime: 4s, maxRunTime: 8s}}\n";
    assert_survives(scenario, 4, |text| play_briefly(small().file("scenario.yaml", text)));
}

#[test]
fn a_damaged_trace_is_refused_or_played() {
    let own = "time,cpu,memory,gpu,duration,count\n1s,2,12Gi,0,5s,2\n2.5,500m,4Gi,1,,1\n";
    let openb = "name,cpu_milli,memory_mib,num_gpu,creation_time,deletion_time,scheduled_time\na,2000,4096,0,2,9,3\n";
    let load = json!({ "load": [{ "workload": "web", "trace": { "file": "trace.csv", "skip": "1s" } }] });
    for (trace, seed) in [(own, 5), (openb, 6)] {
        assert_survives(trace, seed, |text| play_briefly(small().with(load.clone()).file("trace.csv", text)));
    }
}

#[test]
fn a_damaged_selector_or_annotation_is_refused_or_played() {
    let term =
        |operator, value| json!({ "matchExpressions": [{ "key": "cores", "operator": operator, "values": [value] }] });
    let required =
        json!({ "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [term("Gt", "2")] } });
    let spread = json!({
        "maxSkew": 1, "minDomains": 2, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": term("NotIn", "7"),
    });
    let web = deployment("web", 2, "3")
        .spec(json!({ "affinity": { "nodeAffinity": required }, "topologySpreadConstraints": [spread] }));
    let declared = [
        ("labels", "cores=4,a=b"),
        ("taints", "a=1:PreferNoSchedule"),
        ("ephemeral-disk", "100Gi"),
        ("maxPods", "110"),
    ];
    let declare = |group: serde_json::Value, (key, value)| {
        group.annotated(&format!("capacity.cluster-autoscaler.kubernetes.io/{key}"), value)
    };
    let manifests = json!([
        declared.into_iter().fold(group("g", 0, 3, 1), declare),
        web,
        budget("web", json!({ "minAvailable": "50%" }))
    ]);
    assert_survives(&manifests.to_string(), 7, |text| play_briefly(small().file("start.json", text)));
}
