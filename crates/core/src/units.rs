//! The syntax of Kubernetes quantities and Go durations.

use std::time::Duration;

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

/// A quantity of 0 or more, times ten to the power of `places`, rounded up.
pub fn quantity(text: &str, places: i64) -> Option<u128> {
    let text = text.trim();
    let (digits, power, suffix) = decimal(text.strip_prefix('+').unwrap_or(text))?;
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|known| *known == suffix);
    let exponent = match ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|known| *known == suffix) {
        Some(at) => at as i64 * 3 - 9,
        None if binary.is_some() => 0,
        None => suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
    };
    let (digits, power) = (digits << binary.map_or(0, |at| 10 * (at + 1)), power + exponent + places);
    Some(digits.saturating_mul(ten_to(power)).div_ceil(ten_to(-power)))
}

/// A Go duration without a sign.
pub fn duration(mut text: &str) -> Option<Duration> {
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
