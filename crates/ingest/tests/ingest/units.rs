use std::time::Duration;

use bellows_core::Time;
use bellows_ingest::units::*;

#[test]
fn quantities_are_exact_and_round_up() {
    for (text, units, milli) in [
        ("0", 0, 0),
        ("250m", 1, 250),
        (".5", 1, 500),
        ("+2.", 2, 2000),
        ("100u", 1, 1),
        ("1.5Ki", 1536, 1_536_000),
        ("16092956Ki", 16_479_186_944, 16_479_186_944_000),
        ("129e6", 129_000_000, 129_000_000_000),
        ("12E-1", 2, 1200),
        ("1E", 1_000_000_000_000_000_000, i64::MAX),
        ("9999Ei", i64::MAX, i64::MAX),
        ("1e-999999", 1, 1),
        ("1.00000000000000000000000000000000000000001", 2, 1001),
    ] {
        assert_eq!((parse_quantity(text), parse_milli(text)), (Ok(units), Ok(milli)), "{text}");
    }
    for text in ["", ".", "Gi", "1GB", "1gi", "1K", "-1", "1 Gi", "1e", "1.2.3", "1,5", "0x10"] {
        assert!(parse_quantity(text).is_err(), "{text}");
    }
}

#[test]
fn durations_follow_go() {
    for (text, millis) in [("0", 0), ("-0s", 0), ("+1m30s", 90_000), ("1.5h", 5_400_000), (".5s", 500), ("2000µs", 2)]
    {
        assert_eq!(parse_duration(text), Ok(Duration::from_millis(millis)), "{text}");
    }
    for text in ["", "10", "s", "-1s", "1d", "1s2", "10M", "1.2.3s", "2562048h"] {
        assert!(parse_duration(text).is_err(), "{text}");
    }
}

#[test]
fn times_are_written_to_the_second_in_utc() {
    assert_eq!(parse_time("1970-01-01T01:00:01.5+01:00"), Ok(Time(1500)));
    assert_eq!(format_time(Time(1500)), "1970-01-01T00:00:01Z");
}
