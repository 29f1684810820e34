//! Nothing is known to recreate the pod.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::{Pod, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NotReplicated {
    /// The kind of its owner, if it has one.
    pub controller: Option<Str>,
}

impl PodRule for NotReplicated {
    fn summary(&self) -> String {
        "nothing would recreate a pod".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, owner: Owner<'a>) -> Option<Self> {
        let controller = pod.attributes.controller.as_ref();
        let is_recreated = owner.kind.is_some() || (controller.is_some() && !node.config.blockers.custom_controllers);
        (!is_recreated && !pod.is_safe_to_evict())
            .then(|| NotReplicated { controller: controller.map(|found| found.kind.clone()) })
    }
}

impl fmt::Display for NotReplicated {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.controller {
            None => write!(f, "has no controller: nothing is known to recreate it"),
            Some(kind) => write!(f, "belongs to a {kind}: nothing is known to recreate it"),
        }
    }
}
