//! What AWS instance types and zones are, worked out from their names.

use crate::size::Size;

/// The nominal size of a type such as `m6i.xlarge`, `c7g.4xlarge` or `g5.12xlarge`.
pub(crate) fn instance_size(instance_type: &str) -> Option<Size> {
    let (family, size) = instance_type.split_once('.')?;
    let cores = match size {
        "large" => 2,
        "xlarge" => 4,
        multiple => 4 * multiple.strip_suffix("xlarge")?.parse().ok().filter(|n| (2..=48u64).contains(n))?,
    };
    let (class, generation) = family.split_at(family.find(|c: char| c.is_ascii_digit())?);
    let arm = generation.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('g');
    let (mib_per_core, gpus) = match (class, family, cores) {
        ("c", ..) => (2048, 0),
        ("m", ..) => (4096, 0),
        ("r", ..) => (8192, 0),
        (_, "g4dn" | "g5" | "g6", 4 | 8 | 16 | 32 | 64) => (4096, 1),
        (_, "g4dn", 48) | (_, "g5" | "g6", 48 | 96) => (4096, 4),
        (_, "g5" | "g6", 192) => (4096, 8),
        (_, "p3", 8 | 32 | 64) => (7808, cores / 8),
        (_, "p4d", 96) => (12288, 8),
        _ => return None,
    };
    let arch = if arm { "arm64" } else { "amd64" };
    Some(Size { cores, memory_mib: cores * mib_per_core, gpus, arch: arch.to_owned() })
}

/// A zone id in AWS's style: `us-east-1c` gives `use1-az3`. The real mapping differs from account to account.
pub(crate) fn zone_id(zone: &str) -> Option<String> {
    let letter = zone.bytes().last().filter(u8::is_ascii_lowercase)?;
    let [area, direction, number] = zone[..zone.len() - 1].split('-').collect::<Vec<_>>()[..] else { return None };
    let initials = match direction {
        "northeast" => "ne",
        "northwest" => "nw",
        "southeast" => "se",
        "southwest" => "sw",
        other => other.get(..1)?,
    };
    Some(format!("{area}{initials}{number}-az{}", letter - b'a' + 1))
}
