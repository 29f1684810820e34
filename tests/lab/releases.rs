//! The autoscaler as each OpenShift release starts it, under that release's role and on its Kubernetes.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use bellows_lab::Operator;

use crate::harness::playground::{FIXED_NODES, oc_apply, outcome};
use crate::harness::*;

const BELLOWS: &str = env!("CARGO_BIN_EXE_bellows");
const ACCOUNT: &str = "cluster-autoscaler";
const OWN_DEPLOYMENTS: &str = "/apis/apps/v1/namespaces/openshift-machine-api/deployments";
const LISTENING: &str = "/health-check on ";

/// Its role is the narrowest, and its arguments and its Kubernetes the furthest from the main branch's.
#[tokio::test]
async fn the_playground_gives_its_outcomes_on_the_oldest_release() {
    play("4.14".parse().unwrap()).await;
}

#[tokio::test]
#[ignore = "installs six versions of Kubernetes; BELLOWS_RELEASES=4.20,main picks some"]
async fn the_playground_gives_its_outcomes_on_every_release() {
    let releases: Vec<Release> = match std::env::var("BELLOWS_RELEASES") {
        Ok(names) => names.split(',').map(|name| name.parse().unwrap()).collect(),
        Err(_) => Release::all().collect(),
    };
    for release in releases {
        play(release).await;
    }
}

/// The variables and arguments that the stock operator gives the playground's autoscaler at its last step. They are
/// read from each release's source, and share no code with our operator.
fn stock_invocation(release: Release) -> String {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let machine_api = "CAPI_GROUP=machine.openshift.io CAPI_VERSION=v1beta1";
    let (zero, soft) = (format!("CAPI_SCALE_ZERO_DEFAULT_ARCH={arch}"), "--max-bulk-soft-taint-count=0");
    let json = format!("{soft} --kube-api-content-type=application/json");
    let (variables, provider, own) = match &*release.to_string() {
        "4.14" | "4.15" => (machine_api.into(), "clusterapi", format!("--scale-up-from-zero-default-arch={arch}")),
        "4.22" => (format!("{machine_api} {zero}"), "clusterapi", json),
        "4.23" | "main" => (format!("{zero} OPENSHIFT_CLUSTERAPI_DISABLE=true"), "openshift", json),
        _ => (format!("{machine_api} {zero}"), "clusterapi", soft.into()),
    };
    format!(
        "{variables} --logtostderr --record-duplicated-events --cloud-provider={provider} \
         --namespace=openshift-machine-api --leader-elect-lease-duration=137s --leader-elect-renew-deadline=107s \
         --leader-elect-retry-period=26s {own} --expendable-pods-priority-cutoff=-10 --max-nodes-total=10 \
         --cores-total=8:80 --memory-total=4:256 --scale-down-enabled=true --scale-down-delay-after-add=10m \
         --scale-down-delay-after-delete=5m --scale-down-delay-after-failure=30s --scale-down-unneeded-time=5m \
         --scale-down-utilization-threshold=0.4 --v=4"
    )
}

async fn play(release: Release) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/playground");
    let scenario: Value = serde_saphyr::from_str(include_str!("../../examples/playground/scenario.yaml")).unwrap();
    let short_timers = format!("{QUICK_SCALE_DOWN} --scan-interval=400ms");
    let mut operator = Operator::new(BELLOWS);
    operator.environment.insert("CLUSTER_AUTOSCALER_EXTRA_ARGS".into(), short_timers.clone());
    let boot_time = Duration::from_secs(1);
    // The lab's roles for the autoscaler equal these, but its role for the operator is that of the main branch.
    let shipped =
        if release == Release::MAIN { "stock-rbac.yaml".into() } else { format!("releases/{release}/rbac.yaml") };
    let rbac = third_party().map(|data| data.join(shipped)).filter(|file| file.exists());
    let options = Options { release: Some(release), operator: Some(operator), boot_time, rbac, ..Options::default() };
    let cluster = TestCluster::start(options).await;
    items(&scenario["start"]).iter().for_each(|part| oc_apply(&cluster, &folder.join(text(part))));
    cluster.await_nodes(FIXED_NODES).await;

    for step in items(&scenario["steps"]) {
        let (before, expected) = (names(&cluster, MACHINES, "").await, Some(step["expect"].clone()));
        oc_apply(&cluster, &folder.join(text(&step["apply"])));
        let outcome = async || outcome(&cluster, &step["expect"], &before).await;
        eventually(&format!("{} on {release}", step["name"]), expected.clone(), &outcome).await;
        settle(&cluster).await;
        assert_eq!(outcome().await, expected, "{} did not last on {release}", step["name"]);
    }
    assert_eq!(cluster.removal_marks().await, [""; 0]);

    let deployment = get(&cluster, OWN_DEPLOYMENTS, "cluster-autoscaler-default").await;
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let variables =
        items(&container["env"]).iter().map(|set| format!("{}={}", text(&set["name"]), text(&set["value"])));
    let mut words: Vec<_> = variables.chain(items(&container["args"]).iter().map(|word| text(word).into())).collect();
    // The CRD fills this default in.
    words.retain(|word| word != "--enforce-node-group-min-size=false");
    assert_eq!(words.join(" "), format!("{} {short_timers}", stock_invocation(release)));

    // The writes show that the audit log has the whole run.
    let events = cluster.audit_events(ACCOUNT).unwrap();
    let reached: BTreeSet<_> = events.iter().map(|event| text(&event["objectRef"]["subresource"])).collect();
    assert!(reached.contains("scale"), "{reached:?}");
    for account in [ACCOUNT, "cluster-autoscaler-operator"] {
        assert_eq!(cluster.answered_with(403, account), [""; 0], "forbidden to {account} on {release}");
    }

    // Each of the two processes says once that the role hides the policy. No absent API is worth a warning.
    let log = log(&cluster);
    let is_stock_line = |line: &str| line.contains("Max total nodes in cluster reached");
    let warnings: Vec<_> = log.lines().filter(|line| line.starts_with('W') && !is_stock_line(line)).collect();
    let hidden_policies = if release.includes(16) { 0 } else { 2 };
    assert_eq!(warnings.len(), hidden_policies, "{warnings:#?}");
    assert!(warnings.iter().all(|line| line.contains("the policy in the ConfigMap bellows is not read")));
    assert_eq!(log.matches("ResourceSlice").count(), 2, "one line from each process");

    let overview = explain(cluster.admin_kubeconfig());
    let autoscaled = items(&overview["cluster"]["groups"]).iter().filter(|group| group["scaling"]["auto"].is_object());
    assert_eq!(autoscaled.count(), 3, "explain on {release}");
    // The server answers 403 for an API that it lacks, to a reader who has no right on it.
    let basis = explain(cluster.autoscaler_kubeconfig())["basis"].to_string();
    assert!(basis.contains("you may not list"), "{basis}");
    assert!(release.includes(21) || !basis.contains("ResourceClaim"), "{basis}");
    let kubernetes = cluster.client().apiserver_version().await.unwrap().git_version;
    println!("{release} on Kubernetes {kubernetes}: {} audit events, none forbidden", events.len());
}

