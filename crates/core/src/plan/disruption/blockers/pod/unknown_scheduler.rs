//! The pod names another scheduler. Naming that in a flag vouches that it filters as the default one does.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::{Pod, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UnknownScheduler {
    pub scheduler: Str,
}

impl PodRule for UnknownScheduler {
    fn summary(&self) -> String {
        "a pod uses an unknown scheduler".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        let (scheduler, rules) = (pod.attributes.scheduler.as_ref()?, &node.config.pods);
        let is_known = rules.allowed_schedulers.contains(scheduler) || rules.bypassed_schedulers.contains(scheduler);
        (!is_known).then(|| UnknownScheduler { scheduler: scheduler.clone() })
    }
}

impl fmt::Display for UnknownScheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let UnknownScheduler { scheduler } = self;
        write!(f, "uses the scheduler {scheduler}, whose rules are unknown")
    }
}
