//! The operator's ports: webhooks, metrics and probes.

use std::fs;
use std::path::Path;

use crate::harness::*;
use crate::https::Https;
use crate::operator_cluster::*;

#[tokio::test]
async fn it_refuses_bad_resources_and_protects_its_metrics_under_changing_tls() {
    let mut cluster = OperatorCluster::start(operated(&[])).await;
    let environment = cluster.inner.lab.operator().unwrap().environment().clone();
    let folder = Path::new(&environment["WEBHOOKS_CERT_DIR"]);
    let https = |port: &str| Https::new(&environment[port], fs::read(folder.join("ca.crt")).unwrap());
    assert_eq!(fetch(&format!("127.0.0.1:{}", environment["HEALTH_PORT"]), "/readyz").await, "OK\n");

    the_api_server_refuses_bad_resources(&cluster).await;
    assert_eq!(https("WEBHOOKS_PORT").ask("POST /validate-clusterautoscalers", None, "{").unwrap().0, 400);
    let padded = |bytes| https("WEBHOOKS_PORT").ask("POST /validate-machineautoscalers", None, &" ".repeat(bytes));
    assert_eq!([1 << 20, (1 << 20) + 1].map(|bytes| padded(bytes).unwrap().0), [400, 413]);
    metrics_need_a_token_with_the_right(&cluster, &https("METRICS_PORT")).await;

    let (old, new) = (https("METRICS_PORT"), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    fs::write(folder.join("tls.crt"), new.cert.pem()).unwrap();
    assert!(old.connects(), "half of a new pair must not replace the old one");
    fs::write(folder.join("tls.key"), new.signing_key.serialize_pem()).unwrap();
    fs::write(folder.join("ca.crt"), new.cert.pem()).unwrap();
    assert!(!old.connects() && https("METRICS_PORT").connects() && https("WEBHOOKS_PORT").connects());

    the_profile_binds_as_tls_adherence_says(&cluster, ["WEBHOOKS_PORT", "METRICS_PORT"].map(https)).await;
    await_webhook(&cluster).await;

    a_resource_that_slips_past_changes_nothing(&cluster, folder).await;
}

/// Each step differs in its outcome from the one before, so each shows that a switch needs no restart.
async fn the_profile_binds_as_tls_adherence_says(cluster: &OperatorCluster, ports: [Https; 2]) {
    let modern = json!({ "type": "Modern", "modern": {} });
    let custom =
        |version, cipher| json!({ "type": "Custom", "custom": { "minTLSVersion": version, "ciphers": [cipher] } });
    let only_new = custom("VersionTLS13", "TLS_AES_128_GCM_SHA256");
    // The certificate's key is not RSA.
    let only_rsa = custom("VersionTLS12", "ECDHE-RSA-AES256-GCM-SHA384");
    for (adherence, profile, admits_older) in [
        (Some("StrictAllComponents"), &only_new, false),
        (Some("LegacyAdheringComponentsOnly"), &only_new, true),
        (Some("FromALaterRelease"), &only_rsa, false),
        (None, &modern, true),
        (Some("StrictAllComponents"), &modern, false),
    ] {
        cluster.add([setting("APIServer", json!({ "tlsAdherence": adherence, "tlsSecurityProfile": profile }))]).await;
        let connect = async || ports.each_ref().map(|port| (port.connects(), port.only_tls_1_2().connects()));
        eventually(&format!("handshakes under {adherence:?}"), [(true, admits_older); 2], connect).await;
    }
}

fn inverted() -> Value {
    cluster_autoscaler(json!({ "resourceLimits": { "cores": { "min": 9, "max": 8 } } }))
}

/// The API server learns of a webhook a moment after it is registered.
async fn await_webhook(cluster: &OperatorCluster) {
    let is_denied =
        async || cluster.user.feed("oc apply --dry-run=server -f -", &inverted().to_string()).err.contains("denied");
    eventually("the webhook's refusal", true, is_denied).await;
}

async fn the_api_server_refuses_bad_resources(cluster: &OperatorCluster) {
    await_webhook(cluster).await;
    let mut misnamed = cluster_autoscaler(json!({}));
    misnamed["metadata"]["name"] = "mine".into();
    let down = json!({ "enabled": true, "unneededTime": "5 minutes", "utilizationThreshold": "40%" });
    for (resource, fields) in [
        (inverted(), &["spec.resourceLimits.cores: min is 9 and max is 8"][..]),
        (misnamed, &["metadata.name"]),
        (
            cluster_autoscaler(json!({ "scaleDown": down })),
            &["scaleDown.unneededTime", "scaleDown.utilizationThreshold"],
        ),
        (machine_autoscaler("a", "a", (3, 2)), &["spec.maxReplicas"]),
    ] {
        let ran = cluster.user.oc_apply(&resource);
        assert!(!ran.succeeded && ran.err.contains("autoscaling.openshift.io\" denied the request"), "{ran:?}");
        assert!(fields.iter().all(|field| ran.err.contains(field)), "{ran:?}");
    }
    assert_eq!(cluster.user.run("oc get ca,ma -A -o name"), "");

    let mut unsupported = machine_autoscaler("a", "a", (0, 2));
    unsupported["spec"]["scaleTargetRef"]["kind"] = "Machine".into();
    let ran = cluster.user.oc_apply(&unsupported);
    assert!(ran.succeeded && ran.err.starts_with("Warning: spec.scaleTargetRef.kind"), "{ran:?}");
    let update = r#"oc patch ma a -n openshift-machine-api --type=merge -p '{"spec": {"minReplicas": 3}}'"#;
    cluster.user.refused(update, "spec.maxReplicas");
}

async fn metrics_need_a_token_with_the_right(cluster: &OperatorCluster, metrics: &Https) {
    let token = cluster.user.run("oc create token cluster-autoscaler -n openshift-machine-api");
    let scrape = |token| metrics.ask("GET /metrics", token, "").unwrap();
    assert_eq!([None, Some("nonsense"), Some(token.trim())].map(|token| scrape(token).0), [401, 401, 403]);
    cluster.user.run(
        "oc create clusterrolebinding scraper --clusterrole=system:monitoring \
         --serviceaccount=openshift-machine-api:cluster-autoscaler",
    );
    eventually("the status code", 200, async || scrape(Some(token.trim())).0).await;
    let page = scrape(Some(token.trim())).1;
    for series in [
        r#"leader_election_master_status{name="cluster-autoscaler-operator-leader"} 1"#,
        r#"controller_runtime_webhook_requests_total{code="400",webhook="/validate-clusterautoscalers"} 1"#,
    ] {
        assert!(page.contains(series), "{page}");
    }
}

/// The API server admits anything while it cannot trust the webhook.
async fn a_resource_that_slips_past_changes_nothing(cluster: &OperatorCluster, folder: &Path) {
    let stranger = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    fs::write(folder.join("ca.crt"), stranger.cert.pem()).unwrap();
    cluster.add([cluster_autoscaler(json!({ "logVerbosity": 3 }))]).await;
    cluster.await_argument("--v=3").await;
    let before = cluster.arguments().await;
    eventually("the admission", true, async || cluster.apply(inverted()).await.is_ok()).await;
    assert!(cluster.await_reason(CLUSTER_AUTOSCALERS, "default", "Ready", "Invalid").await.contains("min is 9"));
    assert_eq!(cluster.arguments().await, before);
}
