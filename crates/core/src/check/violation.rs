//! What the checker can find.

use std::fmt;

use crate::model::{Kind, ObjectId, ObjectKey, Str};
use crate::report::Limit;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    /// A simulated placement fails the scheduler plugin named by `filter`.
    Misfit {
        pod: ObjectKey,
        node: Str,
        filter: &'static str,
    },
    /// Room is promised on a node that does not exist, or that goes.
    RoomWithdrawn {
        node: Str,
    },
    /// Pods like this one are moved or promised a node, but the plan places fewer.
    NoPlace {
        pod: ObjectKey,
        promised: i64,
        placed: i64,
    },
    /// The plan counts on more new nodes than the group's replicas will bring.
    PhantomNodes {
        group: ObjectId,
        added: i64,
        coming: i64,
    },
    /// The action names an object, or a state of it, that the snapshot does not have.
    NotAsRead {
        object: ObjectKey,
    },
    ResizedTwice {
        group: ObjectId,
    },
    OverMaximum {
        group: ObjectId,
        size: i64,
        max: u32,
    },
    UnderMinimum {
        group: ObjectId,
        size: i64,
        min: u32,
    },
    PastLimit {
        limit: Limit,
        total: i64,
        bound: i64,
    },
    /// The shrink could delete a machine that was not chosen, or spare one that was.
    WrongMachine {
        group: ObjectId,
        why: &'static str,
    },
    /// The node is removed although it, or its group, has to stay.
    NodeKept {
        node: Str,
        why: &'static str,
    },
    /// The pod is evicted, or its node removed, although it may not be moved.
    PodBlocked {
        pod: ObjectKey,
        why: &'static str,
    },
    /// The pod would go down with its machine, without an eviction.
    Undrained {
        pod: ObjectKey,
    },
    OverBudget {
        budget: ObjectKey,
        disruptions: i32,
        allowed: i32,
    },
    /// The group is edited although bellows did not create it, or deleted although it is in use.
    GroupNotOurs {
        group: ObjectId,
    },
    ForeignMark {
        machine: ObjectId,
    },
    /// The plan scales up or down on an incomplete list.
    Unsynced {
        kind: Kind,
    },
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Violation::*;
        match self {
            Misfit { pod, node, filter } => write!(f, "pod {pod} is placed on {node}, which {filter} refuses"),
            RoomWithdrawn { node } => write!(f, "room is promised on {node}, which will not be there"),
            NoPlace { pod, promised, placed } => {
                write!(f, "{promised} pods like {pod} need a place, and {placed} have one")
            }
            PhantomNodes { group, added, coming } => {
                write!(f, "the plan counts on {added} new nodes of {group}, and {coming} will come")
            }
            NotAsRead { object } => write!(f, "an action describes {object} otherwise than the snapshot does"),
            ResizedTwice { group } => write!(f, "{group} is resized twice"),
            OverMaximum { group, size, max } => write!(f, "{group} goes to {size}, over its maximum of {max}"),
            UnderMinimum { group, size, min } => write!(f, "{group} goes to {size}, under its minimum of {min}"),
            PastLimit { limit, total, bound } => {
                write!(f, "the cluster's {limit} go to {}, past {}", limit.amount(*total), limit.amount(*bound))
            }
            WrongMachine { group, why } => write!(f, "shrinking {group} may delete the wrong machine: {why}"),
            NodeKept { node, why } => write!(f, "node {node} is removed although {why}"),
            PodBlocked { pod, why } => write!(f, "pod {pod} is moved although {why}"),
            Undrained { pod } => write!(f, "pod {pod} is still on a machine that is deleted"),
            OverBudget { budget, disruptions, allowed } => {
                write!(f, "{disruptions} disruptions fall under the budget {budget}, which allows {allowed}")
            }
            GroupNotOurs { group } => write!(f, "{group} is edited or deleted, and is somebody else's or in use"),
            ForeignMark { machine } => write!(f, "somebody else's delete mark is taken off {machine}"),
            Unsynced { kind } => write!(f, "the plan acts on an incomplete list of {} objects", kind.name()),
        }
    }
}
