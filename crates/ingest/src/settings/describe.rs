//! Settings as names and values, so that the history can tell what an edit changed.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use bellows_core::model::Str;
use rustc_hash::FxBuildHasher;
use serde_json::Value;

use super::flags::deciding_arguments;

/// A larger map, such as a price list, and a longer value are summed up.
const MOST_FIELDS: usize = 20;
const LONGEST_VALUE: usize = 120;

/// The arguments that bear on decisions under their flags, and the policy's fields under `policy.`.
pub fn describe(arguments: &[String], policy: &str) -> BTreeMap<Str, Str> {
    let mut values = BTreeMap::<String, String>::new();
    for argument in deciding_arguments(arguments.iter().map(String::as_str)) {
        let (flag, value) = argument.split_once('=').unwrap_or((&argument, ""));
        values.entry(flag.into()).and_modify(|earlier| *earlier += &format!(" {value}")).or_insert(value.into());
    }
    add_fields("policy", &serde_saphyr::from_str(policy).unwrap_or_default(), &mut values);
    values.remove("policy.version");
    let short = |value: String| match value.len() > LONGEST_VALUE {
        true => format!("a long value ({:08x})", FxBuildHasher.hash_one(&value) as u32),
        false => value,
    };
    values.into_iter().map(|(name, value)| (name.into(), short(value).into())).collect()
}

fn add_fields(path: &str, value: &Value, values: &mut BTreeMap<String, String>) {
    match value {
        Value::Null => {}
        Value::Object(fields) if fields.len() <= MOST_FIELDS => {
            fields.iter().for_each(|(name, field)| add_fields(&format!("{path}.{name}"), field, values));
        }
        Value::String(text) => drop(values.insert(path.into(), text.clone())),
        _ => drop(values.insert(path.into(), value.to_string())),
    }
}
