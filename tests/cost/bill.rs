//! The bill and the savings.

use std::path::Path;

use bellows_core::model::Kind;
use bellows_core::{Snapshot, Time};
use bellows_ingest::dump::{Collector, Dump};
use bellows_platform::manifest::{items, text};
use bellows_simulator::{Options, Pass, Scenario};
use bellows_testkit::manifests::{Edit, deployment, group, of_kind};
use bellows_testkit::shared;
use serde_json::{Value, json};

use crate::Folder;

fn cents(money: &Value) -> i64 {
    (money["perMonth"].as_f64().unwrap() * 100.0).round() as i64
}

fn assert_adds_up(cost: &Value) {
    let sum = |rows: &Value| items(rows).iter().map(|row| cents(&row["cost"])).sum::<i64>();
    let uses: i64 = ["workloads", "daemonSets", "reserved", "idle"].iter().map(|part| cents(&cost[part])).sum();
    assert_eq!([sum(&cost["groups"]), uses], [cents(&cost["total"]); 2]);
    assert_eq!(sum(&cost["namespaces"]), cents(&cost["workloads"]));
    assert!(items(&cost["namespaces"]).iter().all(|found| sum(&found["workloads"]) == cents(&found["cost"])));
}

/// Writes a scenario of these manifests, and `dump.json` with the cluster that it starts as.
fn cluster(manifests: impl IntoIterator<Item = Value>) -> Folder {
    let settings = json!({
        "apiVersion": "autoscaling.openshift.io/v1", "kind": "ClusterAutoscaler", "metadata": { "name": "default" },
        "spec": { "scaleDown": { "enabled": true } },
    });
    let folder = Folder::new();
    folder.write("start.json", Value::from_iter(manifests.into_iter().chain([settings.clone()])));
    folder.write("scenario.yaml", "{version: 1, start: [start.json], duration: 1s, platformDaemonSets: false}");
    let mut last = (Snapshot::default(), Time(0));
    let mut watch = |pass: Pass<'_>| last = (pass.snapshot.clone(), pass.now);
    Scenario::read(folder.0.path()).unwrap().play(Options { moments: false, watch: Some(&mut watch) }).unwrap();
    let mut collector = Collector::default();
    collector.add_value(settings);
    let kinds = [Kind::Node, Kind::Pod, Kind::DaemonSet, Kind::PodDisruptionBudget, Kind::Machine, Kind::MachineSet];
    kinds.into_iter().for_each(|kind| collector.listed(kind));
    let dump = Dump { snapshot: last.0, time: Some(last.1), ..collector.finish() };
    dump.write(std::fs::File::create(folder.0.path().join("dump.json")).unwrap()).unwrap();
    folder
}

#[test]
fn a_node_s_price_is_shared_by_requests() {
    // A node has 4 CPU and 16484Mi, of which 100Mi are reserved.
    let half = deployment("web", 2, "1").asking(json!({ "cpu": "2", "memory": "8242Mi" }));
    let quarter = of_kind("DaemonSet", deployment("agent", 0, "1").asking(json!({ "cpu": "1", "memory": "4121Mi" })));
    let folder = cluster([group("w", 2, 2, 2), half, quarter]);
    folder.write("policy.yaml", "prices: {instanceTypes: {m6i.xlarge: 1}}");
    let cost = folder.json("cost --from dump.json --policy policy.yaml");
    assert_adds_up(&cost);
    let parts = ["total", "workloads", "daemonSets", "reserved", "idle"].map(|part| cents(&cost[part]));
    assert_eq!((parts, &cost["isEstimate"]), ([146_000, 73_000, 36_500, 310, 36_190], &json!(false)));
    assert!(!folder.printed("cost --from dump.json --policy policy.yaml").contains("estimate"));
    assert!(folder.printed("cost --from dump.json").starts_with("2 nodes cost an estimated 280.32 USD a month"));
}

