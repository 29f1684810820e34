//! API objects: decoding them into the model, and editing their JSON for a write.

pub(crate) mod decode;
pub mod derive;
pub mod edit;

pub use decode::{
    DecodeError, Decoded, Decoder, Discovery, PRIORITY_CONFIG_MAP, Provider, TemplateKind, node_selector,
};
