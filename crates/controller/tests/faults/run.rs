//! One run: real controllers through a period of faults, then beside a faulty group, then at rest.

use bellows_client::{Clock, Registry};
use bellows_controller::{Controller, Health, Servers};
use bellows_core::Time;
use bellows_ingest::settings::flags::Settings;
use bellows_platform::{cloud, keys};
use futures::FutureExt;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::api::{Api, owned_set};
use crate::rules::Rule;
use crate::setup::{APPS, Setup, budget, replica_set};
use crate::store::{Kind, MINUTE, SECOND};
use crate::wire::{carry, millis};
use crate::world::{Process, Record, Shared, World};

const FAULTY_PERIOD: i64 = 5 * MINUTE;
/// Longer than any timer of the flags.
const REST: i64 = 250 * SECOND;
const PATIENCE: i64 = 40 * MINUTE;

/// Everything runs on one thread in virtual time, so the seed and the setup decide all of it.
pub fn run(seed: u64, setup: Setup, prints: bool) -> Record {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let shared = Shared::new(World::new(seed, setup, prints).into());
        let replicas = shared.lock().unwrap().create_cluster();
        let kubelets: Vec<_> =
            (0..replicas).map(|replica| tokio::spawn(keep_running(shared.clone(), replica))).collect();
        faults(&shared).await;
        // A standby asks for the lease every 2 s, which would take most of the time that is left.
        kubelets[1..].iter().for_each(JoinHandle::abort);
        let is_second = |process: &&mut Process| process.identity.starts_with("replica-1");
        shared.lock().unwrap().processes.iter_mut().filter(is_second).for_each(|process| process.stop = None);
        recover(&shared).await;
        shared.lock().unwrap().judge_history();
        std::mem::take(&mut shared.lock().unwrap().record)
    })
}

impl World {
    /// Makes a cluster whose machines have joined, and returns the number of autoscalers.
    fn create_cluster(&mut self) -> usize {
        for (name, sizes) in ('a'..).zip(&self.setup.groups) {
            let consolidation = self.setup.consolidation;
            let zone = if consolidation.is_some_and(|rules| rules.has_one_zone) { 'a' } else { name };
            let mut group = self.setup.api.new_group(cloud::named(self.setup.cloud).unwrap(), name, zone, *sizes);
            if let Some((key, value)) = consolidation.and_then(|rules| rules.label_of(&name.to_string())) {
                group["metadata"]["annotations"][keys::CAPACITY_LABELS] = format!("{key}={value}").into();
            }
            if self.setup.api == Api::ClusterDeployments {
                self.store.put(Kind::OwnedSet, owned_set(&group));
            }
            self.store.put(Kind::Group, group);
        }
        APPS.iter().for_each(|app| drop(self.store.put(Kind::ReplicaSet, replica_set(app, 0))));
        self.store.put(Kind::Budget, budget());
        let group_fault = self.setup.group_fault.take();
        for _ in 0..3 {
            self.reconcile();
            self.due.clear();
        }
        self.set_group_fault(group_fault);
        self.is_faulty_period = true;
        self.setup.replicas
    }
}

async fn faults(shared: &Shared) {
    let (mut high, mut next_load) = (false, 0);
    let end = shared.lock().unwrap().store.now() + FAULTY_PERIOD;
    turn_until(shared, 2 * SECOND, |world| {
        let now = world.store.now();
        if now >= next_load && world.setup.has_rushes {
            next_load = now + world.begin_rush();
        } else if now >= next_load {
            high = !high || world.rng.chance(20);
            world.change_load(high);
            next_load = now + world.span(10 * SECOND, 2 * MINUTE);
        }
        if world.setup.outside_events && world.rng.chance(7) {
            world.outside_event();
        }
        now >= end
    })
    .await;
    shared.lock().unwrap().end_faults();
}

async fn recover(shared: &Shared) {
    let now = || shared.lock().unwrap().store.now();
    if shared.lock().unwrap().setup.group_fault.is_some() {
        let end = now() + PATIENCE;
        turn_until(shared, 8 * SECOND, |world| {
            let left = world.work_left();
            if let Some(left) = left.clone().filter(|_| world.store.now() > end) {
                world.fail(Rule::FaultIsContained, left);
            }
            left.is_none()
        })
        .await;
        shared.lock().unwrap().set_group_fault(None);
    }
    let (end, mut restless) = (now() + PATIENCE, now());
    turn_until(shared, 8 * SECOND, |world| {
        let (now, unsettled) = (world.store.now(), world.unsettled());
        restless = if unsettled.is_some() { now } else { restless.max(world.last_write) };
        if now > end {
            let (rule, why) = unsettled.unwrap_or((Rule::Settles, "the writes do not end".into()));
            world.fail(rule, why);
        }
        now > restless + REST
    })
    .await;
}

/// Turns the cluster's controllers, at most `gap` apart, until `is_done` or a rule is broken.
async fn turn_until(shared: &Shared, gap: i64, mut is_done: impl FnMut(&mut World) -> bool) {
    loop {
        let pause = {
            let mut world = shared.lock().unwrap();
            if world.record.broken.is_some() || is_done(&mut world) {
                return;
            }
            world.reconcile();
            world.span(20, gap)
        };
        sleep(millis(pause)).await;
    }
}

/// Restarts the process whenever it ends, as a kubelet does.
async fn keep_running(shared: Shared, replica: usize) {
    let mut identity = String::new();
    loop {
        let (id, task) = start(&shared, replica, &mut identity);
        let ended = task.await;
        let pause = {
            let mut world = shared.lock().unwrap();
            world.processes[id].task = None;
            match ended {
                Ok(Err(error)) if error.to_string().starts_with("lost master") => world.note("lease lost", id),
                Ok(Err(error)) => world.fail(Rule::NoPanic, error.to_string()),
                Err(error) if error.is_panic() => world.fail(Rule::NoPanic, error.to_string()),
                _ => {}
            }
            world.span(0, 10 * SECOND)
        };
        sleep(millis(pause)).await;
    }
}

fn start(shared: &Shared, replica: usize, identity: &mut String) -> (usize, JoinHandle<anyhow::Result<()>>) {
    let mut world = shared.lock().unwrap();
    let id = world.processes.len();
    // A container that restarts keeps its name, and a new pod does not.
    if identity.is_empty() || world.rng.chance(30) {
        *identity = format!("replica-{replica}-{id}");
    }
    world.note("process starts", format_args!("#{id} as {identity}"));
    let (wire, time) = (shared.clone(), shared.clone());
    let service = tower::service_fn(move |request| carry(wire.clone(), id, request));
    let is_set = |name: &str| name == "OPENSHIFT_CLUSTERAPI_DISABLE" && world.setup.api == Api::Machine;
    let controller = Controller {
        settings: Settings::read(world.setup.flags.split_whitespace(), |name| is_set(name).then(|| "true".into()))
            .unwrap(),
        arguments: world.setup.flags.split_whitespace().map(str::to_owned).collect(),
        servers: Servers::one(kube::Client::new(service, "default")),
        clock: Clock::new(move || {
            let world = time.lock().unwrap();
            Time(world.store.now() + world.processes[id].offset)
        }),
        identity: identity.clone(),
        metrics: Registry::default(),
        health: Health::default(),
    };
    let (stop, stopped) = oneshot::channel();
    let task = tokio::spawn(controller.run(stopped.map(drop)));
    let process = Process { identity: identity.clone(), task: Some(task.abort_handle()), ..Process::default() };
    world.processes.push(Process { stop: Some(stop), ..process });
    (id, task)
}
