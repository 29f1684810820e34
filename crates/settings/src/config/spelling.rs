//! Reads YAML into a tree that can be written back without changing what was typed.
//!
//! To the policy, `yes`, `010` and `1.10` may be a label's value. As a boolean or a number they would come back as
//! `true`, `10.0` and `1.1`, so they are kept as text, which the policy also reads wherever it wants a number.

use std::fmt;

use anyhow::Result;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;

/// `guessed` is what `yaml` gives when it is read without types.
pub fn as_typed(yaml: &str, guessed: &Value) -> Result<Value> {
    // This reader takes one document, and a file may have empty ones around its own.
    let is_filled = |document: &&str| serde_saphyr::from_str::<Value>(document).is_ok_and(|read| read == *guessed);
    let document = std::iter::once(yaml).chain(yaml.split("\n---")).find(is_filled).unwrap_or(yaml);
    Ok(serde_saphyr::with_deserializer_from_str(document, |from| Shape(guessed).deserialize(from))?)
}

struct Shape<'a>(&'a Value);

impl<'de> DeserializeSeed<'de> for Shape<'_> {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        match self.0 {
            Value::Object(_) => from.deserialize_map(self),
            Value::Array(_) => from.deserialize_seq(self),
            Value::Null | Value::String(_) => Value::deserialize(from),
            guessed => {
                let (typed, printed) = (String::deserialize(from)?, guessed.to_string());
                Ok(if typed == printed { guessed.clone() } else { typed.into() })
            }
        }
    }
}

impl<'de> Visitor<'de> for Shape<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut fields = serde_json::Map::new();
        while let Some(name) = map.next_key::<String>()? {
            let value = map.next_value_seed(Shape(&self.0[&name]))?;
            fields.insert(name, value);
        }
        Ok(fields.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = list.next_element_seed(Shape(&self.0[entries.len()]))? {
            entries.push(entry);
        }
        Ok(entries.into())
    }
}
