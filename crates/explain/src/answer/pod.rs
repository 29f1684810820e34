//! Why a pod waits, group by group; or what a running pod means for its node.

use std::sync::Arc;

use bellows_core::fit::{Misfit, SimulatedCluster};
use bellows_core::model::*;
use bellows_core::report::*;
use serde::Serialize;

use super::pending::{with_disagreement, word_refusal, word_verdict};
use super::staying::word_blocker;
use super::{Extent, write_rest, write_stock};
use crate::owner::Owner;
use crate::page::{Page, Tone};
use crate::remedy::{Remedy, for_pods};
use crate::stock::{self, StockDifference};
use crate::words::{Worded, count, gather, list, names, resource, sentence, size, span};
use crate::{Case, journal};

#[derive(Serialize)]
pub struct PodAnswer {
    summary: String,
    #[serde(flatten)]
    key: ObjectKey,
    owner: Owner,
    requests: Resources,
    usage: Option<Resources>,
    selector: Selector,
    /// `None` while it is pending.
    node: Option<Str>,
    /// How it blocks that node's removal.
    blockers: Vec<Worded<Blocker>>,
    /// `None` once it has a node.
    verdict: Option<Worded<PodVerdict>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disagreement: Option<Disagreement>,
    /// Why its new node is not the cheapest that fits.
    #[serde(skip_serializing_if = "Option::is_none")]
    choice: Option<Worded<Choice>>,
    /// Other pods that schedule alike and share the verdict.
    alike: usize,
    groups: Vec<GroupOption>,
    /// Why the nodes that exist do not take it.
    nodes: Vec<NodesByMisfit>,
    remedies: Vec<Remedy>,
    stock: Vec<Worded<StockDifference>>,
}

#[derive(Serialize)]
struct GroupOption {
    group: ObjectId,
    /// `None` if the group can help.
    refusal: Option<Refusal>,
    text: String,
}

#[derive(Serialize)]
struct NodesByMisfit {
    text: String,
    nodes: Vec<Str>,
}

impl PodAnswer {
    pub fn of(case: &Case, pod: &Arc<Pod>) -> PodAnswer {
        let mut answer = PodAnswer {
            summary: String::new(),
            key: pod.key.clone(),
            owner: Owner::of(pod),
            requests: pod.shape.requests.clone(),
            usage: case.dump.context.pod_usage.get(&pod.key.to_string()).cloned(),
            selector: pod.shape.placement.node_selector.clone(),
            node: pod.node().cloned(),
            blockers: Vec::new(),
            verdict: None,
            disagreement: None,
            choice: None,
            alike: 0,
            groups: Vec::new(),
            nodes: Vec::new(),
            remedies: Vec::new(),
            stock: Vec::new(),
        };
        match case.report().pending.iter().find(|batch| batch.pods.iter().any(|other| other.key == pod.key)) {
            Some(batch) => answer.explain_pending(case, pod, batch),
            None => answer.explain_running(case, pod),
        }
        answer
    }

    fn explain_running(&mut self, case: &Case, pod: &Pod) {
        let Some(name) = pod.node() else { return self.summary = format!("Pod {} has no node.", pod.key) };
        let verdict = case.report().node(name).map(|node| &node.verdict);
        let blockers = if let Some(NodeVerdict::Stays { blockers }) = verdict { &blockers[..] } else { &[] };
        let is_its = |blocker: &&Blocker| blocker.pod() == Some(&pod.key);
        self.blockers =
            blockers.iter().filter(is_its).map(|b| Worded { reason: b.clone(), text: word_blocker(b, case) }).collect();
        let bearing = match verdict {
            _ if !self.blockers.is_empty() => ", and keeps that node from being removed",
            _ if matches!(blockers, [Blocker::NotAutoscaled(_), ..]) && !case.lacks_groups() => {
                ", which is in no autoscaled group"
            }
            None => ", which was not found",
            _ if case.is_partial() => "",
            Some(NodeVerdict::Stays { .. }) => ", and could be moved",
            Some(_) => ", which is to be removed",
        };
        self.summary = format!("Pod {} runs on {name}{bearing}.", pod.key);
    }

