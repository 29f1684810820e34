//! Brings one target to its replicas, through `/scale`.

use bellows_client::{ApiError, Endpoint};
use bellows_core::Time;
use bellows_core::proportional::{Desired, WriteHistory};
use bellows_ingest::settings::proportional::Target;
use hyper::Method;
use serde_json::{Value, json};

use crate::Scaler;
use crate::events::{Problem, Recorder, Severity, reference};
use crate::nodes::Uptime;
use crate::series::{CONFLICT, REPLICAS, SCALES};
use crate::watches::View;

/// Every change of a workload's status makes a conflict, and there are many just after it was scaled.
const ATTEMPTS: usize = 5;

pub(crate) struct ScaledTarget<'a> {
    scaler: &'a Scaler,
    target: &'a Target,
    uptime: Uptime,
    /// Of the last read.
    metadata: Value,
    writes: WriteHistory,
    /// When a write that was put off is due.
    pub due: Option<Time>,
}

impl<'a> ScaledTarget<'a> {
    pub fn new(scaler: &'a Scaler, target: &'a Target, uptime: Uptime) -> Self {
        for direction in ["up", "down"] {
            scaler.metrics.add(SCALES, &[("target", &target.to_string()), ("direction", direction)], 0);
        }
        ScaledTarget { scaler, target, uptime, metadata: Value::Null, writes: WriteHistory::default(), due: None }
    }

    /// `desired` is asked after each read, since the nodes may have changed while that was under way.
    pub async fn sync(&mut self, desired: impl Fn() -> Option<Desired>, recorder: &Recorder) -> Option<Problem> {
        self.due = None;
        let mut result = Ok(());
        for _ in 0..ATTEMPTS {
            result = self.attempt(&desired, recorder).await;
            if !result.as_ref().is_err_and(|error| error.code() == Some(409)) {
                break;
            }
        }
        let (target, error) = (self.target, result.err()?);
        let fix = match error.code() {
            Some(403) => format!("; allow get and update on {}/scale", target.plural),
            Some(404) => "; create it, or correct --target and --namespace".into(),
            _ => String::new(),
        };
        let message = format!("Cannot scale {target}: {error}{fix}");
        Some(Problem { event: Some((self.reference(), "FailedScale")), message, severity: Severity::Failure })
    }

    async fn attempt(&mut self, desired: impl Fn() -> Option<Desired>, recorder: &Recorder) -> Result<(), ApiError> {
        let (Scaler { api, settings, metrics, .. }, target) = (self.scaler, self.target);
        let endpoint = Endpoint { api_version: target.api_version.into(), plural: target.plural.into() };
        let (path, label) = (endpoint.object(&settings.namespace, &target.name) + "/scale", target.to_string());
        let scale = api.get(&path).await?;
        if !scale["metadata"]["resourceVersion"].is_string() {
            return Err(ApiError::NoAnswer("the reply is not a Scale".into()));
        }
        self.metadata = scale["metadata"].clone();
        // A Scale leaves out a count of 0.
        let replicas = scale["spec"]["replicas"].as_u64().unwrap_or(0) as u32;
        metrics.set(REPLICAS, &[("target", &label)], replicas);
        let Some(rescale) = desired().and_then(|desired| desired.rescale(replicas)) else { return Ok(()) };
        self.due = self.writes.wait(rescale.to, settings.poll_period, self.uptime.now());
        if self.due.is_some() {
            return Ok(());
        }
        // The metadata holds the uid and the resourceVersion that were read, which makes the write conditional.
        let spec = json!({ "replicas": rescale.to });
        let body = json!({ "apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": self.metadata, "spec": spec });
        api.write(Method::PUT, &path, &body).await?;
        self.writes.record(rescale.to, self.uptime.now());
        let (direction, reason) = if rescale.to > replicas { ("up", "ScaledUp") } else { ("down", "ScaledDown") };
        metrics.set(REPLICAS, &[("target", &label)], rescale.to);
        metrics.add(SCALES, &[("target", &label), ("direction", direction)], 1);
        recorder.happened(&self.reference(), reason, &format!("Scaled {target} {rescale}"));
        Ok(())
    }

    /// The warning that something else scales the target too.
    pub fn conflict(&self, view: &View) -> Option<Problem> {
        let target = self.target;
        let autoscaler = view.autoscalers().find(|(_, scaled)| target.is(scaled));
        let message = autoscaler.map(|(name, _)| format!("Conflict: {}", target.conflict_with(name))).or_else(|| {
            self.writes.is_disputed(self.uptime.now()).then(|| {
                format!(
                    "Conflict: something else keeps changing the replicas of {target}; look for a \
                     HorizontalPodAutoscaler, or for `replicas` in a manifest that is applied again and again"
                )
            })
        });
        self.scaler.metrics.set(CONFLICT, &[("target", &target.to_string())], u8::from(message.is_some()));
        Some(Problem {
            event: Some((self.reference(), "ConflictingScaler")),
            message: message?,
            severity: Severity::Warning,
        })
    }

    fn reference(&self) -> Value {
        let Target { api_version, kind, name, .. } = self.target;
        reference(api_version, kind, &self.scaler.settings.namespace, name, &self.metadata)
    }
}
