//! The policy as it is written in `policy.yaml`. This is a stored format: later versions must go on reading it.

mod derived_groups;
mod prices;
mod rotation;

use std::collections::BTreeMap;
use std::path::Path;

use bellows_core::model::{Effect, MIB, Placement, Requirement, Resources, Selector, Str, Toleration};
use bellows_core::policy::{self as model, KEY, Policy, Profile};
use bellows_core::price::PriceList;
use jiff::civil::{Time, Weekday};
use jiff::tz::TimeZone;
use serde::Deserialize;

pub use self::derived_groups::DerivedGroups;
use self::prices::Prices;
use crate::manifests::{Error, read_text, yaml_error, yaml_options};
use crate::units::{parse_amount, parse_time_zone};

pub const VERSION: u32 = 1;

/// The size of a ConfigMap.
const MAX_BYTES: usize = 1 << 20;
const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Reads the text of `policy.yaml`. An empty one is the default policy.
pub fn parse(text: &str) -> Result<Policy, Error> {
    let file = Path::new(KEY);
    if text.len() > MAX_BYTES {
        return Err(Error::new(file, None, "larger than the 1 MiB that a ConfigMap holds"));
    }
    // The version comes first, since a newer file's fields would only confuse.
    let versions: Vec<Versioned> = documents(text)?;
    if let Some(version) = versions.iter().filter_map(|head| head.version).find(|version| *version != VERSION) {
        return Err(Error::new(file, None, format!("version: this bellows reads version {VERSION}, not {version}")));
    }
    let mut written: Vec<Written> = documents(text)?;
    if written.len() > 1 {
        return Err(Error::new(file, None, "more than one document; merge them"));
    }
    written.pop().unwrap_or_default().read().map_err(|problem| Error::new(file, None, problem))
}

/// The text of a policy file that is valid.
pub fn read_file(file: &Path) -> Result<String, Error> {
    let text = read_text(file)?.replace("\r\n", "\n");
    parse(&text).map_err(|error| Error { file: file.to_owned(), ..error })?;
    Ok(text)
}

fn documents<T: serde::de::DeserializeOwned>(text: &str) -> Result<Vec<T>, Error> {
    serde_saphyr::from_str_multiple_with_options(text, yaml_options()).map_err(|error| {
        let error = yaml_error(Path::new(KEY), text, &error);
        match wrong_field::<T>(text) {
            Some(field) => Error { problem: format!("{}: {}", field.escape_debug(), error.problem), ..error },
            None => error,
        }
    })
}

