//! Go durations and Kubernetes quantities, as far as annotations need them. Neither may be negative.

use std::time::Duration;

pub(crate) const MIB: u64 = 1 << 20;
pub(crate) const GIB: u64 = 1 << 30;

/// Parses a Go duration such as `90s`, `1m30s` or `1.5h`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    if text == "0" {
        return Some(Duration::ZERO);
    }
    let (mut rest, mut nanos) = (text, 0u64);
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit_nanos = match unit {
            "ns" => 1,
            "us" | "µs" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            "h" => 3_600_000_000_000,
            _ => return None,
        };
        nanos = nanos.checked_add(scale(number, unit_nanos, 1)?)?;
        if tail.is_empty() {
            return Some(Duration::from_nanos(nanos));
        }
        rest = tail;
    }
}

/// A quantity in whole units, such as bytes.
pub(crate) fn parse_quantity(text: &str) -> Option<u64> {
    quantity_times(text, 1)
}

/// A quantity in thousandths, such as millicores.
pub(crate) fn parse_milli(text: &str) -> Option<u64> {
    quantity_times(text, 1000)
}

/// Bytes as a kubelet reports them.
pub(crate) fn format_bytes(bytes: u64) -> String {
    if bytes.is_multiple_of(1024) { format!("{}Ki", bytes / 1024) } else { bytes.to_string() }
}

/// Millicores as a kubelet reports them.
pub(crate) fn format_milli(milli: u64) -> String {
    if milli.is_multiple_of(1000) { (milli / 1000).to_string() } else { format!("{milli}m") }
}

fn quantity_times(text: &str, factor: u128) -> Option<u64> {
    let (number, suffix) = text.split_at(text.find(|c| !is_numeric(c)).unwrap_or(text.len()));
    if suffix == "m" {
        return scale(number, factor, 1000);
    }
    let decimal = ["", "k", "M", "G", "T", "P"].iter().position(|s| *s == suffix).map(|n| 1000u128.pow(n as u32));
    let binary = ["", "Ki", "Mi", "Gi", "Ti", "Pi"].iter().position(|s| *s == suffix).map(|n| 1024u128.pow(n as u32));
    scale(number, decimal.or(binary)? * factor, 1)
}

fn is_numeric(c: char) -> bool {
    c.is_ascii_digit() || c == '.'
}

/// `number * multiplier / divisor` without floating point, rounded up.
fn scale(number: &str, multiplier: u128, divisor: u128) -> Option<u64> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let divisor = divisor.checked_mul(10u128.checked_pow(fraction.len().try_into().ok()?)?)?;
    digits.checked_mul(multiplier)?.div_ceil(divisor).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_follow_go() {
        for (text, millis) in [("0", 0), ("250ms", 250), ("1m30s", 90_000), ("1.5h", 5_400_000), (".5s", 500)] {
            assert_eq!(parse_duration(text), Some(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "10", "s", "-1s", "1d", "1s2", "1.2.3s", "99999999999999h"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }

    #[test]
    fn quantities_are_exact() {
        assert_eq!(parse_quantity("16092948Ki"), Some(16_092_948 * 1024));
        assert_eq!(parse_quantity("1.5Gi"), Some(1536 * MIB));
        assert_eq!(parse_quantity("2G"), Some(2_000_000_000));
        assert_eq!([parse_milli("0.25"), parse_milli("250m")], [Some(250); 2]);
        assert_eq!([parse_quantity("1GB"), parse_quantity("Gi"), parse_quantity("-1")], [None; 3]);
    }
}
