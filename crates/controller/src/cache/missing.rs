//! Warns, once, of a kind that is absent or forbidden, and only when that changes what the autoscaler does.

use bellows_client::log;
use bellows_client::reflector::State;
use bellows_core::model::Kind;
use bellows_core::policy;

use super::Cache;
use crate::scope::Source;

impl Cache {
    pub(super) fn warn_of_missing(&mut self) {
        self.warned.retain(|source| self.states[source] != State::Current);
        for (source, warning) in self.new_warnings() {
            log::warn!("{warning}");
            self.warned.insert(source);
        }
    }

    pub(super) fn new_warnings(&self) -> Vec<(Source, String)> {
        let missing = self.states.iter().filter(|(_, state)| matches!(state, State::Absent | State::Forbidden));
        let warnings = missing.filter(|(source, _)| !self.warned.contains(source)).filter_map(|(source, state)| {
            let (consequence, collection) = (self.consequence(source, *state)?, &source.collection);
            let warning = match state {
                State::Absent => format!("The server has no {collection}, so {consequence}"),
                _ => format!("Not allowed to watch {collection}, so {consequence}; add list and watch to the role"),
            };
            Some((source.clone(), warning))
        });
        warnings.collect()
    }

    /// `None` if nothing is lost. That is the default for a kind that we [can do without](Self::can_do_without).
    fn consequence(&self, source: &Source, state: State) -> Option<&'static str> {
        let is_forbidden = state == State::Forbidden;
        let mut groups = self.states.iter().filter(|(source, _)| source.kind.is_group());
        match source.kind {
            Kind::Node | Kind::Pod => Some("no node is added or removed"),
            kind if !self.can_do_without(kind) => Some("no node is removed"),
            kind if kind.is_group() => {
                (is_forbidden || groups.all(|(_, state)| *state == State::Absent)).then_some("none of them is scaled")
            }
            Kind::InfrastructureTemplate => Some("an empty group needs the capacity annotations"),
            Kind::PodTemplate | Kind::ProvisioningRequest => is_forbidden.then_some("no ProvisioningRequest is met"),
            Kind::ResourceClaim | Kind::ResourceSlice | Kind::DeviceClass => {
                self.has_device_claims.then_some("a pod with a device claim gets no new node and keeps its own")
            }
            Kind::ClusterVersion => {
                is_forbidden.then_some("drift and expiry notice an upgrade only once it reaches the nodes")
            }
            // The priority expander complains by itself, if it is in use.
            Kind::ConfigMap if source.collection.name() == Some(policy::CONFIG_MAP) => {
                Some("the policy in the ConfigMap bellows is not read")
            }
            _ => None,
        }
    }
}
