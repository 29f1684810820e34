//! One setting of the autoscaler in the three places where it may be kept.

use bellows_core::config::Range;
use bellows_core::model::GIB;
use bellows_core::report::Limit;
use serde_json::{Value, json};

use super::Change;
use super::change::range_of;
use crate::Case;

pub struct Setting {
    /// The autoscaler's command-line flag.
    pub flag: String,
    /// A merge patch of the ClusterAutoscaler's spec.
    pub spec: Value,
    /// For `rosa edit autoscaler`. Empty if it has no flag for this.
    pub rosa: Vec<String>,
    /// Whether ROSA with a hosted control plane takes it too.
    pub hosted: bool,
}

impl Setting {
    fn new(flag: String, spec: Value, rosa: impl IntoIterator<Item = String>) -> Setting {
        Setting { flag, spec, rosa: rosa.into_iter().collect(), hosted: false }
    }

    /// `None` for a change to anything else.
    pub fn of(change: &Change, case: &Case) -> Option<Setting> {
        let same = |flag: String, spec| Setting::new(flag.clone(), spec, [flag]);
        Some(match change {
            Change::RaiseLimit { limit, to } => {
                of_limit(limit, Range { max: *to, ..range_of(limit, &case.config) }, case)
            }
            Change::LowerFloor { limit, to } => {
                of_limit(limit, Range { min: *to, ..range_of(limit, &case.config) }, case)
            }
            Change::EnableScaleDown => {
                same("--scale-down-enabled=true".into(), json!({"scaleDown": {"enabled": true}}))
            }
            Change::Threshold { to } => same(
                format!("--scale-down-utilization-threshold={to}"),
                json!({"scaleDown": {"enabled": true, "utilizationThreshold": to.to_string()}}),
            ),
            Change::EnforceMinimum => Setting::new(
                "--enforce-node-group-min-size=true".into(),
                json!({"enforceNodeGroupMinSize": "Enabled"}),
                [],
            ),
            Change::PriorityCutoff { to } => {
                let (flag, rosa) =
                    (format!("--expendable-pods-priority-cutoff={to}"), format!("--pod-priority-threshold={to}"));
                Setting { hosted: true, ..Setting::new(flag, json!({"podPriorityThreshold": to}), [rosa]) }
            }
            Change::IgnoreLabel { key } => {
                let listed =
                    case.dump.context.cluster_autoscaler.iter().flat_map(|found| &found.spec.balancing_ignored_labels);
                let labels: Vec<&str> = listed.map(String::as_str).chain([&**key]).collect();
                let rosa = format!("--balancing-ignored-labels={}", labels.join(","));
                Setting::new(
                    format!("--balancing-ignore-label={key}"),
                    json!({"balancingIgnoredLabels": labels}),
                    [rosa],
                )
            }
            _ => return None,
        })
    }
}

fn of_limit(limit: &Limit, range: Range, case: &Case) -> Setting {
    let sum = |name: &str, unit: i64| {
        let (min, max) = (range.min / unit, range.max / unit);
        let rosa = [format!("--min-{name}={min}"), format!("--max-{name}={max}")];
        Setting::new(
            format!("--{name}-total={min}:{max}"),
            json!({"resourceLimits": {name: {"min": min, "max": max}}}),
            rosa,
        )
    };
    match limit {
        Limit::Nodes => {
            let flag = format!("--max-nodes-total={}", range.max);
            let spec = json!({"resourceLimits": {"maxNodesTotal": range.max}});
            Setting { hosted: true, ..Setting::new(flag.clone(), spec, [flag]) }
        }
        Limit::Cores => sum("cores", 1),
        Limit::Memory => sum("memory", GIB),
        Limit::Gpu { accelerator } => {
            // A list is replaced whole, so the other types are repeated.
            let all = case
                .config
                .limits
                .gpus
                .iter()
                .map(|(name, old)| (name, if name == accelerator { range } else { *old }));
            let listed: Vec<_> =
                all.clone().map(|(name, r)| json!({"type": name, "min": r.min, "max": r.max})).collect();
            let flag = format!("--gpu-total={accelerator}:{}:{}", range.min, range.max);
            Setting::new(flag, json!({"resourceLimits": {"gpus": listed}}), all.map(rosa_gpu_limit))
        }
    }
}

pub fn rosa_gpu_limit((name, range): (&bellows_core::model::Str, Range)) -> String {
    format!("--gpu-limit={name},{},{}", range.min, range.max)
}
