//! The questions that `examples/playground-one-zone` raises.

use std::path::Path;

use bellows_explain::Question;
use bellows_ingest::manifests;
use bellows_ingest::settings::resources::MachineAutoscaler;
use bellows_platform as platform;
use serde_json::{Value, json};

use crate::cluster::*;

/// Makes the machine and its node. Returns the node's name.
fn join(cluster: &mut Cluster, mut machine: Value, made: i64) -> String {
    let serial = cluster.objects.len() as u64;
    platform::record_instance(&mut machine, serial, &stamp(made));
    let mut node = platform::joined_node(&machine, serial).unwrap();
    let name = node["metadata"]["name"].as_str().unwrap().to_owned();
    for (object, created) in [(&mut machine, made), (&mut node, made + 210)] {
        object["metadata"]["creationTimestamp"] = json!(stamp(created));
        object["metadata"]["uid"] = json!(format!("{}-{serial}", object["kind"]));
    }
    machine["status"]["nodeRef"] = json!({ "name": name });
    cluster.objects.extend([machine, node]);
    for set in platform::daemon_sets(platform::cloud::DEFAULT) {
        let (owner, namespace) =
            (set["metadata"]["name"].as_str().unwrap(), set["metadata"]["namespace"].as_str().unwrap());
        let pod = cluster.add("v1", "Pod", namespace, &format!("{owner}-{serial}"));
        pod["metadata"]["ownerReferences"] =
            json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": owner, "controller": true}]);
        pod["spec"] = set["spec"]["template"]["spec"].clone();
        pod["spec"]["nodeName"] = json!(name);
    }
    name
}

fn grow(cluster: &mut Cluster, name: &str, to: u32, made: i64) -> String {
    let set = cluster.get("MachineSet", name);
    set["spec"]["replicas"] = json!(to);
    set["metadata"]["generation"] = json!(to);
    let machine = platform::new_machine(set, &format!("{name}-{to}"));
    join(cluster, machine, made)
}

fn inflate(cluster: &mut Cluster, node: Option<&str>, pods: usize) {
    (0..pods).for_each(|_| {
        cluster.pod_in("lab-scaling", "inflate", "1", node)["spec"]["nodeSelector"] = json!({"type": "karpenter"})
    });
}

/// With 25 replicas, once three nodes have come.
fn after_the_burst() -> Cluster {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/playground");
    let read = |file: &str| manifests::read(&folder.join(file)).unwrap().into_iter().map(|manifest| manifest.object);
    let mut cluster = Cluster::default();
    cluster.objects.extend(platform::daemon_sets(platform::cloud::DEFAULT));
    for file in ["cluster/default-workers.yaml", "cluster/autoscaled-workers.yaml"] {
        read(file).for_each(|set| _ = platform::annotate_machine_set(cluster.push(set)).unwrap());
    }
    cluster.objects.extend(read("base/cluster-autoscaler.yaml"));
    for resource in read("cluster/machine-autoscalers.yaml") {
        let autoscaler = MachineAutoscaler::from_value(cluster.push(resource)).unwrap();
        autoscaler.apply_to(cluster.get("MachineSet", &autoscaler.spec.scale_target_ref.name)).unwrap();
    }
    for name in ["worker-1c", "worker-1d"] {
        cluster.get("MachineSet", name)["spec"]["template"]["spec"]["metadata"] = json!({});
    }
    read("cluster/masters.yaml").for_each(|master| _ = join(&mut cluster, master, -86_400));
    for name in ["worker-1a", "worker-1b"] {
        grow(&mut cluster, name, 1, -86_400);
    }
    for size in 1..=3 {
        let node = grow(&mut cluster, "worker-1f", size, -7200);
        inflate(&mut cluster, Some(&node), 3);
    }
    inflate(&mut cluster, None, 16);
    cluster
}

fn raise_memory(cluster: &mut Cluster) {
    cluster.get("ClusterAutoscaler", "default")["spec"]["resourceLimits"]["memory"]["max"] = json!(256);
}

