//! The events of whichever autoscaler runs. They are all the history that the stock one leaves.

use bellows_core::Time;
use bellows_core::model::ObjectKey;
use serde::Serialize;
use serde_json::Value;

use crate::objects::decode::wire::text;
use crate::units::parse_time;

/// The `source` of the stock autoscaler's events, and of ours.
pub const EVENT_SOURCE: &str = "cluster-autoscaler";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Event {
    /// When it first happened.
    pub at: Time,
    pub reason: String,
    pub message: String,
    /// Of the object that it is about.
    pub kind: String,
    pub object: ObjectKey,
}

impl Event {
    /// From either API group. `None` for another component's event.
    pub(super) fn of(event: &Value) -> Option<Event> {
        let first =
            |fields: &[&str]| fields.iter().find_map(|path| event.pointer(path)?.as_str().filter(|it| !it.is_empty()));
        first(&["/source/component", "/deprecatedSource/component", "/reportingComponent"])
            .filter(|it| *it == EVENT_SOURCE)?;
        let time =
            first(&["/firstTimestamp", "/deprecatedFirstTimestamp", "/eventTime", "/metadata/creationTimestamp"]);
        let object = event.get("involvedObject").unwrap_or(&event["regarding"]);
        Some(Event {
            at: parse_time(time?).ok()?,
            reason: text(&event["reason"]).into(),
            message: first(&["/message", "/note"])?.into(),
            kind: text(&object["kind"]).into(),
            object: ObjectKey::new(text(&object["namespace"]), text(&object["name"])),
        })
    }
}
