//! Names a set of objects, and finds the path under which a server offers it.

use std::fmt;

use bellows_ingest::objects::edit::items;

use super::{Api, ApiError};

/// The objects of one kind, perhaps narrowed down.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Collection {
    /// Empty for the core group.
    pub group: String,
    pub kind: String,
    /// `None` takes the version that the server prefers.
    pub version: Option<String>,
    /// `None` asks the server.
    pub plural: Option<String>,
    pub namespace: Option<String>,
    pub fields: Option<String>,
    pub labels: Option<String>,
}

impl Collection {
    /// A kind with a known path, such as `("apps/v1", "Deployment", "deployments")`.
    pub fn new(api_version: &str, kind: &str, plural: &str) -> Self {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        Collection { version: Some(version.into()), plural: Some(plural.into()), ..Collection::discovered(group, kind) }
    }

    /// A kind whose version and plural the server has to tell.
    pub fn discovered(group: &str, kind: &str) -> Self {
        Collection { group: group.into(), kind: kind.into(), ..Collection::default() }
    }

    pub fn within(self, namespace: &str) -> Self {
        Collection { namespace: Some(namespace.into()), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Collection { fields: Some(format!("metadata.name={name}")), ..self }
    }

    /// The name given to [`Collection::named`].
    pub fn name(&self) -> Option<&str> {
        self.fields.as_deref()?.strip_prefix("metadata.name=")
    }
}

impl fmt::Display for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.kind, if self.group.is_empty() { "" } else { "." }, self.group)?;
        self.namespace.iter().try_for_each(|namespace| write!(f, " in {namespace}"))
    }
}

/// Where a server keeps a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub api_version: String,
    pub plural: String,
}

impl Endpoint {
    pub fn core(plural: &str) -> Self {
        Endpoint { api_version: "v1".into(), plural: plural.into() }
    }

    /// An empty namespace means the whole cluster.
    pub fn path(&self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escape(namespace)) };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }

    pub fn object(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.path(namespace), escape(name))
    }
}

fn escape(segment: &str) -> String {
    form_urlencoded::byte_serialize(segment.as_bytes()).collect()
}

impl Api {
    /// Fails with 404 if the server has no such kind.
    pub async fn endpoint(&self, collection: &Collection) -> Result<Endpoint, ApiError> {
        let Collection { group, kind, version, plural, .. } = collection;
        if let (Some(version), Some(plural)) = (version, plural) {
            let api_version = if group.is_empty() { version.clone() } else { format!("{group}/{version}") };
            return Ok(Endpoint { api_version, plural: plural.clone() });
        }
        let key = (group.clone(), kind.clone());
        if let Some(known) = self.endpoints.lock().unwrap().get(&key) {
            return Ok(known.clone());
        }
        let found = self.discover(collection).await?;
        self.endpoints.lock().unwrap().insert(key, found.clone());
        Ok(found)
    }

    /// Makes the next use ask again, as it must once an upgrade has retired a version.
    pub fn forget(&self, collection: &Collection) {
        self.endpoints.lock().unwrap().remove(&(collection.group.clone(), collection.kind.clone()));
    }

    async fn discover(&self, collection: &Collection) -> Result<Endpoint, ApiError> {
        let group = escape(&collection.group);
        let versions = match &collection.version {
            Some(pinned) => vec![pinned.clone()],
            None => {
                let served = self.get(&format!("/apis/{group}")).await?;
                let all = [&served["preferredVersion"]].into_iter().chain(items(&served["versions"]));
                all.filter_map(|entry| Some(entry["version"].as_str()?.to_owned())).collect()
            }
        };
        for version in versions {
            let api_version = format!("{group}/{}", escape(&version));
            let served = self.get(&format!("/apis/{api_version}")).await?;
            let of_kind = items(&served["resources"]).iter().filter(|resource| resource["kind"] == *collection.kind);
            if let Some(plural) = of_kind.filter_map(|found| found["name"].as_str()).find(|name| !name.contains('/')) {
                return Ok(Endpoint { api_version, plural: plural.into() });
            }
        }
        Err(ApiError::no_such_kind())
    }

    /// Whether discovery says that the server lacks the kind. A server checks rights first, so a request for a kind
    /// that it lacks may end in 403 rather than 404.
    pub async fn lacks(&self, endpoint: &Endpoint) -> bool {
        if !endpoint.api_version.contains('/') {
            return false;
        }
        match self.get(&format!("/apis/{}", endpoint.api_version)).await {
            Ok(served) => (served["resources"].as_array())
                .is_some_and(|resources| resources.iter().all(|resource| resource["name"] != *endpoint.plural)),
            Err(error) => error.code() == Some(404),
        }
    }
}
