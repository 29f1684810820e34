//! The rules that keep a node.

use std::fmt::Display;
use std::ops::ControlFlow;

pub use self::no_place::Nearest;
use super::{Candidate, When};
use crate::model::ObjectKey;

pub(in crate::plan) trait NodeRule: Display + Sized {
    const WHEN: When = When::Always;
    /// The stock autoscaler's number for such a node, in `unremovable_nodes_count`. `None` if it does not count one.
    const STOCK_REASON: Option<&str> = Some("12");
    /// Whether it is part of normal work, and so gets no event.
    const IS_ROUTINE: bool = false;

    /// A wording that is the same for every node.
    fn summary(&self) -> String {
        self.to_string()
    }

    /// What keeps this node. Most rules return an `Option`.
    fn check(node: &mut Candidate<'_, '_, '_>) -> impl IntoIterator<Item = Self>;
}

macro_rules! dispatch {
    ($($name:ident)*) => {
        pub(super) fn check_each(
            node: &mut Candidate<'_, '_, '_>,
            when: When,
            mut found: impl FnMut(Blocker) -> ControlFlow<Blocker>,
        ) -> ControlFlow<Blocker> {
            $(if $name::WHEN == when {
                for blocker in $name::check(node) {
                    found(blocker.into())?;
                }
            })*
            ControlFlow::Continue(())
        }

        impl Blocker {
            pub fn stock_reason(&self) -> Option<&'static str> {
                match self { $(Blocker::$name(_) => $name::STOCK_REASON,)* }
            }

            pub fn is_routine(&self) -> bool {
                match self { $(Blocker::$name(_) => $name::IS_ROUTINE,)* }
            }
        }
    };
}

register! {
    /// Why a node stays. Rules of the same [`When`] are checked in this order, and a plan names the first that holds.
    Blocker: NodeRule {
        "notAutoscaled" not_autoscaled::NotAutoscaled,
        "scaleDownOff" scale_down_off::ScaleDownOff,
        "held" held::Held,
        "rollout" rollout::Rollout,
        "unreadable" unreadable::Unreadable,
        "annotated" annotated::Annotated,
        "suspended" suspended::Suspended,
        "noMachine" no_machine::NoMachine,
        "machinePaused" machine_paused::MachinePaused,
        "starting" starting::Starting,
        "replacement" replacement::Replacement,
        "unreadyRemovalOff" unready_removal_off::UnreadyRemovalOff,
        "recentlyAbandoned" recently_rolled_back::RecentlyRolledBack,
        "utilized" utilized::Utilized,
        "atMinimum" at_minimum::AtMinimum,
        "limit" cluster_minimum::ClusterMinimum,
        "rival" other_machine_first::OtherMachineFirst,
        "headroom" headroom::Headroom,
        "promised" promised::Promised,
        "pod" blocking_pod::BlockingPod,
        "evictedInVain" evicted_in_vain::EvictedInVain,
        "noPlace" no_place::NoPlace,
    }
}

impl Blocker {
    /// Its code, or that of the rule which keeps its pod.
    pub fn reason_code(&self) -> &'static str {
        match self {
            Blocker::BlockingPod(found) => found.reason.code(),
            _ => self.code(),
        }
    }

    /// The pod that keeps the node, if one does.
    pub fn pod(&self) -> Option<&ObjectKey> {
        match self {
            Blocker::BlockingPod(BlockingPod { pod, .. })
            | Blocker::NoPlace(NoPlace { pod, .. })
            | Blocker::EvictedInVain(EvictedInVain { pod, .. }) => Some(pod),
            _ => None,
        }
    }
}
