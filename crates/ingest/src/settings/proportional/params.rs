//! The ConfigMap: one key, `linear` or `ladder`, with JSON in it.
//!
//! As Go's decoder does, this matches field names in any case, takes null for an absent field and passes over unknown
//! ones. Unlike the original it refuses the two mistakes that would silently mean 0 replicas: a ladder without steps,
//! and a step without its replicas.

use bellows_core::proportional::{Linear, Mode, Params};
use serde_json::{Map, Value};

const UNSCHEDULABLE: &str = "includeUnschedulableNodes";
const LINEAR: [&str; 6] =
    ["coresPerReplica", "nodesPerReplica", "min", "max", "preventSinglePointFailure", UNSCHEDULABLE];
const LADDER: [&str; 3] = ["coresToReplicas", "nodesToReplicas", UNSCHEDULABLE];
const MOST_WARNINGS: usize = 5;

#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub params: Params,
    /// What was passed over, each as `field: problem`.
    pub warnings: Vec<String>,
}

/// Displays as `field: problem`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct ParamsError {
    pub field: String,
    pub problem: String,
}

fn refuse<T>(field: impl Into<String>, problem: impl Into<String>) -> Result<T, ParamsError> {
    Err(ParamsError { field: field.into(), problem: problem.into() })
}

/// A ConfigMap may hold a mebibyte, which is too much for a log line.
fn brief(value: impl Into<Value>) -> String {
    let text = value.into().to_string();
    let end = text.floor_char_boundary(60);
    format!("{}{}", &text[..end], if end < text.len() { "..." } else { "" })
}

/// Reads a ConfigMap's `data`.
pub fn parse(data: &Value) -> Result<Parsed, ParamsError> {
    let entries: Vec<_> = data.as_object().into_iter().flatten().collect();
    let (mode, text) = match entries[..] {
        [(mode, text)] if mode == "linear" || mode == "ladder" => (mode.as_str(), text),
        _ => {
            let keys = brief(entries.iter().map(|(key, _)| key.as_str()).collect::<Vec<_>>());
            return refuse("data", format!("has the keys {keys}; give it exactly one, linear or ladder"));
        }
    };
    let Some(text) = text.as_str() else { return refuse(mode, "is not text; write the JSON as a string, after `|`") };
    // `kubectl create configmap --from-file` keeps the byte order mark that some editors write.
    let written = match serde_json::from_str(text.trim_start_matches('\u{feff}')) {
        Ok(Value::Object(written)) => written,
        Ok(other) => return refuse(mode, format!("is {}; write a JSON object, in braces", brief(other))),
        Err(error) => return refuse(mode, format!("is not JSON: {error}")),
    };
    let mut fields = Fields::new(mode, written, if mode == "linear" { &LINEAR } else { &LADDER })?;
    let mode = if mode == "linear" { linear(&fields)? } else { ladder(&mut fields)? };
    let params = Params { mode, include_unschedulable_nodes: fields.switch(UNSCHEDULABLE)? };
    Ok(Parsed { params, warnings: fields.warnings })
}

fn linear(fields: &Fields) -> Result<Mode, ParamsError> {
    let linear = Linear {
        cores_per_replica: fields.ratio("coresPerReplica")?,
        nodes_per_replica: fields.ratio("nodesPerReplica")?,
        min: fields.replicas("min")?.unwrap_or(1),
        max: fields.replicas("max")?,
        prevent_single_point_failure: fields.switch("preventSinglePointFailure")?,
    };
    if let Some(max) = linear.max.filter(|max| *max < linear.min) {
        return refuse("linear.max", format!("is {max}, under the min of {}; raise it, or leave it out", linear.min));
    }
    if linear.cores_per_replica.is_none() && linear.nodes_per_replica.is_none() {
        return fields.incomplete("needs coresPerReplica or nodesPerReplica, above 0");
    }
    Ok(Mode::Linear(linear))
}

