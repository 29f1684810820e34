//! What `bellows top` shows of a cluster, in the words of `explain` and `history`.

use bellows_core::Time;
use bellows_core::memory::journal::{Decision, Entry};
use bellows_core::model::{Machine, Role, Scaling, Str, keys};
use bellows_core::report::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::answer::{overview, pending, staying};
use crate::history::Subject;
use crate::history::wording::headline;
use crate::remedy::orders;
pub use crate::words::{clock, date, span};
use crate::words::{count, list};
use crate::{Case, Extent, Question, Style, Tone, journal};

pub struct Top {
    pub source: String,
    pub now: Time,
    pub totals: String,
    pub limits: String,
    /// What is missing, or holds everything back.
    pub warnings: Vec<String>,
    /// False where timers are counted from now, for lack of saved ones.
    pub has_timers: bool,
    pub groups: Vec<GroupRow>,
    pub nodes: Vec<NodeRow>,
    pub pending: Vec<PendingRow>,
    /// Newest first.
    pub decisions: Vec<DecisionRow>,
}

/// What explains a row.
#[derive(Clone, Debug)]
pub enum Link {
    Now(Question),
    Past(Subject),
}

pub struct GroupRow {
    pub name: Str,
    pub replicas: u32,
    pub range: String,
    pub zone: Str,
    pub instance_type: Str,
    /// Of all its nodes.
    pub price: f64,
    pub state: String,
    pub link: Link,
}

pub struct NodeRow {
    /// Of its machine, while it has no node.
    pub name: Str,
    pub group: Str,
    /// Requests as a share of allocatable.
    pub cpu: f64,
    pub memory: f64,
    pub pods: usize,
    pub instance_type: Str,
    pub is_spot: bool,
    pub price: f64,
    pub created: Time,
    pub phase: Phase,
    pub state: String,
    pub link: Link,
}

/// In the order in which they deserve a look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    Failing,
    Leaving,
    Booting,
    /// With the time at which its removal can begin, if that is known.
    Unneeded(Option<Time>),
    Blocked,
    InUse,
    NotAutoscaled,
}

pub struct PendingRow {
    pub pods: usize,
    pub who: String,
    pub cause: String,
    pub is_stuck: bool,
    pub link: Link,
}

pub struct DecisionRow {
    pub at: Time,
    pub text: String,
    pub link: Link,
}

impl Phase {
    pub fn tone(self) -> Tone {
        match self {
            Phase::Failing => Tone::Bad,
            Phase::Leaving | Phase::Unneeded(_) => Tone::Command,
            Phase::Booting => Tone::Good,
            Phase::Blocked => Tone::Wary,
            Phase::InUse => Tone::Plain,
            Phase::NotAutoscaled => Tone::Faint,
        }
    }
}

impl Case {
    pub fn top(&self) -> Top {
        let (report, snapshot) = (self.report(), self.snapshot());
        let mut nodes: Vec<_> = report.nodes.iter().map(|node| node_row(self, node)).collect();
        let with_node: FxHashSet<_> = snapshot.nodes().filter_map(|node| node.machine.as_ref()).collect();
        let is_booting = |it: &&Machine| {
            it.node.is_none() && !it.deleting && !with_node.contains(&it.id.key) && !snapshot.is_mirror_copy(&it.id)
        };
        nodes.extend(snapshot.machines().filter(is_booting).filter_map(|machine| machine_row(self, machine)));

        let (booting, waiting) = (nodes.len() - report.nodes.len(), snapshot.unbound_pods().count());
        let ClusterReport { cost, estimated_cost, hold, limits, .. } = &report.cluster;
        let totals = format!(
            "{}{}, {}, {waiting} pending. {}{cost:.2} {} an hour",
            count(report.nodes.len(), "node"),
            if booting > 0 { format!(" and {booting} booting") } else { String::new() },
            count(snapshot.pods().count(), "pod"),
            if *estimated_cost > 0.0 { "An estimated " } else { "" },
            self.config.policy.prices.currency(),
        );
        let missing = snapshot.unsynced().map(|kind| kind.name());
        let missing =
            self.is_partial().then(|| format!("{} objects are missing, so no node is called removable", list(missing)));
        let hold = hold.iter().filter(|_| !self.is_partial()).map(Hold::to_string);
        let passed_over = self.passed_over.iter().map(|what| format!("passed over: {what}"));
        Top {
            source: self.source.name.clone(),
            now: self.now,
            totals,
            limits: overview::word_limits(limits),
            warnings: missing.into_iter().chain(self.source.refused.clone()).chain(hold).chain(passed_over).collect(),
            has_timers: self.memory.is_some(),
            groups: group_rows(self),
            nodes,
            pending: pending::causes(self).into_iter().map(pending_row).collect(),
            decisions: decision_rows(self),
        }
    }

