//! The small values of a scenario.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bellows_ingest::units::{BadValue, parse_milli, parse_period};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// A Go duration that may begin with whole days, as in `2d12h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = BadValue;

    fn from_str(text: &str) -> Result<Self, BadValue> {
        // Virtual time moves in milliseconds.
        Ok(Period(Duration::from_millis(parse_period(text)?.as_millis() as u64)))
    }
}

impl TryFrom<String> for Period {
    type Error = BadValue;

    fn try_from(text: String) -> Result<Self, BadValue> {
        text.parse()
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "pattern": "^(0|([0-9]+d)?([0-9.]+(ns|us|ms|s|m|h))*)$", "examples": ["90s", "1h30m", "7d"] })
    }
}

/// A Kubernetes quantity, in its plain unit: cores, bytes or a count.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub(crate) struct Amount(pub f64);

impl TryFrom<serde_json::Value> for Amount {
    type Error = BadValue;

    fn try_from(value: serde_json::Value) -> Result<Self, BadValue> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Ok(Amount(parse_milli(&text)? as f64 / 1000.0))
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["number", "string"], "examples": [12, "500m", "40Gi"] })
    }
}

/// A number, or a range with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields, expecting = "expected a number, or a range such as {min: 1, max: 3}")]
pub(crate) enum Within {
    Exactly(f64),
    Range { min: Option<f64>, max: Option<f64> },
}

impl Within {
    pub fn holds(&self, found: f64) -> bool {
        match *self {
            Within::Exactly(wanted) => (found - wanted).abs() < 0.005,
            Within::Range { min, max } => min.is_none_or(|min| found >= min) && max.is_none_or(|max| found <= max),
        }
    }
}

impl fmt::Display for Within {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Within::Exactly(wanted) => write!(f, "{wanted}"),
            Within::Range { min: Some(min), max: Some(max) } => write!(f, "{min} to {max}"),
            Within::Range { max: Some(max), .. } => write!(f, "at most {max}"),
            Within::Range { min, .. } => write!(f, "at least {}", min.unwrap_or(0.0)),
        }
    }
}
