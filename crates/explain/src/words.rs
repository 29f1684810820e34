//! Numbers, lists and times in plain English.

use std::fmt::Display;
use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::{Amount, CPU, MEMORY, ObjectId, PODS, Resources};
use bellows_core::time::Span;
use bellows_ingest::units::format_time;
use serde::Serialize;

/// A reason with its wording beside its code and numbers.
#[derive(Clone, Serialize)]
pub struct Worded<T> {
    #[serde(flatten)]
    pub reason: T,
    pub text: String,
}

impl<T: Display> From<T> for Worded<T> {
    fn from(reason: T) -> Self {
        Worded { text: reason.to_string(), reason }
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The form that agrees with the number.
pub fn agree<'a>(number: usize, one: &'a str, many: &'a str) -> &'a str {
    if number == 1 { one } else { many }
}

/// `a, b and c`.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    some(items, usize::MAX)
}

/// `a, b and 7 more`.
pub fn some(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let mut words: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    words.extend(Some(items.count()).filter(|rest| *rest > 0).map(|rest| format!("{rest} more")));
    match words.split_last() {
        Some((last, first @ [_, ..])) => format!("{} and {last}", first.join(", ")),
        _ => words.concat(),
    }
}

pub fn names<'a>(groups: impl IntoIterator<Item = &'a ObjectId>) -> String {
    some(groups.into_iter().map(|id| &id.key.name), 3)
}

/// With a capital and a full stop. The text must not start with a name, which would be changed.
pub fn sentence(text: impl Display) -> String {
    let mut text = text.to_string();
    text.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    if text.ends_with('.') { text } else { text + "." }
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub fn resource(name: &str) -> &str {
    if name == CPU { "CPU" } else { name }
}

/// `500m CPU and 1Gi memory`.
pub fn size(amounts: &Resources) -> String {
    let shown = amounts.iter().filter(|(name, amount)| *name != PODS && (*amount != 0 || [CPU, MEMORY].contains(name)));
    list(shown.map(|(name, amount)| format!("{} {}", Amount(name, amount), resource(name))))
}

pub fn span(length: Duration) -> String {
    match length.as_secs() {
        seconds @ 172_800.. => format!("{} days", seconds / 86_400),
        seconds @ 3600.. => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds @ 60.. if seconds % 60 == 0 => format!("{}m", seconds / 60),
        _ => Span(length).to_string(),
    }
}

pub fn date(time: Time) -> String {
    format_time(Time(time.unix_seconds().saturating_mul(1000))).replace('T', " ").replace('Z', " UTC")
}

/// `10:25:00`, with the day if that is not the day of `now`.
pub fn clock(time: Time, now: Time) -> String {
    let (then, today) = (date(time), date(now));
    today.get(..11).and_then(|day| then.strip_prefix(day)).unwrap_or(&then).trim_end_matches(" UTC").into()
}

/// `at 10:25:00 (4m ago)`.
pub fn moment(time: Time, now: Time) -> String {
    let clock = clock(time, now);
    match time > now {
        true => format!("at {clock} (in {})", span(time.since(now))),
        false => format!("at {clock} ({} ago)", span(now.since(time))),
    }
}

/// Gathers the values of equal keys, in the order in which the keys first come.
pub fn gather<K: Eq + std::hash::Hash + Clone, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut places, mut gathered) = (rustc_hash::FxHashMap::default(), Vec::<(K, Vec<V>)>::new());
    for (key, value) in pairs {
        let place = *places.entry(key).or_insert_with_key(|key: &K| {
            gathered.push((key.clone(), Vec::new()));
            gathered.len() - 1
        });
        gathered[place].1.push(value);
    }
    gathered
}

/// The stable code under which a reason serialises.
pub fn code(reason: &impl Serialize) -> String {
    serde_json::to_value(reason).ok().and_then(|tree| Some(tree["code"].as_str()?.to_owned())).unwrap_or_default()
}
