//! OpenShift's Machine API.

mod machine;
mod set;

pub use machine::MachineApi;
pub use set::step_set;
