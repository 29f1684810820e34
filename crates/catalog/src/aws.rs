//! AWS names a type `<class><generation><processor and options>.<size>`, and `xlarge` is four cores.

use crate::{Cloud, InstanceType, Irregular, leading_number};

const TO_16: &[u32] = &[2, 4, 8, 16, 32, 48, 64];
const TO_24: &[u32] = &[2, 4, 8, 16, 32, 48, 64, 96];
const TO_32: &[u32] = &[2, 4, 8, 16, 32, 48, 64, 96, 128];
const TO_48: &[u32] = &[2, 4, 8, 16, 32, 48, 64, 96, 192];
const TO_48_WITH_32: &[u32] = &[2, 4, 8, 16, 32, 48, 64, 96, 128, 192];

/// The families of the classes c, m and r, and the cores that they are sold with.
const GENERAL: [(&str, &[u32]); 9] = [
    ("m4", &[2, 4, 8, 16, 40, 64]),
    ("c5 c5d", &[2, 4, 8, 16, 36, 48, 72, 96]),
    ("c5a c5ad m5 m5a m5ad m5d m5dn m5n r5 r5a r5ad r5b r5d r5dn r5n", TO_24),
    ("c6i c6id c6in m6i m6id m6idn m6in r6i r6id r6idn r6in", TO_32),
    ("c6a m6a r6a c7a m7a r7a", TO_48_WITH_32),
    ("c6g c6gd c6gn m6g m6gd r6g r6gd c7g c7gd c7gn m7g m7gd r7g r7gd", TO_16),
    ("c7i-flex m7i-flex c8i-flex m8i-flex r8i-flex", TO_16),
    ("c7i m7i r7i c8a m8a r8a c8g c8gd m8g m8gd r8g r8gd", TO_48),
    ("c8i c8id m8i m8id r8i r8id", &[2, 4, 8, 16, 32, 48, 64, 96, 128, 192, 384]),
];

/// Family, GiB a core, dollars a core, and the cores that it is sold with.
const OTHERS: [(&str, f64, f64, &[u32]); 20] = [
    ("c4", 1.875, 0.0498, &[2, 4, 8, 16]),
    ("c5n", 2.625, 0.054, &[2, 4, 8, 16]),
    ("r4", 7.625, 0.0665, &[2, 4, 8, 16, 32, 64]),
    ("t2", 4.0, 0.0464, &[2, 4, 8]),
    ("t3", 4.0, 0.0416, &[2, 4, 8]),
    ("t3a", 4.0, 0.0376, &[2, 4, 8]),
    ("t4g", 4.0, 0.0336, &[2, 4, 8]),
    ("d3", 8.0, 0.125, &[4, 8, 16, 32]),
    ("i3", 7.625, 0.078, &[2, 4, 8, 16, 32, 64]),
    ("i3en", 8.0, 0.113, &[2, 4, 8, 12, 24, 48, 96]),
    ("i4g", 8.0, 0.0772, &[2, 4, 8, 16, 32, 64]),
    ("i4i", 8.0, 0.0858, TO_32),
    ("i7i", 8.0, 0.0944, TO_48),
    ("i8g", 8.0, 0.0858, TO_48),
    ("im4gn", 4.0, 0.0909, &[2, 4, 8, 16, 32, 64]),
    ("x2gd", 16.0, 0.0835, TO_16),
    ("x2idn", 16.0, 0.1042, &[64, 96, 128]),
    ("x2iedn", 32.0, 0.2084, &[4, 8, 16, 32, 64, 96, 128]),
    ("x8g", 16.0, 0.0977, TO_48),
    ("z1d", 8.0, 0.093, &[2, 4, 8, 12, 24, 48]),
];

/// Pairs of cores and GPUs.
type GpuSizes = &'static [(u32, u32)];
const G5_SIZES: GpuSizes = &[(4, 1), (8, 1), (16, 1), (32, 1), (48, 4), (64, 1), (96, 4), (192, 8)];

/// Family, GiB a core, dollars a core, dollars a GPU, and its sizes.
const WITH_GPUS: [(&str, f64, f64, f64, GpuSizes); 7] = [
    ("g4dn", 4.0, 0.0565, 0.3, &[(4, 1), (8, 1), (16, 1), (32, 1), (48, 4), (64, 1)]),
    ("g5", 4.0, 0.0515, 0.8, G5_SIZES),
    ("g5g", 2.0, 0.034, 0.284, &[(4, 1), (8, 1), (16, 1), (32, 1), (64, 2)]),
    ("g6", 4.0, 0.0432, 0.632, G5_SIZES),
    ("g6e", 8.0, 0.0953, 1.48, G5_SIZES),
    ("gr6", 8.0, 0.0567, 0.632, &[(16, 1), (32, 1)]),
    ("p3", 7.625, 0.0, 3.06, &[(8, 1), (32, 4), (64, 8)]),
];

const IRREGULAR: [Irregular; 16] = [
    ("c4.8xlarge", 36, 60.0, 0, 1.591),
    ("c5n.9xlarge", 36, 96.0, 0, 1.944),
    ("c5n.18xlarge", 72, 192.0, 0, 3.888),
    ("c5n.metal", 72, 192.0, 0, 3.888),
    ("g4dn.metal", 96, 384.0, 8, 7.824),
    ("i3.metal", 72, 512.0, 0, 4.992),
    ("p3dn.24xlarge", 96, 768.0, 8, 31.21),
    ("p4d.24xlarge", 96, 1152.0, 8, 21.96),
    ("p4de.24xlarge", 96, 1152.0, 8, 27.45),
    ("p5.4xlarge", 16, 256.0, 1, 6.88),
    ("p5.48xlarge", 192, 2048.0, 8, 55.04),
    ("p5en.48xlarge", 192, 2048.0, 8, 63.3),
    ("p6-b200.48xlarge", 192, 2048.0, 8, 113.9),
    ("t2.medium", 2, 4.0, 0, 0.0464),
    ("t3.medium", 2, 4.0, 0, 0.0416),
    ("t3a.medium", 2, 4.0, 0, 0.0376),
];

