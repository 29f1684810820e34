//! Flag values, as Go reads them.

use std::time::Duration;

use bellows_core::config::{Expander, Range};
use bellows_core::model::Str;

use super::Settings;
use crate::units::{BadValue, parse_duration};

pub type Parsed<T> = Result<T, BadValue>;

pub fn boolean(text: &str) -> Parsed<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false),
        _ => Err(BadValue::new(text, "true or false")),
    }
}

/// A prefix picks the base, and a leading zero means octal.
pub fn integer(text: &str) -> Parsed<i64> {
    let digits = text.strip_prefix(['+', '-']).unwrap_or(text).replace('_', "").to_ascii_lowercase();
    let prefixed = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, base)| Some((digits.strip_prefix(prefix).filter(|rest| !rest.is_empty())?, base)));
    let (digits, base) = prefixed.unwrap_or((&digits, 10));
    let sign = if text.starts_with('-') { '-' } else { '+' };
    i64::from_str_radix(&format!("{sign}{digits}"), base).map_err(|_| BadValue::new(text, "a whole number"))
}

/// Stock's numbers are wider than ours, and people write huge ones to mean "no limit".
pub fn count(text: &str) -> Parsed<u32> {
    match integer(text)? {
        ..0 => Err(BadValue::new(text, "a whole number of 0 or more")),
        number => Ok(number.try_into().unwrap_or(u32::MAX)),
    }
}

/// A count for which stock takes anything under 1 to mean "no limit", given here as 0.
pub fn cap(text: &str) -> Parsed<u32> {
    integer(text).map(|number| number.clamp(0, u32::MAX.into()) as u32)
}

pub fn priority(text: &str) -> Parsed<i32> {
    integer(text).map(|number| number.clamp(i32::MIN.into(), i32::MAX.into()) as i32)
}

pub fn float(text: &str) -> Parsed<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).ok_or_else(|| BadValue::new(text, "a number"))
}

pub fn ratio(text: &str) -> Parsed<f64> {
    float(text).ok().filter(|ratio| *ratio >= 0.0).ok_or_else(|| BadValue::new(text, "a number of 0 or more"))
}

/// A duration that something waits between repeats, where zero would spin.
pub fn period(text: &str) -> Parsed<Duration> {
    Some(parse_duration(text)?).filter(|span| !span.is_zero()).ok_or_else(|| BadValue::new(text, "longer than 0s"))
}

pub fn optional<T: for<'a> From<&'a str>>(text: &str) -> Option<T> {
    (!text.is_empty()).then(|| text.into())
}

pub fn csv(text: &str) -> impl Iterator<Item = Str> {
    text.split(',').map(|item| item.trim().trim_matches('"')).filter(|item| !item.is_empty()).map(Str::from)
}

pub fn one_of(text: &str, known: &[&str], expected: &'static str) -> Parsed<usize> {
    known.iter().position(|name| *name == text).ok_or_else(|| BadValue::new(text, expected))
}

/// `min:max`, each multiplied by `unit`.
pub fn range(text: &str, unit: i64) -> Parsed<Range> {
    let bounds = text.split_once(':').and_then(|(min, max)| Some((min.parse::<i64>().ok()?, max.parse::<i64>().ok()?)));
    let (min, max) = bounds
        .filter(|(min, max)| (0..=*max).contains(min))
        .ok_or_else(|| BadValue::new(text, "two whole numbers as min:max, with 0 <= min <= max"))?;
    Ok(Range { min: min.saturating_mul(unit), max: max.saturating_mul(unit) })
}

pub fn gpu_limit(settings: &mut Settings, text: &str) -> Parsed<()> {
    let limit = text.split_once(':').and_then(|(kind, bounds)| Some((optional::<Str>(kind)?, range(bounds, 1).ok()?)));
    let limit = limit.ok_or_else(|| BadValue::new(text, "type:min:max, with 0 <= min <= max"))?;
    settings.config.limits.gpus.retain(|(kind, _)| *kind != limit.0);
    settings.config.limits.gpus.push(limit);
    Ok(())
}

pub fn expanders(settings: &mut Settings, text: &str) -> Parsed<()> {
    let names: Vec<_> = csv(text).collect();
    settings.config.scale_up.expanders.clear();
    for (at, name) in names.iter().enumerate() {
        if names[..at].iter().any(|earlier| earlier == name || &**earlier == "random") {
            return Err(BadValue::new(text, "a chain with each expander once, and random last"));
        }
        settings.config.scale_up.expanders.push(match &**name {
            "least-waste" => Expander::LeastWaste,
            "most-pods" => Expander::MostPods,
            "least-nodes" => Expander::LeastNodes,
            "random" => Expander::Random,
            "priority" => Expander::Priority,
            "price" => Expander::Price,
            "grpc" => {
                settings.warnings.push("bellows has no grpc expander, and uses the rest of the chain".into());
                continue;
            }
            _ => return Err(BadValue::new(name, "least-waste, most-pods, least-nodes, priority, price or random")),
        });
    }
    Ok(())
}

pub fn drain_priorities(text: &str) -> Parsed<Vec<(i32, u32)>> {
    let bad = || BadValue::new(text, "a list of priority:seconds with each priority once, such as 1000:120,0:60");
    let bucket = |item: Str| item.split_once(':').and_then(|(at, cap)| Some((at.parse().ok()?, cap.parse().ok()?)));
    let mut buckets = csv(text).map(bucket).collect::<Option<Vec<(i32, u32)>>>().ok_or_else(bad)?;
    buckets.sort_unstable();
    if buckets.windows(2).any(|pair| pair[0].0 == pair[1].0) { Err(bad()) } else { Ok(buckets) }
}
