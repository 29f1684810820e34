//! A pass is left out only if it would decide nothing.

use std::time::Duration;

use bellows_core::model::*;
use bellows_core::{Config, Memory, Snapshot, Time, plan};
use bellows_testkit::Rng;
use bellows_testkit::model::*;

const NODES: u32 = 4;
const LATER: Time = Time(NOW.0 + 10_000);

/// Each node has three pods of a quarter of its CPU.
fn busy() -> Snapshot {
    let mut cluster = Snapshot::default();
    cluster.add_running(group("g", 0, 10), NODES);
    (0..3 * NODES).for_each(|index| cluster.add_pod(quarter(index)));
    cluster
}

fn quarter(index: u32) -> Pod {
    pod(&format!("web-{index}"), 1000).on(&format!("g-{}", index % NODES))
}

fn delete(cluster: &mut Snapshot, index: u32) {
    cluster.remove(&ObjectId::new(Kind::Pod, quarter(index).key));
}

fn is_left_out(config: &Config, change: impl FnOnce(&mut Snapshot)) -> bool {
    let mut cluster = busy();
    let (mut last, mut memory) = plan(&cluster, config, Memory::default(), NOW);
    change(&mut cluster);
    last.renew(&cluster, config, &mut memory, LATER)
}

#[test]
fn only_pods_that_leave_their_nodes_over_the_threshold_need_no_pass() {
    let config = Config::default();
    assert!(is_left_out(&config, |cluster| cluster.add_pod(quarter(12))));
    assert!(!is_left_out(&config, |cluster| delete(cluster, 0)));
    assert!(!is_left_out(&config, |cluster| cluster.add_pod(pod("new-0", 100))));
    assert!(!is_left_out(&config, |cluster| cluster.add_group(group("g", 5, 10))));
    assert!(!is_left_out(&config, |cluster| _ = cluster.set_synced(Kind::Pod, false)));
    let unreadable = Object::Unreadable("bad".into());
    assert!(!is_left_out(&config, |cluster| _ = cluster.put(ObjectId::new(Kind::Pod, quarter(0).key), unreadable)));

    let mut consolidating = Config::default();
    consolidating.policy.consolidation.enabled = true;
    assert!(!is_left_out(&consolidating, |_| {}));
}

#[test]
fn leaving_passes_out_changes_no_action() {
    let (config, mut left_out, mut actions) = (Config::default(), 0, 0);
    for seed in 0..40 {
        let (mut rng, mut cluster, mut now) = (Rng::new(seed), busy(), NOW);
        let (mut last, mut memory) = plan(&cluster, &config, Memory::default(), now);
        let mut thorough = memory.clone();
        for _ in 0..30 {
            now = now + Duration::from_secs(20);
            let index = rng.below(5 * NODES as usize) as u32;
            match rng.below(8) {
                0 => delete(&mut cluster, index),
                // It stops counting once it is stuck, which no change to the cluster shows.
                1 => cluster.add_pod(Pod { deletion: Some(now), ..quarter(index) }),
                2 | 3 => cluster.add_pod(quarter(index)),
                _ => {}
            }
            let expected;
            (expected, thorough) = plan(&cluster, &config, thorough, now);
            if last.renew(&cluster, &config, &mut memory, now) {
                left_out += 1;
            } else {
                (last, memory) = plan(&cluster, &config, memory, now);
            }
            assert_eq!(last.actions, expected.actions, "seed {seed}");
            actions += expected.actions.len();
        }
    }
    assert!(left_out > 200 && actions > 40, "{left_out} left out, {actions} actions");
}
