//! The operator's two resources: what each means for the autoscaler, and what makes one invalid.

pub mod beside;
mod capacity;
mod cluster_autoscaler;
mod machine_autoscaler;
mod openshift_release;
mod spec;
mod validation;

pub use cluster_autoscaler::*;
pub use machine_autoscaler::*;
pub use openshift_release::Release;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use spec::*;
pub use validation::is_label_value;

/// Every fault of a resource, each starting with the path of its field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.join("; "))]
pub struct Invalid(pub Vec<String>);

impl Invalid {
    fn unless_empty(faults: Vec<String>) -> Result<(), Invalid> {
        if faults.is_empty() { Ok(()) } else { Err(Invalid(faults)) }
    }
}

fn read_spec<T: DeserializeOwned>(resource: &Value) -> Result<T, Invalid> {
    let mut spec = resource.get("spec").filter(|spec| !spec.is_null()).cloned().unwrap_or(serde_json::json!({}));
    crate::objects::decode::tidy(&mut spec);
    serde_path_to_error::deserialize(spec).map_err(|error| {
        let path = if error.path().iter().len() == 0 { String::new() } else { format!(".{}", error.path()) };
        Invalid(vec![format!("spec{path}: {}", error.inner())])
    })
}
