//! Pending pods, gathered by cause.

use std::collections::BTreeSet;
use std::sync::Arc;

use bellows_core::Time;
use bellows_core::fit::Misfit;
use bellows_core::model::{ObjectId, ObjectKey, Pod};
use bellows_core::report::{Disagreement, GroupRefusal, Hold, PodVerdict, Refusal};
use serde::Serialize;

use super::write_rest;
use crate::Case;
use crate::owner::Owner;
use crate::page::Page;
use crate::remedy::{Remedy, for_pods};
use crate::words::{Worded, code, count, gather, moment, names, some};

#[derive(Serialize)]
pub struct PendingCause {
    /// The verdict's code.
    pub code: String,
    pub text: String,
    pub pods: Vec<ObjectKey>,
    owners: BTreeSet<Owner>,
    refusals: Vec<RefusingGroups>,
    #[serde(skip_serializing_if = "Option::is_none")]
    disagreement: Option<Disagreement>,
    remedies: Vec<Remedy>,
    /// The largest batch of pods that schedule alike, for which remedies are tried.
    #[serde(skip)]
    batch: usize,
}

/// Groups that refuse for the same reason.
#[derive(Serialize)]
pub struct RefusingGroups {
    pub groups: Vec<ObjectId>,
    pub refusal: Worded<Refusal>,
}

/// Groups that suit the pod come first: what holds them back is the nearest cause.
pub fn refusing(refusals: &[GroupRefusal], now: Time) -> Vec<RefusingGroups> {
    let alike = gather(refusals.iter().map(|refusal| (word_refusal(&refusal.refusal, now), refusal)));
    let refusing = |(text, all): (String, Vec<&GroupRefusal>)| RefusingGroups {
        groups: all.iter().map(|refusal| refusal.group.clone()).collect(),
        refusal: Worded { reason: all[0].refusal.clone(), text },
    };
    let mut all: Vec<_> = alike.into_iter().map(refusing).collect();
    all.sort_by_key(|refusing| matches!(refusing.refusal.reason, Refusal::Misfit { .. }));
    all
}

pub fn word_refusal(refusal: &Refusal, now: Time) -> String {
    match refusal {
        Refusal::BackedOff { backoff } => format!("{refusal}; it is tried again {}", moment(backoff.until, now)),
        _ => refusal.to_string(),
    }
}

pub fn word_verdict(verdict: &PodVerdict, case: &Case) -> String {
    match verdict {
        PodVerdict::Fits { node } if case.is_partial() => {
            format!("node {node} seems to have room, which pods that are missing here may fill")
        }
        PodVerdict::Stuck { refusals } if refusals.is_empty() && case.lacks_groups() => {
            "no node has room, and the groups are missing from the dump".into()
        }
        PodVerdict::Young { until } => format!("{verdict}, and ends {}", moment(*until, case.now)),
        PodVerdict::Held { hold: Hold::Unsynced { kind } } => {
            format!("it cannot be judged without the {} objects", kind.name())
        }
        _ => verdict.to_string(),
    }
}

pub fn with_disagreement(text: String, disagreement: Option<&Disagreement>) -> String {
    disagreement.into_iter().fold(text, |text, disagreement| format!("{text}; {disagreement}"))
}

/// Pods that lack the same resources have one cause, whatever each asks for.
fn without_amounts(refusal: &Refusal) -> String {
    match refusal {
        Refusal::Misfit { misfit: Misfit::Short { shortages } } => {
            shortages.iter().map(|short| &*short.resource).collect()
        }
        _ => refusal.to_string(),
    }
}

