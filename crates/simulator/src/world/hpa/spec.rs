//! A HorizontalPodAutoscaler of `autoscaling/v1` or `v2`, with the API server's defaults.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use bellows_platform::manifest::{items, text};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::scenario::{Amount, MAX_PODS, Name};

const TOLERANCE: f64 = 0.1;
const DOWN_WINDOW: Duration = Duration::from_mins(5);

pub(super) struct Spec {
    pub target: Name,
    pub min: u32,
    pub max: u32,
    pub metrics: Vec<Metric>,
    pub up: Rules,
    pub down: Rules,
    /// Without the field the controller takes an older way, whose limits differ from the field's defaults.
    pub has_behavior: bool,
}

pub(super) struct Metric {
    pub name: String,
    pub container: Option<String>,
    pub target: Target,
}

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// In percent of the requests.
    Utilization(f64),
    /// Of a metric that each pod reports.
    PodAverage(f64),
    /// Of an Object or External metric, for each replica.
    Average(f64),
    /// Of an Object or External metric as it is.
    Value(f64),
}

pub(super) struct Rules {
    pub window: Duration,
    pub tolerance: f64,
    pub select: Select,
    pub policies: Vec<Policy>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Select {
    Max,
    Min,
    Disabled,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Policy {
    #[serde(rename = "type")]
    pub unit: Unit,
    pub value: u32,
    pub period_seconds: u16,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) enum Unit {
    Pods,
    Percent,
}

fn field<'a, T: Deserialize<'a>>(of: &'a Value, name: &str) -> Result<Option<T>> {
    Option::deserialize(&of[name]).with_context(|| name.to_owned())
}

impl Spec {
    pub fn read(object: &Value) -> Result<Spec> {
        let (spec, reference) = (&object["spec"], &object["spec"]["scaleTargetRef"]);
        let target =
            Name { kind: text(&reference["kind"]).into(), name: text(&reference["name"]).into(), ..Name::of(object) };
        ensure!(!target.name.is_empty(), "spec.scaleTargetRef.name is missing; name the workload to scale");
        let min = field(spec, "minReplicas")?.unwrap_or(1);
        let max: u32 = field(spec, "maxReplicas")?.context("spec.maxReplicas is missing; add it")?;
        ensure!(min <= max, "spec.minReplicas is above spec.maxReplicas; swap them");
        ensure!(min as usize <= MAX_PODS, "spec.minReplicas is past the limit of {MAX_PODS} pods; use fewer");
        let percent = field::<u32>(spec, "targetCPUUtilizationPercentage")?.unwrap_or(80);
        let by_default = [json!({ "resource": { "name": "cpu", "target": { "averageUtilization": percent } } })];
        let written = Some(items(&spec["metrics"])).filter(|metrics| !metrics.is_empty()).unwrap_or(&by_default);
        let metrics =
            written.iter().enumerate().map(|(at, one)| metric(one).with_context(|| format!("spec.metrics[{at}]")));
        let per_sync = |unit, value| Policy { unit, value, period_seconds: 15 };
        let behavior = &spec["behavior"];
        Ok(Spec {
            target,
            min,
            // One pod past the limit stops the run.
            max: max.min(MAX_PODS as u32 + 1),
            metrics: metrics.collect::<Result<_>>()?,
            up: rules(
                &behavior["scaleUp"],
                Duration::ZERO,
                vec![per_sync(Unit::Pods, 4), per_sync(Unit::Percent, 100)],
            )
            .context("spec.behavior.scaleUp")?,
            down: rules(&behavior["scaleDown"], DOWN_WINDOW, vec![per_sync(Unit::Percent, 100)])
                .context("spec.behavior.scaleDown")?,
            has_behavior: !behavior.is_null(),
        })
    }
}

fn metric(written: &Value) -> Result<Metric> {
    let sources = ["resource", "containerResource", "pods", "object", "external"];
    let Some(kind) = sources.into_iter().find(|kind| written[kind].is_object()) else {
        bail!("it has none of {}; add one", sources.join(", "))
    };
    let (source, is_of_pods) = (&written[kind], !matches!(kind, "object" | "external"));
    let amount =
        |name| field::<Amount>(&source["target"], name).map(|found| found.map(|it| it.0).filter(|it| *it > 0.0));
    let target = match (amount("averageValue")?, amount("averageUtilization")?, amount("value")?) {
        (Some(average), ..) if is_of_pods => Target::PodAverage(average),
        (Some(average), ..) => Target::Average(average),
        (_, Some(percent), _) if is_of_pods => Target::Utilization(percent),
        (.., Some(value)) if !is_of_pods => Target::Value(value),
        _ => bail!("{kind}.target has no averageUtilization, averageValue or value above 0, as autoscaling/v2 asks"),
    };
    let name = source["name"].as_str().unwrap_or(text(&source["metric"]["name"])).into();
    Ok(Metric { name, container: field(source, "container")?, target })
}

fn rules(written: &Value, window: Duration, policies: Vec<Policy>) -> Result<Rules> {
    let seconds = field::<u16>(written, "stabilizationWindowSeconds")?;
    Ok(Rules {
        window: seconds.map_or(window, |seconds| Duration::from_secs(seconds.into())),
        tolerance: field::<Amount>(written, "tolerance")?.map_or(TOLERANCE, |amount| amount.0),
        select: field(written, "selectPolicy")?.unwrap_or(Select::Max),
        policies: field::<Vec<_>>(written, "policies")?.filter(|given| !given.is_empty()).unwrap_or(policies),
    })
}
