//! The few facts that bellows keeps of each Kubernetes object.

mod device;
mod group;
pub mod keys;
mod labels;
mod node;
mod object;
mod pod;
mod resources;
mod spec;
mod storage;
mod workload;

pub use device::*;
pub use group::*;
pub use labels::*;
pub use node::*;
pub use object::*;
pub use pod::*;
pub use resources::*;
pub use spec::*;
pub use storage::*;
pub use workload::*;

/// Shared text: names and labels are copied by reference.
pub type Str = std::sync::Arc<str>;
