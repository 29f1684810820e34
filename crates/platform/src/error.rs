//! Why a manifest cannot be modelled.

/// A fault in a manifest. The message names the object, the field and the fix.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// An annotation does not parse.
    #[error("{object}: annotation {annotation} is {value}; set it to {expected}")]
    BadAnnotation { object: String, annotation: &'static str, value: String, expected: &'static str },
    /// The instance type follows none of the known naming rules, and no size was written by hand.
    #[error(
        "{object}: instance type {instance_type:?} is unknown; check its spelling, or set \
         the annotations machine.openshift.io/vCPU and machine.openshift.io/memoryMb"
    )]
    UnknownInstanceType { object: String, instance_type: String },
    /// Nothing says how large the machine is.
    #[error("{object}: the machine size is unknown; {fix}")]
    UnknownSize { object: String, fix: &'static str },
}
