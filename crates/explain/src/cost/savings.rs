//! Tries each candidate on a copy of the cluster, and keeps those that lower the bill and leave no pod without a node.

use std::borrow::Cow;
use std::cmp::Reverse;

use bellows_core::report::{NodeReport, NodeVerdict, PodVerdict};
use bellows_core::{Config, Plan, Snapshot, plan};
use bellows_ingest::dump::Dump;
use bellows_simulator::scenario::Cluster;
use bellows_simulator::{Options, Scenario};
use serde::Serialize;

use super::Money;
use super::candidates::{self, Candidate};
use crate::Case;
use crate::remedy::{Change, Script, extend, script};
use crate::words::{Worded, count, sentence};

/// A larger cluster would take more than some seconds to play.
const MOST_NODES_TO_PLAY: usize = 60;
const MOST_PODS_TO_PLAY: usize = 5000;
const PLAYED_TIME: std::time::Duration = std::time::Duration::from_hours(24);
/// The least share of the bill that is worth a change.
const WORTHWHILE: f64 = 0.002;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Method {
    /// A day in the simulator, at today's load.
    Simulated,
    /// One pass of the planner, which finds only the first step of a change that takes several.
    FirstPass,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Savings {
    pub method: Method,
    /// How they were tried, or why none was.
    pub text: String,
    /// What the autoscaler is about to save with no change. No other figure includes it.
    pub under_way: Money,
    /// Largest first. They overlap, so they cannot be added.
    pub each: Vec<Saving>,
    /// What all of them save when they are tried at once.
    pub together: Option<Money>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Saving {
    pub code: &'static str,
    pub saves: Money,
    pub is_estimate: bool,
    pub text: String,
    pub effect: String,
    changes: Vec<Worded<Change>>,
    pub commands: Vec<String>,
    pub notes: Vec<String>,
}

/// The cluster after a change. Its cost is comparable only with one by the same method.
#[derive(Clone, Copy)]
struct Outcome {
    per_hour: f64,
    is_estimate: bool,
    nodes: usize,
    evictions: u64,
    pending: usize,
}

struct Trials<'a> {
    case: &'a Case,
    method: Method,
    done: Vec<(Vec<Change>, Result<Outcome, String>)>,
}

impl Trials<'_> {
    fn outcome(&mut self, changes: &[Change]) -> Result<Outcome, String> {
        if let Some((_, known)) = self.done.iter().find(|(tried, _)| tried == changes) {
            return known.clone();
        }
        let case = self.case;
        let (mut snapshot, mut config) = (Cow::Borrowed(case.snapshot()), case.config.clone());
        changes.iter().for_each(|change| change.apply(&mut snapshot, &mut config));
        // These only delay a saving.
        (config.policy.pause, config.policy.disruption.windows) = (false, Vec::new());
        let outcome = match self.method {
            Method::Simulated => simulated(case, snapshot.into_owned(), config),
            Method::FirstPass if changes.is_empty() && config == case.config => {
                Ok(planned(&case.plan, &snapshot, &config))
            }
            Method::FirstPass => {
                let (plan, _) = plan(&snapshot, &config, case.trial_memory.clone(), case.now);
                Ok(planned(&plan, &snapshot, &config))
            }
        };
        self.done.push((changes.to_vec(), outcome.clone()));
        outcome
    }

    fn saving(&mut self, candidate: &Candidate, before: Outcome) -> Option<Saving> {
        let Candidate { code, changes, prepared_by, text, caution } = candidate;
        let (prepared, after) = (self.outcome(&changes[..*prepared_by]).ok()?, self.outcome(changes).ok()?);
        let least = self.case.report().cluster.cost * WORTHWHILE;
        if after.pending > before.pending || after.per_hour + least > prepared.per_hour.min(before.per_hour) {
            return None;
        }
        let Script { commands, mut notes } = script(self.case, changes);
        notes.extend(caution.map(String::from));
        let evictions = count(after.evictions.saturating_sub(before.evictions) as usize, "eviction");
        Some(Saving {
            code,
            saves: Money::hourly(before.per_hour - after.per_hour),
            is_estimate: before.is_estimate || after.is_estimate,
            text: sentence(text),
            effect: format!("{} instead of {}, after {evictions}.", count(after.nodes, "node"), before.nodes),
            changes: changes.iter().cloned().map(Worded::from).collect(),
            commands,
            notes,
        })
    }
}

