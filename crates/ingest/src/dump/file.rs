//! The objects of one file: each is given its type and passed to the collector.
//!
//! An object's type is the one that it names, else its list's, else the one that the file's path suggests. A YAML list
//! names its type after its items, so items with none wait for the end of the list. Pods, which are too many to wait,
//! are known by their containers.

use std::path::Path;

use bellows_core::model::{Kind, Str};
use serde::Deserialize;
use serde_json::Value;

use super::{Collector, Context, Error, Event, Extra, Progress, SIMULATED_TYPES, layout, saved};
use crate::objects::Decoded;
use crate::objects::decode::Typed;
use crate::objects::decode::wire::text;
use crate::units::parse_time;

const PROGRESS_STEP: u64 = 256;

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Type {
    pub api_version: String,
    pub kind: String,
}

impl Type {
    pub fn of(object: &Value) -> Type {
        Type { api_version: text(&object["apiVersion"]).into(), kind: text(&object["kind"]).into() }
    }

    /// The type of a list's items, unless it is a plain `List`.
    fn of_items(&self) -> Option<Type> {
        let kind = self.kind.strip_suffix("List").filter(|kind| !kind.is_empty())?;
        Some(Type { api_version: self.api_version.clone(), kind: kind.into() })
    }
}

pub struct File<'a> {
    collector: &'a mut Collector,
    pub path: &'a Path,
    progress: &'a mut dyn FnMut(Progress<'_>),
    by_path: Option<Type>,
    by_list: Option<Type>,
    /// The kind of the last object, which the next one most likely shares.
    expected: Option<Kind>,
    /// Items with no type yet, as JSON.
    waiting: Vec<String>,
    in_list: bool,
    /// Of the first pod in this list, or among the loose documents since the last list.
    pod_namespace: Option<Str>,
    fault: Option<Error>,
}

