//! How much of the status ConfigMap a week of a cluster of about 200 nodes takes.

use std::time::Duration;

use bellows_ingest::history::{Archive, MOST_BYTES};
use bellows_simulator::Scenario;
use bellows_testkit::day::{self, Service};
use bellows_testkit::machine_types::{MachineType, Prices};
use serde_json::{Value, json};

const WEEK: Duration = Duration::from_hours(7 * 24);

fn main() {
    let services = Service::seeded(101, 280, 40);
    let groups = day::cluster(&MachineType::all(Prices::List), &["a", "b", "c"], json!({}));
    let manifests = groups.into_iter().chain(services.iter().map(|service| service.deployment(0)));
    let load = Value::from_iter(services.iter().map(|service| service.load(24 * 3600, 300)));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("cluster.json"), Value::from_iter(manifests).to_string()).unwrap();
    let file = json!({ "version": 1, "duration": "7d", "load": load });
    std::fs::write(folder.path().join("scenario.yaml"), file.to_string()).unwrap();

    let (mut archive, mut nodes, mut entries) = (Archive::default(), Vec::new(), 0);
    let shown = Scenario::read(folder.path()).unwrap().show(Duration::from_hours(1), &mut |frame| {
        let journal = frame.memory.journal.entries();
        archive.append(
            journal.skip(std::mem::replace(&mut entries, frame.memory.journal.entries().len())).cloned(),
            frame.now,
        );
        nodes.push(frame.snapshot.nodes().count());
        (frame.elapsed < WEEK).then(|| frame.elapsed + Duration::from_hours(1))
    });
    shown.unwrap();
    println!(
        "{} nodes on average and {} at most; {} of {entries} entries in {} of {} KiB",
        nodes.iter().sum::<usize>() / nodes.len(),
        nodes.iter().max().unwrap(),
        archive.entries().0.len(),
        archive.bytes() >> 10,
        MOST_BYTES >> 10,
    );
}
