//! Finds an object by as much of its name as tells it from the others.

use std::sync::Arc;

use bellows_core::model::Pod;
use bellows_core::report::{GroupReport, NodeReport};

use crate::owner::Owner;
use crate::words::some;
use crate::{Case, Error};

impl Case {
    /// Also by the name of its machine.
    pub(crate) fn find_node(&self, name: &str) -> Result<&NodeReport, Error> {
        let name = name.strip_prefix("node/").unwrap_or(name);
        let of_machine = self.snapshot().machines().find(|machine| &*machine.id.key.name == name);
        let is_a_node = self.snapshot().node(name).is_some();
        let name = of_machine.and_then(|machine| machine.node.as_deref()).filter(|_| !is_a_node).unwrap_or(name);
        let here = choose("node", name, self.report().nodes.iter().map(|node| (node.name.to_string(), node)).collect());
        if here.as_ref().is_ok_and(|node| &*node.name == name) {
            return here;
        }
        // The whole name of a node that is gone beats a part of the name of one that is here.
        match crate::history::gone_node(self, name, here.is_ok()) {
            Some((node, what)) => Err(Error::Gone { node, what }),
            None => here,
        }
    }

    pub(crate) fn find_group(&self, name: &str) -> Result<&GroupReport, Error> {
        choose("group", name, self.report().groups.iter().map(|group| (group.id.to_string(), group)).collect())
    }

    /// A workload's name stands for one of its pods, a pending one if there is any.
    pub(crate) fn find_pod(&self, namespace: Option<&str>, name: &str) -> Result<&Arc<Pod>, Error> {
        let name = name.strip_prefix("pod/").unwrap_or(name);
        let (namespace, name) = name.split_once('/').map_or((namespace, name), |(within, name)| (Some(within), name));
        let is_within = |pod: &&Arc<Pod>| namespace.is_none_or(|namespace| &*pod.key.namespace == namespace);
        let mut pods: Vec<_> = self.snapshot().pods().filter(is_within).collect();
        if !pods.iter().any(|pod| &*pod.key.name == name) {
            let owned: Vec<_> = pods.iter().copied().filter(|pod| &*Owner::of(pod).key.name == name).collect();
            let first = owned.iter().min_by_key(|pod| (pod.node().is_some(), &pod.key));
            match first.filter(|first| owned.iter().all(|pod| pod.key.namespace == first.key.namespace)) {
                Some(first) => return Ok(first),
                None if owned.is_empty() => {}
                None => pods = owned,
            }
        }
        pods.sort_by_key(|pod| &pod.key);
        let what = namespace.map_or("unfinished pod".into(), |namespace| format!("unfinished pod in {namespace}"));
        choose(&what, name, pods.into_iter().map(|pod| (pod.key.to_string(), pod)).collect())
    }
}

/// Each candidate has a full name whose parts are joined by slashes.
pub(crate) fn choose<T>(what: &str, name: &str, mut candidates: Vec<(String, T)>) -> Result<T, Error> {
    let shown = |names: &[(String, T)]| some(names.iter().map(|(full, _)| full), 5);
    let tail = format!("/{name}");
    let tests: [&dyn Fn(&str) -> bool; 2] = [&|full| full == name || full.ends_with(&tail), &|full| {
        full.rsplit('/').next().is_some_and(|last| last.contains(name))
    }];
    let Some(test) = tests.into_iter().find(|test| candidates.iter().any(|(full, _)| test(full))) else {
        let known = if candidates.is_empty() { "none".into() } else { shown(&candidates) };
        return Err(Error::Name(format!("no {what} is called {name:?}; found {known}")));
    };
    candidates.retain(|(full, _)| test(full));
    match candidates.len() {
        1 => Ok(candidates.remove(0).1),
        _ => Err(Error::Name(format!("{name:?} matches {}; give one of them in full", shown(&candidates)))),
    }
}
