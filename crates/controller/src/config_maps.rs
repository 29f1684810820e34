//! The two ConfigMaps that people edit while we run.

use std::sync::Arc;

use bellows_core::Config;
use bellows_core::action::Ref;
use bellows_core::config::Expander;
use bellows_core::model::{Kind, ObjectKey, Scaling};
use bellows_ingest::PRIORITY_CONFIG_MAP;
use serde_json::Value;

use crate::mirror::Mirror;
use crate::observe::series::ERRORS;
use crate::observe::{Observer, Subject};

pub(crate) fn review(mirror: &mut Mirror, config: &mut Arc<Config>, observer: &mut Observer) {
    if config.scale_up.expanders.contains(&Expander::Priority) {
        review_priorities(mirror, observer);
    }
}

fn review_priorities(mirror: &Mirror, observer: &mut Observer) {
    let (snapshot, map) = (&mirror.snapshot, mirror.config_maps.get(PRIORITY_CONFIG_MAP));
    if let Some((_, why)) = snapshot.unreadable().find(|(id, _)| id.kind == Kind::ConfigMap) {
        let message = format!("Wrong configuration for priority expander: {why}. Ignoring update.");
        return complain(observer, map, "PriorityConfigMapInvalid", message);
    }
    let Some(priorities) = snapshot.priorities() else {
        let message = format!("The priority expander has no ConfigMap {PRIORITY_CONFIG_MAP}, and filters nothing");
        return complain(observer, map, "PriorityConfigMapInvalid", message);
    };
    let autoscaled = snapshot.groups().filter(|group| matches!(group.scaling, Scaling::Auto(_)));
    for id in autoscaled.map(|group| group.id.to_string()).filter(|id| priorities.of(id).is_none()) {
        let message = format!(
            "Priority expander: node group {id} not found in priority expander configuration. The group won't be used \
             while a listed one can be."
        );
        complain(observer, map, "PriorityConfigMapNotMatchedGroup", message);
    }
}

fn complain(observer: &mut Observer, map: Option<&Value>, reason: &'static str, message: String) {
    let subject = map.map(|map| {
        let [namespace, name, uid] =
            ["namespace", "name", "uid"].map(|key| map["metadata"][key].as_str().unwrap_or(""));
        Subject::core(Kind::ConfigMap, &Ref { key: ObjectKey::new(namespace, name), uid: uid.into() })
    });
    if observer.voice.complain(subject, reason, message) {
        observer.registry.add(ERRORS, &[("type", "configurationError")], 1);
    }
}