/// The class, the generation and the options.
fn parts(family: &str) -> Option<(&str, u32, &str)> {
    let (class, rest) = family.split_at(family.find(|c: char| c.is_ascii_digit())?);
    leading_number(rest).map(|(generation, options)| (class, generation, options))
}

fn sold_cores(family: &str) -> Option<&'static [u32]> {
    let general = GENERAL.iter().find(|(families, _)| families.split(' ').any(|known| known == family));
    general.map(|row| row.1).or_else(|| Some(OTHERS.iter().find(|row| row.0 == family)?.3))
}

pub(crate) fn lookup(name: &str) -> Option<InstanceType> {
    let (family, size) = name.split_once('.')?;
    if let Some(found) = InstanceType::irregular(Cloud::Aws, &IRREGULAR, name) {
        return Some(found);
    }
    let (class, generation, options) = parts(family)?;
    let cores = match size {
        "medium" if class != "t" => 1,
        "large" => 2,
        "xlarge" => 4,
        "metal" => *sold_cores(family)?.last()?,
        _ => match leading_number(size.strip_prefix("metal-").unwrap_or(size))? {
            (multiple @ 2..=96, "xlarge" | "xl") => 4 * multiple,
            _ => return None,
        },
    };
    let sized = |gib: f64, dollars: f64, gpus: u32, gpu_dollars: f64| {
        let dollars = dollars * f64::from(cores) + gpu_dollars * f64::from(gpus);
        let plain = InstanceType::new(Cloud::Aws, cores, gib * f64::from(cores), dollars);
        InstanceType { gpus, is_arm: options.starts_with('g'), ..plain }
    };
    if let Some(&(_, gib, dollars, gpu_dollars, sizes)) = WITH_GPUS.iter().find(|row| row.0 == family) {
        return sizes.iter().find(|size| size.0 == cores).map(|size| sized(gib, dollars, size.1, gpu_dollars));
    }
    let (gib, dollars) = match OTHERS.iter().find(|row| row.0 == family) {
        Some(row) => (row.1, row.2),
        None => general(class, generation, options)?,
    };
    Some(sized(gib, dollars, 0, 0.0))
}

/// GiB and dollars a core.
fn general(class: &str, generation: u32, options: &str) -> Option<(f64, f64)> {
    let (gib, base) = match (class, generation) {
        ("c", 5..) => (2.0, 0.0425),
        ("m", 4..) => (4.0, 0.048),
        ("r", 5..) => (8.0, 0.063),
        _ => return None,
    };
    let (options, flex) = options.strip_suffix("-flex").map_or((options, 1.0), |rest| (rest, 0.95));
    let factor = match (options.chars().next(), generation) {
        (Some('a'), ..=6) => 0.9,
        (Some('a'), 7) => 1.207,
        (Some('a'), _) => 1.268,
        (Some('g'), ..=6) => 0.8,
        (Some('g'), 7) => 0.85,
        (Some('g'), 8) => 0.935,
        (Some('g'), _) => 1.02,
        (_, 5 | 6) => 1.0,
        (_, 4 | 7) => 1.05,
        _ => 1.1025,
    };
    let surcharge = |option| match option {
        'a' | 'g' | 'i' => Some(0.0),
        'd' if generation == 5 => Some(0.008),
        'd' => Some(0.011),
        'n' | 'b' if generation == 5 => Some(0.0115),
        'n' | 'b' | 'e' => Some(0.45 * base),
        'z' => Some(0.025),
        _ => None,
    };
    Some((gib, base * factor * flex + options.chars().map(surcharge).sum::<Option<f64>>()?))
}

pub(crate) fn listed() -> impl Iterator<Item = String> {
    let general = GENERAL.iter().flat_map(|(families, cores)| families.split(' ').map(move |family| (family, *cores)));
    let plain = general.chain(OTHERS.iter().map(|row| (row.0, row.3)));
    let plain = plain.flat_map(|(family, cores)| cores.iter().map(move |cores| (family, *cores)));
    let with_gpus = WITH_GPUS.iter().flat_map(|row| row.4.iter().map(|size| (row.0, size.0)));
    let name = |(family, cores): (&str, u32)| match cores {
        2 => format!("{family}.large"),
        4 => format!("{family}.xlarge"),
        _ => format!("{family}.{}xlarge", cores / 4),
    };
    let virtual_machines = IRREGULAR.iter().filter(|row| !row.0.ends_with("metal")).map(|row| row.0.to_owned());
    plain.chain(with_gpus).map(name).chain(virtual_machines)
}

/// Intel's families come with AMD's of the sixth generation, which are the cheapest of that architecture.
pub(crate) fn related_families(name: &str) -> Vec<String> {
    let Some(("c" | "m" | "r", generation, options)) = name.split('.').next().and_then(parts) else {
        return Vec::new();
    };
    let own = if generation < 5 { "6i".to_owned() } else { format!("{generation}{options}") };
    let amd = matches!(options, "" | "i").then(|| "6a".to_owned());
    [own].into_iter().chain(amd).flat_map(|kind| ["c", "m", "r"].map(|class| format!("{class}{kind}"))).collect()
}
