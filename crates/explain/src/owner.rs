//! The object that a person edits to change a pod.

use std::fmt;

use bellows_core::model::{ObjectKey, Pod, Str};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Owner {
    pub kind: Str,
    #[serde(flatten)]
    pub key: ObjectKey,
}

impl Owner {
    /// A pod without a controller is its own.
    pub fn of(pod: &Pod) -> Owner {
        let Some((kind, name)) = pod.top_owner() else { return Owner::itself(pod) };
        Owner { kind: kind.into(), key: pod.key.sibling(&name.into()) }
    }

    pub fn itself(pod: &Pod) -> Owner {
        Owner { kind: "Pod".into(), key: pod.key.clone() }
    }

    pub fn owns(&self, pod: &Pod) -> bool {
        pod.key.namespace == self.key.namespace
            && if &*self.kind == "Pod" { pod.key == self.key } else { Owner::of(pod) == *self }
    }

    /// Whether it has a pod template that may be edited.
    pub fn has_template(&self) -> bool {
        ["Deployment", "DeploymentConfig", "StatefulSet", "ReplicaSet", "ReplicationController"].contains(&&*self.kind)
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", if &*self.kind == "Pod" { "pod" } else { &self.kind }, self.key)
    }
}
