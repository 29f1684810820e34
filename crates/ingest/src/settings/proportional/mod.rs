//! The input of `bellows proportional`: cluster-proportional-autoscaler's flags and ConfigMap, a Deployment that runs
//! either program, and the objects that they read.

mod deployment;
mod flags;
mod node;
mod params;
mod selector;
mod target;

pub use deployment::{PROGRAM, are_its_arguments, of_deployment};
pub use flags::{Settings, help};
pub use node::counted_node;
pub use params::{ParamsError, Parsed, parse};
pub use target::Target;
