//! Reads the parameters, creates a missing ConfigMap from `--default-params`, and keeps the last good parameters.

use bellows_client::{ApiError, Collection, Endpoint, Right, log};
use bellows_core::proportional::Params;
use bellows_ingest::settings::proportional::parse;
use hyper::Method;
use serde_json::{Value, json};

use crate::Scaler;
use crate::events::{Problem, Recorder, Severity, reference};
use crate::series::CONFIG_VALID;

#[derive(Default)]
pub(crate) struct ConfigMap {
    /// The last good ones. `None` leaves the targets alone.
    pub params: Option<Params>,
    /// False after a failed read, when `params` may have been replaced since.
    pub is_current: bool,
}

impl ConfigMap {
    pub async fn sync(&mut self, scaler: &Scaler, recorder: &Recorder) -> Vec<Problem> {
        let (namespace, name) = (&scaler.settings.namespace, &scaler.settings.config_map);
        let logged = |severity, message| Problem { event: None, message, severity };
        let found = fetch(scaler, recorder).await;
        self.is_current = found.is_ok();
        let (map, mut problems) = match (found, &scaler.settings.default_params) {
            (Ok(Some(map)), _) => (map, Vec::new()),
            (Ok(None), Some(data)) => {
                let message = format!(
                    "The role does not allow create on configmaps in {namespace}; using --default-params while the \
                     ConfigMap {name} is missing"
                );
                (json!({ "data": data }), vec![logged(Severity::Warning, message)])
            }
            // Deleting the ConfigMap is a way to stop the original.
            (Ok(None), None) => {
                self.params = None;
                scaler.metrics.set(CONFIG_VALID, &[], 0);
                let message = format!(
                    "Scaling nothing, as there is no ConfigMap {name} in {namespace}; create it, or give --default-params"
                );
                return vec![logged(Severity::Failure, message)];
            }
            (Err(message), _) => return vec![logged(Severity::Failure, message)],
        };
        let about = reference("v1", "ConfigMap", namespace, name, &map["metadata"]);
        let parsed = parse(&map["data"]);
        scaler.metrics.set(CONFIG_VALID, &[], u8::from(parsed.is_ok()));
        match parsed {
            Ok(parsed) => {
                if self.params.as_ref() != Some(&parsed.params) {
                    log::info!(0, "Using the parameters {}", summary(&map["data"]));
                }
                self.params = Some(parsed.params);
                problems.extend(parsed.warnings.iter().map(|warning| Problem {
                    event: Some((about.clone(), "IgnoredParams")),
                    ..logged(Severity::Warning, format!("ConfigMap {name}: {warning}"))
                }));
            }
            Err(error) => {
                // An exit would lose the last good parameters.
                let (severity, effect) = match self.params {
                    Some(_) => (Severity::Error, "Keeping the last good parameters"),
                    None => (Severity::Failure, "Scaling nothing"),
                };
                let message = format!("{effect}, as the ConfigMap {name} is not valid: {error}");
                problems.push(Problem { event: Some((about, "InvalidParams")), message, severity });
            }
        }
        problems
    }
}

/// Valid parameters on one line.
fn summary(data: &Value) -> String {
    let entries = data.as_object().into_iter().flatten();
    let parts = entries
        .flat_map(|(mode, text)| [mode, " "].into_iter().chain(text.as_str().unwrap_or_default().split_whitespace()));
    parts.flat_map(str::chars).take(1000).collect()
}

/// `None` if it is missing and cannot be created.
async fn fetch(scaler: &Scaler, recorder: &Recorder) -> Result<Option<Value>, String> {
    let Scaler { api, settings, .. } = scaler;
    let (namespace, name, endpoint) = (&settings.namespace, &settings.config_map, &Endpoint::core("configmaps"));
    let path = endpoint.object(namespace, name);
    let unreadable = |error: ApiError| format!("Cannot read the ConfigMap {name}: {error}");
    let found = api.find(&path).await.map_err(unreadable)?;
    let (None, Some(data)) = (&found, &settings.default_params) else { return Ok(found) };

    let collection = &Collection::new("v1", "ConfigMap", "configmaps").within(namespace);
    if api.allows(Right { verb: "create", collection, endpoint, subresource: "" }).await == Some(false) {
        return Ok(None);
    }
    let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": data });
    match api.write(Method::POST, &endpoint.path(namespace), &map).await {
        Ok(created) => {
            let about = reference("v1", "ConfigMap", namespace, name, &created["metadata"]);
            recorder.happened(
                &about,
                "CreatedConfigMap",
                &format!("Created the ConfigMap {name} from --default-params"),
            );
            Ok(Some(created))
        }
        Err(error) if error.code() == Some(409) => api.get(&path).await.map(Some).map_err(unreadable),
        Err(error) => Err(format!("Cannot create the ConfigMap {name}: {error}")),
    }
}
