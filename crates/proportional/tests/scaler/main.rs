//! The real scaler in virtual time, through lost replies, conflicts, stale watches, bad parameters and crashes.
//! `BELLOWS_SEEDS=N` runs more seeds.

mod server;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bellows_client::{Api, Clock, Registry};
use bellows_ingest::settings::proportional::Settings;
use bellows_proportional::{LastPoll, Scaler};
use bellows_testkit::Rng;
use serde_json::{Value, json};
use server::{MAP, Server, Shared, carry};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

const TARGETS: [&str; 2] = ["one", "two"];
const DEFAULTS: &str = r#"--default-params={"linear":{"nodesPerReplica":1}}"#;
/// These nodes never go, so no true count gives fewer replicas.
const LASTING_NODES: u32 = 6;
const MOST_NODES: u32 = 16;

fn cluster(seed: u64, allows_everything: bool) -> Shared {
    let mut server = Server::new(Rng::new(seed), allows_everything);
    for number in 0..LASTING_NODES {
        server.put("nodes", &format!("node-{number}"), node(true));
    }
    for name in TARGETS {
        server.put("deployments", name, json!({ "spec": { "replicas": 9 } }));
    }
    Arc::new(Mutex::new(server))
}

fn node(is_ready: bool) -> Value {
    json!({ "status": { "conditions": [{ "type": "Ready", "status": if is_ready { "True" } else { "False" } }] } })
}

fn start(shared: &Shared, flags: &str) -> (JoinHandle<anyhow::Error>, LastPoll) {
    let flags = format!("--namespace=dns --configmap={MAP} --target=deployment/one,deployment/two {flags}");
    let (shared, last_poll) = (shared.clone(), LastPoll::default());
    let scaler = Scaler {
        settings: Settings::read(flags.split_whitespace(), |_| None).unwrap(),
        api: Api::new(kube::Client::new(tower::service_fn(move |request| carry(shared.clone(), request)), "dns")),
        clock: Clock::system(),
        metrics: Registry::default(),
        last_poll: last_poll.clone(),
    };
    (tokio::spawn(scaler.run()), last_poll)
}

fn replicas(shared: &Shared) -> [u64; 2] {
    TARGETS.map(|name| shared.lock().unwrap().get("deployments", name).unwrap()["spec"]["replicas"].as_u64().unwrap())
}

fn set_params(server: &mut Server, text: &str) {
    server.put("configmaps", MAP, json!({ "data": { "linear": text } }));
}

async fn wait(seconds: u32) {
    sleep(Duration::from_secs(seconds.into())).await;
}