/// Causes that need a person come first, then those with the most pods.
pub fn causes(case: &Case) -> Vec<PendingCause> {
    let batches = &case.report().pending;
    let key = |verdict: &PodVerdict| match verdict {
        PodVerdict::Stuck { refusals } => refusals.iter().map(|it| without_amounts(&it.refusal) + "\n").collect(),
        PodVerdict::Ordered { .. } | PodVerdict::Awaiting { .. } | PodVerdict::Fits { .. } => code(verdict),
        PodVerdict::Young { .. } | PodVerdict::Nominated { .. } => code(verdict),
        _ => verdict.to_string(),
    };
    let cause = |(_, alike): (_, Vec<usize>)| {
        let verdicts = || alike.iter().map(|&at| &batches[at].verdict);
        let groups = verdicts().filter_map(|verdict| match verdict {
            PodVerdict::Ordered { group } | PodVerdict::Awaiting { group } => Some(group),
            _ => None,
        });
        let largest = alike.iter().copied().rev().max_by_key(|&at| batches[at].pods.len()).unwrap_or(alike[0]);
        let (groups, verdict) = (names(groups.collect::<BTreeSet<_>>()), &batches[largest].verdict);
        let text = match verdict {
            PodVerdict::Ordered { .. } => format!("{groups} should grow now"),
            PodVerdict::Awaiting { .. } => format!("waiting for machines of {groups} to boot"),
            PodVerdict::Fits { .. } if alike.len() > 1 && !case.is_partial() => {
                "there is room on nodes that exist".into()
            }
            PodVerdict::Nominated { .. } if alike.len() > 1 => "nominated to nodes by the scheduler".into(),
            PodVerdict::Stuck { .. } if verdicts().any(|other| other != verdict) => {
                format!("{verdict}; the amounts are those of {}", batches[largest].pods[0].key)
            }
            _ => word_verdict(verdict, case),
        };
        let disagreement = batches[alike[0]].disagreement.clone();
        let text = with_disagreement(text, disagreement.as_ref());
        let pods: Vec<&Arc<Pod>> = alike.iter().flat_map(|&at| &batches[at].pods).collect();
        PendingCause {
            code: code(verdict),
            text,
            pods: pods.iter().map(|pod| pod.key.clone()).collect(),
            owners: pods.iter().map(|pod| Owner::of(pod)).collect(),
            refusals: if let PodVerdict::Stuck { refusals } = verdict {
                refusing(refusals, case.now)
            } else {
                Vec::new()
            },
            disagreement,
            remedies: Vec::new(),
            batch: largest,
        }
    };
    let mut causes: Vec<_> = gather(
        batches.iter().map(|batch| with_disagreement(key(&batch.verdict), batch.disagreement.as_ref())).zip(0..),
    )
    .into_iter()
    .map(cause)
    .collect();
    causes.sort_by_key(|cause| (!cause.is_stuck(), std::cmp::Reverse(cause.pods.len())));
    causes
}

impl PendingCause {
    pub fn is_stuck(&self) -> bool {
        self.code == "stuck" || self.code == "disputed"
    }

    pub fn owner_names(&self) -> String {
        some(self.owners.iter().map(|owner| &owner.key), 1)
    }

    /// The refusal of the group that comes nearest to helping, else the verdict.
    pub fn nearest(&self) -> String {
        self.refusals.first().map_or(self.text.clone(), |first| first.refusal.text.clone())
    }

    pub fn try_remedy(&mut self, case: &Case) {
        let batch = &case.report().pending[self.batch];
        self.remedies = for_pods(case, &batch.pods, &batch.verdict, 1);
    }

    pub fn write(&self, page: &mut Page, most_refusals: usize) {
        let who = match &self.pods[..] {
            [only] => format!("pod {only}"),
            pods => format!("{} of {}", count(pods.len(), "pod"), some(&self.owners, 2)),
        };
        page.say(2, format_args!("{who}: {}", self.text));
        let rows =
            self.refusals.iter().take(most_refusals).map(|row| vec![names(&row.groups), row.refusal.text.clone()]);
        page.table(4, &[], rows);
        write_rest(page, 4, self.refusals.len(), most_refusals);
        self.remedies.iter().for_each(|remedy| remedy.write(page, 4, true));
    }
}