#[test]
fn a_list_s_prices_take_the_user_s_discount_and_spot_its_own_price() {
    let spot = group("spot", 1, 1, 1).provider(json!({ "spotMarketOptions": {} }));
    let folder = cluster([group("w", 1, 1, 1), spot, group("x", 1, 1, 1).of_type("c6i.xlarge")]);
    let table = |price| json!({ "source": "a list", "date": "2026-01-02", "instanceTypes": { "m6i.xlarge": price } });
    let list = json!({ "currency": "USD", "onDemand": table(1.0), "spot": table(0.3) });
    folder.write("policy.yaml", json!({ "prices": { "discount": "20%" }, "priceList": list }));
    let cost = folder.json("cost --from dump.json --policy policy.yaml");
    let row = |group: &Value| (text(&group["name"]).to_owned(), cents(&group["cost"]), group["isEstimate"] == true);
    let rows: Vec<_> = items(&cost["groups"]).iter().map(row).collect();
    // c6i.xlarge is estimated at 0.170 to 0.192 of the list's m6i.xlarge.
    assert_eq!(rows, [("w".into(), 58_400, false), ("x".into(), 51_708, true), ("spot".into(), 21_900, false)]);
    assert_eq!(
        cost["notes"][0],
        "Prices are from a list of 2026-01-02, and built-in estimates for 517.08 of the total."
    );
}

#[test]
fn a_promised_saving_is_what_a_simulation_of_the_manifests_shows() {
    let large = group("large", 0, 5, 2).of_type("m6i.4xlarge");
    for (code, manifests, what_if) in [
        ("setting", vec![group("w", 6, 9, 6), deployment("web", 3, "1500m")], "--bounds w=1:9"),
        (
            "consolidation",
            vec![large, group("small", 0, 9, 0), deployment("web", 6, "3")],
            "--set policy.consolidation.enabled=true",
        ),
        (
            "machineType",
            vec![group("w", 1, 20, 9).of_type("m6i.xlarge"), deployment("web", 18, "1600m")],
            "--set policy.consolidation.enabled=true",
        ),
    ] {
        let folder = cluster(manifests);
        let cost = folder.json("cost --from dump.json");
        let saving = items(&cost["savings"]["each"]).iter().find(|saving| saving["code"] == code);
        let saving = saving.unwrap_or_else(|| panic!("no {code} in {:#}", cost["savings"]));
        let commands = items(&saving["commands"]).iter().flat_map(|command| shlex::split(text(command)).unwrap());
        let derived =
            commands.filter(|word| word.starts_with("derivedGroups=")).map(|field| format!(" --set 'policy.{field}'"));
        let at_the_end = |options: &str| {
            let played = folder.json(&format!("simulate . --duration 24h {options}"));
            items(&played["runs"][0]["samples"]).last().unwrap()["costPerHour"].as_f64().unwrap()
        };
        let shown = at_the_end("") - at_the_end(&format!("{what_if}{}", derived.collect::<String>()));
        let promised = saving["saves"]["perHour"].as_f64().unwrap();
        println!("{code}: {promised} promised, {shown} shown");
        assert!(shown > 0.0 && (promised / shown - 1.0).abs() < 0.1, "{code}: {promised} promised, {shown} shown");
    }
}

#[test]
fn savings_that_overlap_are_tried_together_and_a_blocker_is_one_of_them() {
    let pinned =
        deployment("ledger", 3, "100m").pods_annotated("cluster-autoscaler.kubernetes.io/safe-to-evict", "false");
    let folder = cluster([group("w", 1, 9, 3), pinned]);
    let savings = &folder.json("cost --from dump.json")["savings"];
    let first = &savings["each"][0];
    assert_eq!((&first["code"], cents(&first["saves"])), (&json!("blocker"), 28_032), "{savings:#}");
    assert!(text(&first["commands"][0]).contains("safe-to-evict"));

    let folder = cluster([group("w", 1, 20, 9).of_type("m6i.xlarge"), deployment("web", 18, "1")]);
    let savings = &folder.json("cost --from dump.json")["savings"];
    let each: Vec<_> = items(&savings["each"]).iter().map(|saving| cents(&saving["saves"])).collect();
    assert!(each.len() > 1 && each.is_sorted_by(|a, b| a >= b), "{savings:#}");
    assert!(cents(&savings["together"]) < each.iter().sum(), "{savings:#}");
}