fn ladder(fields: &mut Fields) -> Result<Mode, ParamsError> {
    let (cores, nodes) = (fields.steps("coresToReplicas")?, fields.steps("nodesToReplicas")?);
    if cores.is_empty() && nodes.is_empty() {
        return fields.incomplete("needs a step in coresToReplicas or nodesToReplicas, such as [[1, 1], [64, 3]]");
    }
    Ok(Mode::Ladder { cores, nodes })
}

/// Some tools write every number with a fraction, as in `2.0`.
fn whole(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| value.as_f64().filter(|n| *n >= 0.0 && n.fract() == 0.0).map(|n| n as u64))
}

fn replicas(value: &Value) -> Option<u32> {
    whole(value).map(|count| count.min(Params::MOST_REPLICAS.into()) as u32)
}

struct Fields<'a> {
    mode: &'a str,
    /// By their proper names.
    values: Map<String, Value>,
    warnings: Vec<String>,
}

impl<'a> Fields<'a> {
    fn new(mode: &'a str, written: Map<String, Value>, known: &[&str]) -> Result<Self, ParamsError> {
        let mut fields = Fields { mode, values: Map::new(), warnings: Vec::new() };
        for (name, value) in written.into_iter().filter(|(_, value)| !value.is_null()) {
            let Some(proper) = known.iter().find(|proper| proper.eq_ignore_ascii_case(&name)) else {
                fields.warn(format!("{mode}: ignoring the field {}; the fields are {}", brief(name), known.join(", ")));
                continue;
            };
            if fields.values.insert((*proper).into(), value).is_some() {
                return refuse(format!("{mode}.{proper}"), "is given in two spellings; remove one");
            }
        }
        Ok(fields)
    }

    fn warn(&mut self, warning: String) {
        if self.warnings.len() < MOST_WARNINGS {
            self.warnings.push(warning);
        }
    }

    /// A misspelt field is the likely cause, so it is named too.
    fn incomplete<T>(&self, problem: &str) -> Result<T, ParamsError> {
        let hint = self.warnings.first().and_then(|first| first.split_once(": ")).map(|(_, hint)| format!(" ({hint})"));
        refuse(self.mode, format!("{problem}{}", hint.unwrap_or_default()))
    }

    fn read<T>(&self, name: &str, fix: &str, read: impl Fn(&Value) -> Option<T>) -> Result<Option<T>, ParamsError> {
        let Some(value) = self.values.get(name) else { return Ok(None) };
        match read(value) {
            None => refuse(format!("{}.{name}", self.mode), format!("is {}; write {fix}", brief(value.clone()))),
            found => Ok(found),
        }
    }

    fn switch(&self, name: &str) -> Result<bool, ParamsError> {
        Ok(self.read(name, "true or false, without quotes", Value::as_bool)? == Some(true))
    }

    /// 0 means the same as no value.
    fn ratio(&self, name: &str) -> Result<Option<f64>, ParamsError> {
        let ratio = self.read(name, "a number of 0 or more, without quotes", |v| v.as_f64().filter(|n| *n >= 0.0))?;
        Ok(ratio.filter(|ratio| *ratio > 0.0))
    }

    /// 0 means the same as no value.
    fn replicas(&self, name: &str) -> Result<Option<u32>, ParamsError> {
        Ok(self.read(name, "a whole number of 0 or more, without quotes", replicas)?.filter(|count| *count > 0))
    }

    fn steps(&mut self, name: &str) -> Result<Vec<(u64, u32)>, ParamsError> {
        let written = self.read(name, "a list of steps, such as [[1, 1], [64, 3]]", |v| v.as_array().cloned())?;
        let mut steps = Vec::new();
        for (at, step) in written.into_iter().flatten().enumerate() {
            let field = format!("{}.{name}[{at}]", self.mode);
            let Some(pair) = whole(&step[0]).zip(replicas(&step[1])) else {
                let fix = "write [threshold, replicas], two whole numbers of 0 or more";
                return refuse(field, format!("is {}; {fix}", brief(step)));
            };
            if step.get(2).is_some() {
                self.warn(format!("{field}: ignoring all but the first two numbers of {}", brief(step)));
            }
            steps.push(pair);
        }
        steps.sort_by_key(|(threshold, _)| *threshold);
        Ok(steps)
    }
}
