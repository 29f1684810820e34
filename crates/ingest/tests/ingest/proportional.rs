//! cluster-proportional-autoscaler's ConfigMap, flags and Deployment, and the replicas that follow from them.

use std::time::Duration;

use bellows_core::Time;
use bellows_core::model::Labels;
use bellows_core::proportional::{ClusterSize, Count, CountedNode, SizeHistory};
use bellows_ingest::settings::proportional::{Settings, counted_node, of_deployment, parse};
use serde_json::{Value, json};

const REQUIRED: &str = "--namespace=n --configmap=c --target=deployment/d";

fn settings(more: &[&str]) -> Result<Settings, String> {
    Settings::read(REQUIRED.split(' ').chain(more.iter().copied()), |_| None).map_err(|error| error.to_string())
}

/// Each case is nodes, cores and replicas.
#[track_caller]
fn gives(mode: &str, text: &str, cases: &[(u64, u64, u32)]) {
    let params = parse(&json!({ mode: text })).unwrap().params;
    for &(nodes, cores, replicas) in cases {
        assert_eq!(params.replicas(Count { nodes, milli_cpu: cores * 1000 }), replicas, "{nodes} nodes, {cores} cores");
    }
}

fn size(nodes: &[(bool, bool)]) -> ClusterSize {
    nodes.iter().map(|&(ready, cordoned)| CountedNode { selected: true, ready, cordoned, milli_cpu: 1100 }).collect()
}

