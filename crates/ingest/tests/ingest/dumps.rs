use std::fs;
use std::io::{self, Read, Write};
use std::path::Path;

use bellows_core::model::{Kind, MIB, Resources};
use bellows_ingest::dump::{self, ArgumentsOrigin, Collector, Dump, Error, Gap, MAX_OBJECT_BYTES, Managed};
use bellows_ingest::units::parse_time;
use bellows_testkit::manifests::Edit;
use serde_json::{Value, json};

use crate::{CLUSTER, cluster, sample};

pub fn stream(name: &str, mut input: &[u8]) -> Result<Dump, Error> {
    let mut collector = Collector::default();
    collector.read_stream(Path::new(name), &mut input, &mut |_| {})?;
    Ok(collector.finish())
}

pub fn bytes(dump: &Dump) -> Vec<u8> {
    let mut bytes = Vec::new();
    dump.write(&mut bytes).unwrap();
    bytes
}

fn list(kind: &str, items: &[Value]) -> Value {
    json!({ "apiVersion": "v1", "kind": kind, "items": items })
}

fn as_yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn untyped(kind: &str, name: &str) -> Value {
    let mut object = sample(kind, name);
    object.as_object_mut().unwrap().retain(|key, _| key != "kind" && key != "apiVersion");
    object
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn archive(files: &[(&str, String)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    gzip(&builder.into_inner().unwrap())
}

#[test]
fn a_dump_has_the_settings_and_usage_beside_the_snapshot() {
    let Dump { mut context, time, gaps, broken, snapshot, .. } = stream("-", CLUSTER.as_bytes()).unwrap();
    assert_eq!((gaps, broken, snapshot.unsynced().next()), (vec![], vec![], None));
    assert_eq!(time, parse_time("2026-01-02T16:00:00Z").ok());
    assert_eq!(context.platform.as_ref().unwrap().managed, Some(Managed::Rosa));
    assert_eq!(context.scheduler_profile.as_deref(), Some("HighNodeUtilization"));
    assert_eq!(context.machine_autoscalers["openshift-machine-api/worker"].spec.max_replicas, 6);
    assert_eq!(context.policy("elsewhere").unwrap().data["policy.yaml"], "paused: true");
    assert!(context.status("openshift-machine-api").unwrap().data.contains_key("status"));
    assert_eq!(context.node_usage["node-a"].milli_cpu, 315);
    assert_eq!(context.pod_usage["shop/web-1"], Resources::new(15, 2 * MIB, 0, 0));

    let (invocation, origin) = context.invocation();
    let config = invocation.settings().unwrap().config;
    assert_eq!((origin, config.limits.max_nodes), (ArgumentsOrigin::ClusterAutoscaler, Some(10)));
    assert!(config.balancing.ignored_labels.contains(&"topology.ebs.csi.aws.com/zone".into()));
    context.cluster_autoscaler = None;
    let (invocation, origin) = context.invocation();
    assert_eq!((invocation.arguments, origin), (vec!["--max-nodes-total=12".into()], ArgumentsOrigin::Deployment));
}

#[test]
fn every_form_of_the_same_objects_gives_the_same_dump() {
    let (objects, saved) = (cluster(), bytes(&stream("-", CLUSTER.as_bytes()).unwrap()));
    let whole = list("List", &objects);
    let pretty = format!("{whole:#}");
    // Larger than the reader's window, so that it moves and grows in the middle of objects.
    let padded = pretty.replace("\"metadata\": {", &format!("\"metadata\": {{\"junk\": \"{}\",", "x".repeat(90_000)));
    let reversed: Vec<_> = objects.iter().rev().cloned().collect();
    for (form, input) in [
        ("compact", whole.to_string().into_bytes()),
        ("padded", padded.into_bytes()),
        ("array", json!(reversed).to_string().into_bytes()),
        ("lines", objects.iter().map(|object| format!("{object}\n")).collect::<String>().into_bytes()),
        ("nested", list("List", std::slice::from_ref(&whole)).to_string().into_bytes()),
        ("utf-16", format!("\u{feff}{pretty}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("yaml list", as_yaml(&whole).into_bytes()),
        ("windows", format!("\u{feff}%YAML 1.2\n---\n{CLUSTER}...\n---\n").replace('\n', "\r\n").into_bytes()),
        ("old mac", CLUSTER.replace('\n', "\r").into_bytes()),
        ("floats", pretty.replace("\"replicas\": 2", "\"replicas\": 2.0").into_bytes()),
        ("gzip", gzip(pretty.as_bytes())),
        ("archive", archive(&[("a/all.yaml", CLUSTER.into()), ("a/copy.json", pretty.clone()), ("a/log", "{".into())])),
        ("snapshot", saved.clone()),
    ] {
        let dump = stream("-", &input).unwrap();
        assert_eq!(dump.broken, [], "{form}");
        assert!(bytes(&dump) == saved, "{form}");
    }

    let mut live = Collector::default();
    for object in objects {
        let field = |name: &str| object[name].as_str().unwrap();
        let item = untyped(field("kind"), object["metadata"]["name"].as_str().unwrap());
        live.add(field("apiVersion"), field("kind"), &item.to_string());
    }
    live.listed(Kind::Pod);
    assert!(bytes(&live.finish()) == saved);
}

#[test]
fn a_snapshot_has_nothing_secret_and_names_its_version() {
    let dump = stream("-", CLUSTER.as_bytes()).unwrap();
    let saved = String::from_utf8(bytes(&dump)).unwrap();
    assert!(CLUSTER.contains("HIDDEN") && !saved.contains("HIDDEN"));
    assert_eq!(dump.snapshot.objects().count(), 21);
    let objects = |dump: &Dump| format!("{:?}", dump.snapshot.objects().collect::<Vec<_>>());
    assert_eq!(objects(&stream("-", saved.as_bytes()).unwrap()), objects(&dump).replace("HIDDEN", "<value 1>"));
    let newer = stream("new.json", saved.replace("bellows.dev/v2", "bellows.dev/v3").as_bytes());
    assert!(newer.unwrap_err().to_string().starts_with("new.json: this bellows reads snapshot.bellows.dev/v2, not"));
    let cut = stream("-", &saved.as_bytes()[..saved.len() - 200]).unwrap();
    assert!(stream("-", &bytes(&cut)).unwrap().gaps.contains(&Gap::BrokenFiles { count: 1 }));
}

#[test]
fn a_snapshot_keeps_which_fields_of_a_machine_differ_and_not_their_texts() {
    let set = |name, size, script| {
        let metadata = json!([{ "key": "startup-script", "value": script }]);
        let provider = json!({ "kind": "GCPMachineProviderSpec", "machineType": size, "projectID": "HIDDEN", "gcpMetadata": metadata });
        bellows_testkit::manifests::group(name, 0, 1, 0).provider(Value::Null).provider(provider)
    };
    let sets = list("List", &[set("a", "n2-standard-4", "HIDDEN-1"), set("b", "n2-standard-8", "HIDDEN-2")]);
    let dump = stream("-", sets.to_string().as_bytes()).unwrap();
    let saved = String::from_utf8(bytes(&dump)).unwrap();
    assert!(!saved.contains("HIDDEN"));
    let read = stream("-", saved.as_bytes()).unwrap();
    let specs = |dump: &Dump| dump.snapshot.groups().map(|group| group.spec.clone()).collect::<Vec<_>>();
    let (specs, originals) = (specs(&read), specs(&dump));
    let differences: Vec<_> = specs[0].differences(&specs[1]).iter().map(ToString::to_string).collect();
    assert_eq!(differences.len(), 2, "{differences:?}");
    assert!(
        differences[0].starts_with("gcpMetadata.0.value is <value ") && differences[1].contains("is n2-standard-4")
    );
    assert_eq!(specs[0].differences(&originals[0]), []);
    assert!(bytes(&read) == saved.as_bytes());
}

#[test]
fn a_yaml_list_that_is_cut_at_any_line_is_a_broken_file() {
    let node = |name: &str| format!("- apiVersion: v1\n  kind: Node\n  metadata:\n    name: {name}\n");
    let whole = format!("apiVersion: v1\nitems:\n{}{}kind: List\n", node("a"), node("b"));
    let is_broken = |text: &str| stream("-", text.as_bytes()).ok().is_none_or(|dump| !dump.broken.is_empty());
    assert!(!is_broken(&whole));
    for lines in 1..whole.lines().count() {
        let cut: String = whole.split_inclusive('\n').take(lines).collect();
        assert!(is_broken(&cut), "{cut}");
    }
}

#[test]
fn cluster_info_output_is_read_around_its_logs() {
    let lists = [
        list("NodeList", &[untyped("Node", "node-a")]),
        list("PodList", &[untyped("Pod", "web-1")]),
        list("PodList", &[untyped("Pod", "train")]),
    ];
    let decoy = r#"{"apiVersion":"v1","kind":"Node","metadata":{"name":"in-a-log"}}"#;
    let logs = format!("==== START logs for container a ====\n---\n{decoy}\n\"cut==== END logs for container a ====\n");
    let json = lists.each_ref().map(|list| format!("{list:#}\n")).join(&logs);
    for text in [json, lists.each_ref().map(as_yaml).join(&format!("{logs}---\n"))] {
        let dump = stream("-", text.as_bytes()).unwrap();
        assert_eq!((dump.counts, dump.broken), ([(Kind::Node, 1), (Kind::Pod, 2)].into(), vec![]));
        assert!(dump.gaps.contains(&Gap::SomePods { namespaces: 2 }));
    }
}

#[test]
fn a_support_bundle_is_whole_when_each_namespace_has_its_list() {
    let namespaces = json!([untyped("Namespace", "shop"), { "metadata": { "name": "empty" } }]);
    let files = [
        ("cluster-resources/namespaces.json", namespaces.to_string()),
        ("cluster-resources/pods/shop.json", json!([untyped("Pod", "web-1")]).to_string()),
        ("cluster-resources/pods/empty.json", "[]".into()),
    ];
    let is_partial = |files| stream("-", &archive(files)).unwrap().gaps.contains(&Gap::SomePods { namespaces: 1 });
    assert!(is_partial(&files[..2]) && !is_partial(&files));
}

#[test]
fn a_folder_is_read_past_its_broken_files_and_the_newest_copy_counts() {
    let (folder, mut newer) = (tempfile::tempdir().unwrap(), untyped("Node", "node-a"));
    (newer["metadata"]["resourceVersion"], newer["spec"]["unschedulable"]) = (json!("11"), json!(true));
    for (name, text) in [
        ("config/node/node-a.json", newer.to_string()),
        ("cut.json", "{\"items\": [\n\n{\"kind\": \"Po".into()),
        ("mixed.yaml", format!("kind: Pod\n---\n\nkind: a: b\nmore: c\n---\n{CLUSTER}")),
        ("events.yaml", "{{{".into()),
        ("timestamp", "2026-01-02 18:30:00.5 +0100 CET m=+0.01\n".into()),
        ("unrelated.json", "[1, {\"metadata\": 2}]".into()),
        ("wrong.yaml", "a: 1\n---\n\nkind: a: b\n".into()),
    ] {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }
    let mut files = Vec::new();
    let dump = dump::read(&[folder.path()], |progress| files.push(progress.file.to_owned())).unwrap();
    let broken: Vec<_> =
        dump.broken.iter().map(|at| (at.file.file_name().unwrap().to_str().unwrap(), at.line)).collect();
    assert_eq!(broken, [("cut.json", Some(3)), ("mixed.yaml", None), ("wrong.yaml", Some(4))]);
    assert!(dump.snapshot.node("node-a").unwrap().cordoned && dump.snapshot.unsynced().next().is_some());
    assert_eq!((dump.counts[&Kind::Pod], files.len(), dump.time), (2, 5, parse_time("2026-01-02T17:30:00.5Z").ok()));
}

#[test]
fn a_kind_that_the_pods_need_is_missed() {
    let mut objects = cluster();
    objects.retain(|object| object["kind"] != "PersistentVolume");
    let dump = stream("-", json!(objects).to_string().as_bytes()).unwrap();
    assert_eq!(dump.gaps, [Gap::Missing { kind: Kind::PersistentVolume }]);
    objects.push(list("PersistentVolumeList", &[]));
    assert_eq!(stream("-", objects.iter().map(Value::to_string).collect::<String>().as_bytes()).unwrap().gaps, []);
}

#[test]
fn input_that_is_no_dump_or_past_a_limit_is_refused_with_the_cause() {
    let deep = format!("kind: Node\nspec: {}{}", "[".repeat(200), "]".repeat(200));
    for (input, cause) in [
        (b"".to_vec(), "no Kubernetes object"),
        (b"NAME STATUS\nnode-a Ready\n".to_vec(), "no Kubernetes object"),
        (b"PK\x03\x04".to_vec(), "unpack this archive first"),
        (gzip(CLUSTER.as_bytes())[..20].to_vec(), "dump: "),
        ((0..8).fold(b"{}".to_vec(), |inner, _| gzip(&inner)), "nested past the limit"),
        (b"kind: NODE\nmetadata: {name: a}".to_vec(), "is misspelt"),
        (b"apiVersion: v1\nmetadata: {name: a}".to_vec(), "has no kind"),
        ("apiVersion:\u{a0}v1\nkind: Node\n".into(), "line 1 has a no-break space"),
        (b"// nodes\n{}".to_vec(), "JSON has no comments"),
        (deep.into_bytes(), "dump:2: "),
    ] {
        let error = stream("dump", &input).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    for start in ["{\"data\": \"", "data: "] {
        let mut endless = start.as_bytes().chain(io::repeat(b'x')).take(u64::MAX);
        let error = Collector::default().read_stream(Path::new("dump"), &mut endless, &mut |_| {}).unwrap_err();
        assert!(error.problem.contains("limit of 32 MiB"), "{error}");
        assert!(u64::MAX - endless.limit() < 3 * MAX_OBJECT_BYTES as u64);
    }
    assert!(dump::read(&["no/such/file"], |_| {}).unwrap_err().to_string().starts_with("no/such/file: "));
}