#[test]
fn the_spreadsheet_has_the_same_figures_and_names_as_text() {
    let folder = cluster([group("w", 1, 1, 1), deployment("=1+1", 1, "1"), deployment("007", 1, "1")]);
    let table = folder.printed("cost --from dump.json -o csv");
    assert!(table.contains("\ntotal,,,,1,0.192000,140.16,USD,yes\n"), "{table}");
    assert!(table.contains(",Deployment,'=1+1,1,") && table.contains(",Deployment,'007,1,"), "{table}");
}

fn assert_has_a_bill(dump: &Path) {
    let cost = Folder::new().json(&format!("cost --from '{}'", dump.display()));
    assert!(cents(&cost["total"]) > 0 && cost["isEstimate"] == true, "{}", dump.display());
    assert_adds_up(&cost);
}

#[test]
fn every_sample_with_nodes_has_a_bill() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/samples");
    for name in ["burst.json.gz", "idle.yaml", "shop.json.gz", "shrunk.json.gz"] {
        assert_has_a_bill(&samples.join(name));
    }
    Folder::new()
        .refuses(&format!("cost --from '{}/machine-deployment.yaml'", samples.display()), &["no node was read"]);
}

#[test]
fn real_dumps_have_a_bill() {
    let Some(dumps) = shared("data/dumps") else { return };
    for name in ["must-gather-clean/must-gather-vsphere", "insights-operator", "oc", "troubleshoot", "static-kas"] {
        assert_has_a_bill(&dumps.join(name));
    }
}

#[test]
fn an_estimate_is_brought_to_the_level_of_the_prices_beside_it() {
    let folder = cluster([group("w", 1, 20, 9).of_type("m6i.xlarge"), deployment("web", 18, "1600m")]);
    let share_saved = |policy: &str| {
        folder.write("policy.yaml", policy);
        let cost = folder.json("cost --from dump.json --policy policy.yaml");
        cents(&cost["savings"]["each"][0]["saves"]) as f64 / cents(&cost["total"]) as f64
    };
    let (usual, dear) = (share_saved("version: 1"), share_saved("prices: {instanceTypes: {m6i.xlarge: 0.384}}"));
    assert!(usual > 0.1 && (usual - dear).abs() < 0.02, "{usual} {dear}");
}

#[test]
fn a_windows_node_pays_for_its_licence_and_one_without_a_size_is_not_free() {
    let folder = Folder::new();
    let labels = json!({ "kubernetes.io/os": "windows", "node.kubernetes.io/instance-type": "m6i.xlarge" });
    let bare = json!({ "kind": "Node", "metadata": { "name": "bare" } });
    folder.write("bare.json", &bare);
    folder.write("windows.json", bare.patched(json!({ "metadata": { "name": "windows", "labels": labels } })));
    folder.refuses("cost --from bare.json", &["none can be priced"]);
    let cost = folder.json("cost --from bare.json --from windows.json");
    assert!(
        cents(&cost["total"]) == 27_448 && cost["notes"].to_string().contains("no price is counted for 1 node"),
        "{cost:#}"
    );
}

#[test]
fn requests_are_lowered_in_one_command_and_never_raised_for_each_of_several_containers() {
    let (folder, dump) = (Folder::new(), include_str!("../../docs/samples/idle.yaml"));
    let commands = |dump: &str| {
        folder.write("dump.yaml", dump);
        folder.json("cost --from dump.yaml")["savings"]["each"][0]["commands"].clone()
    };
    assert_eq!(
        commands(dump),
        json!(["oc set resources deployment/ledger -n billing --requests=cpu=450m,memory=320Mi"])
    );
    let with_more = dump.replace("nodeName:", "initContainers: [{name: setup}]\n      nodeName:");
    assert_eq!(commands(&with_more), json!(["oc edit deployment/ledger -n billing"]));
}