    /// The text that `explain` or `history` prints for a row, or why there is none.
    pub fn follow(&self, link: &Link, style: &Style) -> String {
        let text = match link {
            Link::Now(question) => self.in_detail().answer(question, Extent::Screen).map(|answer| answer.text(style)),
            Link::Past(subject) => self.history(subject, None, Extent::Screen).map(|history| history.text(style)),
        };
        text.unwrap_or_else(crate::printable)
    }
}

fn node_row(case: &Case, report: &NodeReport) -> NodeRow {
    let node = case.snapshot().node(&report.name).expect("a report is of the snapshot's nodes");
    let pods =
        case.snapshot().load(&report.name).pods.iter().filter(|pod| pod.attributes.role == Role::Workload).count();
    let (phase, state) = match &report.verdict {
        _ if report.state == NodeState::Deleting => (Phase::Leaving, "being deleted".into()),
        // Under another autoscaler, bellows would take the taint for a leftover.
        _ if case.memory.is_none() && node.taint(keys::DELETION_TAINT).is_some() => {
            (Phase::Leaving, format!("draining, {pods} to go"))
        }
        NodeVerdict::Removing { step: RemovalStep::Undoing } => (Phase::Leaving, "rolling back".into()),
        NodeVerdict::Removing { step: RemovalStep::Shrinking | RemovalStep::Deleting } => {
            (Phase::Leaving, "being deleted".into())
        }
        NodeVerdict::Removing { .. } => (Phase::Leaving, format!("draining, {pods} to go")),
        _ if report.state == NodeState::Starting => (Phase::Booting, "starting".into()),
        NodeVerdict::Unneeded { wait, .. } => match staying::earliest_start(wait, case.report().cluster.cooldown) {
            Some(at) => (Phase::Unneeded(Some(at)), "unneeded".into()),
            None => (Phase::Unneeded(None), format!("unneeded: {wait}")),
        },
        NodeVerdict::Stays { .. } if report.state == NodeState::Unready => (Phase::Failing, "not ready".into()),
        NodeVerdict::Stays { blockers } => match staying::lead(blockers) {
            Blocker::Utilized(_) => (Phase::InUse, "in use".into()),
            Blocker::NotAutoscaled(_) if !case.lacks_groups() => (Phase::NotAutoscaled, "not autoscaled".into()),
            blocker => (Phase::Blocked, format!("stays: {}", staying::in_general(blocker, case))),
        },
    };
    NodeRow {
        name: report.name.clone(),
        group: report.group.as_ref().map(|id| id.key.name.clone()).unwrap_or_default(),
        cpu: report.utilization.cpu,
        memory: report.utilization.memory,
        pods,
        instance_type: node.label(keys::INSTANCE_TYPE).cloned().unwrap_or_default(),
        is_spot: node.is_spot(),
        price: report.price,
        created: node.created,
        phase,
        state,
        link: Link::Now(Question::Node(report.name.to_string())),
    }
}

