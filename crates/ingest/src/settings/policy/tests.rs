use bellows_core::model::{GIB, Node, keys};
use bellows_core::price::Price;

use super::*;
use crate::units::parse_time;

/// Every field of version 1. It must always open.
const VERSION_1: &str = "\
version: 1
pause: false
timeZone: Europe/Berlin
schedulerProfile: HighNodeUtilization
prices:
  groups: {reserved-a: 0.05}
  instanceTypes: {m6i.xlarge: 0.2}
  csv: |
    instance_type,vcpu,usd_per_hour
    m6i.xlarge,4,0.192
    c6i.xlarge,4,0.17
  spotDiscount: 60%
consolidation: {enabled: true, minSaving: 0.2}
disruption:
  maxNodes: 2
  evictionsPerHour: 100
  windows:
  - {days: [Fri-Mon], from: 22:00, to: 6:00}
headroom:
- requests: {cpu: 1, memory: 2Gi}
  pods: 3
  share: 10%
  nodeSelector: {pool: web}
  tolerations: [{key: web, operator: Exists, effect: NoSchedule}]
minimums:
- {group: web-a, min: 4, window: {days: [monday, TUE], from: '07:30', to: '24:00'}}
";

fn price(policy: &Policy, group: &str, instance_type: &str, spot: bool) -> Price {
    let labels = [(keys::INSTANCE_TYPE[0], instance_type)].into_iter().chain(spot.then_some((keys::SPOT, "")));
    let node = Node { labels: labels.collect(), ..Node::default() };
    policy.prices.of(&node, Some(&bellows_testkit::model::group(group, 0, 1)))
}

#[test]
fn own_prices_outrank_the_list_and_the_list_the_estimate() {
    let list = "priceList:
  currency: USD
  onDemand: {source: a, date: 2026-01-01, instanceTypes: {m6i.xlarge: 0.25, c6i.xlarge: 0.2, r6i.xlarge: 0.5}}
  spot: {source: a, date: 2026-01-01, instanceTypes: {m6i.xlarge: 0.1, r6i.xlarge: 0.3}}";
    let own = "prices: {discount: 20%, spotDiscount: 50%, instanceTypes: {r6i.xlarge: 0.4}}";
    for (own, instance_type, spot, expected, is_estimate) in [
        (own, "m6i.xlarge", false, 0.2, false),
        (own, "m6i.xlarge", true, 0.1, false),
        (own, "c6i.xlarge", true, 0.1, false),
        (own, "r6i.xlarge", false, 0.4, false),
        (own, "r6i.xlarge", true, 0.2, false),
        // The list's median type is m6i.xlarge, which is half of it.
        (own, "m6i.2xlarge", false, 0.4, true),
        ("", "c6i.xlarge", true, 0.08, true),
        ("", "m6i.2xlarge", false, 0.5, true),
    ] {
        let found = price(&parse(&format!("{own}\n{list}")).unwrap(), "g", instance_type, spot);
        let is_right = (found.per_hour - expected).abs() < 1e-9 && found.is_estimate == is_estimate;
        assert!(is_right, "{instance_type}, spot {spot}: {found:?}");
    }
    assert!(
        parse(&format!("prices: {{currency: eur}}\n{list}")).unwrap_err().problem.contains("prices.currency is EUR")
    );
}

#[test]
fn derived_groups_take_types_and_patterns_and_name_a_type_that_is_unknown() {
    let types = |listed: &str, rest: &str| {
        let policy = parse(&format!("derivedGroups: [{{like: a, instanceTypes: {listed}}}]\n{rest}"));
        let names = |policy: Policy| {
            policy.derived_groups[0].instance_types.iter().map(|(name, _)| &**name).collect::<Vec<_>>().join(" ")
        };
        policy.map_or_else(|error| error.problem, names)
    };
    assert_eq!(types("[C6I.2xlarge, c6i.2xlarge, standard_d4s_v5]", ""), "Standard_D4s_v5 c6i.2xlarge");
    assert_eq!(types("['c4.*large']", ""), "c4.2xlarge c4.4xlarge c4.8xlarge c4.xlarge");
    let list =
        "priceList: {currency: USD, onDemand: {source: a, date: b, instanceTypes: {m6i.large: 1, m9i.large: 1}}}";
    assert_eq!(types("['m*i.*']", list), "m6i.large m9i.large");
    for (listed, words) in [
        ("[m6i.hueg]", "derivedGroups[0].instanceTypes: \"m6i.hueg\" is no known type"),
        ("[m6i.3xlarge]", "\"m6i.3xlarge\" is not known to be sold"),
        ("['zz.*']", "\"zz.*\" matches no known type"),
        ("['*']", "narrow the patterns"),
        ("[]", "list 1 to 120"),
    ] {
        assert!(types(listed, "").contains(words), "{}", types(listed, ""));
    }
}

