//! Which node and group each machine has. That seldom changes, so it is worked out once and kept until it might.

use std::cell::LazyCell;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Snapshot, address};
use crate::model::*;

/// A node is known by its rank in name order, and a group by its rank among the top ones.
#[derive(Clone, Debug)]
pub(crate) struct MachineIndex {
    /// One for each machine, in their order. `None` for the inactive copy of a machine that is in both machine APIs.
    pub links: Vec<Option<Link>>,
    /// The nodes that a MachinePool lists, each with the pool.
    pub pooled: Vec<(usize, usize)>,
    /// Whether any machine has a delete annotation or a problem. Nearly always none is, which spares several walks.
    pub has_exceptions: bool,
    /// By the addresses of a machine's spec and of its MachineSet's, where those are not the same.
    differences: FxHashMap<[usize; 2], Vec<SpecDifference>>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub group: Option<usize>,
    pub node: Option<usize>,
    /// The machine itself names the node.
    pub named: bool,
    /// It has the hardware and the zone that its group, if it has one, gives a new machine.
    pub current: bool,
    pub deleting: bool,
}

impl MachineIndex {
    pub fn differences(&self, machine: &Machine, group: &Group) -> &[SpecDifference] {
        self.differences.get(&[&machine.spec, &group.spec].map(address)).map_or(&[], Vec::as_slice)
    }

    pub fn has_differences(&self) -> bool {
        self.differences.values().any(|found| !found.is_empty())
    }

    /// Whether one version of a node may replace the other without the index being rebuilt.
    pub(super) fn is_unaffected_by(old: &Node, new: &Node) -> bool {
        (&old.provider_id, &old.machine) == (&new.provider_id, &new.machine)
    }

    pub(super) fn of<'a>(snapshot: &'a Snapshot) -> Self {
        let groups: Vec<_> = snapshot.top_groups().collect();
        let group_ranks: FxHashMap<_, _> = groups.iter().map(|group| &group.id).zip(0..).collect();
        let hints = LazyCell::new(|| Hints::of(snapshot));
        // A set's machines are named alike, so they follow one another.
        let mut last = (&None, None::<usize>);
        let mut link = |machine: &'a Machine| {
            if *last.0 != machine.owner {
                let rank = |owner| group_ranks.get(owner).or_else(|| group_ranks.get(&snapshot.group_of(machine)?.id));
                last = (&machine.owner, machine.owner.as_ref().and_then(rank).copied());
            }
            let group = last.1;
            let named = machine.node.as_ref().and_then(|name| snapshot.node_table.rank(snapshot.node_table.id(name)?));
            let current = group.is_none_or(|group| agrees(&machine.declared, &groups[group].declared));
            let node = named.or_else(|| hints.node_of(machine));
            Link { group, node, named: named.is_some(), current, deleting: machine.deleting }
        };
        let links: Vec<_> =
            snapshot.machines().map(|machine| (!snapshot.is_mirror_copy(&machine.id)).then(|| link(machine))).collect();
        let listed = groups.iter().zip(0..).flat_map(|(pool, rank)| pool.provider_ids.iter().map(move |id| (id, rank)));
        let pooled = listed.filter_map(|(provider_id, pool)| Some((hints.provided(provider_id)?, pool))).collect();
        let has_exceptions = snapshot.machines().any(|machine| machine.mark.is_some() || machine.problem.is_some());
        let mut differences = FxHashMap::default();
        for (machine, link) in snapshot.machines().zip(&links) {
            let group = link.and_then(|link| link.group).map(|group| groups[group]);
            if let Some(group) =
                group.filter(|group| group.id.kind.is_set() && !Arc::ptr_eq(&group.spec, &machine.spec))
            {
                let key = [&machine.spec, &group.spec].map(address);
                differences.entry(key).or_insert_with(|| machine.spec.differences(&group.spec));
            }
        }
        MachineIndex { links, pooled, has_exceptions, differences }
    }
}

fn agrees(made: &DeclaredNode, wanted: &DeclaredNode) -> bool {
    let facts =
        [(&made.instance_type, &wanted.instance_type), (&made.zone, &wanted.zone), (&made.location, &wanted.location)];
    let is_described = |declared: &DeclaredNode| declared.instance_type.is_some() || declared.hardware.is_some();
    facts.iter().all(|(made, wanted)| made.is_none() || wanted.is_none() || made == wanted)
        && (made.hardware == wanted.hardware || !is_described(made) || !is_described(wanted))
}

/// How a node is found before its machine names it.
struct Hints<'a> {
    by_instance: FxHashMap<&'a str, Vec<(&'a str, usize)>>,
    by_machine: FxHashMap<&'a ObjectKey, usize>,
}

/// Providers and kubelets spell the rest of an id differently, except in scale sets, where the rest tells them apart.
fn instance(provider_id: &str) -> &str {
    if provider_id.contains("virtualMachineScaleSets") {
        return provider_id;
    }
    provider_id.rsplit('/').next().unwrap_or(provider_id)
}

impl<'a> Hints<'a> {
    fn of(snapshot: &'a Snapshot) -> Self {
        let mut hints = Hints { by_instance: FxHashMap::default(), by_machine: FxHashMap::default() };
        for (id, node) in snapshot.nodes().enumerate() {
            if let Some(provider_id) = &node.provider_id {
                hints.by_instance.entry(instance(provider_id)).or_default().push((provider_id, id));
            }
            hints.by_machine.extend(node.machine.iter().map(|machine| (machine, id)));
        }
        hints
    }

    fn provided(&self, provider_id: &str) -> Option<usize> {
        match &self.by_instance.get(instance(provider_id))?[..] {
            [(_, only)] => Some(*only),
            several => several.iter().find(|(whole, _)| *whole == provider_id).map(|(_, id)| *id),
        }
    }

    fn node_of(&self, machine: &Machine) -> Option<usize> {
        let provided = machine.provider_id.as_ref().and_then(|provider_id| self.provided(provider_id));
        provided.or_else(|| self.by_machine.get(&machine.id.key).copied())
    }
}
