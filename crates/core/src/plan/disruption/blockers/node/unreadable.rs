//! The node, one of its pods or a Machine of its group cannot be decoded.

use std::fmt;

use serde::Serialize;

use super::{Candidate, NodeRule};
use crate::action::might_be_member;
use crate::model::{Kind, ObjectId, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Unreadable {
    pub object: ObjectId,
    pub why: Str,
}

impl NodeRule for Unreadable {
    const STOCK_REASON: Option<&str> = Some("16");

    fn summary(&self) -> String {
        "an object cannot be read".into()
    }

    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self> {
        let is_its = |(id, _): &(&ObjectId, &Str)| match id.kind {
            Kind::Node => id.key.name == node.node.name,
            Kind::Pod => node.snapshot.pod(&id.key).is_some_and(|pod| pod.node() == Some(&node.node.name)),
            _ => might_be_member(id, &node.group.object.id),
        };
        let (object, why) = node.snapshot.unreadable().find(is_its)?;
        Some(Unreadable { object: object.clone(), why: why.clone() })
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Unreadable { object, why } = self;
        write!(f, "{object} cannot be read: {why}")
    }
}
