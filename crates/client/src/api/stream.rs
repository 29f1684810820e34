//! Lists and watches, as streams of objects in JSON.

use std::time::Duration;

use hyper::Method;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Api, ApiError, Collection, Endpoint, Reader};

/// Pages are streamed, so their size costs only the server's memory.
const PAGE: &str = "1000";
/// The server gives up on a list after a minute.
const LIST_IDLE_TIMEOUT: Duration = Duration::from_secs(65);
/// The server ends each watch after this long, so a longer silence means a dead connection.
const WATCH_LENGTH: Duration = Duration::from_secs(50);
const WATCH_IDLE_TIMEOUT: Duration = Duration::from_secs(60);

/// A consistent list, read page by page.
pub struct List<'a> {
    api: &'a Api,
    collection: &'a Collection,
    pub endpoint: Endpoint,
    page: Reader,
    in_items: bool,
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    resource_version: String,
    r#continue: String,
}

impl List<'_> {
    pub async fn next(&mut self) -> Result<Option<&str>, ApiError> {
        loop {
            self.page.take(b',').await?;
            if self.in_items {
                if !self.page.take(b']').await? {
                    return self.page.value().await.map(Some);
                }
                self.in_items = false;
            } else if !self.page.take(b'}').await? {
                self.read_field().await?;
            } else {
                // Only a connection whose reply was read to its end is used again.
                self.page.peek().await?;
                let token = std::mem::take(&mut self.metadata.r#continue);
                if token.is_empty() {
                    return Ok(None);
                }
                self.page = self.api.page(self.collection, &self.endpoint, &token).await?;
            }
        }
    }

    async fn read_field(&mut self) -> Result<(), ApiError> {
        let name: String = self.page.parse().await?;
        self.page.take(b':').await?;
        match name.as_str() {
            "items" if self.page.take(b'[').await? => self.in_items = true,
            "metadata" => self.metadata = self.page.parse().await?,
            _ => drop(self.page.value().await?),
        }
        Ok(())
    }

    /// Where a watch takes over, once the list has ended.
    pub fn version(self) -> String {
        self.metadata.resource_version
    }
}

pub struct Watch<'a> {
    reader: Reader,
    version: &'a mut String,
}

#[derive(Clone, Copy)]
pub enum Change<'a> {
    Put(&'a str),
    Deleted(&'a str),
    Bookmark,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Metadata,
}

impl Watch<'_> {
    /// `None` when the server has ended the watch in good order.
    pub async fn next(&mut self) -> Result<Option<Change<'_>>, ApiError> {
        if self.reader.peek().await?.is_none() {
            return Ok(None);
        }
        let event: Event = serde_json::from_str(self.reader.value().await?).map_err(ApiError::broken)?;
        let json = event.object.get();
        if event.r#type == "ERROR" {
            return Err(serde_json::from_str::<kube::core::Status>(json).map_err(ApiError::broken)?.into());
        }
        *self.version = serde_json::from_str::<Versioned>(json).map_err(ApiError::broken)?.metadata.resource_version;
        Ok(Some(match event.r#type {
            "BOOKMARK" => Change::Bookmark,
            "DELETED" => Change::Deleted(json),
            _ => Change::Put(json),
        }))
    }
}

impl Api {
    pub async fn list<'a>(&'a self, collection: &'a Collection) -> Result<List<'a>, ApiError> {
        let endpoint = self.endpoint(collection).await?;
        let page = self.page(collection, &endpoint, "").await?;
        Ok(List { api: self, collection, endpoint, page, in_items: false, metadata: Metadata::default() })
    }

    async fn page(&self, collection: &Collection, endpoint: &Endpoint, token: &str) -> Result<Reader, ApiError> {
        let url = url(collection, endpoint, &[("limit", PAGE), ("continue", token)]);
        let mut page = self.open(Method::GET, &url, Vec::new(), LIST_IDLE_TIMEOUT).await?;
        if page.take(b'{').await? { Ok(page) } else { Err(ApiError::NoAnswer("the reply is not a JSON list".into())) }
    }

    /// Watches from `version`, and keeps it up to date.
    pub async fn watch<'a>(
        &self,
        collection: &Collection,
        endpoint: &Endpoint,
        version: &'a mut String,
    ) -> Result<Watch<'a>, ApiError> {
        let seconds = WATCH_LENGTH.as_secs().to_string();
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("resourceVersion", version),
            ("timeoutSeconds", &seconds),
        ];
        let reader = self.open(Method::GET, &url(collection, endpoint, &query), Vec::new(), WATCH_IDLE_TIMEOUT).await?;
        Ok(Watch { reader, version })
    }
}

fn url(collection: &Collection, endpoint: &Endpoint, query: &[(&str, &str)]) -> String {
    let Collection { namespace, fields, labels, .. } = collection;
    let selectors = [("fieldSelector", fields), ("labelSelector", labels)];
    let selectors = selectors.map(|(name, value)| (name, value.as_deref().unwrap_or_default()));
    let given = query.iter().chain(&selectors).filter(|(_, value)| !value.is_empty());
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
    format!("{}?{query}", endpoint.path(namespace.as_deref().unwrap_or_default()))
}

/// One object as the server sent it. The items of built-in lists lack `apiVersion` and `kind`, so both are given here.
#[derive(Clone, Copy, Debug)]
pub struct Listed<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub json: &'a str,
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
