//! Azure names a size `Standard_<series><cores>[-<usable cores>]<features>[_v<version>]`, in any letter case.
//!
//! The features are `a` for AMD, `p` for Arm, `d` for a local disk, `s` for premium disks, and `t`, `l` and `m` for
//! less and more memory.

use crate::{Cloud, Constraint, InstanceType, Irregular, leading_number};

const TO_64: &[u32] = &[2, 4, 8, 16, 32, 48, 64];
const TO_96: &[u32] = &[2, 4, 8, 16, 32, 48, 64, 96];

/// Families, with `#` for the cores, and the cores that they are sold with.
const SOLD: [(&str, &[u32]); 10] = [
    ("D#_v3 D#s_v3 D#_v4 D#s_v4 D#d_v4 D#ds_v4 D#ps_v5 D#pds_v5 D#pls_v5 D#plds_v5", TO_64),
    ("D#a_v4 D#as_v4 D#_v5 D#s_v5 D#d_v5 D#ds_v5 D#ls_v5 D#lds_v5 D#as_v5 D#ads_v5", TO_96),
    ("D#s_v6 D#ds_v6 D#ls_v6 D#lds_v6 D#as_v6 D#ads_v6 D#als_v6 D#alds_v6 D#ps_v6 D#pds_v6 D#pls_v6 D#plds_v6", TO_96),
    ("E#_v3 E#s_v3 E#_v4 E#s_v4 E#d_v4 E#ds_v4", &[2, 4, 8, 16, 20, 32, 48, 64]),
    ("E#a_v4 E#as_v4 E#_v5 E#s_v5 E#d_v5 E#ds_v5 E#as_v5 E#ads_v5", &[2, 4, 8, 16, 20, 32, 48, 64, 96]),
    ("E#bs_v5 E#bds_v5 E#s_v6 E#ds_v6 E#as_v6 E#ads_v6 E#ps_v6 E#pds_v6", TO_96),
    ("E#ps_v5 E#pds_v5", &[2, 4, 8, 16, 20, 32]),
    ("F#s_v2 F#as_v6 F#als_v6 F#ams_v6", TO_64),
    ("B#s_v2 B#ls_v2 B#as_v2 B#als_v2", &[2, 4, 8, 16, 32]),
    ("L#s_v3 L#as_v3", &[8, 16, 32, 48, 64, 80]),
];

const WITH_GPUS: [Irregular; 21] = [
    ("NC4as_T4_v3", 4, 28.0, 1, 0.526),
    ("NC8as_T4_v3", 8, 56.0, 1, 0.752),
    ("NC16as_T4_v3", 16, 110.0, 1, 1.204),
    ("NC64as_T4_v3", 64, 440.0, 4, 4.352),
    ("NC6s_v3", 6, 112.0, 1, 3.06),
    ("NC12s_v3", 12, 224.0, 2, 6.12),
    ("NC24s_v3", 24, 448.0, 4, 12.24),
    ("NC24ads_A100_v4", 24, 220.0, 1, 3.673),
    ("NC48ads_A100_v4", 48, 440.0, 2, 7.346),
    ("NC96ads_A100_v4", 96, 880.0, 4, 14.69),
    ("NC40ads_H100_v5", 40, 320.0, 1, 6.98),
    ("NC80adis_H100_v5", 80, 640.0, 2, 13.96),
    ("ND40rs_v2", 40, 672.0, 8, 22.03),
    ("ND96asr_v4", 96, 900.0, 8, 27.2),
    ("ND96amsr_A100_v4", 96, 1900.0, 8, 32.77),
    ("ND96isr_H100_v5", 96, 1900.0, 8, 98.32),
    ("NV12s_v3", 12, 112.0, 1, 1.14),
    ("NV24s_v3", 24, 224.0, 2, 2.28),
    ("NV48s_v3", 48, 448.0, 4, 4.56),
    ("NV36ads_A10_v5", 36, 440.0, 1, 3.2),
    ("NV72ads_A10_v5", 72, 880.0, 2, 6.52),
];

/// In lower case.
struct Name {
    series: String,
    number: u32,
    usable_cores: Option<u32>,
    features: String,
    /// Such as `t4`, or empty.
    accelerator: String,
    version: u32,
}

fn without_tier(name: &str) -> Option<&str> {
    name.split_once('_').filter(|(tier, _)| tier.eq_ignore_ascii_case("standard")).map(|(_, size)| size)
}

impl Name {
    fn parse(name: &str) -> Option<Name> {
        let name = without_tier(name)?.to_ascii_lowercase();
        let (name, version) = match name.rsplit_once("_v") {
            Some((name, version)) => (name, version.parse().ok()?),
            None => (&*name, 1),
        };
        let (name, accelerator) = name.split_once('_').unwrap_or((name, ""));
        let (series, rest) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let (number, rest) = leading_number(rest)?;
        let constrained = rest.strip_prefix('-').and_then(leading_number);
        let (usable_cores, features) = constrained.map_or((None, rest), |(cores, rest)| (Some(cores), rest));
        let [series, features, accelerator] = [series, features, accelerator].map(str::to_owned);
        Some(Name { series, number, usable_cores, features, accelerator, version })
    }

    fn has(&self, feature: char) -> bool {
        self.features.contains(feature)
    }

