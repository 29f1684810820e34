//! The DRA devices that each node can use, and which of them are allocated.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Snapshot;
use crate::model::*;

#[derive(Clone, Debug, Default)]
pub(crate) struct DeviceIndex {
    /// Those of the newest generation of each complete pool.
    pub all: Vec<Published>,
    by_node: FxHashMap<Str, Vec<usize>>,
    /// Those that several nodes can reach.
    networked: Vec<usize>,
    /// Each node's own devices, counted as `dra:<driver>`.
    pub counts: FxHashMap<Str, Resources>,
    /// Those whose sharing is not modelled.
    pub inexact: FxHashSet<DeviceName>,
}

#[derive(Clone, Debug)]
pub(crate) struct Published {
    pub device: Arc<Device>,
    pub allocated: bool,
    reach: Reach,
}

impl DeviceIndex {
    pub(super) fn of(snapshot: &Snapshot) -> Self {
        let mut pools = FxHashMap::<_, (i64, usize)>::default();
        for slice in snapshot.device_slices.values() {
            let pool = pools.entry((&slice.driver, &slice.pool)).or_insert((slice.generation, 0));
            if slice.generation >= pool.0 {
                *pool = (slice.generation, if slice.generation == pool.0 { pool.1 + 1 } else { 1 });
            }
        }
        let is_usable = |slice: &&DeviceSlice| {
            let (newest, slices) = pools[&(&slice.driver, &slice.pool)];
            slice.generation == newest && slices >= slice.pool_slices
        };
        let allocations = || snapshot.device_claims.values().filter_map(|claim| claim.allocation.as_ref());
        let allocated: FxHashSet<_> = allocations().flat_map(|allocation| &allocation.devices).collect();

        let mut index = DeviceIndex::default();
        for slice in snapshot.device_slices.values().filter(is_usable) {
            for (reach, device) in &slice.devices {
                let (driver, pool) = (slice.driver.clone(), slice.pool.clone());
                let name = DeviceName { driver, pool, name: device.name.clone() };
                index.add(Published {
                    device: device.clone(),
                    allocated: allocated.contains(&name),
                    reach: reach.clone(),
                });
                if device.sharing != Sharing::Exclusive {
                    index.inexact.insert(name);
                }
            }
        }
        for allocation in allocations() {
            index.allocate_unnamed(allocation);
        }
        index
    }

    fn add(&mut self, published: Published) {
        match &published.reach {
            Reach::Node(node) => {
                self.by_node.entry(node.clone()).or_default().push(self.all.len());
                let name = format!("{}{}", keys::DEVICE_PREFIX, published.device.driver);
                let counts = self.counts.entry(node.clone()).or_default();
                counts.set(&name, counts.get(&name) + 1);
            }
            _ => self.networked.push(self.all.len()),
        }
        self.all.push(published);
    }

    /// A device of which only the driver is known stands for any free one on the allocation's node.
    fn allocate_unnamed(&mut self, allocation: &DeviceAllocation) {
        let terms = allocation.nodes.iter().flat_map(|nodes| &nodes.0);
        let node = terms.flat_map(|term| &term.names).find_map(|name| name.values.first());
        let Some(own) = node.and_then(|node| self.by_node.get(node)) else { return };
        for held in allocation.devices.iter().filter(|held| held.name.is_empty()) {
            if let Some(&id) =
                own.iter().find(|&&id| !self.all[id].allocated && self.all[id].device.driver == held.driver)
            {
                self.all[id].allocated = true;
            }
        }
    }

    /// The node's own devices.
    pub fn of_node(&self, name: &str) -> &[usize] {
        self.by_node.get(name).map_or(&[], Vec::as_slice)
    }

    /// The devices that the node reaches over the network.
    pub fn near<'a>(&'a self, node: &'a Node) -> impl Iterator<Item = usize> + 'a {
        self.networked.iter().copied().filter(|&id| match &self.all[id].reach {
            Reach::Selected(nodes) => nodes.matches(&node.name, &node.labels),
            _ => true,
        })
    }
}
