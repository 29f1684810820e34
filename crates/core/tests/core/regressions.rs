//! Small clusters on which the planner has been wrong.

use bellows_core::model::*;
use bellows_core::{Config, Memory, Plan, Snapshot, check, plan};

use crate::build::*;

fn checked_plan(cluster: &Snapshot, config: &Config) -> Plan {
    let (plan, _) = plan(cluster, config, Memory::default(), NOW);
    assert_eq!(check(cluster, config, &plan, NOW), []);
    plan
}

#[test]
fn a_node_stays_if_its_pods_could_not_spread_while_it_drains() {
    let unneeded = |honours_taints| {
        let mut cluster = Snapshot::default();
        cluster.add_running(group("g", 1, 5), 2);
        for index in 0..2 {
            let web = pod(&format!("web-{index}"), 100).spreading("web", keys::HOSTNAME).on(&format!("g-{index}"));
            cluster.add_pod(web.shaped(|shape| shape.spread[0].honours_taints = honours_taints));
        }
        checked_plan(&cluster, &Config::default()).report.groups[0].unneeded
    };
    assert_eq!((unneeded(false), unneeded(true)), (0, 1));
}