    /// Cores, and GiB and dollars a core before the processor and the local disk are counted.
    fn base(&self) -> Option<(u32, f64, f64)> {
        let (gib, dollars) = match (&*self.series, self.version) {
            // Before version 3 the number is a rank.
            ("d" | "ds", ..=2) => {
                return match self.number {
                    rank @ 1..=5 => Some((1 << (rank - 1), 3.5, 0.073)),
                    rank @ 11..=14 => Some((1 << (rank - 10), 7.0, 0.0925)),
                    15 => Some((20, 7.0, 0.0925)),
                    _ => None,
                };
            }
            ("a", 2) if self.has('m') => (8.0, 0.0595),
            ("a", 2) => (2.0, 0.043),
            ("b", 1) if self.has('m') && self.number > 1 => (4.0, 0.0416),
            ("b", 2) if self.has('l') => (2.0, 0.0368),
            ("b", 2) => (4.0, 0.0416),
            ("d", _) if self.has('l') => (2.0, 0.0425),
            ("d", _) => (4.0, 0.048),
            ("e", 3..) if self.has('b') => (8.0, 0.0745),
            ("e", 3..) => (8.0, 0.063),
            ("f", 1) => (2.0, 0.0497),
            ("f", 2) => (2.0, 0.0423),
            ("f", _) if self.has('l') => (2.0, 0.064),
            ("f", _) if self.has('m') => (8.0, 0.0946),
            ("f", _) => (4.0, 0.0724),
            ("l", _) => (8.0, 0.087),
            _ => return None,
        };
        Some((self.number, gib, dollars))
    }

    /// The largest sizes of a family have less than their share of the host.
    fn most_gib(&self) -> f64 {
        let is_intel = !self.has('a') && !self.has('p');
        match (&*self.series, self.version) {
            ("d" | "e", 5) if self.has('p') => 208.0,
            ("e", 3) => 432.0,
            ("e", 4) if is_intel => 504.0,
            ("e", 4 | 5) => 672.0,
            ("e", 6) if !is_intel => 672.0,
            _ => f64::MAX,
        }
    }
}

pub(crate) fn lookup(name: &str) -> Option<InstanceType> {
    if let Some(found) = InstanceType::irregular(Cloud::Azure, &WITH_GPUS, without_tier(name)?) {
        return Some(found);
    }
    let name = Name::parse(name).filter(|name| name.accelerator.is_empty())?;
    let (cores, gib, dollars) = name.base().filter(|_| name.features.chars().all(|c| "abdlmps".contains(c)))?;
    let factor = match (name.has('a'), name.has('p'), name.version) {
        (true, _, 4) => 1.0,
        (true, _, ..=5) => 0.896,
        (true, ..) => 0.946,
        (_, true, ..=5) => 0.802,
        (_, true, _) => 0.731,
        (.., 6..) => 1.05,
        _ => 1.0,
    };
    let disk = if name.has('d') { [0.0085, 0.0115][usize::from(name.version >= 6)] } else { 0.0 };
    let (gib, dollars) = ((gib * f64::from(cores)).min(name.most_gib()), (dollars * factor + disk) * f64::from(cores));
    let plain = InstanceType::new(Cloud::Azure, name.usable_cores.unwrap_or(cores), gib, dollars);
    Some(InstanceType { is_arm: name.has('p'), ..plain })
}

pub(crate) fn listed() -> impl Iterator<Item = String> {
    let families = SOLD.iter().flat_map(|(families, cores)| families.split(' ').map(move |family| (family, *cores)));
    let plain = families.flat_map(|(family, cores)| cores.iter().map(|cores| family.replace('#', &cores.to_string())));
    plain.chain(WITH_GPUS.iter().map(|row| row.0.to_owned())).map(|size| format!("Standard_{size}"))
}

pub(crate) fn family(name: &str) -> Option<String> {
    let Name { series, features, accelerator, version, .. } = Name::parse(name)?;
    Some(format!("{series}#{features}{accelerator}_v{version}"))
}

/// Version 5 is the oldest with every ratio, and boots the same images as those before it.
pub(crate) fn related_families(name: &str) -> Vec<String> {
    let Some(name) = Name::parse(name).filter(|name| matches!(&*name.series, "d" | "ds" | "e" | "f")) else {
        return Vec::new();
    };
    let (version, disk) = (name.version.max(5), if name.has('d') { "d" } else { "" });
    let processors: &[&str] = if name.has('p') { &["p"] } else { &["", "a"] };
    let ratios = |processor: &&str| {
        [("d", "l"), ("d", ""), ("e", "")].map(|(series, less)| format!("{series}#{processor}{less}{disk}s_v{version}"))
    };
    processors.iter().flat_map(ratios).collect()
}

pub(crate) fn supports(name: &str, constraint: Constraint) -> bool {
    Name::parse(name).is_some_and(|name| match constraint {
        Constraint::PremiumDisk => name.has('s') || name.series == "ds",
        Constraint::EphemeralOsDisk => name.has('d') || (name.version <= 3 && name.series != "b"),
        _ => !needs_generation_2(&name),
    })
}

fn needs_generation_2(name: &Name) -> bool {
    name.version >= 6 || name.has('p') || name.series == "nd" || matches!(&*name.accelerator, "a100" | "h100")
}

/// Whether a size boots no image of generation 1, so that a machine of that size has none.
pub fn boots_only_generation_2(name: &str) -> bool {
    !supports(name, Constraint::Generation1Image)
}

pub fn has_accelerated_networking(name: &str) -> bool {
    Name::parse(name).is_some_and(|name| match (&*name.series, name.version) {
        ("a", _) | ("b", 1) => false,
        (_, ..=3) => name.number > 2,
        _ => true,
    })
}
