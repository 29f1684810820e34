//! The changes that might save money. None has been tried yet.

use std::cmp::Reverse;

use bellows_core::catalog;
use bellows_core::derived::conflict;
use bellows_core::model::*;
use bellows_core::policy::weight;
use bellows_core::price::DEFAULT_CURRENCY;
use bellows_core::report::{Blocker, NodeReport, NodeVerdict};
use rustc_hash::FxHashMap;

use crate::Case;
use crate::owner::Owner;
use crate::remedy::{Change, DerivedTypes, edited_together, unpin};
use crate::words::list;

const THRESHOLD: f64 = 0.7;
const MOST_BLOCKERS: usize = 3;
const MOST_WORKLOADS: usize = 5;
/// A request is far above use at this multiple of what the workload's busiest pod uses, and is then cut to the second.
const FAR_ABOVE: i64 = 3;
const MARGIN: f64 = 1.5;

const OF_BLOCKERS: &str = "Ask its owner first. A change to a pod template restarts all its pods.";
const OF_REQUESTS: &str = "Use was measured once; compare it with the workloads' peaks. A lower request also moves a \
    HorizontalPodAutoscaler's utilization target, and ends a pod's Guaranteed class.";
const OF_MACHINE_TYPES: &str = "Reservations and commitments for the present types are billed even if unused.";

pub(super) struct Candidate {
    pub code: &'static str,
    pub changes: Vec<Change>,
    /// How many of the first changes only prepare for the rest. It has to save more than they do alone.
    pub prepared_by: usize,
    pub text: String,
    pub caution: Option<&'static str>,
}

pub(super) fn find(case: &Case) -> Vec<Candidate> {
    let (config, mut found) = (&case.config, Vec::new());
    let mut add = |code, first: &[Change], own: Vec<Change>, text: Option<String>, caution| {
        if !own.is_empty() {
            let text = list(
                first
                    .iter()
                    .map(Change::to_string)
                    .chain(text.map_or_else(|| own.iter().map(Change::to_string).collect(), |text| vec![text])),
            );
            found.push(Candidate { code, changes: [first, &own].concat(), prepared_by: first.len(), text, caution });
        }
    };
    let mut first = Vec::from_iter((!config.scale_down.enabled).then_some(Change::EnableScaleDown));
    add("setting", &[], first.clone(), None, None);
    if config.scale_down.utilization_threshold < THRESHOLD && !config.policy.consolidation.enabled {
        add("setting", &first, vec![Change::Threshold { to: THRESHOLD }], None, None);
    }
    add("setting", &first, minimums(case), None, None);
    for (node, changes) in pinned(case) {
        let text = format!("{}, which frees {}", list(&changes), node.name);
        add("blocker", &first, changes, Some(text), Some(OF_BLOCKERS));
    }
    add("requests", &first, requests(case), None, Some(OF_REQUESTS));
    // A managed service's autoscaler reads no policy.
    if case.managed().is_none() {
        let consolidate = Vec::from_iter((!config.policy.consolidation.enabled).then_some(Change::Consolidate));
        add("consolidation", &first, consolidate.clone(), None, None);
        first.extend(consolidate);
        add("machineType", &first, machine_types(case).into_iter().collect(), None, Some(OF_MACHINE_TYPES));
    }
    found
}

/// One node stays in each group, so that no zone or pool is given up.
fn minimums(case: &Case) -> Vec<Change> {
    let is_kept_by_minimum = |node: &&NodeReport| match &node.verdict {
        NodeVerdict::Stays { blockers } => {
            blockers.iter().all(|blocker| matches!(blocker, Blocker::AtMinimum(_) | Blocker::ScaleDownOff(_)))
        }
        _ => false,
    };
    let mut ids: Vec<_> =
        case.report().nodes.iter().filter(is_kept_by_minimum).filter_map(|node| node.group.as_ref()).collect();
    ids.retain(|id| {
        case.snapshot().group(id).is_some_and(|group| matches!(group.scaling, Scaling::Auto(Bounds { min: 2.., .. })))
    });
    ids.sort();
    ids.dedup();
    let mut groups: Vec<_> = ids.into_iter().map(|id| edited_together(case, id)).collect();
    groups.dedup();
    groups.into_iter().map(|groups| Change::GroupMinimum { groups, to: 1 }).collect()
}

