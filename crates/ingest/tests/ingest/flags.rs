use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use bellows_core::config::{Expander, Range};
use bellows_core::model::GIB;
use bellows_ingest::objects::Provider;
use bellows_ingest::settings::flags::{Settings, help, markdown};

fn parse(line: &str) -> Settings {
    Settings::parse(line.split_whitespace()).unwrap()
}

/// Flags of stock's core tier that leave the settings as they are. The manual gives the reason for each.
const ONE_BEHAVIOUR: [&str; 7] = [
    "estimator",
    "enable-dynamic-resource-allocation",
    "leader-elect-resource-lock",
    "force-ds",
    "scale-from-unschedulable",
    "force-delete-failed-nodes",
    "force-delete-unregistered-nodes",
];

/// A valid value other than the default.
fn other_value<'a>(name: &str, kind: &str, default: &'a str) -> &'a str {
    match (name, kind) {
        ("estimator" | "enable-dynamic-resource-allocation" | "leader-elect-resource-lock", _) => default,
        ("cloud-provider", _) => "clusterapi",
        ("drain-priority-config", _) => "0:60",
        ("expander", _) => "priority",
        ("gpu-total", _) => "t4:0:2",
        ("logging-format", _) => "json",
        ("node-group-auto-discovery", _) => "clusterapi:team=blue",
        ("leader-elect-renew-deadline" | "leader-elect-retry-period", _) => "7s",
        (_, "bool") if default == "true" => "false",
        (_, "bool") => "true",
        (_, "duration") => "77m",
        (_, "float") => "0.77",
        (_, "min:max") => "7:77",
        _ => "77",
    }
}

#[test]
fn every_stock_flag_has_its_standing() {
    let Some(table) = crate::shared("reference/autoscaler-flags.tsv") else { return };
    let (table, help) = (fs::read_to_string(table).unwrap(), help());
    let mut by_effect = BTreeMap::new();
    for row in table.lines().skip(1) {
        let [name, kind, default, tier, _] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        assert!(help.contains(&format!("  --{name}=")), "{name}");
        if tier == "core" && !default.is_empty() && name != "expander" {
            assert_eq!(parse(&format!("--{name}={default}")), Settings::default(), "the default of {name}");
        }
        let mut settings = parse(&format!("--{name}={}", other_value(name, kind, default)));
        let warnings = std::mem::take(&mut settings.warnings);
        assert_eq!(warnings.len(), usize::from(tier == "foreign"), "{name}");
        assert_eq!(settings != Settings::default(), tier == "core" && !ONE_BEHAVIOUR.contains(&name), "{name}");
        // No two flags write the same field, the old name of one aside.
        if settings != Settings::default() && name != "ignore-taint" {
            assert_eq!(by_effect.insert(format!("{settings:?}"), name), None, "{name}");
        }
        if !["string", "csv", "repeated", "map", "severity", "quantity"].contains(&kind) {
            assert_eq!(Settings::parse([format!("--{name}=nonsense")]).unwrap_err().flag, name);
        }
    }
    assert!(by_effect.len() > 80);
}

#[test]
fn the_manual_lists_the_flags_as_they_are() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/flags.md");
    let manual = fs::read_to_string(&path).unwrap();
    let expected = format!("{}{}", manual.split("\n## Cluster\n").next().unwrap(), markdown());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &expected).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == expected, "docs/flags.md is stale; run this test with UPDATE_DOCS=1");
}

#[test]
fn the_syntax_is_pflags() {
    let plain = parse("--max-nodes-total=8 --v=4 --enforce-node-group-min-size=true --namespace=a");
    for line in [
        "--max-nodes-total 8 -v 4 --enforce-node-group-min-size --namespace a",
        "--max_nodes_total=010 -v4 --enforce-node-group-min-size=T --namespace=b --namespace=a",
        "--max-nodes-total=0x8 -v=4 --enforce-node-group-min-size=1 --namespace=a --",
    ] {
        assert_eq!(parse(line), plain, "{line}");
    }
    let config = parse(
        "--expendable-pods-priority-cutoff -5 --memory-total=4:128 --expander=priority,least-waste \
         --startup-taint=a,b --startup-taint=c --bypassed-scheduler-names=a,b --drain-priority-config=100:20,0:60",
    )
    .config;
    assert_eq!((config.pods.priority_cutoff, config.limits.memory), (-5, Range { min: 4 * GIB, max: 128 * GIB }));
    assert_eq!(config.scale_up.expanders, [Expander::Priority, Expander::LeastWaste]);
    assert_eq!(config.templates.startup_taints, ["a,b".into(), "c".into()]);
    assert_eq!(config.pods.bypassed_schedulers, ["a".into(), "b".into()]);
    assert_eq!(config.drain.priorities, [(0, 60), (100, 20)]);
    assert_eq!(parse("--max-inactivity=1h").health_check.max_startup_time, Duration::from_secs(3600));
    assert!(parse("-h").help && parse("--dry-run").dry_run);
}

#[test]
fn what_does_nothing_is_said_once() {
    assert_eq!(
        parse("--regional --nodes=1:2:a --nodes=1:2:b").warnings,
        ["these flags do nothing in bellows: --nodes, --regional"]
    );
    assert!(parse("--scale-down-enabled false").warnings[0].contains("--flag=false"));
    assert!(parse("--expander=grpc,random").warnings[0].contains("grpc"));
}

#[test]
fn a_refusal_names_the_flag_and_the_fix() {
    for (line, message) in [
        ("--max-nodes", "--max-nodes: unknown flag; did you mean --max-nodes-total?"),
        ("-logtostderr", "--logtostderr: needs two dashes"),
        ("--scan-interval", "--scan-interval: needs a value"),
        ("--scan-interval=10", "--scan-interval: \"10\" is not a duration"),
        ("--scan-interval=0s", "--scan-interval: \"0s\" is not longer than 0s"),
        ("--cores-total=8:4", "--cores-total: \"8:4\" is not two whole numbers"),
        ("--gpu-total=0:4", "--gpu-total: \"0:4\" is not type:min:max"),
        ("--expander=random,priority", "--expander: \"random,priority\" is not a chain"),
        ("--cloud-provider=aws", "--cloud-provider: \"aws\" is not openshift or clusterapi"),
        ("--node-group-auto-discovery=asg:tag=a", "--node-group-auto-discovery: \"asg:tag=a\" is not of the form"),
        ("--drain-priority-config=0:1 --max-graceful-termination-sec=5", "--drain-priority-config: replaces"),
        ("--allowed-scheduler-names=a --bypassed-scheduler-names=b", "--allowed-scheduler-names: must include"),
        ("--leader-elect-lease-duration=5s", "--leader-elect-lease-duration: must be longer"),
    ] {
        let error = Settings::parse(line.split(' ')).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn the_environment_is_stocks() {
    let variables = BTreeMap::from([
        ("OPENSHIFT_CLUSTERAPI_DISABLE", "false"),
        ("CAPI_GROUP", "cluster.example"),
        ("CAPI_SCALE_ZERO_DEFAULT_ARCH", "arm64"),
    ]);
    let read = |flag| Settings::read([flag], |name| variables.get(name).map(|value| value.to_string())).unwrap();
    assert_eq!(read("--cloud-provider=openshift").provider, Provider::MachineApi);
    let settings = read("--cloud-provider=clusterapi");
    assert_eq!(settings.provider, Provider::ClusterApi);
    assert_eq!(
        (&*settings.decoder().capi_group, &*settings.config.templates.default_arch),
        ("cluster.example", "arm64")
    );
}
