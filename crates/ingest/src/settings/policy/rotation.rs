//! The policy's `drift` and `expiry`.

use std::time::Duration;

use bellows_core::model::Str;
use bellows_core::policy::{self as model, GroupNames};
use serde::Deserialize;

use super::{or_empty, share};
use crate::units::parse_period;

/// Anything shorter is a slip of units, such as `30m` for 30 months, and would replace nodes as fast as they boot.
const SHORTEST_AGE: Duration = Duration::from_hours(1);
const LONGEST_AGE: Duration = Duration::from_hours(24 * 3650);
const MOST_STAGGER: f64 = 0.5;
/// People copy a field's whole path, of which a difference names only the rest.
const PATH_PREFIXES: [&str; 4] = ["spec.template.", "spec.", "providerSpec.", "value."];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Drift {
    enabled: bool,
    #[serde(deserialize_with = "or_empty")]
    groups: Vec<Str>,
    boot_images: bool,
    #[serde(deserialize_with = "or_empty")]
    include: Vec<String>,
    #[serde(deserialize_with = "or_empty")]
    ignore: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Expiry {
    after: Option<String>,
    stagger: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    groups: Vec<Str>,
}

fn paths(field: &str, written: Vec<String>) -> Result<Vec<Str>, String> {
    let read = |path: String| {
        let whole = path.trim().trim_start_matches('.');
        let rest = PATH_PREFIXES.iter().fold(whole, |rest, prefix| rest.strip_prefix(prefix).unwrap_or(rest));
        match rest.is_empty() || rest.contains(['*', ' ', ',']) {
            true => {
                Err(format!("drift.{field}: {path:?} is not a field; write it as explain does, such as blockDevices"))
            }
            false => Ok(rest.replace('[', ".").replace(']', "").into()),
        }
    };
    written.into_iter().map(read).collect()
}

impl Drift {
    pub fn read(self) -> Result<model::Drift, String> {
        let Drift { enabled, groups, boot_images, include, ignore } = self;
        let (include, ignore) = (paths("include", include)?, paths("ignore", ignore)?);
        Ok(model::Drift { enabled, groups: GroupNames(groups), boot_images, include, ignore })
    }
}

impl Expiry {
    /// `None` where it is off.
    pub fn read(self) -> Result<Option<model::Expiry>, String> {
        let stagger = share("expiry.stagger", self.stagger, MOST_STAGGER)?.unwrap_or(model::Expiry::STAGGER);
        let Some(text) = self.after else {
            let is_half_set = !self.groups.is_empty();
            return if is_half_set { Err("expiry.after: give an age, such as 30d, or never".into()) } else { Ok(None) };
        };
        let lowered = text.trim().to_lowercase();
        if lowered == "never" {
            return Ok(None);
        }
        match parse_period(&lowered).ok().filter(|age| (SHORTEST_AGE..=LONGEST_AGE).contains(age)) {
            Some(after) => Ok(Some(model::Expiry { after, stagger, groups: GroupNames(self.groups) })),
            None => {
                Err(format!("expiry.after: {text:?} is not an age from 1h to 3650d; write it as 30d or 12h, or never"))
            }
        }
    }
}
