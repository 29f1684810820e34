//! The crate through its public interface.

mod derived;
mod drift;
mod dumps;
mod edits;
mod flags;
mod groups;
mod history;
mod manifests;
mod mutations;
mod objects;
mod pods;
mod price_lists;
mod proportional;
mod real_dumps;
mod releases;
mod resources;
mod units;

use std::path::Path;

use bellows_core::model::Object;
use bellows_ingest::objects::Decoder;
use bellows_testkit::shared;
use serde_json::Value;

/// One object of every kind that bellows reads, which together make a small cluster with nothing missing.
const CLUSTER: &str = include_str!("cluster.yaml");

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

fn cluster() -> Vec<Value> {
    let manifests = bellows_ingest::manifests::parse(Path::new("cluster.yaml"), CLUSTER).unwrap();
    manifests.into_iter().map(|manifest| manifest.object).collect()
}

fn sample(kind: &str, name: &str) -> Value {
    cluster().into_iter().find(|object| object["kind"] == kind && object["metadata"]["name"] == name).unwrap()
}

/// Decodes from the tree and from its text, which must agree.
fn decode(object: &Value) -> Option<Object> {
    let decoder = Decoder::default();
    let decoded = decoder.decode_value(object).unwrap();
    assert_eq!(decoder.decode(decoded.id.kind, &object.to_string()).unwrap(), decoded);
    decoded.object
}

/// The object, which must be of the given variant.
#[macro_export]
macro_rules! decoded {
    ($variant:ident, $object:expr) => {
        match $crate::decode(&$object) {
            Some(bellows_core::model::Object::$variant(inner)) => inner,
            other => panic!("decoded as {other:?}"),
        }
    };
}