/// The costliest nodes that only an annotation or a pod keeps.
fn pinned(case: &Case) -> Vec<(&NodeReport, Vec<Change>)> {
    let mut nodes: Vec<_> = case.report().nodes.iter().collect();
    nodes.sort_by(|a, b| b.price.total_cmp(&a.price));
    let mut pinned = Vec::<(_, Vec<Change>)>::new();
    for (node, changes) in nodes.into_iter().filter_map(|node| Some((node, unpin(case, node)?))) {
        if pinned.len() < MOST_BLOCKERS && pinned.iter().all(|(_, known)| *known != changes) {
            pinned.push((node, changes));
        }
    }
    pinned
}

/// For the workloads that request the most beyond their use.
fn requests(case: &Case) -> Vec<Change> {
    let usage = &case.dump.context.pod_usage;
    let is_users = |pod: &Pod| !["openshift-", "kube-"].iter().any(|start| pod.key.namespace.starts_with(start));
    // The smallest request, the greatest use and the number of pods. `None` if a pod's use is unknown.
    let mut by_owner = FxHashMap::<Owner, Option<([i64; 2], [i64; 2], i64)>>::default();
    for pod in case.snapshot().pods().filter(|pod| !usage.is_empty() && pod.node().is_some() && is_users(pod)) {
        let (used, asked) = (usage.get(&pod.key.to_string()), &pod.shape.requests);
        let known = by_owner.entry(Owner::of(pod)).or_insert(Some(([i64::MAX; 2], [0; 2], 0)));
        *known = known.zip(used).map(|((least, most, pods), used)| {
            let least = [least[0].min(asked.milli_cpu), least[1].min(asked.memory)];
            (least, [most[0].max(used.milli_cpu), most[1].max(used.memory)], pods + 1)
        });
    }
    let mut found = Vec::new();
    for (owner, (asked, used, pods)) in by_owner.into_iter().filter_map(|(owner, known)| Some((owner, known?))) {
        let (mut changes, mut excess) = (Vec::new(), Resources::default());
        for (at, (resource, step)) in [(CPU, 50), (MEMORY, 64 * MIB)].into_iter().enumerate() {
            let to = ((used[at] as f64 * MARGIN / step as f64).ceil().max(1.0) as i64).saturating_mul(step);
            if asked[at] / FAR_ABOVE >= used[at] && to < asked[at] && owner.has_template() {
                excess.set(resource, (asked[at] - to).saturating_mul(pods));
                changes.push(Change::Request { owner: owner.clone(), resource: resource.into(), to });
            }
        }
        found.push((Reverse((weight(&excess) * 1e6) as i64), owner, changes));
    }
    found.sort_by(|a, b| (a.0, &a.1).cmp(&(b.0, &b.1)));
    found.into_iter().take(MOST_WORKLOADS).flat_map(|(.., changes)| changes).collect()
}

fn machine_types(case: &Case) -> Option<Change> {
    let prices = &case.config.policy.prices;
    let listed = prices.list.as_ref().and_then(|list| list.on_demand.as_ref());
    let is_comparable = |name: &str| match listed {
        _ if prices.instance_types.contains_key(name) => true,
        Some(listed) => listed.instance_types.contains_key(name),
        None => prices.currency() == DEFAULT_CURRENCY,
    };
    let entry = |source: &Group| {
        // A group with a price of its own is usually paid for in advance.
        let own =
            source.declared.instance_type.as_ref().filter(|_| !prices.groups.contains_key(&source.id.key.name))?;
        // Deriving from it would give it the estimated spot discount, which is no saving.
        if source.declared.labels.has(keys::SPOT) && prices.has_own() && prices.spot_discount.is_none() {
            return None;
        }
        let suits = |name: &&str| catalog::lookup(name).is_some_and(|sold| conflict(source, name, &sold).is_none());
        let others = catalog::alternatives(own).into_iter().filter(suits).filter(|name| is_comparable(name));
        let instance_types: Vec<Str> = others.map(Str::from).collect();
        (!instance_types.is_empty()).then(|| DerivedTypes { like: source.id.key.name.clone(), instance_types })
    };
    let sources: Vec<_> = case.autoscaled().filter_map(|group| case.snapshot().group(&group.id)).collect();
    let mut entries: Vec<_> = sources.iter().copied().filter_map(entry).collect();
    if entries.len() == sources.len()
        && entries.len() > 1
        && entries.iter().all(|entry| entry.instance_types == entries[0].instance_types)
    {
        entries.truncate(1);
        entries[0].like = "*".into();
    }
    (!entries.is_empty() && case.config.policy.derived_groups.is_empty()).then_some(Change::DeriveGroups { entries })
}
