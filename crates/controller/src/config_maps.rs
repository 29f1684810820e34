//! The two ConfigMaps that people edit while we run.

use std::sync::Arc;

use bellows_client::log;
use bellows_core::Config;
use bellows_core::action::Ref;
use bellows_core::config::Expander;
use bellows_core::model::{Kind, ObjectKey, Scaling};
use bellows_core::policy::{CONFIG_MAP, KEY};
use bellows_ingest::objects::PRIORITY_CONFIG_MAP;
use bellows_ingest::settings::policy::parse;
use serde_json::Value;

use crate::cache::Cache;
use crate::observe::series::ERRORS;
use crate::observe::{Observer, Reason, Subject};

/// The text of the policy in force.
#[derive(Default)]
pub(crate) struct PolicyText {
    /// It is saved with the status, so that a restart after a bad edit does not lift a pause.
    pub last_good: Arc<str>,
    /// The ConfigMap as last reviewed.
    reviewed: Option<Value>,
}

impl PolicyText {
    pub fn resume(text: &str, config: &mut Config) -> Self {
        let Ok(policy) = parse(text) else { return PolicyText::default() };
        config.policy = policy;
        PolicyText { last_good: text.into(), reviewed: Some(Value::Null) }
    }

    fn review(&mut self, map: Option<&Value>, config: &mut Arc<Config>, observer: &mut Observer) {
        if map == self.reviewed.as_ref() {
            return;
        }
        self.reviewed = map.cloned();
        let text = map.map_or(Some(""), |map| map["data"][KEY].as_str());
        let text = text.ok_or_else(|| format!("it has no key {KEY}"));
        match text.and_then(|text| Ok((text, parse(text).map_err(|error| error.to_string())?))) {
            Ok((text, _)) if *text == *self.last_good => {}
            Ok((text, policy)) => {
                let message =
                    if policy.pause { "The policy is loaded, and pauses all scaling" } else { "The policy is loaded" };
                log::info!(0, "{message}");
                map.into_iter()
                    .for_each(|map| observer.recorder.record(subject(map), Reason::Normal("PolicyLoaded"), message));
                (Arc::make_mut(config).policy, self.last_good) = (policy, text.into());
            }
            Err(why) => {
                let message =
                    format!("Keeping the last good policy, because the ConfigMap {CONFIG_MAP} is wrong: {why}");
                warn(observer, map, "PolicyInvalid", message);
            }
        }
    }
}

pub(crate) fn review(cache: &Cache, policy: &mut PolicyText, config: &mut Arc<Config>, observer: &mut Observer) {
    // A forbidden ConfigMap must not count as an empty policy, which would lift a saved pause.
    if !cache.is_forbidden_config_map(CONFIG_MAP) {
        policy.review(cache.config_maps.get(CONFIG_MAP), config, observer);
    }
    review_group_names(cache, config, observer);
    if config.scale_up.expanders.contains(&Expander::Priority) {
        review_priorities(cache, observer);
    }
}

fn review_group_names(cache: &Cache, config: &Config, observer: &mut Observer) {
    for name in config.policy.unmatched_groups(&cache.snapshot) {
        let message = format!("The policy names the group {name:?}, which does not exist");
        observer.recorder.warn(cache.config_maps.get(CONFIG_MAP).map(subject), "PolicyNotMatchedGroup", message);
    }
}

fn review_priorities(cache: &Cache, observer: &mut Observer) {
    let (snapshot, map) = (&cache.snapshot, cache.config_maps.get(PRIORITY_CONFIG_MAP));
    if let Some((_, why)) = snapshot.unreadable().find(|(id, _)| id.kind == Kind::ConfigMap) {
        let message = format!("Wrong configuration for priority expander: {why}. Ignoring update.");
        return warn(observer, map, "PriorityConfigMapInvalid", message);
    }
    let Some(priorities) = snapshot.priorities() else {
        let lack =
            if cache.is_forbidden_config_map(PRIORITY_CONFIG_MAP) { "may not list and watch the" } else { "has no" };
        let message = format!("The priority expander {lack} ConfigMap {PRIORITY_CONFIG_MAP}, and filters nothing");
        return warn(observer, map, "PriorityConfigMapInvalid", message);
    };
    let autoscaled =
        snapshot.groups().filter(|group| matches!(group.scaling, Scaling::Auto(_)) && group.derivation.is_none());
    for id in autoscaled.map(|group| group.id.to_string()).filter(|id| priorities.of(id).is_none()) {
        let message = format!(
            "Priority expander: node group {id} not found in priority expander configuration. The group won't be used \
             while a listed one can be."
        );
        warn(observer, map, "PriorityConfigMapNotMatchedGroup", message);
    }
}

fn warn(observer: &mut Observer, map: Option<&Value>, reason: &'static str, message: String) {
    if observer.recorder.warn(map.map(subject), reason, message) {
        observer.registry.add(ERRORS, &[("type", "configurationError")], 1);
    }
}

fn subject(map: &Value) -> Subject {
    let [namespace, name, uid] = ["namespace", "name", "uid"].map(|key| map["metadata"][key].as_str().unwrap_or(""));
    Subject::core(Kind::ConfigMap, &Ref { key: ObjectKey::new(namespace, name), uid: uid.into() })
}
