//! The saved history has to open, and to tell only what happened.

use std::collections::BTreeSet;

use bellows_core::memory::journal::Decision;
use bellows_core::memory::{MEMORY_KEY, Saved};
use bellows_ingest::history::{Archive, KEY};
use bellows_platform::manifest::text;

use crate::rules::Rule;
use crate::store::Kind;
use crate::world::World;

impl World {
    /// Once the cluster is at rest.
    pub fn judge_history(&mut self) {
        let Some(status) = self.store.current.get(Kind::ConfigMap, "cluster-autoscaler-status").cloned() else {
            return;
        };
        let (archive, damage) = Archive::read(text(&status.json["binaryData"][KEY]));
        let (older, unknown) = archive.entries();
        let saved = match serde_json::from_str::<Saved>(text(&status.json["data"][MEMORY_KEY])) {
            Ok(saved) if damage.is_none() && unknown == 0 => saved,
            other => {
                return self
                    .fail(Rule::TrueHistory, format!("the history does not open: {damage:?}, {:?}", other.err()));
            }
        };
        if !older.is_empty() {
            self.note("history compressed", 0);
        }
        let mut gone = BTreeSet::new();
        for entry in older.iter().chain(&saved.journal) {
            if let Decision::Removed { node: Some(node), .. } | Decision::Deleted { node, .. } = &entry.decision
                && !gone.insert(node)
            {
                self.fail(Rule::TrueHistory, format!("the history has {node} going twice, lastly as {entry:?}"));
            }
        }
    }
}