fn simulated(case: &Case, snapshot: Snapshot, config: Config) -> Result<Outcome, String> {
    let dump = Dump { snapshot, context: case.dump.context.clone(), time: Some(case.now), ..Dump::default() };
    let mut scenario = Scenario::of_cluster(String::new(), Cluster::from(dump).configured(config));
    scenario.set_duration(PLAYED_TIME);
    let run = scenario.play(Options::default()).map_err(|error| format!("{error:#}"))?;
    let end = run.samples.last().ok_or("the run has no samples")?;
    let others = case.report().nodes.iter().filter(|node| !is_autoscaled(case, node));
    let (other_nodes, other_cost) = others.fold((0, 0.0), |(nodes, cost), node| (nodes + 1, cost + node.price));
    Ok(Outcome {
        per_hour: end.cost_per_hour + other_cost,
        is_estimate: run.summary.cost_is_estimate,
        nodes: end.groups.values().sum::<u32>() as usize + other_nodes,
        evictions: run.summary.evictions,
        pending: end.pending as usize,
    })
}

fn is_autoscaled(case: &Case, node: &NodeReport) -> bool {
    let group = node.group.as_ref().and_then(|id| case.report().group(id));
    group.is_some_and(|group| matches!(group.scaling, bellows_core::model::Scaling::Auto(_)))
}

fn planned(Plan { report, .. }: &Plan, snapshot: &Snapshot, config: &Config) -> Outcome {
    let (staying, going): (Vec<_>, Vec<_>) =
        report.nodes.iter().partition(|node| matches!(node.verdict, NodeVerdict::Stays { .. }));
    let replacements =
        report.savings.iter().filter(|_| config.policy.consolidation.enabled).flat_map(|found| &found.buy);
    let added: Vec<_> = replacements.filter_map(|id| report.group(id)?.template.as_ref()).collect();
    let pods = going.iter().flat_map(|node| &snapshot.load(&node.name).pods);
    let stuck = report.pending.iter().filter(|batch| matches!(batch.verdict, PodVerdict::Stuck { .. }));
    Outcome {
        per_hour: staying.iter().map(|node| node.price).chain(added.iter().map(|template| template.price)).sum(),
        is_estimate: going.iter().any(|node| node.is_estimate) || added.iter().any(|template| template.is_estimate),
        nodes: staying.len() + added.len(),
        evictions: pods.filter(|pod| pod.attributes.role == Default::default()).count() as u64,
        pending: stuck.map(|batch| batch.pods.len()).sum(),
    }
}

impl Savings {
    pub(super) fn of(case: &Case, thorough: bool) -> Savings {
        let is_small =
            case.report().nodes.len() <= MOST_NODES_TO_PLAY && case.snapshot().pods().count() <= MOST_PODS_TO_PLAY;
        let method = if thorough || is_small { Method::Simulated } else { Method::FirstPass };
        let none = |why: &str| Savings {
            method,
            text: format!("None can be tried: {why}."),
            under_way: Money::default(),
            each: Vec::new(),
            together: None,
        };
        if case.is_partial() {
            return none("objects are missing, so no node is known to be removable");
        } else if case.autoscaled().next().is_none() {
            return none("no group is autoscaled");
        }
        let mut trials = Trials { case, method, done: Vec::new() };
        let before = match trials.outcome(&[]) {
            Ok(before) => before,
            Err(why) => return none(&why),
        };
        let (mut each, mut all) = (Vec::new(), Vec::new());
        for candidate in candidates::find(case) {
            if let Some(saving) = trials.saving(&candidate, before) {
                each.push(saving);
                extend(&mut all, candidate.changes);
            }
        }
        each.sort_by_key(|saving| Reverse(saving.saves));
        let together = (each.len() > 1)
            .then(|| trials.outcome(&all).ok())
            .flatten()
            .filter(|after| after.pending <= before.pending);
        let text = match (method, each.is_empty()) {
            (Method::Simulated, false) => "Each was played for a day in the simulator, at today's load.",
            (Method::FirstPass, false) => {
                "Each is what the planner's first pass would save; --thorough plays them to their end."
            }
            (Method::Simulated, true) => "No change that was tried lowers the bill at today's load.",
            (Method::FirstPass, true) => {
                "No change lowers the bill in the planner's first pass; --thorough plays them to their end."
            }
        };
        Savings {
            method,
            text: text.into(),
            under_way: Money::hourly((case.report().cluster.cost - before.per_hour).max(0.0)),
            each,
            together: together.map(|after| Money::hourly((before.per_hour - after.per_hour).max(0.0))),
        }
    }

    /// What there is to say beside the list, as sentences.
    pub fn remarks(&self) -> Vec<String> {
        let about = bellows_core::price::estimated(self.each.iter().any(|saving| saving.is_estimate));
        let together = self.together.map(|saves| format!("They overlap: all at once save {about}{saves}."));
        let under_way = (!self.under_way.is_zero()).then(|| {
            format!("With no change, the autoscaler is about to save {}, which is not counted here.", self.under_way)
        });
        together.into_iter().chain(under_way).chain([self.text.clone()]).collect()
    }
}
