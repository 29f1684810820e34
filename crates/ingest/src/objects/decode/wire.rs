//! The pieces that the decoders of all kinds share.

use std::fmt;
use std::marker::PhantomData;

use bellows_core::Time;
use bellows_core::model::{Kind, Labels, ObjectId, ObjectKey, Resources, Str, keys};
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::objects::edit::REMOVAL_NOTE;
use crate::units::{parse_amount, parse_time};

#[derive(Default, Deserialize)]
#[serde(
    rename_all = "camelCase",
    bound = "Spec: Deserialize<'de> + Default, Status: Deserialize<'de> + Default, Fields: Deserialize<'de> + Default"
)]
pub struct Manifest<Spec = IgnoredAny, Status = IgnoredAny, Fields = IgnoredAny> {
    #[serde(default)]
    pub api_version: Str,
    #[serde(default)]
    pub kind: Str,
    #[serde(default)]
    pub metadata: Meta<Fields>,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    pub status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", bound = "Fields: Deserialize<'de> + Default")]
pub struct Meta<Fields = IgnoredAny> {
    #[serde(deserialize_with = "scalar")]
    pub name: Str,
    #[serde(deserialize_with = "scalar")]
    pub namespace: Str,
    #[serde(deserialize_with = "scalar")]
    pub uid: Str,
    #[serde(deserialize_with = "scalar")]
    pub resource_version: Str,
    pub generation: i64,
    pub creation_timestamp: Option<Stamp>,
    pub deletion_timestamp: Option<Stamp>,
    pub labels: Pairs,
    pub annotations: Pairs,
    pub owner_references: Vec<Owner>,
    pub managed_fields: Fields,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Owner {
    pub kind: Str,
    pub name: Str,
    pub controller: bool,
}

impl<Fields> Meta<Fields> {
    pub fn key(&self) -> ObjectKey {
        ObjectKey { namespace: self.namespace.clone(), name: self.name.clone() }
    }

    pub fn id(&self, kind: Kind) -> ObjectId {
        ObjectId::new(kind, self.key())
    }

    pub fn created(&self) -> Time {
        self.creation_timestamp.map_or_else(Time::default, |stamp| stamp.0)
    }

    /// The owner of a kind, which is in the same namespace.
    pub fn owner(&self, kind: Kind) -> Option<ObjectId> {
        let owner = self.owner_references.iter().find(|owner| &*owner.kind == kind.name())?;
        Some(ObjectId::new(kind, self.key().sibling(&owner.name)))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub name: Str,
    #[serde(deserialize_with = "scalar")]
    status: Str,
    pub reason: Str,
    pub message: Str,
    last_transition_time: Option<Stamp>,
    pub last_heartbeat_time: Option<Stamp>,
}

impl Condition {
    pub fn find<'a>(conditions: &'a [Condition], name: &str) -> Option<&'a Condition> {
        conditions.iter().find(|condition| &*condition.name == name)
    }

    pub fn holding<'a>(conditions: &'a [Condition], name: &str) -> Option<&'a Condition> {
        Self::find(conditions, name).filter(|condition| condition.status.eq_ignore_ascii_case("true"))
    }

    pub fn is_false(&self) -> bool {
        self.status.eq_ignore_ascii_case("false")
    }

    pub fn since(&self, otherwise: Time) -> Time {
        self.last_transition_time.map_or(otherwise, |stamp| stamp.0)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Named {
    pub name: Str,
}

/// Hands the text of any scalar to a function, since YAML written by hand leaves numbers and booleans unquoted.
struct WithText<F>(F);

impl<T, F: FnOnce(&str) -> Result<T, crate::units::BadValue>> Visitor<'_> for WithText<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }

    fn visit_unit<E: Error>(self) -> Result<T, E> {
        self.visit_str("")
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<T, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<T, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<T, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<T, E> {
        self.visit_str(&value.to_string())
    }
}

impl<'de, T, F: FnOnce(&str) -> Result<T, crate::units::BadValue>> serde::de::DeserializeSeed<'de> for WithText<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<T, D::Error> {
        input.deserialize_any(self)
    }
}

pub fn scalar<'de, D: Deserializer<'de>>(input: D) -> Result<Str, D::Error> {
    input.deserialize_any(WithText(|text: &str| Ok(text.into())))
}