#[test]
fn every_field_of_version_1_is_read() {
    let policy = parse(VERSION_1).unwrap();
    let price = |group, instance, spot| price(&policy, group, instance, spot).per_hour;
    assert_eq!(price("reserved-a", "m6i.xlarge", true), 0.05);
    assert_eq!(price("a", "m6i.xlarge", false), 0.2);
    assert_eq!(price("a", "c6i.xlarge", true), 0.17 * 0.4);
    assert_eq!(policy.scheduler_profile, Profile::HighNodeUtilization);
    assert_eq!(policy.consolidation, model::Consolidation { enabled: true, min_saving: 0.2, ..Default::default() });
    assert_eq!((policy.disruption.max_nodes, policy.disruption.evictions_per_hour), (Some(2), Some(100)));
    assert_eq!(
        policy.disruption.windows[0].days,
        [Weekday::Friday, Weekday::Saturday, Weekday::Sunday, Weekday::Monday]
    );
    let headroom = &policy.headroom[0];
    assert_eq!((&headroom.requests, headroom.pods, headroom.share), (&Resources::new(1000, 2 * GIB, 0, 0), 3, 0.1));
    assert!(headroom.placement.tolerations[0].tolerates("web", "any", Effect::NoSchedule));
    assert_eq!((&*policy.minimums[0].group, policy.minimums[0].min), ("web-a", 4));
}

#[test]
fn moves_to_spot_lower_priorities_and_other_architectures_are_off_unless_asked_for() {
    let allowed = |policy: Policy| {
        (policy.consolidation.allow_spot, policy.consolidation.allow_lower_priority, policy.multi_arch_namespaces)
    };
    assert_eq!(allowed(parse(VERSION_1).unwrap()), (false, false, vec![]));
    let asked = "consolidation: {allowSpot: true, allowLowerPriority: true}\nmultiArchNamespaces: [shop, '*']";
    assert_eq!(allowed(parse(asked).unwrap()), (true, true, vec!["shop".into(), "*".into()]));
}

#[test]
fn a_window_runs_past_midnight_in_its_own_zone_and_across_a_clock_change() {
    let window = &parse(VERSION_1).unwrap().disruption.windows[0];
    let at = |text| parse_time(text).unwrap();
    // Summer time ends in Berlin early on this Sunday, so the night is nine hours long.
    let night = (at("2026-10-24T20:00:00Z"), at("2026-10-25T05:00:00Z"));
    assert_eq!(window.next(at("2026-10-25T04:59:00Z")), Some(night));
    assert_eq!(window.next(at("2026-10-27T05:00:00Z")).unwrap().0, at("2026-10-30T21:00:00Z"));
}

#[test]
fn a_file_as_editors_save_it_reads_the_same() {
    let saved = format!("\u{feff}---\n# ours\n---\n{VERSION_1}---\n").replace('\n', "\r\n");
    assert_eq!(parse(&saved), parse(VERSION_1));
    for empty in ["", "\n", "# nothing yet\n", "consolidation:\nheadroom:\nprices:\n  groups:\n"] {
        assert_eq!(parse(empty), Ok(Policy::default()), "{empty:?}");
    }
}

#[test]
fn a_price_table_reads_the_same_as_spreadsheets_save_it() {
    let of = |table: &str| parse(&serde_json::json!({ "prices": { "csv": table } }).to_string()).unwrap();
    let clean = of("instance_type,price\na,1\nb,2.5\n");
    assert_ne!(clean, Policy::default());
    for separator in [",", ";", "\t", "|"] {
        let saved = "\u{feff}\r\nInstance_Type,Price\r\na,1\r\n  \r\nb, 2.5\r\n,\r\n".replace(',', separator);
        assert_eq!(of(&saved), clean, "{saved:?}");
    }
}

#[test]
fn a_mistake_is_named_with_its_field() {
    for (text, expected) in [
        ("version: 2\nnew: 1", "reads version 1, not 2"),
        ("consolidation: {enable: true}", "enable"),
        ("consolidation: {minSaving: 20}", "consolidation.minSaving: \"20\" is not a share"),
        ("prices: {groups: {a: 0}}", "prices.groups: \"a\" costs 0"),
        ("prices: {csv: \"type,price\\na,1\"}", "must name the columns instance_type and price"),
        ("prices: {csv: \"instance_type,price\\na,0,192\"}", "\"a\" has 3 values for 2 columns"),
        ("prices: {csv: \"instance_type;price\\na;0,192\"}", "not a number such as 0.192"),
        ("prices:\n  instanceTypes:\n    m6i.xlarge: 0,192", ":3: prices.instanceTypes.m6i.xlarge: "),
        ("disruption:\n  maxNodes: 10%", ":2: disruption.maxNodes: "),
        ("disruption:\n  windows:\n  - days: Mon-Fri", "disruption.windows[0].days: "),
        ("consolidation:\n\u{a0} enabled: true", "line 2 has a no-break space"),
        (
            "headroom: [{requests: {memory: 512m}, share: 0.1}]",
            "headroom[0].requests.memory: \"512m\" is less than 1Mi",
        ),
        ("headroom: [{requests: {memory: 4}, share: 10%}]", "headroom[0].requests.memory: \"4\" is less than 1Mi"),
        ("multiArchNamespaces: [shop-*]", "multiArchNamespaces: \"shop-*\" is not a namespace"),
        ("multiArchNamespaces: [Shop]", "lower-case"),
        ("timeZone: CEST", "IANA"),
        ("disruption: {windows: [{from: 9pm}]}", "disruption.windows[0].from: \"9pm\""),
        ("minimums: [{group: a, min: 1, window: {days: [Mo]}}]", "minimums[0].window.days"),
        ("headroom: [{pods: 2}]", "headroom[0].requests"),
        ("headroom: [{requests: {mem: 1Gi}}]", "\"mem\" is no resource"),
        ("pause: true\n---\npause: false", "more than one document"),
    ] {
        let message = parse(text).unwrap_err().to_string();
        assert!(message.starts_with("policy.yaml") && message.contains(expected), "{text}: {message}");
    }
}
