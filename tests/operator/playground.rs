//! The playground from `oc apply` on, with the operator deploying the autoscaler.

use std::process::Command;
use std::time::Duration;

use bellows_lab::programs::{self, OC};

use crate::harness::playground::{FIXED_NODES, oc_apply, outcome};
use crate::harness::*;
use crate::operator_cluster::*;
use crate::terminal::{BELLOWS, Terminal, in_checkout};

const LISTENING: &str = "/health-check on ";

#[tokio::test]
async fn the_playground_gives_its_outcomes_from_the_two_resources() {
    let folder = in_checkout("examples/playground");
    let scenario: Value = serde_saphyr::from_str(include_str!("../../examples/playground/scenario.yaml")).unwrap();
    let short_timers = format!("{QUICK_SCALE_DOWN} --scan-interval=400ms");
    let options = operated(&[("CLUSTER_AUTOSCALER_EXTRA_ARGS", &short_timers)]);
    let cluster =
        OperatorCluster::start(Options { daemon_sets: true, boot_time: Duration::from_secs(1), ..options }).await;
    items(&scenario["start"]).iter().for_each(|part| oc_apply(&cluster, &folder.join(text(part))));
    cluster.await_nodes(FIXED_NODES).await;

    let statuses = [
        ("6 0 Healthy Allowed", "Allowed"),
        ("8 16 Healthy MemoryLimit", "MemoryLimit"),
        ("10 10 Healthy NodeLimit", "NodeLimit"),
        ("8 0 Healthy Allowed", "Allowed"),
        ("8 0 Healthy Allowed", "Allowed"),
    ];
    assert_eq!(items(&scenario["steps"]).len(), statuses.len());
    for (step, (cluster_row, group)) in items(&scenario["steps"]).iter().zip(statuses) {
        let before = names(&cluster, MACHINES, "").await;
        oc_apply(&cluster, &folder.join(text(&step["apply"])));
        let outcome = async || outcome(&cluster, &step["expect"], &before).await;
        eventually(text(&step["name"]), Some(step["expect"].clone()), &outcome).await;
        settle(&cluster).await;
        assert_eq!(outcome().await.as_ref(), Some(&step["expect"]), "{} did not last", step["name"]);
        cluster.await_reason(MACHINE_AUTOSCALERS, "worker-1d", "CanGrow", group).await;
        let expected = ["NAME NODES PENDING PODS HEALTH GROWTH".into(), format!("default {cluster_row}")];
        eventually("oc get ca", expected, async || without_age(cluster.user.table("oc get ca"))).await;
    }
    let expected = [
        "NAME REF KIND REF NAME MIN MAX CURRENT HEALTH GROWTH",
        "worker-1c MachineSet worker-1c 1 4 1 Healthy Allowed",
    ];
    assert_eq!(without_age(cluster.user.table("oc get ma worker-1c -n openshift-machine-api")), expected);

    // Of the five steps, only the raised limit changes the Deployment.
    assert_eq!(cluster.log("autoscaler").matches(LISTENING).count(), 2);
    assert!(
        !(cluster.log("autoscaler") + &cluster.log("operator")).contains("forbidden"),
        "the stock roles were not enough"
    );
    assert_eq!(cluster.removal_marks().await, [""; 0]);

    // The Scheduler's profile is now HighNodeUtilization, under which small pods gather instead of spreading.
    scale(&cluster, "/apis/apps/v1/namespaces/lab-scaling/deployments", "inflate", 0).await;
    eventually("pods", 0, async || list(&cluster, "/api/v1/namespaces/lab-scaling/pods", "").await.len()).await;
    for (app, profile, node_count) in [("packed", "HighNodeUtilization", 1), ("spread", "LowNodeUtilization", 3)] {
        cluster.add([setting("Scheduler", json!({ "profile": profile }))]).await;
        let is_packing =
            async || std::fs::read_to_string(cluster.dir().join("kube-scheduler.json")).unwrap().contains("Most");
        eventually("the scheduler's configuration", node_count == 1, is_packing).await;
        for number in 0..3 {
            let mut pod = pod(&format!("{app}-{number}"), json!({}));
            (pod["metadata"]["labels"]["app"], pod["spec"]) = (app.into(), pod_spec("900m"));
            cluster.add([pod]).await;
        }
        cluster.await_pods(3, 0).await;
        let mut used = cluster.nodes_of(app).await;
        used.dedup();
        assert_eq!(used.len(), node_count, "under {profile}");
        cluster.user.run("oc delete pods --all");
    }
}

fn without_age(rows: Vec<String>) -> Vec<String> {
    rows.iter().map(|row| row.rsplit_once(' ').unwrap().0.to_owned()).collect()
}

/// Waits for several more passes of the autoscaler that the lab started last.
async fn settle(cluster: &OperatorCluster) {
    let log = cluster.log("autoscaler");
    let is_in_address = |letter: &char| letter.is_ascii_digit() || ".:".contains(*letter);
    let address: String = log.rsplit(LISTENING).next().unwrap().chars().take_while(is_in_address).collect();
    let passes = async || {
        let page = fetch(&address, "/metrics").await;
        let line = page.lines().find(|line| line.starts_with("cluster_autoscaler_function_duration_seconds_count"));
        line.unwrap().rsplit(' ').next().unwrap().parse::<f64>().unwrap()
    };
    let enough = passes().await + 6.0;
    eventually("more passes", true, async || passes().await >= enough).await;
}

/// If an assertion fails, the folder is deleted, which ends the lab too.
#[tokio::test]
async fn lab_up_gives_a_newcomer_the_same_cluster() {
    let home = tempfile::tempdir().unwrap();
    let dir = home.path().join("my lab");
    let lab = |words: &str| {
        let output = Command::new(BELLOWS).arg("lab").args(words.split(' ')).arg("--dir").arg(&dir).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    programs::locate(OC, None).unwrap();
    assert!(lab("up --example nonsense").contains("choose one of playground, playground-one-zone"));
    let welcome = lab("up --example playground --boot-time 0s --no-daemon-sets");

    // Everything that it suggests is pasted as it stands.
    let suggested: Vec<&str> = welcome.lines().filter_map(|line| line.strip_prefix("  ")).collect();
    let [export, burst, look, explain] = suggested[..] else { panic!("{welcome}") };
    let kubeconfig = shlex::split(export).unwrap()[1].strip_prefix("KUBECONFIG=").unwrap().into();
    let user = Terminal { home: home.path().into(), kubeconfig };
    user.run(burst);
    let is_at_limit = async || user.table(look).iter().any(|row| row.contains("default 8 16 Healthy MemoryLimit"));
    eventually("the memory limit", true, is_at_limit).await;
    assert!(user.run(explain).contains("128"));

    assert_eq!(lab("status"), welcome);
    let status: Value = serde_json::from_str(&lab("status -o json")).unwrap();
    assert_eq!(
        (&status["state"], &items(&status["runningPrograms"])[4..]),
        (&json!("running"), &[json!("operator"), json!("autoscaler")][..])
    );
    assert!(lab("down").starts_with("Stopped the lab") && !dir.exists());
}
