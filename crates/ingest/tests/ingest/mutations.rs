//! Seeded damage to valid input. Nothing may panic, and no object may be lost while it still has a name.

use std::path::Path;

use bellows_core::{Snapshot, Time};
use bellows_ingest::objects::{Decoder, edit};
use bellows_ingest::price_lists::{self, Wanted};
use bellows_ingest::settings::flags::{Settings, help};
use bellows_ingest::settings::resources::{ClusterAutoscaler, Installation, MachineAutoscaler};
use bellows_ingest::{manifests, units};
use bellows_testkit::Rng;
use bellows_testkit::price_lists::*;
use serde_json::{Value, json};

use crate::dumps::{archive, bytes, stream};
use crate::{CLUSTER, cluster};

fn scrap(rng: &mut Rng) -> String {
    let parts = ["0", "1", "99999999999999999999", "-", "+", ".", "e", "Ei", "m", "h", "µ", ":", ",", "=", "0x", " "];
    (0..rng.below(6)).map(|_| rng.pick(&parts)).collect()
}

/// Replaces one value somewhere in the tree.
fn damage(rng: &mut Rng, value: &mut Value) {
    let mut children: Vec<_> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if children.is_empty() || rng.below(8) == 0 {
        let text = json!(scrap(rng));
        *value = rng.pick(&[json!(null), json!(-1), json!(u64::MAX), json!(1e300), json!([]), json!({}), text]);
    } else {
        let at = rng.below(children.len());
        damage(rng, children[at]);
    }
}

#[test]
fn a_damaged_object_is_read_or_unreadable_but_never_lost() {
    let (mut rng, objects, decoder) = (Rng::new(1), cluster(), Decoder::default());
    let mut snapshot = Snapshot::default();
    let mut unreadable = 0;
    for _ in 0..5000 {
        let mut object = rng.pick(&objects);
        let intact = decoder.decode_value(&object);
        damage(&mut rng, &mut object);
        if let Some(intact) = intact.filter(|intact| object["metadata"]["name"] == *intact.id.key.name) {
            let decoded = decoder.decode(intact.id.kind, &object.to_string()).unwrap();
            assert_eq!(decoder.decode_as(intact.id.kind, &object).unwrap().id, decoded.id, "{object}");
            decoded.object.map(|object| snapshot.put(decoded.id, object));
            unreadable = unreadable.max(snapshot.unreadable().count());
        }
        if let Ok(resource) = ClusterAutoscaler::from_value(&object) {
            let is_valid = resource.validate(ClusterAutoscaler::NAME).is_ok();
            assert_eq!(resource.settings(&Installation::default()).is_ok(), is_valid, "{object}");
        }
        if let Ok(resource) = MachineAutoscaler::from_value(&object) {
            assert_eq!(resource.apply_to(&mut json!({})).is_ok(), resource.validate().is_ok());
        }
        edit::taint(&mut object, true, Time(0));
        assert!(edit::release(&mut object, false) && !edit::release(&mut object, false), "{object}");
    }
    assert!(unreadable > 5, "the damage is too mild to test anything");
}

#[test]
fn a_damaged_file_is_read_or_named() {
    let (mut rng, json) = (Rng::new(2), format!("{:#}", json!({ "kind": "List", "items": cluster() })));
    let saved = bytes(&stream("-", CLUSTER.as_bytes()).unwrap());
    let forms = [CLUSTER.into(), json.clone().into_bytes(), saved, archive(&[("a.json", json)])];
    let mut faults = 0;
    for _ in 0..200 {
        let mut input = rng.pick(&forms);
        let at = rng.below(input.len());
        match rng.below(3) {
            0 => input.truncate(at),
            1 => input[at] = rng.pick(b"\0\xff\n\t\"'{}[],:*&-"),
            _ => drop(input.drain(at..input.len().min(at + rng.below(200)))),
        }
        let named = stream("dump", &input).map_or_else(|error| vec![error], |dump| dump.broken);
        let manifest = manifests::parse(Path::new("dump"), &String::from_utf8_lossy(&input)).err();
        assert!(named.iter().chain(&manifest).all(|fault| fault.file.starts_with("dump") && !fault.problem.is_empty()));
        faults += named.len().min(1);
    }
    assert!((50..200).contains(&faults), "{faults}");
}

#[test]
fn any_value_is_taken_or_blamed_on_its_flag() {
    let (mut rng, help) = (Rng::new(3), help());
    let names: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  --")?.split('=').next()).collect();
    for _ in 0..20_000 {
        let (name, value) = (rng.pick(&names), scrap(&mut rng));
        if let Err(error) = Settings::parse([format!("--{name}={value}")]) {
            assert!(error.flag == name || name.starts_with("leader-elect"), "{name}={value}: {error}");
        }
        if let (Ok(whole), Ok(milli)) = (units::parse_quantity(&value), units::parse_milli(&value))
            && milli < i64::MAX
        {
            assert_eq!(whole.unsigned_abs(), milli.unsigned_abs().div_ceil(1000), "{value}");
        }
    }
}

#[test]
fn a_damaged_price_list_is_refused_or_gives_only_real_prices() {
    let lists =
        [aws_offers("us-east-1"), aws_spot(), azure_page("Standard_D4s_v5", 0.2, "USD", None), gcp_page("Core", 1, "")];
    let (mut rng, mut counts) = (Rng::new(5), [0, 0]);
    for _ in 0..2000 {
        let mut list = rng.pick(&lists);
        damage(&mut rng, &mut list);
        let table = format!("InstanceType,Price\nm6i.xlarge,{}\n{},0.1\n", scrap(&mut rng), scrap(&mut rng));
        let text = if rng.chance(20) { table } else { list.to_string() };
        let wanted = Wanted { currency: "USD".into(), ..Wanted::default() };
        let selection = price_lists::read(text.as_bytes()).ok().and_then(|listing| listing.select(&wanted).ok());
        let shown = format!("{selection:?}");
        assert!([": inf", ": NaN", ": -"].iter().all(|bad| !shown.contains(bad)), "{text} gives {shown}");
        counts[usize::from(selection.is_some())] += 1;
    }
    assert!(counts.iter().all(|count| *count > 100), "{counts:?}");
}
