//! What to change, as commands, and what the planner then does. Nothing is suggested that has not been tried.

mod change;
mod commands;
mod for_node;
mod for_pods;
mod settings;

use std::borrow::Cow;
use std::fmt;

use bellows_core::model::{ObjectId, Str};
use bellows_core::report::Blocker;
use bellows_core::{Action, Config, Plan, plan, plan_in_detail};
use bellows_ingest::dump::Managed;
pub use change::{Change, DerivedTypes};
pub use commands::{Script, script};
pub use for_node::{for_node, unpin};
pub use for_pods::{for_pods, is_assignable};
use serde::Serialize;

use crate::Case;
use crate::page::{Page, Tone};
use crate::words::{Worded, agree, count, list, sentence, some};

/// The label that ties the MachineSets of a ROSA machine pool together.
const POOL_LABEL: &str = "hive.openshift.io/machine-pool";

#[derive(Clone, Serialize)]
pub struct Remedy {
    pub changes: Vec<Worded<Change>>,
    pub effect: Worded<Effect>,
    pub commands: Vec<String>,
    /// What to know before running them, and what no command can do here.
    pub notes: Vec<String>,
}

/// What the planner did with the changes applied.
#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "code", rename_all = "camelCase")]
pub enum Effect {
    Placed {
        pods: usize,
        of: usize,
        orders: Vec<Order>,
    },
    Grows {
        orders: Vec<Order>,
    },
    NodeGoes,
    Unneeded {
        nodes: usize,
    },
    NodeStays {
        blocker: Blocker,
    },
    /// Nothing else is known to keep the node, but objects are missing.
    Unproven,
    /// The groups' new nodes suit the pods.
    Suits,
    /// The groups count as similar, and are balanced.
    #[serde(rename = "twins")]
    Similar,
    ReachesMaximums,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Order {
    pub group: ObjectId,
    pub from: u32,
    pub to: u32,
}

/// One more pass of the planner, over a changed copy of the cluster.
pub struct Trial {
    pub config: Config,
    pub plan: Plan,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    Decisions,
    /// With every group's template and every node's blockers.
    Detail,
}

impl Trial {
    pub fn run(case: &Case, changes: &[Change], depth: Depth) -> Trial {
        let (mut snapshot, mut config) = (Cow::Borrowed(case.snapshot()), case.config.clone());
        changes.iter().for_each(|change| change.apply(&mut snapshot, &mut config));
        let pass = if depth == Depth::Detail { plan_in_detail } else { plan };
        let (plan, _) = pass(&snapshot, &config, case.trial_memory.clone(), case.now);
        Trial { config, plan }
    }
}

pub fn orders(plan: &Plan) -> Vec<Order> {
    let order = |action: &Action| match action {
        Action::Grow { resize, .. } => Some(Order { group: resize.group.clone(), from: resize.from, to: resize.to }),
        _ => None,
    };
    plan.actions.iter().filter_map(order).collect()
}

/// Adds changes, each in the place of any that it overlaps. Returns whether there is anything new to try.
pub fn extend(changes: &mut Vec<Change>, more: impl IntoIterator<Item = Change>) -> bool {
    let before = changes.clone();
    for change in more {
        match changes.iter_mut().find(|known| known.overlaps(&change)) {
            Some(known) => *known = change,
            None => changes.push(change),
        }
    }
    *changes != before
}

fn pool_of<'a>(case: &'a Case, id: &ObjectId) -> Option<&'a Str> {
    case.snapshot().group(id)?.labels.get(POOL_LABEL).filter(|_| case.managed() == Some(Managed::Rosa))
}

/// The groups that an edit of this one changes.
pub fn edited_together(case: &Case, id: &ObjectId) -> Vec<ObjectId> {
    let pool = pool_of(case, id);
    let groups = case.snapshot().groups().map(|group| &group.id);
    groups.filter(|other| *other == id || (pool.is_some() && pool_of(case, other) == pool)).cloned().collect()
}

impl Remedy {
    pub fn new(case: &Case, changes: Vec<Change>, effect: Effect) -> Remedy {
        let commands::Script { commands, notes } = commands::script(case, &changes);
        Remedy { changes: changes.into_iter().map(Worded::from).collect(), effect: effect.into(), commands, notes }
    }

    pub fn write(&self, page: &mut Page, indent: usize, first: bool) {
        let changes = list(self.changes.iter().map(|change| &change.text));
        let text = format!("{changes}. {}", sentence(&self.effect.text));
        // A change that does not help is not offered for pasting.
        if let Effect::NodeStays { .. } = self.effect.reason {
            return page.marked(indent, Tone::Wary, "Not enough:", text);
        }
        page.marked(indent, Tone::Good, if first { "Fix:" } else { "Or:" }, text);
        self.commands.iter().for_each(|command| page.command(indent + 2, command));
        self.notes.iter().for_each(|note| page.toned(indent + 2, Tone::Faint, note));
    }
}

impl fmt::Display for Order {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} grows from {} to {}", self.group.key.name, self.from, self.to)
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Effect::Placed { pods, of, orders } => {
                let who = match (pods, of) {
                    (_, 1) => "the pod".into(),
                    _ if pods == of => format!("all {of} pods"),
                    _ => format!("{pods} of the {}", count(*of, "pod")),
                };
                let growth = if orders.is_empty() { String::new() } else { format!(": {}", some(orders, 3)) };
                write!(f, "then {who} {} a node{growth}", agree(*pods, "gets", "get"))
            }
            Effect::Grows { orders } => write!(f, "then {}", some(orders, 3)),
            Effect::NodeGoes => write!(f, "then this node goes"),
            Effect::Unneeded { nodes: 0 } => write!(f, "no node would go as things are"),
            Effect::Unneeded { nodes } => write!(f, "then {} {}", count(*nodes, "node"), agree(*nodes, "goes", "go")),
            Effect::NodeStays { blocker } => write!(f, "the node would still stay: {blocker}"),
            Effect::Unproven => write!(f, "what then goes depends on the objects that are missing"),
            Effect::Suits => write!(f, "then their new nodes suit those pods"),
            Effect::Similar => write!(f, "then they count as similar"),
            Effect::ReachesMaximums => write!(f, "then every group can reach its maximum"),
        }
    }
}
