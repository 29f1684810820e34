//! Reads a cluster once, and writes nothing.

use std::collections::{BTreeSet, VecDeque};

use bellows_core::model::Kind;

use crate::api::{Api, ApiError, Collection};
use crate::scope::{Scope, Servers, Source, templates_of};

/// One object as the server sent it. The items of built-in lists lack `apiVersion` and `kind`, so both are given here.
#[derive(Clone, Copy, Debug)]
pub struct Listed<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub json: &'a str,
}

/// A kind that the server has, but that could not be read in full.
#[derive(Clone, Debug)]
pub struct Gap {
    pub kind: Kind,
    pub collection: Collection,
    pub error: ApiError,
}

impl Api {
    /// Hands over each object as it arrives. A kind that the server lacks fails with the code 404.
    pub async fn each(&self, collection: &Collection, mut visit: impl FnMut(Listed)) -> Result<(), ApiError> {
        let mut list = match self.list(collection).await {
            Err(error) if error.code() == Some(403) && self.lacks(&self.endpoint(collection).await?).await => {
                return Err(ApiError::no_such_kind());
            }
            list => list?,
        };
        let api_version = list.endpoint.api_version.clone();
        while let Some(json) = list.next().await? {
            visit(Listed { api_version: &api_version, kind: &collection.kind, json });
        }
        Ok(())
    }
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
