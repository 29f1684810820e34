//! Load over time, and traces.

use serde_json::{Value, json};

use crate::rig::*;
use bellows_testkit::shared;

/// With no group that can grow, every pod shows as pending.
fn pending_under(load: Value, duration: &str, quarters: [usize; 5]) -> [u32; 5] {
    let samples = case([deployment("web", 0, "1")]).with(json!({ "load": [load] })).play(duration).run.samples;
    quarters.map(|quarter| samples[quarter * 100].pending)
}

#[test]
fn ramps_and_cycles_set_the_replicas() {
    let ramp = json!({ "workload": "web", "start": "1h", "until": "3h", "ramp": { "from": 10, "to": 50 } });
    assert_eq!(pending_under(ramp, "4h", [0, 1, 2, 3, 4]), [0, 10, 30, 50, 50]);
    let cycle = json!({ "workload": "deploy/web", "cycle": { "min": 10, "max": 30, "peak": "6h" } });
    assert_eq!(pending_under(cycle, "1d", [0, 1, 2, 3, 4]), [20, 30, 20, 10, 20]);
}

#[test]
fn jobs_arrive_in_batches_and_finish() {
    let jobs = json!({ "workload": "task", "until": "1h", "jobs": { "pods": 2, "every": "10m", "runTime": "5m", "maxRunTime": "9m" } });
    let played = case([group("g", 1, 1, 1), deployment("task", 0, "2")]).with(json!({ "load": [jobs] })).play("2h");
    // The first batch is part of the start.
    assert_eq!((played.run.summary.pod_starts, played.run.summary.wait.worst), (10, 0.0));
    assert_eq!((played.seen("54m").nodes_of("task").len(), played.last().nodes_of("task").len()), (2, 0));
}

fn traced(csv: &str) -> Case {
    case([group("g", 0, 9, 0)]).file("trace.csv", csv).with(json!({ "load": [{ "trace": { "file": "trace.csv" } }] }))
}

#[test]
fn a_trace_gives_the_same_run_however_it_was_saved() {
    let clean = traced("time,cpu,memory,duration,count\n0,3,1Gi,20m,2\n10m,500m,14Gi,,1\n").play("1h");
    assert_eq!((clean.sizes("g"), clean.run.summary.pod_starts), (vec![2, 1], 3));
    let saved =
        "\u{feff}Count, Duration ,MEMORY,cpu,time\r\n\r\n,,\"14Gi\",0.5,600\r\n2.0,1200,1024Mi,3000m,0s\r\n,,,,\r\n";
    for separator in [",", ";", "\t"] {
        assert_eq!(traced(&saved.replace(',', separator)).play("1h").run, clean.run, "{separator:?}");
    }
}

#[test]
fn a_fault_in_a_trace_is_told_with_its_line() {
    for (csv, parts) in [
        ("time,cpu,memroy\n", &["trace.csv:1", "did you mean \"memory\""][..]),
        ("time;cpu;memory\n0;1,5;1Gi\n", &["trace.csv:2", "cpu: \"1,5\""]),
        ("name,cpu_milli,memory_mib,num_gpu,creation_time,deletion_time\nTotal,9,9,0,9,99\n", &["csv:2", "adds up"]),
        ("time,cpu\n", &["trace.csv:1", "memory is missing"]),
        ("time,cpu,memory\r\n0,1,1Gi\r\n\r\n5m,1,1GB\r\n", &["trace.csv:4", "memory: \"1GB\"", "512Mi"]),
        ("time,cpu,memory\n0,0,5,1Gi\n", &["trace.csv:2", "4 values for 3 columns"]),
        ("time,cpu,memory\n-5,1,1Gi\n", &["trace.csv:2", "time: \"-5\""]),
        ("time,cpu,memory,count\n0,1,1Gi,900000\n", &["limit of 500000 pods"]),
    ] {
        assert_says(traced(csv).error(), parts);
    }
}

#[test]
fn an_evicted_task_starts_afresh() {
    let played =
        traced("time,cpu,memory,duration\n0,1,1Gi,30m\n").at("20m", json!({ "delete": ["machine/g-1"] })).play("70m");
    assert_eq!((played.run.summary.evictions, played.seen("52m").nodes_of("trace").len()), (1, 1));
    assert_eq!(played.last().nodes_of("trace").len(), 0);
}

#[test]
fn a_day_of_the_openb_trace_finds_its_nodes() {
    let Some(file) = shared("data/openb/openb_pod_list_default.csv") else { return };
    let types = ["m6i.16xlarge", "g5.8xlarge", "g5.24xlarge", "g5.48xlarge"];
    let groups = types.map(|name| group(name, 0, 100, 0).of_type(name));
    let played = case(groups).with(json!({ "load": [{ "trace": { "file": file, "skip": "130d" } }] })).play("1d");
    assert!(played.run.summary.pod_starts > 200, "{:?}", played.run.summary);
    assert!(played.run.summary.wait.worst < seconds("10m"));
}