impl<'a> File<'a> {
    pub fn new(collector: &'a mut Collector, path: &'a Path, progress: &'a mut dyn FnMut(Progress<'_>)) -> Self {
        progress(Progress { file: path, objects: collector.objects });
        Self::of_type(collector, path, progress, "", layout::kind(path).unwrap_or_default())
    }

    pub fn of_type(
        collector: &'a mut Collector,
        path: &'a Path,
        progress: &'a mut dyn FnMut(Progress<'_>),
        api_version: &str,
        kind: &str,
    ) -> Self {
        File {
            expected: collector.decoder.kind_of(api_version, kind),
            by_path: (!kind.is_empty()).then(|| Type { api_version: api_version.into(), kind: kind.into() }),
            collector,
            path,
            progress,
            by_list: None,
            waiting: Vec::new(),
            in_list: false,
            pod_namespace: None,
            fault: None,
        }
    }

    /// `list` is as much of the list's type as came before its items.
    pub fn begin_list(&mut self, list: &Type) {
        (self.in_list, self.pod_namespace, self.by_list) = (true, None, list.of_items());
        if let Some(items) = &self.by_list {
            self.expected = self.collector.decoder.kind_of(&items.api_version, &items.kind);
        }
    }

    pub fn end_list(&mut self, list: &Type) {
        self.by_list = list.of_items();
        let items = self.by_list.clone().or_else(|| self.by_path.clone());
        self.in_list = false;
        self.collector.lists += u64::from(list.kind.ends_with("List"));
        for item in std::mem::take(&mut self.waiting) {
            self.add_json(item.as_bytes());
        }
        let kind = items.and_then(|items| self.collector.decoder.kind_of(&items.api_version, &items.kind));
        let coverage = &mut self.collector.coverage;
        coverage.kinds.extend(kind);
        if kind == Some(Kind::Pod) {
            coverage
                .pod_lists
                .extend(self.pod_namespace.clone().or(layout::pod_list_namespace(self.path).map(Str::from)));
        }
        (self.pod_namespace, self.by_list) = (None, None);
    }

    /// Reads the object at the start of `json` in one pass, if it is of the expected kind and well formed. Returns its
    /// length then.
    pub fn try_expected(&mut self, json: &[u8]) -> Option<usize> {
        let expected = self.expected.filter(|kind| *kind != Kind::ConfigMap)?;
        let mut input = serde_json::Deserializer::from_slice(json);
        let Typed { api_version, kind, seen, decoded } = self.collector.decoder.strictly(expected, &mut input).ok()?;
        let found = self.resolve(&api_version, &kind)?;
        if self.collector.decoder.kind_of(found.0, found.1) != Some(expected) || decoded.id.key.name.is_empty() {
            return None;
        }
        self.collector.seen_at(seen);
        let length = input.into_iter::<serde::de::IgnoredAny>().byte_offset();
        if expected == Kind::Pod
            && Context::may_be_autoscaler(&decoded.id.key)
            && let Ok(pod) = serde_json::from_slice(&json[..length])
        {
            self.collector.dump.context.absorb_pod(&decoded.id.key, &pod);
        }
        self.put(decoded);
        Some(length)
    }

    /// Reads one value of any type.
    pub fn add_json(&mut self, json: &[u8]) {
        if let Ok(Type { api_version, kind }) = serde_json::from_slice(json)
            && let Some((api_version, kind)) = self.resolve(&api_version, &kind)
        {
            let (expected, is_read) =
                (self.collector.decoder.kind_of(api_version, kind), self.reads(api_version, kind));
            self.expected = expected;
            if !is_read || self.try_expected(json).is_some() {
                return;
            }
        }
        match serde_json::from_slice(json) {
            Ok(tree) => self.add_tree(tree),
            Err(error) => self.fail(format!("an object cannot be read: {error} of its text")),
        }
    }

    pub fn add_tree(&mut self, mut object: Value) {
        let own = Type::of(&object);
        if !object.is_object() {
            return;
        } else if let Some(Value::Array(items)) = object.get_mut("items").map(Value::take) {
            return items.into_iter().for_each(|item| self.add_tree(item));
        }
        if self.collector.extra == Extra::Events
            && ["involvedObject", "regarding"].iter().any(|field| object[field].is_object())
        {
            self.count();
            let event = Event::of(&object);
            event.iter().for_each(|event| self.collector.seen_at(event.at));
            return self.collector.dump.context.events.extend(event);
        }
        let is_pod = own.kind.is_empty() && object["spec"]["containers"].is_array();
        let found = self.resolve(&own.api_version, if is_pod { "Pod" } else { &own.kind });
        let Some((api_version, kind)) = found.map(|(version, kind)| (version.to_owned(), kind.to_owned())) else {
            if self.in_list && object["metadata"]["name"].is_string() && object.get("involvedObject").is_none() {
                self.waiting.push(object.to_string());
            } else if !self.in_list && !own.api_version.is_empty() && object["metadata"].is_object() {
                self.fail(format!("the object {} has no kind", object["metadata"]["name"]));
            }
            return;
        };
        if saved::is_record(&api_version) {
            return match saved::absorb(self.collector, &api_version, &kind, object) {
                Ok(()) => self.count(),
                Err(why) => self.fail(why),
            };
        }
        // A guess from the path may have hit a file that holds no object at all.
        if own.kind.is_empty() && !object["metadata"].is_object() {
            return;
        }
        if object["metadata"].is_object() && layout::is_misspelt(&kind) {
            return self.fail(format!("the kind {kind:?} of {} is misspelt", object["metadata"]["name"]));
        }
        if let Some(rank) = self.simulated_type(&api_version, &kind) {
            self.count();
            return self.collector.dump.context.keep_manifest(rank, object);
        }
        if Context::reads(&api_version, &kind) {
            self.count();
            self.collector.seen_at(parse_time(text(&object["timestamp"])).unwrap_or_default());
            self.collector.dump.context.absorb(&kind, &object).unwrap_or_else(|why| self.fail(why));
            if kind == "Deployment" && self.collector.dump.context.deployment.is_some() {
                self.collector.decoder.capi_group = self.collector.dump.context.cluster_api_group();
            }
        }
        let Some(kind) = self.collector.decoder.kind_of(&api_version, &kind) else { return };
        let decoded = match self.collector.decoder.strictly(kind, &object) {
            Ok(Typed { seen, decoded, .. }) if !decoded.id.key.name.is_empty() => {
                self.collector.seen_at(seen);
                if kind == Kind::Pod && Context::may_be_autoscaler(&decoded.id.key) {
                    self.collector.dump.context.absorb_pod(&decoded.id.key, &object);
                }
                Ok(decoded)
            }
            _ => self.collector.decoder.leniently(kind, object),
        };
        match decoded {
            Ok(decoded) => self.put(decoded),
            Err(error) => self.fail(error),
        }
    }

    /// Notes a fault that does not stop the file from being read on.
    pub fn fault(&mut self, fault: Error) {
        self.fault.get_or_insert(fault);
    }

    pub fn close(mut self, result: Result<(), Error>) {
        result.unwrap_or_else(|fault| self.fault(fault));
        self.fault.into_iter().for_each(|fault| self.collector.report(fault));
    }

    fn fail(&mut self, problem: impl ToString) {
        self.fault(Error::new(self.path, None, problem));
    }

    fn resolve<'t>(&'t self, api_version: &'t str, kind: &'t str) -> Option<(&'t str, &'t str)> {
        if !kind.is_empty() {
            return Some((api_version, kind));
        }
        let implied = self.by_list.as_ref().or(self.by_path.as_ref())?;
        Some((if api_version.is_empty() { &implied.api_version } else { api_version }, &implied.kind))
    }

    fn reads(&self, api_version: &str, kind: &str) -> bool {
        self.collector.decoder.kind_of(api_version, kind).is_some()
            || Context::reads(api_version, kind)
            || self.simulated_type(api_version, kind).is_some()
            || saved::is_record(api_version)
            || kind.ends_with("List")
            || (kind == "Event" && self.collector.extra == Extra::Events)
            || layout::is_misspelt(kind)
    }

    /// Its position among the [`SIMULATED_TYPES`], if those are read.
    fn simulated_type(&self, api_version: &str, kind: &str) -> Option<usize> {
        let group = |api_version: &str| api_version.split_once('/').map(|(group, _)| group.to_owned());
        let is_it = |&(usual, name, _): &(&str, &str, &str)| {
            name == kind && (api_version.is_empty() || group(usual) == group(api_version))
        };
        SIMULATED_TYPES.iter().position(is_it).filter(|_| self.collector.extra == Extra::Manifests)
    }

    fn put(&mut self, decoded: Decoded) {
        let (key, coverage) = (&decoded.id.key, &mut self.collector.coverage);
        match decoded.id.kind {
            Kind::Pod => {
                coverage.all_pods |= *self.pod_namespace.get_or_insert_with(|| key.namespace.clone()) != key.namespace;
            }
            Kind::Namespace if self.in_list => drop(coverage.listed_namespaces.insert(key.name.clone())),
            _ => {}
        }
        self.count();
        self.collector.put(decoded);
    }

    fn count(&mut self) {
        self.collector.objects += 1;
        if self.collector.objects.is_multiple_of(PROGRESS_STEP) {
            (self.progress)(Progress { file: self.path, objects: self.collector.objects });
        }
    }
}
