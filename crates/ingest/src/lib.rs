//! Everything that enters bellows from outside, turned into the core's types: API objects, flags, the operator's
//! resources, manifest files and cluster dumps. Nothing here talks to a server.

mod decode;
pub mod dump;
pub mod edit;
pub mod flags;
pub mod manifests;
pub mod policy;
pub mod resources;
mod stdout;
pub mod units;

pub use decode::{
    DecodeError, Decoded, Decoder, Discovery, PRIORITY_CONFIG_MAP, Provider, TemplateKind, node_selector,
};
pub use stdout::Stdout;
