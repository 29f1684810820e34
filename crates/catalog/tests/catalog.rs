//! The naming rules against known sizes, and against a public catalogue.

use bellows_catalog::{Constraint, alternatives, listed, lookup};

#[test]
fn a_name_gives_cores_memory_gpus_and_architecture() {
    for (name, expected) in [
        ("m6i.xlarge", (4, 16.0, 0, "amd64")),
        ("c7gn.medium", (1, 2.0, 0, "arm64")),
        ("r7i.metal-24xl", (96, 768.0, 0, "amd64")),
        ("m6i.metal", (128, 512.0, 0, "amd64")),
        ("c5n.9xlarge", (36, 96.0, 0, "amd64")),
        ("g5.12xlarge", (48, 192.0, 4, "amd64")),
        ("m12i.2xlarge", (8, 32.0, 0, "amd64")),
        ("Standard_NC4as_T4_v3", (4, 28.0, 1, "amd64")),
        ("standard_d8pls_v6", (8, 16.0, 0, "arm64")),
        ("Standard_E64-16s_v3", (16, 432.0, 0, "amd64")),
        ("Standard_DS4_v2", (8, 28.0, 0, "amd64")),
        ("n1-standard-4", (4, 15.0, 0, "amd64")),
        ("c4a-highmem-8", (8, 64.0, 0, "arm64")),
        ("g2-standard-24", (24, 96.0, 2, "amd64")),
        ("custom-6-20480", (6, 20.0, 0, "amd64")),
        ("n2-custom-4-65536-ext", (4, 64.0, 0, "amd64")),
    ] {
        let found = lookup(name).expect(name);
        assert_eq!((found.cores, f64::from(found.memory_mib) / 1024.0, found.gpus, found.architecture()), expected);
    }
    for name in
        ["", ".", "m1.xlarge", "m6i.huge", "m6i.0xlarge", "g5.6xlarge", "Standard_", "Standard_M8ms", "n2-4", "é-1"]
    {
        assert_eq!(lookup(name), None, "{name}");
    }
    assert!(listed().iter().all(|name| lookup(name).is_some()));
}

#[test]
fn alternatives_keep_the_architecture_and_offer_each_ratio() {
    for (source, compute, memory) in [
        ("m6i.xlarge", "c6i.2xlarge", "r6a.4xlarge"),
        ("m7g.xlarge", "c7g.2xlarge", "r7g.xlarge"),
        ("Standard_D4s_v3", "Standard_D8ls_v5", "Standard_E4as_v5"),
        ("n2-standard-4", "n2-highcpu-8", "n2d-highmem-16"),
    ] {
        let (found, architecture) = (alternatives(source), |name| lookup(name).unwrap().architecture());
        assert!(found.contains(&compute) && found.contains(&memory), "{source}: {found:?}");
        assert!(found.iter().all(|name| architecture(name) == architecture(source)));
    }
    assert_eq!(alternatives("g5.xlarge"), [""; 0]);
}

#[test]
fn a_constraint_rules_out_the_types_that_lack_its_feature() {
    for (constraint, source, allowed, refused) in [
        (Constraint::PremiumDisk, "Standard_D4s_v5", "Standard_E4as_v5", "Standard_D4_v5"),
        (Constraint::EphemeralOsDisk, "Standard_D4s_v3", "Standard_D4ds_v5", "Standard_D4s_v5"),
        (Constraint::Generation1Image, "Standard_D4s_v3", "Standard_D4s_v5", "Standard_D4s_v6"),
        (Constraint::PersistentDisk, "n2-standard-4", "c3-standard-4", "n4-standard-4"),
        (Constraint::StandardPersistentDisk, "n2-standard-4", "e2-standard-4", "c3-standard-4"),
        (Constraint::Hyperdisk, "n4-standard-4", "c4-standard-4", "n2-standard-4"),
        (Constraint::Gpus, "g5.xlarge", "g5.4xlarge", "g6.xlarge"),
    ] {
        assert_eq!([allowed, refused].map(|target| constraint.allows(source, target)), [true, false], "{constraint}");
    }
}

/// `BELLOWS_CATALOGUE` names another file with the same columns. A type that the rules cannot read is no fault there.
#[test]
fn sizes_and_estimates_agree_with_a_public_catalogue() {
    let given = std::env::var_os("BELLOWS_CATALOGUE").map(Into::into);
    let Some(file) = given.clone().or_else(|| bellows_testkit::shared("data/prices.csv")) else { return };
    let (mut wrong, mut unknown, mut errors, mut all) = (Vec::new(), Vec::new(), Vec::new(), 0);
    for row in csv::Reader::from_path(file).unwrap().deserialize() {
        let (name, cores, gib, gpus, architecture, price): (String, u32, f64, u32, String, Option<f64>) = row.unwrap();
        all += 1;
        let Some(found) = lookup(&name) else {
            unknown.push(name);
            continue;
        };
        // Some catalogues round memory down to whole GiB.
        let is_same_memory = (f64::from(found.memory_mib) / 1024.0 - gib).abs() < 0.51;
        if (found.cores, found.gpus, found.architecture()) != (cores, gpus, &architecture) || !is_same_memory {
            wrong.push((name, found));
        }
        errors.extend(price.map(|price| (found.estimate() / price - 1.0).abs()));
    }
    errors.sort_by(f64::total_cmp);
    let [median, ninth_decile] = [5, 9].map(|tenths| errors[errors.len() * tenths / 10]);
    eprintln!(
        "{} of {all} known; estimates are off by {median:.3}, and nine in ten by {ninth_decile:.3} at most",
        all - unknown.len()
    );
    assert_eq!(wrong, []);
    assert!(given.is_some() || unknown.is_empty(), "{unknown:?}");
    assert!(ninth_decile < 0.15);
}
