//! The examples, and the files that are generated from the code.

use std::path::Path;
use std::time::Duration;

use bellows_simulator::Options;
use bellows_simulator::scenario::schema;

use crate::rig::*;

#[test]
fn every_example_meets_its_expectations() {
    let folders = std::fs::read_dir(examples()).unwrap().map(|entry| entry.unwrap().path());
    let names: Vec<_> =
        folders.filter(|path| path.is_dir()).map(|path| path.file_name().unwrap().display().to_string()).collect();
    assert!(names.len() >= 7);
    for name in names {
        let mut scenario = example(&name);
        // The checker is slow. A shorter run drops the expectations, so there must be none to lose.
        if scenario.duration() > Duration::from_hours(24) {
            let text = std::fs::read_to_string(examples().join(&name).join("scenario.yaml")).unwrap();
            assert!(!text.contains("expect:"), "{name} is too long for its expectations to be checked");
            scenario.set_duration(Duration::from_hours(5));
        }
        assert_eq!(play(&scenario).run.failures(), [""; 0], "{name}");
        assert!(examples().join(&name).join("README.md").is_file(), "{name} has no README");
    }
}

#[test]
fn the_playground_and_its_variant_give_the_published_outcomes() {
    let outcomes =
        |name| play(&example(name)).run.steps.iter().map(|step| (step.nodes(), step.pending)).collect::<Vec<_>>();
    assert_eq!(outcomes("playground"), [(1, 0), (3, 16), (5, 10), (3, 0), (3, 0)]);
    assert_eq!(outcomes("playground-one-zone"), [(1, 0), (3, 16), (4, 13), (1, 0), (3, 0)]);
}

#[test]
fn a_seed_decides_every_byte() {
    let bytes = |seed| {
        let mut scenario = example("daily-cycle");
        scenario.set_duration(Duration::from_hours(3));
        scenario.seed = seed;
        serde_json::to_string(&scenario.play(Options::default()).unwrap()).unwrap()
    };
    assert_eq!(bytes(1), bytes(1));
    assert_ne!(bytes(1), bytes(2));
}

#[test]
fn the_published_schema_is_current() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/scenario.schema.json");
    let published: serde_json::Value = serde_json::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    assert!(published == schema(), "run: bellows simulate --schema > docs/scenario.schema.json");
}
