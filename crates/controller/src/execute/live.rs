//! Fresh reads of the few objects that one action is checked against.

use std::collections::BTreeMap;

use bellows_client::Collection;
use bellows_core::Snapshot;
use bellows_core::model::{Kind, ObjectId, ObjectKey, Str};
use bellows_ingest::objects::Decoded;
use serde_json::Value;

use super::{Shared, Stop};

pub(super) struct Live<'a> {
    shared: &'a Shared,
    pub snapshot: Snapshot,
    /// The objects that may be written, whole, with their paths.
    whole: BTreeMap<ObjectId, (String, Value)>,
}

pub(super) fn node_id(name: &Str) -> ObjectId {
    ObjectId::new(Kind::Node, ObjectKey::global(name.clone()))
}

impl<'a> Live<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Live { shared, snapshot: Snapshot::default(), whole: BTreeMap::new() }
    }

    /// An object that does not exist is left out, which `verify` then reports.
    pub async fn object(&mut self, id: &ObjectId) -> Result<(), Stop> {
        let api = self.shared.servers.of(id.kind);
        let endpoint = api.endpoint(&self.shared.scope.collection(id.kind)).await.map_err(Stop::reading)?;
        let path = endpoint.object(&id.key.namespace, &id.key.name);
        if let Some(value) = api.find(&path).await.map_err(Stop::reading)? {
            self.put(self.shared.scope.decoder.decode_as(id.kind, &value))?;
            self.whole.insert(id.clone(), (path, value));
        }
        Ok(())
    }

    /// A group, and then its sets and machines. In this order a write conditional on the group covers the rest.
    pub async fn group_with_machines(&mut self, group: &ObjectId) -> Result<(), Stop> {
        self.object(group).await?;
        let selector =
            self.whole.get(group).and_then(|(_, group)| group["spec"]["selector"]["matchLabels"].as_object());
        let labels =
            selector.into_iter().flatten().filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
        let labels = labels.collect::<Vec<_>>().join(",");
        let within = |kind| self.shared.scope.collection(kind).within(&group.key.namespace);
        let machine = if group.kind.is_cluster_api() { Kind::CapiMachine } else { Kind::Machine };
        let (sets, machines) = (within(Kind::CapiMachineSet), Collection { labels: Some(labels), ..within(machine) });
        if group.kind == Kind::CapiMachineDeployment {
            self.list(Kind::CapiMachineSet, &sets).await?;
        }
        self.list(machine, &machines).await
    }

    /// All groups of its kind in its namespace.
    pub async fn groups_beside(&mut self, group: &ObjectId) -> Result<(), Stop> {
        self.list(group.kind, &self.shared.scope.collection(group.kind).within(&group.key.namespace)).await
    }

    /// A node, and then its pods: any that was bound before its taint is among them.
    pub async fn node_with_pods(&mut self, name: &Str) -> Result<(), Stop> {
        self.object(&node_id(name)).await?;
        let fields = Some(format!("spec.nodeName={name}"));
        self.list(Kind::Pod, &Collection { fields, ..self.shared.scope.collection(Kind::Pod) }).await
    }

    async fn list(&mut self, kind: Kind, collection: &Collection) -> Result<(), Stop> {
        let mut list = self.shared.servers.of(kind).list(collection).await.map_err(Stop::reading)?;
        while let Some(json) = list.next().await.map_err(Stop::reading)? {
            self.put(self.shared.scope.decoder.decode(kind, json))?;
        }
        Ok(())
    }

    fn put(&mut self, decoded: Result<Decoded, bellows_ingest::objects::DecodeError>) -> Result<(), Stop> {
        let Decoded { id, object, .. } =
            decoded.map_err(|error| Stop::stale(format!("cannot read an object: {error}")))?;
        object.map(|object| self.snapshot.put(id, object));
        Ok(())
    }

    /// The path and JSON of an object that was read by [`Live::object`].
    pub fn take(&mut self, id: &ObjectId) -> Result<(String, Value), Stop> {
        self.whole.remove(id).ok_or_else(|| Stop::stale(format!("{id} is gone")))
    }
}
