//! Scenarios.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bellows_simulator::scenario::Period;
use bellows_simulator::{Options, Scenario};
use serde_json::{Value, json};

use super::{Edit, Played, play};

pub fn seconds(time: &str) -> f64 {
    time.parse::<Period>().unwrap().0.as_secs_f64()
}

#[derive(Clone)]
pub struct Case {
    scenario: Value,
    files: BTreeMap<String, String>,
}

pub fn case(manifests: impl IntoIterator<Item = Value>) -> Case {
    let scenario = json!({ "version": 1, "start": ["start.json"], "bootTime": "3m", "bootJitter": "0s", "platformDaemonSets": false, "steps": [] });
    Case { scenario, files: BTreeMap::new() }.file("start.json", &Value::from_iter(manifests).to_string())
}

impl Case {
    pub fn file(mut self, name: &str, text: &str) -> Case {
        self.files.insert(name.into(), text.into());
        self
    }

    /// Patches scenario.yaml.
    pub fn with(self, patch: Value) -> Case {
        Case { scenario: self.scenario.patched(patch), ..self }
    }

    pub fn flags(self, flags: &str) -> Case {
        self.with(json!({ "flags": flags.split_whitespace().collect::<Vec<_>>() }))
    }

    pub fn at(mut self, time: &str, step: Value) -> Case {
        self.scenario["steps"].as_array_mut().unwrap().push(step.patched(json!({ "at": time })));
        self
    }

    pub fn apply_at(self, time: &str, manifests: impl IntoIterator<Item = Value>) -> Case {
        let name = format!("step-{}.json", self.files.len());
        self.file(&name, &Value::from_iter(manifests).to_string()).at(time, json!({ "apply": name }))
    }

    pub fn read(&self, duration: &str) -> anyhow::Result<Scenario> {
        let folder = tempfile::tempdir()?;
        let scenario = self.scenario.clone().patched(json!({ "duration": duration }));
        std::fs::write(folder.path().join("scenario.yaml"), format!("{scenario:#}"))?;
        self.files.iter().try_for_each(|(name, text)| std::fs::write(folder.path().join(name), text))?;
        Scenario::read(folder.path()).map(|mut scenario| {
            scenario.name = "case".into();
            scenario
        })
    }

    pub fn play(&self, duration: &str) -> Played {
        play(&self.read(duration).unwrap())
    }

    /// The message with which reading or playing fails.
    pub fn error(&self) -> String {
        format!("{:#}", self.read("1h").and_then(|scenario| scenario.play(Options::default())).expect_err("an error"))
    }
}

pub fn examples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples")
}

pub fn example(name: &str) -> Scenario {
    Scenario::read(&examples().join(name)).unwrap()
}
