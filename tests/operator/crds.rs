//! Our CRDs in place of the stock ones.

use bellows_lab::read_manifests;

use crate::harness::*;
use crate::operator_cluster::*;
use crate::terminal::in_checkout;

/// Every stock field, with values at the edge of what the stock CRD takes.
const EVERY_FIELD: &str = r#"
balanceSimilarNodeGroups: true
balancingIgnoredLabels: [a, a]
enforceNodeGroupMinSize: Enabled
expanders: [Priority, LeastWaste, Random]
ignoreDaemonsetsUtilization: true
logVerbosity: 0
maxNodeProvisionTime: 1h0.5m
maxPodGracePeriod: -1
podPriorityThreshold: -2147483648
resourceLimits:
  maxNodesTotal: 0
  cores: {min: 0, max: 0}
  memory: {min: 4, max: 2147483647}
  gpus: [{type: nvidia.com/gpu, min: 0, max: 1}]
scaleDown:
  enabled: false
  cordonNodeBeforeTerminating: Disabled
  delayAfterAdd: .5h
  delayAfterDelete: 0s
  delayAfterFailure: 1m30s
  unneededTime: 300ms
  utilizationThreshold: "0.500000"
scaleUp: {newPodScaleUpDelay: 10s}
skipNodesWithLocalStorage: false
startupTaints: [example.com/starting]
"#;

#[tokio::test]
async fn they_replace_the_stock_ones_and_keep_every_stock_manifest_as_it_is() {
    let cluster = OperatorCluster::start(stock()).await;
    let mut manifests = vec![cluster_autoscaler(serde_saphyr::from_str(EVERY_FIELD).unwrap())];
    let mut versionless = machine_autoscaler("versionless", "m", (0, 1));
    versionless["spec"]["scaleTargetRef"] = json!({ "kind": "MachineSet", "name": "m" });
    manifests.push(versionless);
    cluster.add(manifests.clone()).await;

    let ours = cluster.user.run("bellows operator crds");
    assert!(cluster.user.feed("oc apply -f -", &ours).succeeded);
    let explained = async || cluster.user.feed("oc explain clusterautoscaler.spec.scanInterval", "").out;
    eventually("oc explain", true, async || explained().await.contains("The longest gap")).await;
    assert_eq!(get(&cluster, CLUSTER_AUTOSCALERS, "default").await["spec"], manifests[0]["spec"]);

    for example in std::fs::read_dir(in_checkout("examples")).unwrap() {
        for file in ["autoscaler.yaml", "groups.yaml"].map(|file| example.as_ref().unwrap().path().join(file)) {
            manifests.extend(file.exists().then(|| read_manifests(&file).unwrap()).into_iter().flatten());
        }
    }
    manifests.retain(|manifest| text(&manifest["kind"]).ends_with("Autoscaler"));
    assert!(manifests.len() > 10);
    for mut manifest in manifests {
        let stored = cluster.apply(manifest.clone()).await.unwrap();
        if manifest["kind"] == "ClusterAutoscaler" && manifest["spec"]["enforceNodeGroupMinSize"].is_null() {
            manifest["spec"]["enforceNodeGroupMinSize"] = "Disabled".into();
        }
        assert_eq!(stored["spec"], manifest["spec"]);
    }
    assert!(cluster.apply(machine_autoscaler("empty", "m", (0, 0))).await.is_err());
}

#[test]
fn they_have_every_stock_field_and_no_tighter_rule() {
    let Some(data) = third_party() else { return };
    let ours = read_manifests(&in_checkout("deploy/chart/crds")).unwrap();
    assert_eq!(ours.len(), 2);
    for crd in ours {
        let file = format!("crds/openshift/{}.yaml", text(&crd["spec"]["names"]["plural"]));
        let stock = read_manifests(&data.join(file)).unwrap().remove(0);
        let [stock, ours] = [&stock, &crd].map(|crd| &crd["spec"]["versions"][0]);
        assert_eq!(stock["name"], ours["name"]);
        compare(name(&crd), &stock["schema"]["openAPIV3Schema"], &ours["schema"]["openAPIV3Schema"]);
    }
}

fn compare(path: &str, stock: &Value, ours: &Value) {
    assert_eq!([&ours["type"], &ours["default"]], [&stock["type"], &stock["default"]], "{path}");
    for (keyword, rule) in ours.as_object().unwrap() {
        let is_among = |some: &Value, all: &Value| items(some).iter().all(|entry| items(all).contains(entry));
        let is_as_loose = match keyword.as_str() {
            "description" | "properties" | "items" => true,
            "required" => is_among(rule, &stock[keyword]),
            "enum" => stock[keyword].is_array() && is_among(&stock[keyword], rule),
            _ => *rule == stock[keyword],
        };
        assert!(is_as_loose, "{path} has {keyword}: {rule}, and the stock CRD {}", stock[keyword]);
    }
    for (field, schema) in stock["properties"].as_object().into_iter().flatten() {
        compare(&format!("{path}.{field}"), schema, &ours["properties"][field]);
    }
    if stock["items"].is_object() {
        compare(path, &stock["items"], &ours["items"]);
    }
}