/// Any scalar as text.
#[derive(Clone, Default, Deserialize)]
pub struct Text(#[serde(deserialize_with = "scalar")] pub Str);

#[derive(Clone, Copy)]
pub struct Stamp(pub Time);

impl<'de> Deserialize<'de> for Stamp {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(WithText(parse_time)).map(Stamp)
    }
}

struct Key(Str);

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_str(WithText(|text: &str| Ok(Key(text.into()))))
    }
}

/// A map that is built an entry at a time.
trait Entries: Default {
    fn read<'de, A: MapAccess<'de>>(&mut self, key: Str, map: &mut A) -> Result<(), A::Error>;
}

struct EntriesVisitor<T>(PhantomData<T>);

impl<'de, T: Entries> Visitor<'de> for EntriesVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map")
    }

    fn visit_unit<E: Error>(self) -> Result<T, E> {
        Ok(T::default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<T, A::Error> {
        let mut entries = T::default();
        while let Some(Key(key)) = map.next_key()? {
            entries.read(key, &mut map)?;
        }
        Ok(entries)
    }
}

/// Labels or annotations.
#[derive(Clone, Default)]
pub struct Pairs(pub Vec<(Str, Str)>);

/// Annotations that hold whole documents, on nearly every pod.
const BULKY: [&str; 3] = ["kubectl.kubernetes.io/last-applied-", "k8s.ovn.org/pod-networks", "k8s.v1.cni.cncf.io/net"];

impl Entries for Pairs {
    fn read<'de, A: MapAccess<'de>>(&mut self, key: Str, map: &mut A) -> Result<(), A::Error> {
        if BULKY.iter().any(|prefix| key.starts_with(prefix)) {
            return map.next_value::<IgnoredAny>().map(drop);
        }
        self.0.push((key, map.next_value::<Text>()?.0));
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(EntriesVisitor(PhantomData))
    }
}

impl Pairs {
    /// The annotations that people set to instruct bellows.
    pub fn instructions(&self) -> Labels {
        let is_instruction = |key: &str| key.starts_with(keys::ANNOTATION_PREFIX) && key != REMOVAL_NOTE;
        self.0.iter().filter(|(key, _)| is_instruction(key)).cloned().collect()
    }

    pub fn get(&self, key: &str) -> Option<&Str> {
        self.0.iter().find(|(known, _)| &**known == key).map(|(_, value)| value)
    }

    /// The value of `<prefix>/<name>`.
    pub fn under(&self, prefix: &str, name: &str) -> Option<&Str> {
        let is_key = |key: &str| key.strip_suffix(name).and_then(|key| key.strip_suffix('/')) == Some(prefix);
        self.0.iter().find(|(key, _)| is_key(key)).map(|(_, value)| value)
    }

    pub fn labels(&self) -> Labels {
        self.0.iter().cloned().collect()
    }
}

/// A resource list as it was written: an amount of zero is not the same as none.
#[derive(Default)]
pub struct Amounts(pub Vec<(Str, i64)>);

impl Entries for Amounts {
    fn read<'de, A: MapAccess<'de>>(&mut self, name: Str, map: &mut A) -> Result<(), A::Error> {
        let amount = map.next_value_seed(WithText(|text: &str| parse_amount(&name, text)))?;
        self.0.push((name, amount));
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Amounts {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(EntriesVisitor(PhantomData))
    }
}

impl Amounts {
    pub fn get(&self, name: &str) -> Option<i64> {
        self.0.iter().find(|(known, _)| &**known == name).map(|(_, amount)| *amount)
    }

    pub fn apply_to(&self, resources: &mut Resources) {
        self.0.iter().for_each(|(name, amount)| resources.set(name, *amount));
    }

    pub fn resources(&self) -> Resources {
        let mut resources = Resources::default();
        self.apply_to(&mut resources);
        resources
    }
}

pub fn present(text: &Str) -> Option<Str> {
    (!text.is_empty()).then(|| text.clone())
}

/// Insights archives overwrite provider ids, regions and zones with as many `x`. Such values must not match each other.
pub fn revealed(text: &str) -> Option<Str> {
    (!text.bytes().all(|byte| byte == b'x')).then(|| text.into())
}

pub fn text(field: &Value) -> &str {
    field.as_str().unwrap_or_default()
}

pub fn items(field: &Value) -> &[Value] {
    field.as_array().map_or(&[], Vec::as_slice)
}
