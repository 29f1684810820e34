//! Lowering the group's replicas might delete another machine, which is marked or has failed.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule, When};
use crate::model::Str;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OtherMachineFirst {
    pub machine: Str,
}

impl NodeRule for OtherMachineFirst {
    const WHEN: When = When::InTrial;

    fn summary(&self) -> String {
        "a marked or failed machine might be deleted instead".into()
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        let own = node.view.machine.map(|machine| &machine.uid);
        let other = node.group.deleted_first.iter().find(|machine| Some(&machine.uid) != own)?;
        Some(OtherMachineFirst { machine: other.id.key.name.clone() })
    }
}

impl fmt::Display for OtherMachineFirst {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let OtherMachineFirst { machine } = self;
        write!(f, "the marked or failed machine {machine} might be deleted instead")
    }
}