#[test]
fn why_are_pods_pending() {
    let mut cluster = after_the_burst();
    let cause = "worker-1f the cluster's limit on memory is 128 GiB, and it would have 122.8 GiB + 15.3 GiB";
    let others = "worker-1c and worker-1d the pod needs the node label type=karpenter";
    cluster.says(Question::Cluster, &["16 pods are pending, and no group can add a node for them.", cause, others]);
    let fix = "Then all 16 pods get a node: worker-1f grows from 3 to 9.";
    let command = r#"oc patch clusterautoscaler/default --type=merge -p '{"spec":{"resourceLimits":{"maxNodesTotal":14,"memory":{"max":215,"min":4}}}}'"#;
    cluster.says(pod("inflate"), &["has been pending for 2m", cause, others, fix, command, r#"{"maxReplicas":9}"#]);

    raise_memory(&mut cluster);
    cluster.says(
        Question::Cluster,
        &["3 will get a node and 13 cannot get one", "worker-1f the group is at its maximum of 4"],
    );
}

#[test]
fn why_is_everything_in_one_zone() {
    let answer = "The pods of Deployment lab-scaling/inflate can only go to one zone, us-east-1f: they select \
                  type=karpenter, which worker-1c and worker-1d lack.";
    let command = r#"oc patch machineset.machine.openshift.io/worker-1d -n openshift-machine-api --type=merge -p '{"spec":{"template":{"spec":{"metadata":{"labels":{"type":"karpenter"}}}}}}'"#;
    after_the_burst().says(Question::Cluster, &[answer, command]);
}

#[test]
fn why_are_groups_empty_under_a_minimum_of_one() {
    let cluster = after_the_burst();
    let answer = "worker-1c and worker-1d are empty, under a minimum of 1. A minimum only stops scale-down";
    cluster.says(Question::Cluster, &[answer, "pods that select type=karpenter do not"]);
    let fix = "Then worker-1c grows from 0 to 1 and worker-1d grows from 0 to 1.";
    cluster.says(
        group("1c"),
        &[answer, fix, r#""enforceNodeGroupMinSize":"Enabled""#, "topology.kubernetes.io/zone=us-east-1c declared"],
    );
    cluster.says(group("1c"), &["but the label type=karpenter is only on worker-1f"]);
}

#[test]
fn like_pods_share_a_line_and_a_change_that_does_not_help_has_no_command() {
    let mut cluster = after_the_burst();
    let name = cluster.get("Pod", "inflate-5d9c-0")["spec"]["nodeName"].as_str().unwrap().to_owned();
    let text = cluster.says(node(&name), &["(the same for 2 more pods)", "Not enough:"]);
    assert!(!text.contains("oc set resources"));
}

#[test]
fn a_dump_without_groups_does_not_call_its_nodes_unscaled() {
    let mut cluster = after_the_burst();
    cluster.objects.retain(|object| !object["kind"].as_str().unwrap().starts_with("Machine"));
    cluster.partial = true;
    let text = cluster.says(
        Question::Cluster,
        &["8 1.54 an hour no group is known", "oc get poddisruptionbudget,machineset,machine -A"],
    );
    assert!(!text.contains("in no autoscaled group") && !text.contains("no group is autoscaled"));
}

#[test]
fn why_did_a_node_appear_just_after_scaling_down() {
    let mut cluster = after_the_burst();
    raise_memory(&mut cluster);
    cluster.autoscale();
    let is_shed = |object: &Value| {
        object["metadata"]["labels"]["app"] == "inflate" && object["metadata"]["name"] != "inflate-5d9c-0"
    };
    cluster.objects.retain(|object| !is_shed(object));
    let late = grow(&mut cluster, "worker-1f", 4, 0);
    cluster.now = 240;
    let answer = "was ordered at 10:00:00 (4m ago) for 3 pending pods, such as lab-scaling/inflate-5d9c-10, and took \
                  3m30s to boot: it joined at 10:03:30 (30s ago). Those pods are gone by now.";
    cluster.says(node(&late), &[answer]);
    cluster.says(Question::Cluster, &[answer, "worker-1f grew from 3 to 4"]);
}

#[test]
fn the_overview_fits_a_screen_and_warns_of_the_first_limit() {
    let cluster = after_the_burst();
    cluster.says(
        Question::Cluster,
        &["The limit on memory, 128 GiB, allows no further node", "nodes 8 of 10, cores 32 of 80"],
    );
    assert!(cluster.text(Question::Cluster).lines().count() <= 48);
}

#[test]
fn the_order_of_objects_does_not_show() {
    let (cluster, mut reversed) = (after_the_burst(), after_the_burst());
    reversed.objects.reverse();
    assert_eq!(cluster.json(Question::Cluster), reversed.json(Question::Cluster));
}
