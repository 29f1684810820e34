//! The autoscaler's CPU time while thousands of pods wait for machines to boot.

use std::time::Duration;

use bellows_testkit::machine_types::Size;
use bellows_testkit::rush::{PODS, Task};
use futures::{StreamExt, stream};
use tokio::time::sleep;

use crate::harness::*;
use crate::{host_load, play, start};

const GROUPS: usize = 20;
const MACHINES_ORDERED: usize = 1000;
/// Three fill a node.
const SIZE: Size = Size { milli_cpu: 1000, mebibytes: 1024 };
/// As long as a boot takes.
const MINUTES: u32 = 3;
const MOST_PERCENT: f64 = 0.5;

/// Returns whether each minute since the last machine was made stays under the target.
pub async fn measure(program: &str) -> bool {
    let groups = (0..GROUPS).map(|index| group(&format!("g{index}"), (0, 1000), 0));
    // In a cluster without any node, the scheduler tries every pod again without a pause.
    let tainted =
        machine_set("other", 1, json!({})).spec(json!({ "taints": [{ "key": "other", "effect": "NoSchedule" }] }));
    let (cluster, mut autoscaler) = start(program, groups.chain([tainted]).collect()).await;
    let task = Task { at: Duration::ZERO, size: SIZE, run_time: Duration::from_hours(1) };
    stream::iter(0..PODS).for_each_concurrent(8, |number| play::create_pod(&cluster, number, task)).await;
    let has_instances = async || phases(&cluster, MACHINES, "set!=other").await == ["Provisioned"; MACHINES_ORDERED];
    until(Duration::from_secs(2), has_instances).await;

    println!("Until the last machine was made: {:.1?} of CPU time", autoscaler.cpu_time());
    let mut is_met = true;
    for minute in 1..=MINUTES {
        let before = autoscaler.cpu_time();
        sleep(Duration::from_mins(1)).await;
        let percent = 100.0 * (autoscaler.cpu_time() - before).div_duration_f64(Duration::from_mins(1));
        assert!(autoscaler.is_running());
        println!("Minute {minute}: {percent:.2}% of a core; host load {:.1}", host_load());
        is_met &= percent < MOST_PERCENT;
    }
    assert_eq!(cluster.sizes().await.iter().sum::<usize>(), MACHINES_ORDERED + 1, "the order was changed");
    is_met
}
