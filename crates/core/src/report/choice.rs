//! Why a scale-up took a group over the cheapest one whose node would have held the same pods.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Template;
use crate::model::{Str, keys};
use crate::price::estimated;
use crate::time::Span;

/// It is saved in the journal, so this is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub chosen: NodeType,
    pub cheapest: NodeType,
    pub reason: ChoiceReason,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeType {
    /// The instance type. In a choice between groups of one type it is the group, and elsewhere it may be empty.
    pub name: Str,
    /// Per hour.
    pub price: f64,
    #[serde(default, rename = "priceIsEstimate", skip_serializing_if = "std::ops::Not::not")]
    pub is_estimate: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ChoiceReason {
    /// Requests have been changing by `cores` in `seconds`. Each node is expected to hold so many cores of them.
    Growth {
        is_rise: bool,
        cores: f64,
        seconds: u64,
        chosen_cores: f64,
        cheapest_cores: f64,
    },
    /// The mix of `nodes` new nodes did best in simulations of the scheduler.
    Mix {
        pods: usize,
        nodes: u32,
    },
    Expander,
}

impl NodeType {
    pub fn of(template: &Template) -> Self {
        let name = template.node.label(keys::INSTANCE_TYPE).cloned().unwrap_or_default();
        NodeType { name, price: rounded(template.price), is_estimate: template.is_estimate }
    }
}

/// Keeps the saved journal short.
pub(crate) fn rounded(number: f64) -> f64 {
    (number * 1e4).round() / 1e4
}

impl fmt::Display for NodeType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let space = if self.name.is_empty() { "" } else { " " };
        write!(f, "{}{space}at {}{:.3} an hour", self.name, estimated(self.is_estimate), self.price)
    }
}

impl ChoiceReason {
    pub fn code(&self) -> &'static str {
        match self {
            ChoiceReason::Growth { .. } => "growth",
            ChoiceReason::Mix { .. } => "mix",
            ChoiceReason::Expander => "expander",
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Choice { chosen, cheapest, reason } = self;
        let price = |of: &NodeType| format!("{}{:.3}", estimated(of.is_estimate), of.price);
        write!(f, "{chosen} was chosen over ")?;
        write!(f, "{} at {}, the cheapest that fits: ", cheapest.name, price(cheapest))?;
        match *reason {
            ChoiceReason::Growth { is_rise, cores, seconds, chosen_cores, cheapest_cores } => write!(
                f,
                "requests {} {cores:.1} cores in {}, and with the pods to come it holds {chosen_cores:.1} cores \
                 at {:.3} each, against {cheapest_cores:.1} at {:.3}",
                if is_rise { "rose by at least" } else { "have been changing by" },
                Span(Duration::from_secs(seconds)),
                chosen.price / chosen_cores,
                cheapest.price / cheapest_cores,
            ),
            ChoiceReason::Mix { pods, nodes } => write!(
                f,
                "it belongs to the mix of {nodes} that costs least once the scheduler has placed all {pods} pods"
            ),
            ChoiceReason::Expander => write!(f, "--expander ranks it higher"),
        }
    }
}
