//! The stored history, and the record of a dry run.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bellows_core::Time;
use bellows_core::memory::journal::{Decision, Entry};
use bellows_ingest::dry_run;
use bellows_ingest::history::{Archive, LONGEST, MOST_BYTES};
use bellows_testkit::Rng;

/// One a second, with names that hardly compress.
fn entries(seconds: std::ops::Range<i64>) -> Vec<Entry> {
    let mut rng = Rng::new(seconds.start as u64);
    let mut name = || (0..40).map(|_| format!("{:x}", rng.below(1 << 30))).collect::<String>().into();
    seconds.map(|at| Entry::new(Time(at * 1000), None, Decision::Deleted { node: name(), machine: None })).collect()
}

fn packed(text: &[u8]) -> String {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, text).unwrap();
    STANDARD.encode(encoder.finish().unwrap())
}

#[test]
fn the_oldest_entries_go_past_the_limits_and_the_rest_stay_in_order() {
    let (mut archive, all) = (Archive::default(), entries(0..5000));
    for batch in all.chunks(1000) {
        archive.append(batch.to_vec(), batch[0].at);
        assert!(archive.bytes() <= MOST_BYTES);
    }
    let (read, damage) = Archive::read(&archive.to_base64());
    let (kept, unknown) = read.entries();
    assert_eq!((damage, unknown, &read, read.oldest()), (None, 0, &archive, Some(kept[0].at)));
    assert!(all.ends_with(&kept) && kept.len() < all.len() && archive.bytes() > MOST_BYTES * 3 / 4);

    let later = Time(5_000_000) + LONGEST + Duration::from_secs(1);
    let newest = entries(later.unix_seconds()..later.unix_seconds() + 1);
    archive.append(newest.clone(), later);
    assert_eq!(archive.entries().0, newest);
}

#[test]
fn what_a_later_release_wrote_is_kept() {
    let (mut archive, _) = Archive::read(&packed(b"{\"at\":1000,\"decision\":{\"code\":\"new\"}}\n"));
    archive.append(entries(2..3), Time(2000));
    assert_eq!((archive.entries(), archive.oldest()), ((entries(2..3), 1), Some(Time(1000))));
}

#[test]
fn damage_is_named_and_costs_only_the_entries_from_there_on() {
    let (mut archive, all, mut rng) = (Archive::default(), entries(0..500), Rng::new(4));
    archive.append(all.clone(), Time(0));
    let (intact, mut partly_read) = (STANDARD.decode(archive.to_base64()).unwrap(), 0);
    for _ in 0..20 {
        let (mut bytes, at) = (intact.clone(), rng.below(intact.len()));
        if rng.chance(50) {
            bytes.truncate(at)
        } else {
            bytes[at] ^= 0x55
        }
        let (read, damage) = Archive::read(&STANDARD.encode(bytes));
        let kept = read.entries().0;
        assert!(all.starts_with(&kept) && damage.is_some(), "at {at}");
        partly_read += kept.len().min(1);
    }
    assert!(partly_read > 0);
    assert!(Archive::read("not base64!").1.is_some());
}

#[test]
fn a_dry_run_is_read_from_its_file_or_any_log_and_each_line_counts_once() {
    let record = include_str!("../../../../docs/samples/shadow.jsonl");
    let read = |bytes: &[u8]| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        dry_run::read(&[file.path()]).map_err(|error| error.to_string())
    };
    let (lines, unreadable) = read(record.as_bytes()).unwrap();
    assert_eq!((lines.len(), unreadable), (record.lines().count(), 0));

    let each = |form: fn(&str) -> String| record.lines().map(form).collect::<String>();
    let klog = each(|line| format!("I0102 03:04:05.000006 1 record.rs:7] Dry run: {line}\r\nanother line\r\n"));
    let json = each(|line| format!("{}\n", serde_json::json!({ "caller": "a", "msg": format!("Dry run: {line}") })));
    let utf16 = "\u{feff}".encode_utf16().chain(record.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let reordered = each(|line| format!("{}\n", line.replacen("{\"dryRun\":1,", "{\"a\":0,\"dryRun\":1,", 1)));
    for form in [reordered.into_bytes(), klog.into_bytes(), json.into_bytes(), utf16, record.repeat(2).into_bytes()] {
        assert_eq!(read(&form).unwrap(), (lines.clone(), 0));
    }
    assert_eq!(read(format!("{record}{}", &record[..30]).as_bytes()).unwrap(), (lines, 1));
    assert!(read(b"a log of something else\n").unwrap_err().contains("nothing of a dry run"));
    assert!(read(&vec![b'x'; 2 << 20]).unwrap_err().contains("limit of 1 MiB"));
}
