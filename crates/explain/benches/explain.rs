//! CPU time and peak memory from a dump on disk to the printed answer, beside the time that `serde_json` takes to
//! skip through the same bytes in memory.
//!
//! Each answer is given by a process of its own, timed from its start to the answer. Linux only.

use bellows_testkit::dump as cluster;
use bellows_testkit::usage;

use std::error::Error;
use std::fs;
use std::process::Command;

use bellows_explain::{Case, Extent, Question, Source, Style};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};
use usage::{cpu_seconds, peak_mebibytes};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const NODES: usize = 1000;
const PODS: usize = 30_000;
const PENDING: usize = 300;
const GROUPS: usize = 12;
const ROUNDS: usize = 5;
/// Each question, with words that only a full answer to it has.
const QUESTIONS: [(&str, &str); 5] = [
    ("cluster", "Fix:"),
    ("pod", "Fix:"),
    ("node", "Requests"),
    ("group", "Its next node"),
    ("cost", "planner's first pass"),
];

fn main() -> Result<()> {
    if let [_, question, file] = &std::env::args().collect::<Vec<_>>()[..]
        && QUESTIONS.iter().any(|(known, _)| known == question)
    {
        return answer(question, file);
    }
    let folder = tempfile::tempdir()?;
    let file = folder.path().join("dump.json");
    println!("JSON       MiB  question  read s  total s  skip s  ratio  peak MiB");
    for (format, indent) in [("indented", true), ("compact", false)] {
        let bytes = dump(indent)?;
        fs::write(&file, &bytes)?;
        for (question, words) in QUESTIONS {
            let (mut read, mut total, mut skip, mut peak) = (f64::MAX, f64::MAX, f64::MAX, 0.0);
            for _ in 0..ROUNDS {
                let output = Command::new(std::env::current_exe()?).arg(question).arg(&file).output()?;
                let text = String::from_utf8_lossy(&output.stdout);
                assert!(text.contains(words) && !text.contains("incomplete"), "{output:?}");
                let [reading, all, mebibytes]: [f64; 3] = serde_json::from_slice(&output.stderr)?;
                (read, total, peak) = (read.min(reading), total.min(all), mebibytes.max(peak));
                let start = cpu_seconds();
                serde_json::from_slice::<IgnoredAny>(&bytes)?;
                skip = skip.min(cpu_seconds() - start);
            }
            let (size, ratio) = (bytes.len() >> 20, total / skip);
            println!("{format:8} {size:5}  {question:8} {read:7.2} {total:8.2} {skip:7.2} {ratio:6.1} {peak:9.0}");
        }
    }
    Ok(())
}

fn answer(question: &str, file: &str) -> Result<()> {
    let asked = match question {
        "pod" => Question::Pod { namespace: None, name: "waiting-0".into() },
        "node" => Question::Node("node-7".into()),
        "group" => Question::Group("group-0".into()),
        _ => Question::Cluster,
    };
    let start = cpu_seconds();
    let dump = bellows_ingest::dump::read(&[file], |_| {})?;
    let read = cpu_seconds() - start;
    let case = Case::new(dump, Source::default(), &[])?;
    match question {
        "cost" => print!("{}", case.cost(false).text(&Style::default(), Extent::Screen)),
        _ => print!("{}", case.answer(&asked, Extent::Screen)?.text(&Style::default())),
    }
    eprintln!("[{read}, {}, {}]", cpu_seconds(), peak_mebibytes());
    Ok(())
}

/// An autoscaled cluster at its limit on nodes, with pods that fit none of them.
fn dump(indent: bool) -> Result<Vec<u8>> {
    let object = |api_version: &str, kind: &str, namespace: &str, name: String, spec: Value| {
        let metadata = json!({ "name": name, "namespace": namespace, "uid": format!("{kind}-{name}") });
        json!({ "apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec })
    };
    let of_machine_api =
        |kind, name, spec| object("machine.openshift.io/v1beta1", kind, "openshift-machine-api", name, spec);
    let machines = (0..NODES).map(|at| {
        let mut machine = of_machine_api("Machine", format!("worker-{at}"), json!({}));
        let owner = json!({ "kind": "MachineSet", "name": format!("group-{}", at % GROUPS), "controller": true });
        machine["metadata"]["ownerReferences"] = json!([owner]);
        machine["status"] = json!({ "phase": "Running", "nodeRef": { "name": format!("node-{at}") } });
        machine
    });
    let groups = (0..GROUPS).map(|at| {
        let mut set =
            of_machine_api("MachineSet", format!("group-{at}"), json!({ "replicas": (NODES - at).div_ceil(GROUPS) }));
        set["metadata"]["annotations"] =
            json!({ "machine.openshift.io/cluster-api-autoscaler-node-group-max-size": "200" });
        set
    });
    let pending = (0..PENDING).map(|at| {
        let containers = json!([{ "name": "main", "resources": { "requests": { "cpu": "1", "memory": "50Gi" } } }]);
        let mut pod = object("v1", "Pod", "batch", format!("waiting-{at}"), json!({ "containers": containers }));
        pod["status"]["conditions"] = json!([{ "type": "PodScheduled", "status": "False", "reason": "Unschedulable" }]);
        pod
    });
    let limits = json!({ "resourceLimits": { "maxNodesTotal": NODES }, "scaleDown": { "enabled": true } });
    let settings = [
        object("autoscaling.openshift.io/v1", "ClusterAutoscaler", "", "default".into(), limits),
        object("policy/v1", "PodDisruptionBudget", "team-0", "strict".into(), json!({ "selector": {} })),
    ];
    let objects =
        cluster::objects(NODES, PODS - PENDING, 10).chain(pending).chain(machines).chain(groups).chain(settings);
    let mut bytes = br#"{"apiVersion":"v1","kind":"List","items":["#.to_vec();
    for object in objects {
        match indent {
            true => {
                object.serialize(&mut Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(b"    ")))?
            }
            false => serde_json::to_writer(&mut bytes, &object)?,
        }
        bytes.push(b',');
    }
    bytes.pop();
    bytes.extend(b"]}");
    Ok(bytes)
}