#[test]
fn linear_takes_the_larger_quotient_rounded_up_within_its_bounds() {
    let both = r#"{"coresPerReplica": 2, "nodesPerReplica": 1, "min": 1, "max": 100}"#;
    gives("linear", both, &[(4, 13, 7), (4, 14, 7), (4, 15, 8), (9, 13, 9), (0, 0, 1), (100, 1, 100), (101, 999, 100)]);
    gives("linear", r#"{"nodesPerReplica": 16, "min": 3}"#, &[(0, 0, 3), (48, 9999, 3), (49, 0, 4), (5000, 0, 313)]);
    gives(
        "linear",
        r#"{"coresPerReplica": 2.5, "min": 0, "max": 0}"#,
        &[(9, 0, 1), (9, 5, 2), (9, 6, 3), (1, 900, 360)],
    );
    gives("linear", r#"{"nodesPerReplica": 0.25, "coresPerReplica": 0}"#, &[(3, 500, 12)]);
    gives("linear", r#"{"nodesPerReplica": 1, "min": 5, "max": 5}"#, &[(1, 1, 5), (9, 1, 5)]);
    // In floating point, as in the original, 21 / 0.7 is a little over 30.
    gives("linear", r#"{"nodesPerReplica": 0.7}"#, &[(21, 0, 31)]);
    gives("linear", r#"{"nodesPerReplica": 1e-300}"#, &[(1, 0, i32::MAX as u32)]);
}

#[test]
fn two_nodes_get_two_replicas_if_asked_even_past_the_maximum() {
    let text = r#"{"coresPerReplica": 256, "preventSinglePointFailure": true}"#;
    gives("linear", text, &[(0, 0, 1), (1, 8, 1), (2, 8, 2), (1, 257, 2), (2, 513, 3)]);
    gives("linear", r#"{"nodesPerReplica": 1, "max": 1, "preventSinglePointFailure": true}"#, &[(1, 4, 1), (7, 4, 2)]);
}

#[test]
fn a_ladder_takes_the_larger_of_the_steps_reached() {
    let both = r#"{"coresToReplicas": [[1,1], [64,3], [512,5]], "nodesToReplicas": [[1,1], [2,2]]}"#;
    gives("ladder", both, &[(100, 400, 3), (0, 0, 1), (1, 63, 1), (2, 63, 2), (1, 64, 3), (1, 511, 3), (1, 9999, 5)]);
    gives("ladder", r#"{"nodesToReplicas": [[0,0], [6,1]]}"#, &[(0, 0, 0), (5, 999, 0), (6, 0, 1)]);
    // Unsorted, falling, and with a threshold given twice.
    let odd = r#"{"nodesToReplicas": [[30,1], [10,4], [20,7], [20,8]], "coresToReplicas": []}"#;
    gives("ladder", odd, &[(3, 0, 4), (19, 0, 4), (20, 0, 8), (30, 0, 1)]);
}

#[test]
fn unready_and_cordoned_nodes_count_only_if_asked_and_cores_are_rounded_once() {
    let size = size(&[(true, false), (true, false), (true, true), (false, false)]);
    for (mode, fields) in
        [("linear", r#""coresPerReplica": 1"#), ("ladder", r#""coresToReplicas": [[3,3],[4,4],[5,5],[6,6]]"#)]
    {
        let replicas = [false, true].map(|all| {
            let params = parse(&json!({ mode: format!(r#"{{{fields}, "includeUnschedulableNodes": {all}}}"#) }));
            params.map(|parsed| parsed.params.replicas(parsed.params.count(&size))).unwrap()
        });
        assert_eq!(replicas, [3, 5]);
    }
    let bare = counted_node(r#"{"metadata": {"name": "new"}, "status": {}}"#, &Default::default()).unwrap();
    assert_eq!(bare, ("new".into(), CountedNode { selected: true, ready: false, cordoned: false, milli_cpu: 0 }));
}

#[test]
fn replicas_fall_only_for_a_loss_that_lasted_and_was_seen_for_certain() {
    let params = parse(&json!({ "linear": r#"{"nodesPerReplica": 1}"# })).unwrap().params;
    let mut history = SizeHistory::new(Duration::from_secs(10));
    assert_eq!(history.desired(&params, Time(0)), None);
    // The second, Ready nodes, whether the watch works, and what becomes of 5 replicas.
    let steps = [
        (0, 4, true, 4),
        (1, 7, true, 7),
        (2, 3, true, 5),
        (3, 2, true, 5),
        (12, 2, true, 3),
        (13, 2, true, 2),
        (14, 2, false, 5),
        (99, 6, false, 6),
        (100, 2, true, 5),
        (110, 2, true, 2),
        (111, 0, true, 5),
        (999, 0, true, 5),
    ];
    for (second, nodes, is_synced, replicas) in steps {
        history.record(size(&vec![(true, false); nodes]), is_synced, Time(second * 1000));
        let rescale = history.desired(&params, Time(second * 1000)).unwrap().rescale(5);
        assert_eq!(rescale.map_or(5, |rescale| rescale.to), replicas, "at {second} s");
    }
}

#[test]
fn parameters_are_read_as_leniently_as_go_reads_them() {
    gives("linear", "\u{feff}{\"NODESPERREPLICA\": 2,\r\n\"Min\": 3.0, \"max\": null}\r\n", &[(1, 0, 3), (9, 0, 5)]);
    let warnings = |data| parse(&data).unwrap().warnings.concat();
    let misspelt = warnings(json!({ "linear": r#"{"nodesPerReplica": 2, "preventSinglePointOfFailure": true}"# }));
    assert!(misspelt.contains("\"preventSinglePointOfFailure\"; the fields are"), "{misspelt}");
    assert!(
        warnings(json!({ "ladder": r#"{"nodesToReplicas": [[1, 2, 3]]}"# })).starts_with("ladder.nodesToReplicas[0]")
    );
}

#[test]
fn bad_parameters_name_their_field() {
    let cases = [
        ("linear", r#"{"nodesPerReplica": 1,}"#, "linear: is not JSON: trailing comma at line 1 column 23"),
        ("linear", "[]", "linear: is []; write a JSON object"),
        ("linear", r#"{"nodePerReplica": 1}"#, "or nodesPerReplica, above 0 (ignoring the field \"nodePerReplica\""),
        ("linear", r#"{"nodesPerReplica": "1"}"#, "linear.nodesPerReplica: is \"1\"; write a number"),
        ("linear", r#"{"nodesPerReplica": 1, "coresPerReplica": -1}"#, "linear.coresPerReplica: is -1"),
        ("linear", r#"{"nodesPerReplica": 1, "min": -1}"#, "linear.min: is -1"),
        ("linear", r#"{"nodesPerReplica": 1, "max": 1.5}"#, "linear.max: is 1.5"),
        ("linear", r#"{"nodesPerReplica": 1, "min": 3, "max": 2}"#, "linear.max: is 2, under the min of 3"),
        ("linear", r#"{"nodesPerReplica": 1, "min": 3, "Min": 2}"#, "linear.min: is given in two spellings"),
        ("linear", r#"{"nodesPerReplica": 1, "preventSinglePointFailure": 1}"#, "Failure: is 1; write true or false"),
        ("ladder", "{}", "ladder: needs a step"),
        ("ladder", r#"{"nodesToReplicas": [1, 1]}"#, "ladder.nodesToReplicas[0]: is 1; write [threshold, replicas]"),
        ("ladder", r#"{"coresToReplicas": [[1, 1], [8]]}"#, "ladder.coresToReplicas[1]: is [8]"),
        ("ladder", r#"{"coresToReplicas": [[1, -1]]}"#, "ladder.coresToReplicas[0]: is [1,-1]"),
        ("Linear", "{}", "data: has the keys [\"Linear\"]; give it exactly one"),
    ];
    let others = [
        (Value::Null, "data: has the keys []"),
        (json!({ "ladder": "", "linear": "" }), "data: has the keys [\"ladder\",\"linear\"]"),
        (json!({ "linear": { "nodesPerReplica": 1 } }), "linear: is not text"),
    ];
    for (data, words) in cases.map(|(key, text, words)| (json!({ key: text }), words)).into_iter().chain(others) {
        let error = parse(&data).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    assert!(parse(&json!({ "linear": format!("\"{}\"", "é".repeat(9999)) })).unwrap_err().to_string().len() < 200);
}

#[test]
fn glog_flags_are_taken_in_every_spelling() {
    for given in ["-v=2", "--v=2", "-v 2", "--v 2", "-v2"] {
        let others = "--logtostderr --logtostderr=false --alsologtostderr=true --log_dir /x --log-dir=/x --log_link=/y \
            --log-backtrace-at=a.go:1 --log_backtrace_at=:0 --stderrthreshold=INFO --vmodule=a=1 --logbuflevel -1";
        let read = settings(&others.split(' ').chain(given.split(' ')).collect::<Vec<_>>()).unwrap();
        assert_eq!(read, Settings { verbosity: 2, ..settings(&[]).unwrap() });
    }
}

#[test]
fn flags_have_the_defaults_and_the_checks_of_the_original() {
    let given = ["--target", "Deployment/CoreDNS, statefulset/a.b,deployment/coredns", "--configmap=c"];
    let read = Settings::read(given, |name| (name == "MY_POD_NAMESPACE").then(|| "own".into())).unwrap();
    assert_eq!(
        read.targets.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["deployment/coredns", "statefulset/a.b"]
    );
    assert_eq!(
        (&*read.namespace, read.poll_period.as_secs(), read.max_sync_failures, &*read.address),
        ("own", 10, 0, ":8080")
    );
    assert!(Settings::read(given, |_| None).unwrap_err().to_string().contains("unless the variable MY_POD_NAMESPACE"));
    assert!(Settings::read(["--version"], |_| None).unwrap().version);
    let bad = "--target= --target=daemonset/a --target=deployment/ --target=deployment/a/b --target=deployment/.. \
        --configmap= --configmap=a,b --namespace=A --poll-period-seconds=0 --default-params=[] --max-sync-failures=x \
        --nodelabels=a=b=c --nodelabels=a,,b --nodelabels=!a=b --nodelabels=a>b --nodelabels=a:b --targets=deployment/a";
    for argument in bad.split(' ') {
        let error = settings(&[argument]).unwrap_err();
        assert!(error.starts_with(&format!("{}: ", argument.split('=').next().unwrap())), "{error}");
    }
    let useless = settings(&[r#"--default-params={"linear":{"min":2}}"#]).unwrap();
    assert!(useless.default_params.is_none() && useless.warnings[0].starts_with("ignoring --default-params: linear"));
}

#[test]
fn node_labels_are_any_label_selector() {
    let labels = Labels::from_iter([("a.io/role", ""), ("pool", "x"), ("size", "8")]);
    let matching =
        ["", "pool=x", "pool == x,size!=9", "a.io/role", "a.io/role=", "!gpu", "pool in (y, x),size>7", "gpu notin(a)"];
    let others = ["pool=y", "pool=x,gpu", "!pool", "pool notin (x,y)", "size<8", "gpu=", "a.io/role!="];
    for text in matching.iter().chain(&others) {
        let selector = settings(&["--nodelabels", text]).unwrap().node_labels;
        assert_eq!(selector.matches(&labels), matching.contains(text), "{text}");
    }
}

#[test]
fn a_deployment_is_known_by_its_command_image_or_arguments() {
    let read = |mut container: Value, first: &[&str]| {
        container["args"] = first.iter().copied().chain(["--configmap=$(MAP)", "--target=deployment/d"]).collect();
        let namespace = json!({ "fieldRef": { "fieldPath": "metadata.namespace" } });
        container["env"] =
            json!([{ "name": "MAP", "value": "c" }, { "name": "MY_POD_NAMESPACE", "valueFrom": namespace }]);
        let spec = json!({ "template": { "spec": { "containers": [{ "name": "sidecar" }, container] } } });
        of_deployment(&json!({ "metadata": { "namespace": "n" }, "spec": spec }))
    };
    let expected = Some(settings(&[]));
    assert_eq!(read(json!({ "command": ["/cluster-proportional-autoscaler"] }), &[]), expected);
    assert_eq!(read(json!({ "image": "registry.k8s.io/cpa/cluster-proportional-autoscaler:v1.9.0" }), &[]), expected);
    assert_eq!(read(json!({ "command": ["bellows", "proportional"] }), &[]), expected);
    assert_eq!(read(json!({ "image": "example/bellows" }), &["proportional"]), expected);
    assert_eq!(read(json!({ "image": "example/bellows" }), &[]), expected);
    assert_eq!(read(json!({ "command": ["/another"] }), &[]), None);
    assert_eq!(read(json!({ "image": "another" }), &[]), None);
    assert!(read(json!({ "image": "bellows" }), &["--v=$(SECRET)"]).unwrap().unwrap_err().contains("--v=$(SECRET)"));
}
