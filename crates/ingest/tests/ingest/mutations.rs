//! Seeded damage to valid input. Nothing may panic, and no object may be lost while it still has a name.

use std::path::Path;

use bellows_core::{Snapshot, Time};
use bellows_ingest::flags::{Settings, help};
use bellows_ingest::resources::{ClusterAutoscaler, Installation, MachineAutoscaler};
use bellows_ingest::{Decoder, edit, manifests, units};
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::dumps::{archive, bytes, stream};
use crate::{CLUSTER, cluster};

struct Dice(ChaCha8Rng);

impl Dice {
    fn new(seed: u64) -> Self {
        Dice(ChaCha8Rng::seed_from_u64(seed))
    }

    fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    fn scrap(&mut self) -> String {
        let parts =
            ["0", "1", "99999999999999999999", "-", "+", ".", "e", "Ei", "m", "h", "µ", ":", ",", "=", "0x", " "];
        (0..self.below(6)).map(|_| self.pick(&parts)).collect()
    }

    /// Replaces one value somewhere in the tree.
    fn damage(&mut self, value: &mut Value) {
        let mut children: Vec<_> = match value {
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(fields) => fields.values_mut().collect(),
            _ => Vec::new(),
        };
        if children.is_empty() || self.below(8) == 0 {
            let scrap = json!(self.scrap());
            *value = self.pick(&[json!(null), json!(-1), json!(u64::MAX), json!(1e300), json!([]), json!({}), scrap]);
        } else {
            let at = self.below(children.len());
            self.damage(children[at]);
        }
    }
}

#[test]
fn a_damaged_object_is_read_or_unreadable_but_never_lost() {
    let (mut dice, objects, decoder) = (Dice::new(1), cluster(), Decoder::default());
    let mut snapshot = Snapshot::default();
    let mut unreadable = 0;
    for _ in 0..5000 {
        let mut object = dice.pick(&objects);
        let intact = decoder.decode_value(&object);
        dice.damage(&mut object);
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
    let (mut dice, json) = (Dice::new(2), format!("{:#}", json!({ "kind": "List", "items": cluster() })));
    let saved = bytes(&stream("-", CLUSTER.as_bytes()).unwrap());
    let forms = [CLUSTER.into(), json.clone().into_bytes(), saved, archive(&[("a.json", json)])];
    let mut faults = 0;
    for _ in 0..200 {
        let mut input = dice.pick(&forms);
        let at = dice.below(input.len());
        match dice.below(3) {
            0 => input.truncate(at),
            1 => input[at] = dice.pick(b"\0\xff\n\t\"'{}[],:*&-"),
            _ => drop(input.drain(at..input.len().min(at + dice.below(200)))),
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
    let (mut dice, help) = (Dice::new(3), help());
    let names: Vec<_> = help.lines().filter_map(|line| line.strip_prefix("  --")?.split('=').next()).collect();
    for _ in 0..20_000 {
        let (name, value) = (dice.pick(&names), dice.scrap());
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
