//! Kubernetes quantities, Go durations and RFC 3339 times.

use std::time::Duration;

use bellows_core::Time;

/// Text that is not what its field calls for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct BadValue {
    text: String,
    expected: &'static str,
}

impl BadValue {
    pub(crate) fn new(text: &str, expected: &'static str) -> Self {
        BadValue { text: text.chars().take(80).collect(), expected }
    }
}

/// A quantity in whole units, such as bytes, rounded up. Like Kubernetes, it stops at `i64::MAX`.
pub fn parse_quantity(text: &str) -> Result<i64, BadValue> {
    quantity(text, 0).ok_or_else(|| BadValue::new(text, "a quantity of 0 or more, such as 2, 512Mi or 16G"))
}

/// A quantity in thousandths, such as millicores, rounded up.
pub fn parse_milli(text: &str) -> Result<i64, BadValue> {
    quantity(text, 3).ok_or_else(|| BadValue::new(text, "a quantity of 0 or more, such as 2, 0.5 or 250m"))
}

/// An amount of the named resource, in the unit that the model counts it in.
pub fn parse_amount(resource: &str, text: &str) -> Result<i64, BadValue> {
    if resource == bellows_core::model::CPU { parse_milli(text) } else { parse_quantity(text) }
}

/// A Go duration such as `90s`, `1m30s` or `1.5h`. No setting has a use for a negative one.
pub fn parse_duration(text: &str) -> Result<Duration, BadValue> {
    let span = duration(text.strip_prefix(['+', '-']).unwrap_or(text));
    span.filter(|span| span.is_zero() || !text.starts_with('-'))
        .ok_or_else(|| BadValue::new(text, "a duration of 0 or more with a unit, such as 30s, 10m or 1h30m"))
}

/// An RFC 3339 time, as in `creationTimestamp`.
pub fn parse_time(text: &str) -> Result<Time, BadValue> {
    let instant = text.parse::<jiff::Timestamp>();
    instant.map(|at| Time(at.as_millisecond())).map_err(|_| BadValue::new(text, "a time such as 2026-01-02T15:04:05Z"))
}

/// RFC 3339 to the second, as the API server writes times.
pub fn format_time(time: Time) -> String {
    jiff::Timestamp::from_second(time.unix_seconds()).unwrap_or(jiff::Timestamp::MAX).to_string()
}

/// Splits off a leading decimal number, as its digits and the power of ten that scales them.
fn decimal(text: &str) -> Option<(u128, i64, &str)> {
    /// Leaves room in a `u128` for the largest binary suffix.
    const PRECISION: u128 = 10u128.pow(19);
    let (number, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return None;
    }
    let (mut digits, mut power, mut inexact) = (0u128, -(fraction.len() as i64), false);
    for digit in whole.bytes().chain(fraction.bytes()).map(|byte| u128::from(byte - b'0')) {
        if digits < PRECISION {
            digits = digits * 10 + digit;
        } else {
            power += 1;
            inexact |= digit > 0;
        }
    }
    Some((digits + u128::from(inexact), power, rest))
}

fn ten_to(power: i64) -> u128 {
    10u128.saturating_pow(power.clamp(0, 40) as u32)
}

fn quantity(text: &str, places: i64) -> Option<i64> {
    let text = text.trim();
    let (digits, power, suffix) = decimal(text.strip_prefix('+').unwrap_or(text))?;
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|known| *known == suffix);
    let exponent = match ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|known| *known == suffix) {
        Some(at) => at as i64 * 3 - 9,
        None if binary.is_some() => 0,
        None => suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
    };
    let (digits, power) = (digits << binary.map_or(0, |at| 10 * (at + 1)), power + exponent + places);
    Some(digits.saturating_mul(ten_to(power)).div_ceil(ten_to(-power)).try_into().unwrap_or(i64::MAX))
}

fn duration(mut text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let mut nanos = 0i64;
    loop {
        let (digits, power, rest) = decimal(text)?;
        let (unit, rest) = rest.split_at(rest.find(|c: char| c.is_ascii_digit() || c == '.').unwrap_or(rest.len()));
        let unit: u128 = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        nanos = nanos.checked_add(((digits * unit).saturating_mul(ten_to(power)) / ten_to(-power)).try_into().ok()?)?;
        if rest.is_empty() {
            return Some(Duration::from_nanos(nanos as u64));
        }
        text = rest;
    }
}
