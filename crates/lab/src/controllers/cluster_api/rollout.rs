//! The arithmetic of a rolling update.

use serde_json::Value;

use crate::controllers::replicas::wanted;

/// The replicas that a deployment's sets should have next.
pub struct Sizes {
    pub current: usize,
    pub old: Vec<usize>,
}

/// Grows the current set within `maxSurge`, and shrinks the `old` ones, oldest first, within `maxUnavailable`.
pub fn next_sizes(deployment: &Value, current: Option<&Value>, old: &[&Value]) -> Sizes {
    let desired = wanted(deployment);
    let old_total: usize = old.iter().map(|set| wanted(set)).sum();
    if old_total == 0 {
        return Sizes { current: desired, old: vec![0; old.len()] };
    }
    let paths = ["/spec/rollout/strategy/rollingUpdate", "/spec/strategy/rollingUpdate"];
    let limits = paths.iter().find_map(|path| deployment.pointer(path)).unwrap_or(&Value::Null);
    let surge = hundredths(&limits["maxSurge"], desired).map_or(1, |amount| amount.div_ceil(100));
    // With neither a surge nor a machine to spare, nothing could ever move.
    let spare =
        hundredths(&limits["maxUnavailable"], desired).map_or(0, |amount| amount / 100).max(usize::from(surge == 0));

    let size = current.map_or(0, wanted);
    let available = current.and_then(|set| set["status"]["availableReplicas"].as_u64()).unwrap_or(0) as usize;
    let mut removable = (old_total + available.min(size) + spare).saturating_sub(desired);
    let shrink = |set: &&Value| {
        let removed = wanted(set).min(removable);
        removable -= removed;
        wanted(set) - removed
    };
    Sizes {
        current: (desired + surge).saturating_sub(old_total).max(size).min(desired),
        old: old.iter().map(shrink).collect(),
    }
}

/// A count, or a percentage of `total`, in hundredths of a machine.
fn hundredths(limit: &Value, total: usize) -> Option<usize> {
    match limit.as_str() {
        Some(percent) => Some(percent.strip_suffix('%')?.parse::<u16>().ok().map(usize::from)? * total),
        None => Some(usize::try_from(limit.as_u64()?).ok()?.saturating_mul(100)),
    }
}
