//! The pod has a hostPath or emptyDir volume, under `--skip-nodes-with-local-storage`.

use std::fmt;

use serde::Serialize;

use super::{Candidate, Owner, PodRule};
use crate::model::{Pod, Str};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct LocalStorage {
    pub volume: Str,
}

impl PodRule for LocalStorage {
    fn summary(&self) -> String {
        "a pod keeps data in a local volume".into()
    }

    fn check<'a>(node: &mut Candidate<'_, '_, 'a>, pod: &'a Pod, _: Owner<'a>) -> Option<Self> {
        let volume = pod.attributes.local_volume.as_ref()?;
        (node.config.blockers.local_storage && !pod.is_safe_to_evict()).then(|| LocalStorage { volume: volume.clone() })
    }
}

impl fmt::Display for LocalStorage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let LocalStorage { volume } = self;
        write!(f, "keeps data in the local volume {volume}")
    }
}
