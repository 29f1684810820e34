//! Answers "why?" about a cluster, a pod, a node or a group, with the planner that decides.
//!
//! ```text
//! Dump -> Case (settings, saved state, one detailed plan) -> Answer -> text | JSON
//! ```
//!
//! An answer only arranges and words the plan's report. Each remedy in it has been tried on a copy of the cluster,
//! and so has each saving in a [`cost`] report.

mod answer;
mod case;
pub mod cost;
mod findings;
pub mod history;
mod journal;
mod lookup;
mod owner;
mod page;
mod remedy;
mod shell;
mod stock;
pub mod top;
pub mod verdict;
mod words;

pub use answer::{Answer, Extent, Question};
pub use case::{Case, Source, as_flags};
pub use page::{Style, Tone, printable};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--set: {0}")]
    Override(bellows_ingest::settings::flags::FlagError),
    #[error(
        "--set: {0} is a field of the ClusterAutoscaler; give its flag, which `bellows run --help` lists, as in max-nodes-total=20"
    )]
    FieldForFlag(String),
    /// The name matches no object, or several.
    #[error("{0}")]
    Name(String),
    #[error("the node is gone: {what}")]
    Gone { node: String, what: String },
}
