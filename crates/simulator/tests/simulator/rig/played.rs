//! What happened in a run.

use std::collections::BTreeMap;

use bellows_core::model::Node;
use bellows_core::report::{GroupReport, NodeReport, NodeVerdict, PodVerdict, Refusal, Report};
use bellows_core::{Action, Plan, check};
use bellows_simulator::{Options, Pass, Run, Scenario};

use super::seconds;

pub struct Seen {
    pub at: f64,
    pub plan: Plan,
    pub nodes: Vec<Node>,
    /// The node of each pod that has one, by name.
    pub pods: BTreeMap<String, String>,
    pub ready_pods: usize,
}

pub struct Played {
    pub run: Run,
    pub passes: Vec<Seen>,
}

pub fn play(scenario: &Scenario) -> Played {
    let mut passes = Vec::new();
    let mut watch = |Pass { snapshot, config, plan, now, elapsed }: Pass<'_>| {
        let violations = check(snapshot, config, plan, now);
        assert!(violations.is_empty(), "at {elapsed:?}: {violations:#?}");
        let pods = snapshot.pods().filter_map(|pod| Some((pod.key.name.to_string(), pod.node()?.to_string())));
        passes.push(Seen {
            at: elapsed.as_secs_f64(),
            plan: plan.clone(),
            nodes: snapshot.nodes().cloned().collect(),
            pods: pods.collect(),
            ready_pods: snapshot.pods().filter(|pod| pod.is_ready()).count(),
        });
    };
    let run = scenario.play(Options { moments: false, watch: Some(&mut watch) }).unwrap();
    // Shown when the test fails.
    println!("{run}");
    Played { run, passes }
}

impl Played {
    pub fn actions(&self) -> impl Iterator<Item = (f64, &Action)> {
        self.passes.iter().flat_map(|seen| seen.plan.actions.iter().map(|action| (seen.at, action)))
    }

    /// When the autoscaler asked for which size of a group.
    pub fn resizes(&self, group: &str) -> Vec<(f64, u32)> {
        let size = |action: &Action| match action {
            Action::Grow { resize, .. } | Action::Shrink { resize, .. } => {
                (&*resize.group.key.name == group).then_some(resize.to)
            }
            _ => None,
        };
        self.actions().filter_map(|(at, action)| Some((at, size(action)?))).collect()
    }

    pub fn sizes(&self, group: &str) -> Vec<u32> {
        self.resizes(group).into_iter().map(|(_, size)| size).collect()
    }

    /// When a group was first asked to have this size.
    pub fn resized_at(&self, group: &str, size: u32) -> f64 {
        self.resizes(group)
            .into_iter()
            .find(|(_, to)| *to == size)
            .unwrap_or_else(|| panic!("{group} never went to {size}"))
            .0
    }

    /// The last pass up to a time.
    pub fn seen(&self, time: &str) -> &Seen {
        self.passes.iter().rfind(|seen| seen.at <= seconds(time)).expect("a pass")
    }

    pub fn last(&self) -> &Seen {
        self.passes.last().expect("a pass")
    }

    /// The nodes of each autoscaled group at the end, in order of name.
    pub fn final_sizes(&self) -> Vec<u32> {
        self.run.steps.last().unwrap().groups.values().copied().collect()
    }

    pub fn pending(&self) -> u32 {
        self.run.steps.last().unwrap().pending
    }
}

impl Seen {
    pub fn report(&self) -> &Report {
        &self.plan.report
    }

    pub fn group(&self, name: &str) -> &GroupReport {
        self.report().groups.iter().find(|group| &*group.id.key.name == name).expect("the group")
    }

    pub fn node(&self, name: &str) -> Option<&NodeReport> {
        self.report().nodes.iter().find(|node| &*node.name == name)
    }

    /// The nodes of a workload's pods, in order of pod name.
    pub fn nodes_of(&self, workload: &str) -> Vec<&str> {
        let is_its = |pod: &str| pod == workload || pod.rsplit_once('-').is_some_and(|(stem, _)| stem == workload);
        self.pods.iter().filter(|(pod, _)| is_its(pod)).map(|(_, node)| &**node).collect()
    }

    pub fn why_it_stays(&self, node: &str) -> String {
        match &self.node(node).expect("the node").verdict {
            NodeVerdict::Stays { blockers } => blockers[0].to_string(),
            other => panic!("{node} does not stay: {other:?}"),
        }
    }

    pub fn verdict(&self, workload: &str) -> &PodVerdict {
        let mut batches = self.report().pending.iter();
        &batches
            .rfind(|batch| batch.pods.iter().any(|pod| pod.key.name.starts_with(workload)))
            .expect("a pending pod")
            .verdict
    }

    pub fn refusal(&self, workload: &str, group: &str) -> &Refusal {
        let PodVerdict::Stuck { refusals } = self.verdict(workload) else {
            panic!("not stuck: {:?}", self.verdict(workload))
        };
        &refusals.iter().find(|refusal| &*refusal.group.key.name == group).expect("the group").refusal
    }
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}
