//! A month in which 1,000 nodes that were born together expire. A number among the arguments sets how many.

use bellows_simulator::{Options, Pass, Scenario};
use bellows_testkit::expiry::{ExpiryBudgets, expiring_fleet};
use bellows_testkit::usage::cpu_seconds;
use serde_json::{Value, json};

fn main() {
    let nodes = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1000);
    let folder = tempfile::tempdir().unwrap();
    let scenario = json!({ "version": 1, "duration": "31d", "platformDaemonSets": false });
    std::fs::write(folder.path().join("cluster.json"), Value::from(expiring_fleet(nodes)).to_string()).unwrap();
    std::fs::write(folder.path().join("scenario.yaml"), scenario.to_string()).unwrap();

    let (mut budgets, mut oldest) = (ExpiryBudgets::default(), 0.0_f64);
    let mut watch = |Pass { snapshot, plan, now, .. }: Pass<'_>| {
        budgets.check(snapshot, &plan.actions, now);
        let born = snapshot.machines().map(|machine| machine.created).min().unwrap_or(now);
        oldest = oldest.max(now.since(born).as_secs_f64() / 86_400.0);
    };
    let options = Options { moments: false, watch: Some(&mut watch) };
    let summary = Scenario::read(folder.path()).unwrap().play(options).unwrap().summary;
    println!(
        "{} of {nodes} nodes expired, the last at an age of {oldest:.1} days; {} evictions, longest wait {} s; \
         budgets passed: {:?}; {} passes in {:.0} s of CPU",
        summary.expired_nodes,
        summary.evictions,
        summary.wait.worst,
        budgets.passed,
        summary.passes,
        cpu_seconds(),
    );
}
