//! The pod's ResourceClaim asks for devices in a way that is not modelled.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::fit::unmodelled_claim;
use crate::model::{Pod, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct DeviceSelector {
    pub claim: Str,
}

impl PodRule for DeviceSelector {
    fn summary(&self) -> String {
        "a pod's placement cannot be worked out".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        unmodelled_claim(node.snapshot, pod).map(|claim| DeviceSelector { claim })
    }
}

impl fmt::Display for DeviceSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let DeviceSelector { claim } = self;
        write!(f, "has the claim {claim}, which asks for devices in a way that bellows does not model")
    }
}