fn log(lab: &Lab) -> String {
    fs::read_to_string(lab.dir().join("autoscaler.log")).unwrap()
}

/// Waits for several more passes of the autoscaler that the lab started last.
async fn settle(lab: &Lab) {
    let passes = || log(lab).rsplit(LISTENING).next().unwrap().matches("Starting main loop").count();
    let enough = passes() + 6;
    eventually("more passes", true, async || passes() >= enough).await;
}

fn explain(kubeconfig: &Path) -> Value {
    let output =
        Command::new(BELLOWS).args(["explain", "-o", "json", "--kubeconfig"]).arg(kubeconfig).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
}

/// The role of 4.21 may not read device claims, which its Kubernetes has.
#[tokio::test]
async fn an_unreadable_device_claim_keeps_its_own_node_and_no_other() {
    let cluster = TestCluster::start(Options { release: "4.21".parse().ok(), ..quick() }).await;
    cluster.add([group("g", (0, 3), 3), deployment("web", 3, "100m")]).await;
    cluster.await_nodes(3).await;
    cluster.await_pods(3, 0).await;
    let start = async |flags: &str| {
        let flags = format!("--cloud-provider=clusterapi --leader-elect=false --scan-interval=300ms {flags}");
        let variables = [("CAPI_GROUP", "machine.openshift.io"), ("CAPI_VERSION", "v1beta1")];
        Autoscaler::start_in(&cluster, cluster.autoscaler_kubeconfig(), flags.split_whitespace(), &variables).await
    };
    let autoscaler = start("--scale-down-enabled=false").await;
    autoscaler.settle().await;
    assert!(!autoscaler.child.log().contains("Resource"), "no pod has a claim yet");
    autoscaler.stop().await;

    let nodes = names(&cluster, NODES, "").await;
    for (number, node) in nodes[..2].iter().enumerate() {
        let mut owner = deployment(&format!("claimant-{number}"), 1, "100m");
        let spec = &mut owner["spec"]["template"]["spec"];
        spec["resourceClaims"] = json!([{ "name": "gpu", "resourceClaimName": "gpu" }]);
        spec["nodeName"] = node.as_str().into();
        cluster.add([owner]).await;
    }
    cluster.await_pods(5, 0).await;
    let autoscaler = start(QUICK_SCALE_DOWN).await;
    cluster.await_nodes(2).await;
    autoscaler.settle().await;
    assert_eq!(names(&cluster, NODES, "").await, nodes[..2]);
    assert_eq!(autoscaler.child.log().matches("Not allowed to watch ResourceClaim").count(), 1);
    assert_eq!(cluster.answered_with(403, ACCOUNT), [""; 0]);

    // A right that is granted later is used without a restart.
    let rule = json!({ "apiGroups": ["resource.k8s.io"], "resources": ["*"], "verbs": ["list", "watch"] });
    let roles = "/apis/rbac.authorization.k8s.io/v1/clusterroles";
    let rules = [items(&get(&cluster, roles, ACCOUNT).await["rules"]), &[rule]].concat();
    patch(&cluster, roles, ACCOUNT, json!({ "rules": rules })).await;
    let is_listed =
        async || cluster.answered_with(200, ACCOUNT).iter().any(|request| request.contains("resourceclaims"));
    eventually("a list of claims", true, is_listed).await;
}
