//! GCP names a type `<series>-<class>-<cores>` or `<series>-custom-<cores>-<MiB>`, and prices cores, memory and GPUs apart.

use crate::{Cloud, Constraint, InstanceType, Irregular, leading_number};

const CLASSES: [&str; 3] = ["highcpu", "standard", "highmem"];
const USUAL_GIB: [f64; 3] = [2.0, 4.0, 8.0];

/// Name, GiB a core in each class or 0 where it lacks one, dollars a core and a GiB, and the cores that it is sold with.
type Series = (&'static str, [f64; 3], [f64; 2], &'static [u32]);

const SERIES: [Series; 16] = [
    ("c2", [0.0, 4.0, 0.0], [0.034, 0.00455], &[4, 8, 16, 30, 60]),
    ("c2d", USUAL_GIB, [0.0296, 0.00396], &[2, 4, 8, 16, 32, 56, 112]),
    ("c3", USUAL_GIB, [0.0347, 0.00394], &[4, 8, 22, 44, 88, 176]),
    ("c3d", USUAL_GIB, [0.0296, 0.00396], &[4, 8, 16, 30, 60, 90, 180, 360]),
    ("c4", [2.0, 3.75, 7.75], [0.0347, 0.00394], &[2, 4, 8, 16, 24, 32, 48, 96, 144, 192, 288]),
    ("c4a", USUAL_GIB, [0.0309, 0.00351], &[1, 2, 4, 8, 16, 32, 48, 64, 72]),
    ("c4d", [1.875, 3.875, 7.875], [0.0323, 0.00375], &[2, 4, 8, 16, 32, 48, 64, 96, 192, 384]),
    ("e2", [1.0, 4.0, 8.0], [0.0218, 0.00292], &[2, 4, 8, 16, 32]),
    ("n1", [0.9, 3.75, 6.5], [0.0316, 0.00424], &[2, 4, 8, 16, 32, 64, 96]),
    ("n2", [1.0, 4.0, 8.0], [0.0316, 0.00424], &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("n2d", [1.0, 4.0, 8.0], [0.0275, 0.00369], &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("n4", USUAL_GIB, [0.0312, 0.00354], &[2, 4, 8, 16, 32, 48, 64, 80]),
    ("n4a", USUAL_GIB, [0.0265, 0.003], &[1, 2, 4, 8, 16, 32, 48, 64]),
    ("n4d", USUAL_GIB, [0.0291, 0.00331], &[2, 4, 8, 16, 32, 48, 64, 80, 96]),
    ("t2a", [0.0, 4.0, 0.0], [0.0249, 0.0034], &[1, 2, 4, 8, 16, 32, 48]),
    ("t2d", [0.0, 4.0, 0.0], [0.0275, 0.00369], &[1, 2, 4, 8, 16, 32, 48, 60]),
];

const IRREGULAR: [Irregular; 24] = [
    ("a2-highgpu-1g", 12, 85.0, 1, 3.673),
    ("a2-highgpu-2g", 24, 170.0, 2, 7.347),
    ("a2-highgpu-4g", 48, 340.0, 4, 14.69),
    ("a2-highgpu-8g", 96, 680.0, 8, 29.39),
    ("a2-megagpu-16g", 96, 1360.0, 16, 55.74),
    ("a2-ultragpu-1g", 12, 170.0, 1, 5.069),
    ("a2-ultragpu-2g", 24, 340.0, 2, 10.14),
    ("a2-ultragpu-4g", 48, 680.0, 4, 20.28),
    ("a2-ultragpu-8g", 96, 1360.0, 8, 40.55),
    ("a3-highgpu-1g", 26, 234.0, 1, 11.06),
    ("a3-highgpu-2g", 52, 468.0, 2, 22.12),
    ("a3-highgpu-4g", 104, 936.0, 4, 44.24),
    ("a3-highgpu-8g", 208, 1872.0, 8, 88.49),
    ("e2-medium", 2, 4.0, 0, 0.0335),
    ("g2-standard-4", 4, 16.0, 1, 0.707),
    ("g2-standard-8", 8, 32.0, 1, 0.854),
    ("g2-standard-12", 12, 48.0, 1, 1.0),
    ("g2-standard-16", 16, 64.0, 1, 1.147),
    ("g2-standard-24", 24, 96.0, 2, 2.001),
    ("g2-standard-32", 32, 128.0, 1, 1.734),
    ("g2-standard-48", 48, 192.0, 4, 4.002),
    ("g2-standard-96", 96, 384.0, 8, 8.003),
    ("n2-highmem-128", 128, 864.0, 0, 7.707),
    ("n2-standard-128", 128, 512.0, 0, 6.216),
];

const CUSTOM_SURCHARGE: f64 = 1.05;

pub(crate) fn lookup(name: &str) -> Option<InstanceType> {
    if let Some(found) = InstanceType::irregular(Cloud::Gcp, &IRREGULAR, name) {
        return Some(found);
    }
    let count = |text| leading_number(text).filter(|(_, rest)| rest.is_empty()).map(|(number, _)| number);
    let parts: Vec<_> = name.strip_suffix("-ext").unwrap_or(name).split('-').collect();
    let &(series, ratios, [a_core, a_gib], _) = SERIES.iter().find(|row| row.0 == series(name))?;
    let (cores, gib, surcharge) = match parts[..] {
        ["custom", cores, memory] | [_, "custom", cores, memory] => {
            (count(cores)?, f64::from(memory.parse::<u32>().ok().filter(|mib| *mib > 0)?) / 1024.0, CUSTOM_SURCHARGE)
        }
        [_, class, cores] => {
            let (cores, ratio) = (count(cores)?, ratios[CLASSES.iter().position(|known| *known == class)?]);
            let gib = match (series, class) {
                _ if ratio == 0.0 => return None,
                ("n1", _) => ratio * f64::from(cores),
                ("c3d", "highcpu") => f64::from(2 * cores - cores / 30),
                _ => (ratio * f64::from(cores)).floor(),
            };
            (cores, gib, 1.0)
        }
        _ => return None,
    };
    let dollars = (a_core * f64::from(cores) + a_gib * gib) * surcharge;
    Some(InstanceType { is_arm: series.ends_with('a'), ..InstanceType::new(Cloud::Gcp, cores, gib, dollars) })
}

/// Such as `n2`. The custom types of N1 do not name theirs.
pub fn series(name: &str) -> &str {
    name.split('-').next().map_or(name, |first| if first == "custom" { "n1" } else { first })
}

pub(crate) fn listed() -> impl Iterator<Item = String> {
    let of_series = |&(series, _, _, cores): &Series| {
        CLASSES.iter().flat_map(move |class| cores.iter().map(move |cores| format!("{series}-{class}-{cores}")))
    };
    let regular = SERIES.iter().flat_map(of_series).filter(|name| name != "e2-highmem-32" && lookup(name).is_some());
    regular.chain(IRREGULAR.iter().map(|row| row.0.to_owned()))
}

/// Intel's series come with AMD's, which take the same disks.
pub(crate) fn related_families(name: &str) -> Vec<String> {
    let families: &[&str] = match series(name) {
        "n1" | "n2" => &["n2", "n2d"],
        "n4" => &["n4", "n4d"],
        own => &[own],
    };
    families.iter().map(|family| (*family).to_owned()).collect()
}

pub(crate) fn supports(name: &str, constraint: Constraint) -> bool {
    let series = series(name);
    let takes_only_hyperdisk = series.contains('4');
    let takes_both = matches!(series, "c3" | "c3d" | "a3");
    match constraint {
        Constraint::Hyperdisk => takes_only_hyperdisk || takes_both,
        Constraint::PersistentDisk => !takes_only_hyperdisk,
        _ => !takes_only_hyperdisk && !takes_both && series != "g2",
    }
}

/// Dollars an hour for one GPU that is attached to a type without any, by a text that names its model.
pub fn attached_gpu_estimate(model: &str) -> Option<f64> {
    let known = [("tesla-t4", 0.35), ("tesla-p4", 0.6), ("tesla-p100", 1.46), ("tesla-v100", 2.48)];
    known.into_iter().find(|(name, _)| model.contains(name)).map(|(_, dollars)| dollars)
}
