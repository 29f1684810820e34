//! Reads a cluster once, and writes nothing.

use std::collections::{BTreeSet, VecDeque};

use bellows_client::{ApiError, Collection, Listed};
use bellows_core::model::Kind;

use crate::scope::{Scope, Servers, Source, templates_of};

/// A kind that the server has, but that could not be read in full.
#[derive(Clone, Debug)]
pub struct Gap {
    pub kind: Kind,
    pub collection: Collection,
    pub error: ApiError,
}

/// Hands over every object that the planner reads, and returns what was refused. Fails if a server does not answer.
pub async fn read_cluster(
    servers: &Servers,
    scope: &Scope,
    mut visit: impl FnMut(Kind, Listed),
) -> Result<Vec<Gap>, ApiError> {
    let (mut queue, mut templates, mut gaps) = (VecDeque::from(scope.sources()), BTreeSet::new(), Vec::new());
    while let Some(Source { kind, collection }) = queue.pop_front() {
        let read = servers.of(kind).each(&collection, |object| {
            queue.extend(templates_of(kind, object.json).filter(|source| templates.insert(source.clone())));
            visit(kind, object);
        });
        match read.await {
            Ok(()) | Err(ApiError::Status { code: 404, .. }) => {}
            Err(error @ (ApiError::NoAnswer(_) | ApiError::Status { code: 401, .. })) => return Err(error),
            Err(error) => gaps.push(Gap { kind, collection, error }),
        }
    }
    Ok(gaps)
}