/// The parser's own errors name only the line.
fn wrong_field<T: serde::de::DeserializeOwned>(text: &str) -> Option<String> {
    let mut field = None;
    let _ = serde_saphyr::with_deserializer_from_str_with_options(text, yaml_options(), |input| {
        serde_path_to_error::deserialize::<_, T>(input).map_err(|error| {
            field = Some(error.path().to_string());
            error.into_inner()
        })
    });
    field.filter(|field| field != "." && !field.ends_with('?'))
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<u32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Written {
    #[serde(rename = "version")]
    _version: Option<u32>,
    pause: bool,
    time_zone: Option<String>,
    scheduler_profile: Profile,
    #[serde(deserialize_with = "or_empty")]
    prices: Prices,
    price_list: Option<PriceList>,
    #[serde(deserialize_with = "or_empty")]
    derived_groups: Vec<DerivedGroups>,
    #[serde(deserialize_with = "or_empty")]
    consolidation: Consolidation,
    #[serde(deserialize_with = "or_empty")]
    steering: Steering,
    #[serde(deserialize_with = "or_empty")]
    drift: rotation::Drift,
    #[serde(deserialize_with = "or_empty")]
    expiry: rotation::Expiry,
    #[serde(deserialize_with = "or_empty")]
    multi_arch_namespaces: Vec<Str>,
    #[serde(deserialize_with = "or_empty")]
    disruption: Disruption,
    #[serde(deserialize_with = "or_empty")]
    headroom: Vec<Headroom>,
    #[serde(deserialize_with = "or_empty")]
    minimums: Vec<Minimum>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Consolidation {
    enabled: bool,
    min_saving: Option<String>,
    allow_spot: bool,
    allow_lower_priority: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Steering {
    enabled: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Disruption {
    max_nodes: Option<u32>,
    evictions_per_hour: Option<u32>,
    #[serde(deserialize_with = "or_empty")]
    windows: Vec<Window>,
    start_before_evicting: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Window {
    days: Vec<String>,
    from: Option<String>,
    to: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Headroom {
    requests: BTreeMap<String, String>,
    pods: Option<u32>,
    share: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    node_selector: BTreeMap<Str, Str>,
    #[serde(deserialize_with = "or_empty")]
    tolerations: Vec<WrittenToleration>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenToleration {
    key: Option<Str>,
    operator: Option<TolerationOperator>,
    value: Option<Str>,
    effect: Option<Effect>,
}

#[derive(Deserialize, PartialEq)]
enum TolerationOperator {
    Equal,
    Exists,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Minimum {
    group: Str,
    min: u32,
    #[serde(default)]
    window: Window,
}

/// A heading whose entries were all deleted or commented out.
fn or_empty<'de, D: serde::Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// Reads each item, and puts the field and index before a problem.
fn each<T, U>(field: &str, items: Vec<T>, read: impl Fn(T) -> Result<U, String>) -> Result<Vec<U>, String> {
    items.into_iter().enumerate().map(|(at, item)| read(item).map_err(|why| format!("{field}[{at}].{why}"))).collect()
}

/// A share, written as `0.2` or `20%`.
fn share(field: &str, text: Option<String>, most: f64) -> Result<Option<f64>, String> {
    let Some(text) = text else { return Ok(None) };
    let (number, unit) = text.trim().strip_suffix('%').map_or((text.trim(), 1.0), |number| (number.trim(), 100.0));
    let share = number.parse::<f64>().ok().map(|number| number / unit).filter(|share| (0.0..=most).contains(share));
    let problem = || format!("{field}: {text:?} is not a share from 0% to {}%; write it as 20% or 0.2", most * 100.0);
    share.map(Some).ok_or_else(problem)
}

fn namespaces(names: Vec<Str>) -> Result<Vec<Str>, String> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'));
    match names.iter().find(|name| &***name != "*" && !is_name(name)) {
        Some(name) => Err(format!(
            "multiArchNamespaces: {name:?} is not a namespace; list each by its lower-case name, or \"*\" for all"
        )),
        None => Ok(names),
    }
}

impl Written {
    fn read(self) -> Result<Policy, String> {
        let zone = match &self.time_zone {
            None => TimeZone::UTC,
            Some(name) => parse_time_zone(name)?,
        };
        let Disruption { max_nodes, evictions_per_hour, windows, start_before_evicting } = self.disruption;
        let min_saving = share("consolidation.minSaving", self.consolidation.min_saving, 1.0)?;
        let mut prices = self.prices.read(self.price_list)?;
        prices.sources = self.derived_groups.iter().map(|entry| entry.like.clone()).collect();
        Ok(Policy {
            pause: self.pause,
            derived_groups: each("derivedGroups", self.derived_groups, |entry| entry.read(&prices))?,
            prices,
            scheduler_profile: self.scheduler_profile,
            consolidation: model::Consolidation {
                enabled: self.consolidation.enabled,
                min_saving: min_saving.unwrap_or(model::Consolidation::default().min_saving),
                allow_spot: self.consolidation.allow_spot,
                allow_lower_priority: self.consolidation.allow_lower_priority,
            },
            steering: self.steering.enabled.unwrap_or(self.consolidation.enabled),
            multi_arch_namespaces: namespaces(self.multi_arch_namespaces)?,
            disruption: model::Disruption {
                max_nodes,
                evictions_per_hour,
                windows: each("disruption.windows", windows, |window| window.read(&zone))?,
                start_before_evicting,
            },
            drift: self.drift.read()?,
            expiry: self.expiry.read()?,
            headroom: each("headroom", self.headroom, Headroom::read)?,
            minimums: each("minimums", self.minimums, |Minimum { group, min, window }| {
                let window = window.read(&zone).map_err(|why| format!("window.{why}"))?;
                Ok(model::ScheduledMinimum { group, min, window })
            })?,
        })
    }
}

impl Window {
    fn read(self, zone: &TimeZone) -> Result<model::Window, String> {
        let time = |field: &str, text: Option<String>| {
            let text = text.unwrap_or_else(|| "00:00".into());
            let (hour, minute) = text.split_once(':').unwrap_or_default();
            let time = match (hour.parse(), minute.parse()) {
                (Ok(24), Ok(0)) => Some(Time::midnight()),
                (Ok(hour), Ok(minute)) => Time::new(hour, minute, 0, 0).ok(),
                _ => None,
            };
            time.ok_or_else(|| format!("{field}: {text:?} is not a time of day such as 22:00"))
        };
        let mut days = Vec::new();
        for text in &self.days {
            let day = |name: &str| {
                let name = name.trim().to_lowercase();
                DAYS.iter().position(|day| name.len() >= 3 && day.starts_with(&name))
            };
            let (first, last) = text.split_once('-').unwrap_or((text, text));
            let (first, last) = day(first)
                .zip(day(last))
                .ok_or_else(|| format!("days: {text:?} is not a day such as Sat or Mon-Fri"))?;
            days.extend(Weekday::Monday.cycle_forward().skip(first).take((last + 7 - first) % 7 + 1));
        }
        if days.is_empty() {
            days.extend(Weekday::Monday.cycle_forward().take(7));
        }
        Ok(model::Window { days, from: time("from", self.from)?, to: time("to", self.to)?, zone: zone.clone() })
    }
}

impl Headroom {
    fn read(self) -> Result<model::Headroom, String> {
        let mut requests = Resources::default();
        for (name, text) in &self.requests {
            let name = if name.contains('/') { name.clone() } else { name.to_lowercase() };
            if !["cpu", "memory", "ephemeral-storage"].contains(&&*name) && !name.contains('/') {
                return Err(format!(
                    "requests: {name:?} is no resource; use cpu, memory or a name such as nvidia.com/gpu"
                ));
            }
            let amount = parse_amount(&name, text).map_err(|why| format!("requests.{}: {why}", name.escape_debug()))?;
            // No container starts with so little, and a share of the cluster would be millions of such pods.
            if self.share.is_some() && ["memory", "ephemeral-storage"].contains(&&*name) && (1..MIB).contains(&amount) {
                return Err(format!("requests.{name}: {text:?} is less than 1Mi; write it as 512Mi or 4Gi"));
            }
            requests.set(&name, amount);
        }
        if requests == Resources::default() {
            return Err("requests: say what one spare pod asks for, such as {cpu: 1, memory: 2Gi}".into());
        }
        let toleration = |WrittenToleration { key, operator, value, effect }| {
            let value = (operator != Some(TolerationOperator::Exists)).then(|| value.unwrap_or_default());
            Toleration { key, value, effect }
        };
        let equalities = self.node_selector.into_iter().map(|(key, value)| Requirement::equals(key, value));
        let share = share("share", self.share, 10.0)?;
        Ok(model::Headroom {
            requests,
            placement: Placement {
                tolerations: self.tolerations.into_iter().map(toleration).collect(),
                node_selector: Selector(equalities.collect()),
                node_affinity: None,
            },
            pods: self.pods.unwrap_or(share.is_none().into()),
            share: share.unwrap_or(0.0),
        })
    }
}

#[cfg(test)]
mod tests;