fn machine_row(case: &Case, machine: &Machine) -> Option<NodeRow> {
    let group = case.snapshot().group_of(machine)?;
    let template = case.report().group(&group.id).and_then(|report| report.template.as_deref());
    let (phase, state) = match &machine.problem {
        Some(problem) => (Phase::Failing, format!("no node: {}", problem.message)),
        None => (Phase::Booting, "booting".into()),
    };
    Some(NodeRow {
        name: machine.id.key.name.clone(),
        group: group.id.key.name.clone(),
        cpu: 0.0,
        memory: 0.0,
        pods: 0,
        instance_type: machine
            .declared
            .instance_type
            .clone()
            .or(group.declared.instance_type.clone())
            .unwrap_or_default(),
        is_spot: template.is_some_and(|template| template.node.is_spot()),
        price: template.map_or(0.0, |template| template.price),
        created: machine.created,
        phase,
        state,
        link: Link::Now(Question::Group(group.id.to_string())),
    })
}

fn group_rows(case: &Case) -> Vec<GroupRow> {
    let (orders, mut prices) = (orders(&case.plan), FxHashMap::default());
    for node in &case.report().nodes {
        *prices.entry(node.group.as_ref()).or_insert(0.0) += node.price;
    }
    let row = |group: &GroupReport| {
        let Scaling::Auto(bounds) = group.scaling else { return None };
        let declared = &case.snapshot().group(&group.id)?.declared;
        let fact = |names, declared: &Option<Str>| {
            let seen = || group.template.as_ref()?.node.label(names).cloned();
            declared.clone().or_else(seen).unwrap_or_default()
        };
        Some(GroupRow {
            name: group.id.key.name.clone(),
            replicas: group.replicas,
            range: if group.derived.is_some() { "shared".into() } else { format!("{}-{}", bounds.min, bounds.max) },
            zone: fact(keys::ZONE, &declared.zone),
            instance_type: fact(keys::INSTANCE_TYPE, &declared.instance_type),
            price: prices.get(&Some(&group.id)).copied().unwrap_or(0.0),
            state: overview::state(group, &orders).join(", "),
            link: Link::Now(Question::Group(group.id.to_string())),
        })
    };
    case.autoscaled().filter_map(row).collect()
}

fn pending_row(cause: pending::PendingCause) -> PendingRow {
    let pod = &cause.pods[0];
    let link = Link::Now(Question::Pod { namespace: Some(pod.namespace.to_string()), name: pod.name.to_string() });
    PendingRow {
        pods: cause.pods.len(),
        who: cause.owner_names(),
        cause: cause.nearest(),
        is_stuck: cause.is_stuck(),
        link,
    }
}

fn decision_rows(case: &Case) -> Vec<DecisionRow> {
    const MOST: usize = 100;
    let row = |entry: &Entry| {
        let subject = match (&entry.decision, &entry.group) {
            (Decision::Removed { node, machine, .. }, _) => Subject::Node(node.as_ref().unwrap_or(machine).to_string()),
            (Decision::Joined { node, .. } | Decision::Deleted { node, .. } | Decision::Kept { node, .. }, _) => {
                Subject::Node(node.to_string())
            }
            (Decision::Stuck { workload, .. }, _) => Subject::Workload(workload.key.to_string()),
            (Decision::Unstuck { workload, .. }, _) => Subject::Workload(workload.to_string()),
            (_, Some(group)) => Subject::Group(group.to_string()),
            (_, None) => Subject::Cluster,
        };
        DecisionRow { at: entry.at, text: headline(entry), link: Link::Past(subject) }
    };
    let of_event = |(at, text)| DecisionRow { at, text, link: Link::Past(Subject::Cluster) };
    let mut rows: Vec<_> = match case.has_journal() {
        true => journal::latest(case).rev().take(MOST).map(row).collect(),
        false => crate::history::event_headlines(case).into_iter().map(of_event).collect(),
    };
    rows.sort_by_key(|row| std::cmp::Reverse(row.at));
    rows.truncate(MOST);
    rows
}
