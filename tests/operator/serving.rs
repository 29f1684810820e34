//! The operator's ports: webhooks, metrics and probes.

use std::fs;
use std::path::Path;

use crate::harness::*;
use crate::https::Https;
use crate::site::*;

#[tokio::test]
async fn it_refuses_bad_resources_and_guards_its_metrics_under_changing_tls() {
    let mut site = OperatorCluster::start(operated(&[])).await;
    let environment = site.cluster.lab.operator().unwrap().environment().clone();
    let folder = Path::new(&environment["WEBHOOKS_CERT_DIR"]);
    let https = |port: &str| Https::new(&environment[port], fs::read(folder.join("ca.crt")).unwrap());
    assert_eq!(fetch(&format!("127.0.0.1:{}", environment["HEALTH_PORT"]), "/readyz").await, "OK\n");

    the_api_server_refuses_bad_resources(&site).await;
    assert_eq!(https("WEBHOOKS_PORT").ask("POST /validate-clusterautoscalers", None, "{").unwrap().0, 400);
    let padded = |bytes| https("WEBHOOKS_PORT").ask("POST /validate-machineautoscalers", None, &" ".repeat(bytes));
    assert_eq!([1 << 20, (1 << 20) + 1].map(|bytes| padded(bytes).unwrap().0), [400, 413]);
    metrics_need_a_token_with_the_right(&site, &https("METRICS_PORT")).await;

    let (old, new) = (https("METRICS_PORT"), rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    fs::write(folder.join("tls.crt"), new.cert.pem()).unwrap();
    assert!(old.connects(), "half of a new pair must not replace the old one");
    fs::write(folder.join("tls.key"), new.signing_key.serialize_pem()).unwrap();
    fs::write(folder.join("ca.crt"), new.cert.pem()).unwrap();
    assert!(!old.connects() && https("METRICS_PORT").connects() && https("WEBHOOKS_PORT").connects());

    the_profile_binds_as_tls_adherence_says(&site, ["WEBHOOKS_PORT", "METRICS_PORT"].map(https)).await;
    await_webhook(&site).await;

    a_resource_that_slips_past_changes_nothing(&site, folder).await;
}

/// Each step differs in its outcome from the one before, so each shows that a switch needs no restart.
async fn the_profile_binds_as_tls_adherence_says(site: &OperatorCluster, ports: [Https; 2]) {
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
        site.add([setting("APIServer", json!({ "tlsAdherence": adherence, "tlsSecurityProfile": profile }))]).await;
        let connect = async || ports.each_ref().map(|port| (port.connects(), port.only_tls_1_2().connects()));
        eventually(&format!("handshakes under {adherence:?}"), [(true, admits_older); 2], connect).await;
    }
}

fn inverted() -> Value {
    cluster_autoscaler(json!({ "resourceLimits": { "cores": { "min": 9, "max": 8 } } }))
}

/// The API server learns of a webhook a moment after it is registered.
async fn await_webhook(site: &OperatorCluster) {
    let is_denied =
        async || site.user.feed("oc apply --dry-run=server -f -", &inverted().to_string()).err.contains("denied");
    eventually("the webhook's refusal", true, is_denied).await;
}

async fn the_api_server_refuses_bad_resources(site: &OperatorCluster) {
    await_webhook(site).await;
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
        let ran = site.user.oc_apply(&resource);
        assert!(!ran.succeeded && ran.err.contains("autoscaling.openshift.io\" denied the request"), "{ran:?}");
        assert!(fields.iter().all(|field| ran.err.contains(field)), "{ran:?}");
    }
    assert_eq!(site.user.run("oc get ca,ma -A -o name"), "");

    let mut unsupported = machine_autoscaler("a", "a", (0, 2));
    unsupported["spec"]["scaleTargetRef"]["kind"] = "Machine".into();
    let ran = site.user.oc_apply(&unsupported);
    assert!(ran.succeeded && ran.err.starts_with("Warning: spec.scaleTargetRef.kind"), "{ran:?}");
    let update = r#"oc patch ma a -n openshift-machine-api --type=merge -p '{"spec": {"minReplicas": 3}}'"#;
    site.user.refused(update, "spec.maxReplicas");
}

async fn metrics_need_a_token_with_the_right(site: &OperatorCluster, metrics: &Https) {
    let token = site.user.run("oc create token cluster-autoscaler -n openshift-machine-api");
    let scrape = |token| metrics.ask("GET /metrics", token, "").unwrap();
    assert_eq!([None, Some("nonsense"), Some(token.trim())].map(|token| scrape(token).0), [401, 401, 403]);
    site.user.run(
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
async fn a_resource_that_slips_past_changes_nothing(site: &OperatorCluster, folder: &Path) {
    let stranger = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    fs::write(folder.join("ca.crt"), stranger.cert.pem()).unwrap();
    site.add([cluster_autoscaler(json!({ "logVerbosity": 3 }))]).await;
    site.await_argument("--v=3").await;
    let before = site.arguments().await;
    eventually("the admission", true, async || site.apply(inverted()).await.is_ok()).await;
    assert!(site.await_reason(CLUSTER_AUTOSCALERS, "default", "Ready", "Invalid").await.contains("min is 9"));
    assert_eq!(site.arguments().await, before);
}