/// Changes one thing, and returns whether the scaler crashes.
fn disturb(server: &mut Server) -> bool {
    let (name, target) =
        (format!("node-{}", server.rng.roll(LASTING_NODES, MOST_NODES - 1)), server.rng.pick(&TARGETS));
    let (count, is_ready) = (server.rng.roll(0, 40), server.rng.chance(80));
    match server.rng.roll(0, 19) {
        0..7 => drop(server.put("nodes", &name, node(is_ready))),
        7..11 => server.delete("nodes", &name),
        11..13 => drop(server.put("deployments", target, json!({ "spec": { "replicas": count } }))),
        13..16 => drop(server.put("deployments", target, server.get("deployments", target).unwrap().clone())),
        16 => set_params(server, r#"{"nodesPerReplica": 0.5}"#),
        17 => set_params(server, r#"{"nodesPerReplica": 100, "max": -1}"#),
        18 => server.delete("configmaps", MAP),
        _ => return true,
    }
    false
}

async fn play(seed: u64) -> BTreeMap<&'static str, u32> {
    let flags = format!("{DEFAULTS} --target=deployment/missing,deployment/one,deployment/two");
    // A missing target makes every poll sync, which would hide a change that a watch failed to report.
    let flags = if seed.is_multiple_of(3) { &flags } else { DEFAULTS };
    let shared = cluster(seed, seed.is_multiple_of(2));
    shared.lock().unwrap().fault_rate = 6;
    let (mut scaler, mut last_poll) = start(&shared, flags);
    for _ in 0..100 {
        let pause = shared.lock().unwrap().rng.log_uniform(0.002, 30.0);
        sleep(Duration::from_secs_f64(pause)).await;
        assert!(!scaler.is_finished(), "seed {seed}: the scaler ended");
        if disturb(&mut shared.lock().unwrap()) {
            scaler.abort();
            shared.lock().unwrap().count("crash");
            (scaler, last_poll) = start(&shared, flags);
        }
    }
    let expected = {
        let mut server = shared.lock().unwrap();
        server.fault_rate = 0;
        let text = server.get("configmaps", MAP).map(|map| map["data"].to_string()).unwrap_or_default();
        if text.contains("max") {
            set_params(&mut server, r#"{"nodesPerReplica": 1}"#);
        }
        let nodes = (0..MOST_NODES).filter_map(|number| server.get("nodes", &format!("node-{number}")));
        nodes.filter(|found| found["status"] == node(true)["status"]).count() as u64
            * if text.contains("0.5") { 2 } else { 1 }
    };
    wait(100).await;
    assert_eq!(replicas(&shared), [expected; 2], "seed {seed}");
    assert_eq!(last_poll.errors().len(), usize::from(flags != DEFAULTS), "seed {seed}: {:?}", last_poll.errors());
    let settled = Instant::now();
    wait(60).await;
    scaler.abort();
    let server = shared.lock().unwrap();
    for &(at, from, to) in &server.writes {
        let is_possible = to >= LASTING_NODES.into() && to <= (2 * MOST_NODES).into();
        assert!(is_possible && from != to && at < settled, "seed {seed}: a write from {from} to {to}");
    }
    server.counts.clone()
}

#[tokio::test(start_paused = true)]
async fn no_fault_causes_a_wrong_write_and_the_targets_end_right() {
    let seeds = std::env::var("BELLOWS_SEEDS").map_or(24, |seeds| seeds.parse().unwrap());
    let mut totals = BTreeMap::<_, u32>::new();
    for seed in 0..seeds {
        for (what, count) in play(seed).await {
            *totals.entry(what).or_default() += count;
        }
    }
    for fault in ["conflict", "crash", "cut reply", "expired watch", "lost reply", "refusal", "silence", "stale watch"]
    {
        assert!(totals[fault] >= 10, "too few of {fault}: {totals:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn neither_an_empty_cluster_nor_a_short_loss_of_nodes_scales_down() {
    let shared = cluster(0, false);
    let set_all = |is_there: bool, from: u32| {
        for name in (from..LASTING_NODES).map(|number| format!("node-{number}")) {
            let mut server = shared.lock().unwrap();
            if is_there { drop(server.put("nodes", &name, node(true))) } else { server.delete("nodes", &name) }
        }
    };
    set_all(false, 0);
    let _scaler = start(&shared, DEFAULTS);
    wait(300).await;
    assert_eq!(replicas(&shared), [9; 2]);
    for (is_there, from, seconds, expected) in [(true, 0, 12, 6), (false, 2, 8, 6), (true, 2, 30, 6), (false, 2, 12, 2)]
    {
        set_all(is_there, from);
        wait(seconds).await;
        assert_eq!(replicas(&shared), [expected; 2]);
    }
    let server = shared.lock().unwrap();
    assert_eq!((server.writes.len(), server.counts.get("forbidden request")), (4, None));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_scaled_down_before_the_nodes_are_listed_or_while_their_watch_is_broken() {
    let shared = cluster(0, false);
    shared.lock().unwrap().failing = "nodes";
    let (_scaler, last_poll) = start(&shared, DEFAULTS);
    wait(100).await;
    assert_eq!((replicas(&shared), last_poll.errors().len()), ([9; 2], 1));
    shared.lock().unwrap().failing = "";
    wait(20).await;
    assert_eq!(replicas(&shared), [6; 2]);

    shared.lock().unwrap().failing = "nodes";
    wait(60).await;
    for (name, count) in TARGETS.into_iter().zip([1, 20]) {
        shared.lock().unwrap().put("deployments", name, json!({ "spec": { "replicas": count } }));
    }
    wait(100).await;
    assert_eq!(replicas(&shared), [6, 20]);
}

#[tokio::test(start_paused = true)]
async fn with_every_watch_it_asks_for_nothing_else_and_undoes_a_change_once_a_period() {
    let shared = cluster(0, true);
    let _scaler = start(&shared, DEFAULTS);
    wait(10).await;
    let requests = || shared.lock().unwrap().counts["request"];
    let before = requests();
    wait(500).await;
    assert_eq!(requests() - before, 5 * 10, "five watches, each renewed every 50 s");

    for second in 0..30 {
        shared.lock().unwrap().put("deployments", "one", json!({ "spec": { "replicas": 20 + second } }));
        wait(1).await;
    }
    assert_eq!(shared.lock().unwrap().writes.len(), 2 + 3);
    wait(11).await;
    assert_eq!(replicas(&shared), [6; 2]);
}

#[tokio::test(start_paused = true)]
async fn without_polling_a_failed_sync_is_repeated() {
    let shared = cluster(0, true);
    let _scaler = start(&shared, DEFAULTS);
    wait(2).await;
    shared.lock().unwrap().failing = "deployments";
    shared.lock().unwrap().put("nodes", "new", node(true));
    wait(3).await;
    shared.lock().unwrap().failing = "";
    wait(10).await;
    assert_eq!(replicas(&shared), [7; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_joins_during_a_write_does_not_wait_for_the_next_poll() {
    let shared = cluster(0, false);
    let _scaler = start(&shared, &format!("{DEFAULTS} --poll-period-seconds=3600"));
    wait(10).await;
    // A sync is three requests in a row, of which the write is the last.
    shared.lock().unwrap().latency = 2000;
    for name in ["first", "second"] {
        shared.lock().unwrap().put("nodes", name, node(true));
        wait(5).await;
    }
    wait(10).await;
    assert_eq!(replicas(&shared), [8; 2]);
}

#[tokio::test(start_paused = true)]
async fn failures_count_by_the_poll_period_and_not_while_good_parameters_are_kept() {
    let shared = cluster(0, true);
    set_params(&mut shared.lock().unwrap(), r#"{"nodesPerReplica": 1}"#);
    let (scaler, last_poll) = start(&shared, "--max-sync-failures=3");
    wait(5).await;
    set_params(&mut shared.lock().unwrap(), "{}");
    wait(100).await;
    assert!(!scaler.is_finished() && last_poll.errors()[0].starts_with("Keeping the last good parameters"));

    shared.lock().unwrap().delete("configmaps", MAP);
    for second in 0..20 {
        shared.lock().unwrap().put("deployments", "one", json!({ "spec": { "replicas": second } }));
        wait(1).await;
    }
    assert!(!scaler.is_finished());
    wait(10).await;
    assert!(scaler.is_finished() && replicas(&shared) == [19, 6]);
}
