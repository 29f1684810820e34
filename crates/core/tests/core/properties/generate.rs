//! Random clusters, settings and mishaps.

use std::time::Duration;

use bellows_core::config::{Expander, Range};
use bellows_core::model::*;
use bellows_core::{Config, Time};

use super::world::World;
use bellows_testkit::Rng;
use bellows_testkit::model::*;

const GPU: &str = keys::GPU_RESOURCES[0];
const APPS: u32 = 6;

pub fn world(seed: u64) -> World {
    let mut world = World::new(seed, config(&mut Rng::new(!seed)));
    for index in 0..world.rng.roll(1, 5) {
        let (group, replicas) = (random_group(&mut world.rng, index), world.rng.roll(0, 4));
        world.add_running(group, replicas);
    }
    if world.rng.chance(50) {
        let agent = pod("agent", 300).with_attributes(|attributes| {
            attributes.role = Role::Daemon;
            attributes.controller = Some(Controller { kind: "DaemonSet".into(), name: "agent".into() });
        });
        let agent = agent
            .shaped(|shape| std::sync::Arc::make_mut(&mut shape.placement).tolerations.push(Toleration::default()));
        world.add_named(Kind::DaemonSet, "agent", Object::Template(agent));
        let nodes: Vec<Str> = world.snapshot.nodes().map(|node| node.name.clone()).collect();
        nodes.iter().for_each(|node| world.start_daemons(node));
    }
    for index in 0..APPS {
        let app = format!("app{index}");
        if world.rng.chance(30) {
            let most_missing = world.rng.roll(0, 2) as i32;
            world.budgets.push((app.clone(), most_missing));
        }
        let template = random_pod(&mut world.rng, &app);
        world.apps.push((template, 0));
    }
    (0..APPS).for_each(|_| rescale(&mut world));
    world
}

fn config(rng: &mut Rng) -> Config {
    let mut config = Config::default();
    let limits = &mut config.limits;
    match rng.roll(1, 8) {
        1 => limits.max_nodes = Some(rng.roll(4, 16)),
        2 => limits.cores = Range { min: rng.roll(0, 16).into(), max: rng.roll(24, 80).into() },
        3 => limits.memory = Range { min: 32 * GIB, max: i64::from(rng.roll(96, 320)) * GIB },
        4 => limits.gpus.push(("t4".into(), Range { min: rng.roll(0, 1).into(), max: 3 })),
        _ => {}
    }
    let expanders = [Expander::LeastWaste, Expander::MostPods, Expander::LeastNodes, Expander::Random];
    config.scale_up.expanders = rng.several(0, 1, |rng| rng.pick(&expanders));
    config.scale_up.enforce_minimum = rng.chance(30);
    config.balancing.enabled = rng.chance(50);
    config.policy.consolidation.enabled = rng.chance(30);
    config.scale_down.unneeded_time = Duration::from_secs(rng.pick(&[0, 60, 600]));
    config.scale_down.delay_after_add = Duration::from_secs(rng.pick(&[0, 60, 600]));
    config.scale_down.max_parallel_drains = rng.pick(&[1, 3]);
    config.scale_down.utilization_threshold = rng.pick(&[0.5, 0.8]);
    config.drain.cordon = rng.chance(50);
    config.policy.steering = config.policy.consolidation.enabled || rng.chance(20);
    config
}

fn random_group(rng: &mut Rng, index: u32) -> Group {
    let mut group = group(&format!("g{index}"), rng.pick(&[0, 0, 1, 2]), rng.roll(3, 12));
    let (declared, cores) = (&mut group.declared, rng.pick(&[4, 4, 8, 16]));
    declared.zone = Some(rng.pick(&["a", "b", "c"]).into());
    declared.labels.set("pool", rng.pick(&["general", "general", "fast"]));
    declared.nominal = Resources::new(cores * 1000, cores * 4 * GIB, 0, 110);
    match rng.roll(1, 10) {
        1 => declared.taints.push(taint("batch")),
        2 => {
            declared.nominal.set(GPU, 1);
            declared.labels.set(keys::ACCELERATOR, "t4");
        }
        3 => group.scaling = Scaling::Manual,
        _ => {}
    }
    group
}

fn random_pod(rng: &mut Rng, app: &str) -> Pod {
    let (other, key) = (format!("app{}", rng.roll(0, APPS - 1)), rng.pick(&[keys::HOSTNAME, keys::HOSTNAME, ZONE]));
    let pod = pod(app, rng.pick(&[100, 250, 500, 1000, 1500, 3000, 6000])).shaped(|shape| {
        shape.requests.memory = rng.pick(&[1, 2, 4, 16]) * GIB / 2;
        shape.priority = rng.pick(&[0, 0, 0, 0, 0, 100]);
    });
    let pod = match rng.roll(1, 16) {
        1 => pod.selecting("pool", "fast"),
        2 => pod.selecting(ZONE, "a"),
        3 => pod.avoiding(app, key),
        4 => pod.avoiding(&other, key),
        5 => pod.spreading(app, key),
        6 => pod.spreading(app, ZONE).spreading(app, keys::HOSTNAME),
        7 => pod.joining(&other, ZONE),
        8 => pod.listening(80),
        9 => pod.shaped(|shape| shape.requests.set(GPU, 1)),
        10 => pod.shaped(|shape| {
            std::sync::Arc::make_mut(&mut shape.placement)
                .tolerations
                .push(Toleration { key: Some("batch".into()), ..Toleration::default() })
        }),
        _ => pod,
    };
    pod.with_attributes(|attributes| match rng.roll(1, 25) {
        1 => attributes.safe_to_evict = Some(SafeToEvict::No),
        2 => attributes.safe_to_evict = Some(SafeToEvict::Yes),
        3 => attributes.local_volume = Some("scratch".into()),
        4 => attributes.controller = None,
        _ => {}
    })
}

fn rescale(world: &mut World) {
    let app = world.rng.roll(0, APPS - 1) as usize;
    world.apps[app].1 = world.rng.pick(&[0, 0, 1, 2, 5, 12]);
}

/// Something that users, clouds and crashes do to a cluster.
pub fn disturb(world: &mut World) {
    let groups: Vec<Group> = world.snapshot.groups().cloned().collect();
    let group = world.rng.pick(&groups);
    let machines: Vec<Option<Machine>> = world.snapshot.machines().cloned().map(Some).chain([None]).collect();
    let machine = world.rng.pick(&machines);
    let node = machine.as_ref().and_then(|machine| world.snapshot.node(machine.node.as_ref()?)).cloned();
    match (world.rng.roll(1, 16), machine, node) {
        // A new process lists the cluster afresh.
        (1, ..) => (world.memory, world.lagging) = Default::default(),
        (2, ..) => {
            let kind = world.rng.pick(&[ProblemKind::Failed, ProblemKind::NoInstance]);
            world.outages.insert(group.id, kind);
        }
        (3, ..) => world.outages.clear(),
        (4, ..) => {
            world.set_replicas(&group.id, group.replicas + 1);
            world.lagging = None;
        }
        (5, Some(machine), _) => world.add_machine(Machine { mark: Some(Mark::Foreign), ..machine }),
        (6, _, Some(node)) => world.add_node(Node { scale_down_disabled: true, ..node }),
        (7, _, Some(node)) if node.removal_note.is_none() => world.add_node(Node { cordoned: true, ..node }),
        (8, _, Some(mut node)) if node.conditions_ready => {
            node.taints.push(taint(keys::UNREADY_TAINTS[0]));
            world.add_node(Node { conditions_ready: false, readiness_since: Time(world.now.0), ..node });
        }
        _ => rescale(world),
    }
}