    fn explain_pending(&mut self, case: &Case, pod: &Arc<Pod>, batch: &PendingPods) {
        let verdict = &batch.verdict;
        let text = with_disagreement(word_verdict(verdict, case), batch.disagreement.as_ref());
        let age = if pod.created.0 > 0 {
            format!("has been pending for {}", span(case.now.since(pod.created)))
        } else {
            "is pending".into()
        };
        self.summary = format!("Pod {} {age}: {text}.", pod.key);
        self.verdict = Some(Worded { reason: verdict.clone(), text });
        self.disagreement = batch.disagreement.clone();
        if let PodVerdict::Ordered { group } | PodVerdict::Awaiting { group } = verdict {
            self.choice = journal::choice_of(case, group);
        }
        let alike: Vec<_> =
            batch.pods.iter().filter(|other| other.shape == pod.shape && self.owner.owns(other)).cloned().collect();
        self.alike = alike.len() - 1;
        self.remedies = for_pods(case, &alike, verdict, 2);
        self.stock = stock::differences(case, [batch].into_iter());
        self.stock.retain(|difference| !matches!(difference.reason, StockDifference::OneGroupAPass { .. }));

        let mut sim = SimulatedCluster::new(case.snapshot(), case.config.pods.priority_cutoff);
        let demand = sim.demand(pod);
        let misfits = sim.nodes().iter().zip(0..).map(|(node_info, id)| {
            (in_general(sim.misfit(demand, id), self.disagreement.is_some()), node_info.node.name.clone())
        });
        self.nodes = gather(misfits).into_iter().map(|(text, nodes)| NodesByMisfit { text, nodes }).collect();
        self.nodes.sort_by_key(|row| std::cmp::Reverse(row.nodes.len()));

        let refused = |group: &ObjectId, refusal: Refusal| GroupOption {
            group: group.clone(),
            text: word_refusal(&refusal, case.now),
            refusal: Some(refusal),
        };
        if let PodVerdict::Stuck { refusals } = verdict {
            self.groups = refusals.iter().map(|found| refused(&found.group, found.refusal.clone())).collect();
        } else if !matches!(
            verdict,
            PodVerdict::Unreadable { .. }
                | PodVerdict::Daemon
                | PodVerdict::Terminating
                | PodVerdict::Disputed { tried: Some(_) }
        ) {
            // The plan omits the groups that it did not need, so the pod is tried on each group's node template.
            for group in case.autoscaled_or_offered() {
                let checkpoint = sim.checkpoint();
                let misfit = group
                    .template
                    .as_ref()
                    .map(|template| sim.add(template))
                    .and_then(|node_id| sim.misfit(demand, node_id));
                sim.roll_back(checkpoint);
                let can = |text: &str| GroupOption { group: group.id.clone(), refusal: None, text: text.into() };
                self.groups.push(
                    match (verdict, misfit.map(|misfit| Refusal::Misfit { misfit }).or_else(|| obstacle(group))) {
                        (PodVerdict::Ordered { group: chosen }, _) if *chosen == group.id => {
                            can("chosen: it should grow now")
                        }
                        (PodVerdict::Awaiting { group: chosen }, _) if *chosen == group.id => {
                            can("chosen: a machine is booting")
                        }
                        (_, Some(refusal)) => refused(&group.id, refusal),
                        (_, None) => can("a new node would suit the pod"),
                    },
                );
            }
        }
        self.groups
            .sort_by_key(|option| (option.refusal.is_some(), matches!(option.refusal, Some(Refusal::Misfit { .. }))));
    }

    pub fn write(&self, page: &mut Page, extent: Extent) {
        page.toned(0, Tone::Strong, &self.summary);
        let mut facts = format!("It requests {}", size(&self.requests));
        facts.extend(self.usage.iter().map(|usage| format!(", and uses {}", size(usage))));
        facts.extend((!self.selector.0.is_empty()).then(|| format!(", on a node labelled {}", list(&self.selector.0))));
        facts.extend(
            (self.alike > 0)
                .then(|| format!(". The same goes for {} of {}", count(self.alike, "more pod"), self.owner)),
        );
        page.say(0, sentence(facts));
        self.choice.iter().for_each(|choice| page.say(0, format_args!("The type {}.", choice.text)));
        self.blockers.iter().for_each(|blocker| page.marked(2, Tone::Faint, "-", &blocker.text));
        if !self.groups.is_empty() {
            page.heading("New nodes");
            let (rows, most) =
                (gather(self.groups.iter().map(|option| (&option.text, &option.group))), extent.most(10));
            let who = |groups: &[&ObjectId]| match extent {
                Extent::Screen => vec![names(groups.iter().copied())],
                Extent::Everything => groups.iter().map(|id| id.key.name.to_string()).collect(),
            };
            let lines = rows
                .iter()
                .take(most)
                .flat_map(|(text, groups)| who(groups).into_iter().map(|who| vec![who, text.to_string()]));
            page.table(2, &[], lines);
            write_rest(page, 2, rows.len(), most);
        }
        if !self.nodes.is_empty() {
            page.heading("Nodes that exist");
            page.table(
                2,
                &[],
                self.nodes.iter().take(extent.most(6)).map(|row| vec![row.nodes.len().to_string(), row.text.clone()]),
            );
            write_rest(page, 2, self.nodes.len(), extent.most(6));
        }
        for (at, remedy) in self.remedies.iter().enumerate() {
            page.gap();
            remedy.write(page, 0, at == 0);
        }
        write_stock(page, &self.stock, extent.most(3));
        if let Some(node) = &self.node {
            page.gap();
            page.further(0, "About its node:", &["node", node]);
        }
    }
}

fn obstacle(group: &GroupReport) -> Option<Refusal> {
    match (&group.scaling, &group.backoff) {
        _ if group.derived.as_ref().is_some_and(|found| found.state == DerivedState::Retired) => Some(Refusal::Retired),
        _ if group.template.is_none() => Some(Refusal::NoTemplate),
        (_, Some(backoff)) => Some(Refusal::BackedOff { backoff: backoff.clone() }),
        _ if !group.healthy => Some(Refusal::Unhealthy { unready: group.counts.unready }),
        (Scaling::Auto(bounds), _) if group.replicas >= bounds.max => Some(Refusal::AtMaximum { max: bounds.max }),
        _ => None,
    }
}

fn in_general(misfit: Option<Misfit>, is_disputed: bool) -> String {
    match misfit {
        None if is_disputed => "there seems to be room, but the scheduler refuses the pod".into(),
        None => "there is room, unless other pending pods take it".into(),
        Some(Misfit::Short { shortages }) => {
            format!(
                "not enough {} is free",
                list(shortages.iter().map(|short| if &*short.resource == PODS {
                    "room for pods"
                } else {
                    resource(&short.resource)
                }))
            )
        }
        Some(misfit) => misfit.to_string(),
    }
}
