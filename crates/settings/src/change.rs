//! Changes to objects: how they are shown, checked by a dry run and written.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use bellows_client::{ApiError, Endpoint};
use bellows_core::report::printable;
use hyper::Method;
use serde::Serialize;
use serde_json::{Value, json};

use crate::json::{put, text};
use crate::session::Session;

/// Null for `before` creates the object, and null for `after` deletes it.
pub struct Change {
    pub endpoint: Endpoint,
    pub before: Value,
    pub after: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    dry_run: bool,
    changes: Vec<Shown>,
}

#[derive(Serialize)]
struct Shown {
    action: &'static str,
    kind: String,
    name: String,
    fields: Vec<Difference>,
}

#[derive(Serialize)]
struct Difference {
    path: Vec<String>,
    before: Option<Value>,
    after: Option<Value>,
}

impl Session<'_> {
    /// The server checks every change before the first is written, so a refusal leaves nothing half done.
    pub async fn commit(&self, changes: Vec<Change>) -> Result<()> {
        let changes = self.write(changes).await?;
        let summary = Summary { dry_run: self.options.dry_run, changes: changes.iter().map(Change::shown).collect() };
        self.options.print(&summary, &summary)
    }

    /// Like `commit`, but it prints nothing. Returns the changes that change anything.
    pub async fn write(&self, mut changes: Vec<Change>) -> Result<Vec<Change>> {
        changes.retain(|change| change.before != change.after);
        for change in &changes {
            change.dry_run(self).await.with_context(|| format!("nothing was changed: {change} is refused"))?;
        }
        let dry_run = self.options.dry_run;
        for (done, change) in changes.iter().enumerate().filter(|_| !dry_run) {
            let failure = || format!("cannot write {change}, after {done} of {} changes", changes.len());
            change.send(self, false).await.with_context(failure)?;
        }
        Ok(changes)
    }
}

impl Change {
    async fn dry_run(&self, session: &Session<'_>) -> Result<()> {
        let stored = self.send(session, true).await?;
        for Difference { path, .. } in self.differences().iter().filter(|field| field.after.is_some()) {
            ensure!(
                !path.iter().fold(&stored, |parent, name| &parent[name]).is_null(),
                "the cluster's CRD has no field {}; install bellows' own with `bellows operator crds | oc apply -f -`",
                path.join(".")
            );
        }
        Ok(())
    }

    /// Controllers keep writing statuses and annotations, so a conflict counts only if somebody changed the settings.
    async fn send(&self, session: &Session<'_>, is_dry_run: bool) -> Result<Value> {
        let metadata = &self.object()["metadata"];
        let path = self.endpoint.object(text(&metadata["namespace"]), text(&metadata["name"]));
        let (method, url, mut body) = match (&self.before, &self.after) {
            (Value::Null, new) => (Method::POST, self.endpoint.path(text(&metadata["namespace"])), new.clone()),
            (_, Value::Null) => {
                let dry_run = if is_dry_run { &["All"][..] } else { &[] };
                let options = json!({ "dryRun": dry_run, "preconditions": { "uid": metadata["uid"] } });
                return Ok(session.api.write(Method::DELETE, &path, &options).await?);
            }
            (_, next) => (Method::PUT, path.clone(), next.clone()),
        };
        for _ in 0..10 {
            let reply = match is_dry_run {
                true => session.api.dry_run(method.clone(), &url, &body).await,
                false => session.api.write(method.clone(), &url, &body).await,
            };
            match reply {
                Err(ApiError::Status { code: 409, .. }) if method == Method::PUT => {}
                Err(ApiError::Status { code: 404, .. }) if method == Method::POST => {
                    bail!("the cluster lacks its kind or its namespace; install the operator, or give --namespace")
                }
                reply => return Ok(reply?),
            }
            body = session.find(&path).await?.unwrap_or_default();
            if ["spec", "data"].iter().any(|part| body[part] != self.before[part]) {
                break;
            }
            for Difference { path, after, .. } in self.differences() {
                put(&mut body, &path.iter().map(String::as_str).collect::<Vec<_>>(), after);
            }
        }
        bail!("somebody else changed it meanwhile; run the command again")
    }

    fn object(&self) -> &Value {
        if self.after.is_null() { &self.before } else { &self.after }
    }

    fn differences(&self) -> Vec<Difference> {
        let [before, after] = [&self.before, &self.after].map(|object| {
            let mut fields = BTreeMap::new();
            let annotations = if self.after.is_null() { &Value::Null } else { &object["metadata"]["annotations"] };
            flatten(vec!["metadata".into(), "annotations".into()], annotations, &mut fields);
            ["spec", "data"].into_iter().for_each(|part| flatten(vec![part.into()], &object[part], &mut fields));
            fields
        });
        let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let difference = |path: &Vec<String>| {
            let [before, after] = [&before, &after].map(|fields| fields.get(path).copied().cloned());
            (before != after).then(|| Difference { path: path.clone(), before, after })
        };
        paths.into_iter().filter_map(difference).collect()
    }

    fn shown(&self) -> Shown {
        let action = match (&self.before, &self.after) {
            (Value::Null, _) => "create",
            (_, Value::Null) => "delete",
            _ => "update",
        };
        let (kind, name) = (text(&self.object()["kind"]).into(), text(&self.object()["metadata"]["name"]).into());
        Shown { action, kind, name, fields: self.differences() }
    }
}

pub fn flatten<'a>(path: Vec<String>, value: &'a Value, into: &mut BTreeMap<Vec<String>, &'a Value>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(name, field)| flatten([&path[..], std::slice::from_ref(name)].concat(), field, into));
        }
        leaf => drop(into.insert(path, leaf)),
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", text(&self.object()["kind"]), text(&self.object()["metadata"]["name"]))
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Shown { action, kind, name, fields } in &self.changes {
            writeln!(f, "{kind} {name} {}{action}d", if self.dry_run { "would be " } else { "" })?;
            fields.iter().try_for_each(|field| write!(f, "{field}"))?;
        }
        if self.changes.is_empty() { writeln!(f, "Nothing to change.") } else { Ok(()) }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = printable(self.path.join("."));
        if self.path[0] != "data" {
            let mut sides = [('-', &self.before), ('+', &self.after)].into_iter();
            return sides.try_for_each(|(sign, value)| {
                value.iter().try_for_each(|value| writeln!(f, "{sign} {path}: {value}"))
            });
        }
        // A file in a ConfigMap: the lines between its first and its last difference.
        let [old, new] =
            [&self.before, &self.after].map(|file| file.as_ref().map_or("", text).lines().collect::<Vec<_>>());
        let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
        writeln!(f, "  {path}, from line {}:", head + 1)?;
        for (sign, lines) in [('-', old), ('+', new)] {
            lines[head..lines.len() - tail].iter().try_for_each(|line| writeln!(f, "{sign} {}", printable(line)))?;
        }
        Ok(())
    }
}
