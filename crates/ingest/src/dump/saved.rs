//! The file that `bellows snapshot` writes: a JSON list of the model's own records, one to a line.
//!
//! It is made from a [`Dump`], which never held a Secret, nor a workload's variables or command. Being a list of typed
//! items, it is read like any other dump. Fields may be added within a version; any other change needs a new one.

use std::collections::BTreeSet;
use std::io::{self, Write};

use bellows_core::Time;
use bellows_core::memory::MEMORY_KEY;
use bellows_core::model::{Kind, Object, ObjectId};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::hidden::HiddenTexts;
use super::{Collector, Context, Dump, Gap, saved_v1};
use crate::objects::Decoded;

const GROUP: &str = "snapshot.bellows.dev/";
const API_VERSION: &str = "snapshot.bellows.dev/v2";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<T> {
    api_version: &'static str,
    kind: &'static str,
    #[serde(flatten)]
    fields: T,
}

#[derive(Serialize, Deserialize)]
struct Header {
    time: Option<Time>,
    /// The kinds that were listed, be it with no object.
    kinds: BTreeSet<Kind>,
    gaps: Vec<Gap>,
    context: Context,
}

#[derive(Serialize, Deserialize)]
struct Record {
    id: ObjectId,
    object: Object,
}

/// Usage is kept apart from the header, which would otherwise grow past the size of an object with the pods.
#[derive(Serialize, Deserialize)]
struct Usage {
    context: Context,
}

const PODS_PER_USAGE: usize = 1000;

impl Dump {
    /// Writes the dump as a snapshot file. Equal dumps give equal bytes.
    pub fn write(&self, output: impl Write) -> io::Result<()> {
        let mut output = io::BufWriter::new(output);
        let (mut context, mut hidden) = (self.context.clone(), HiddenTexts::default());
        let memories = context.config_maps.values_mut().filter_map(|map| map.data.get_mut(MEMORY_KEY));
        memories.for_each(|json| hidden.hide_in_memory(json));
        let pod_usage: Vec<_> = std::mem::take(&mut context.pod_usage).into_iter().collect();
        let header = Header { time: self.time, kinds: self.kinds.clone(), gaps: self.gaps.clone(), context };
        write_item(&mut output, "{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n", "Header", header)?;
        for pods in pod_usage.chunks(PODS_PER_USAGE) {
            let context = Context { pod_usage: pods.iter().cloned().collect(), ..Context::default() };
            write_item(&mut output, ",\n", "Usage", Usage { context })?;
        }
        for (id, mut object) in self.snapshot.objects() {
            hidden.hide_in(&mut object);
            write_item(&mut output, ",\n", "Record", Record { id, object })?;
        }
        output.write_all(b"\n]}\n")?;
        output.flush()
    }
}

fn write_item(output: &mut impl Write, before: &str, kind: &'static str, fields: impl Serialize) -> io::Result<()> {
    output.write_all(before.as_bytes())?;
    Ok(serde_json::to_writer(output, &Item { api_version: API_VERSION, kind, fields })?)
}

pub(super) fn is_record(api_version: &str) -> bool {
    api_version.starts_with(GROUP)
}

pub(super) fn absorb(collector: &mut Collector, api_version: &str, kind: &str, mut item: Value) -> Result<(), String> {
    fn read<T: serde::de::DeserializeOwned>(item: Value) -> Result<T, String> {
        serde_path_to_error::deserialize(item).map_err(|error| format!("the snapshot is damaged: {error}"))
    }
    if api_version == saved_v1::API_VERSION {
        saved_v1::migrate(&mut item);
    } else if api_version != API_VERSION {
        return Err(format!("this bellows reads {API_VERSION}, not {api_version:?}; use the release that wrote it"));
    }
    match kind {
        "Header" => {
            let Header { time, kinds, gaps, context } = read(item)?;
            collector.seen_at(time.unwrap_or_default());
            collector.dump.context.merge(context);
            let coverage = &mut collector.coverage;
            let is_partial = gaps.iter().any(|gap| matches!(gap, Gap::NoApplicationPods | Gap::SomePods { .. }));
            coverage.all_pods |= kinds.contains(&Kind::Pod) && !is_partial;
            coverage.kinds.extend(kinds);
            for gap in gaps {
                if let Gap::BrokenFiles { count } = gap {
                    coverage.broken_before = coverage.broken_before.saturating_add(count);
                }
            }
        }
        "Usage" => collector.dump.context.merge(read::<Usage>(item)?.context),
        "Record" => {
            let Record { id, object } = read(item)?;
            collector.put(Decoded { id, resource_version: Default::default(), object: Some(object) });
        }
        _ => return Err(format!("the snapshot is damaged: an item has the kind {kind:?}")),
    }
    Ok(())
}
