//! Plays a workload against the real scheduler.
//!
//! The burst runs at the default timers, so nothing is removed during it. When the load falls, the autoscaler is
//! restarted with timers of seconds.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use bellows_lab::{Lab, NAMESPACE, Options};
use bellows_testkit::lab::allow_patching_pods;
use bellows_testkit::machine_types::MachineType;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use tokio::process::{Child, Command};
use tokio::sync::Mutex;
use tokio::time::{Instant, interval, timeout};

use crate::tally::{Evictions, Tally, rounds};
use crate::workload::{APPS, Workload};
use crate::{Contender, LoadPattern};

pub const POD_INTERVAL: Duration = Duration::from_secs(1);
pub const BOOT: Duration = Duration::from_secs(20);
const TIMERS: [&str; 4] = [
    "--scale-down-unneeded-time=10s",
    "--scale-down-delay-after-add=15s",
    "--unremovable-node-recheck-timeout=10s",
    "--node-delete-delay-after-taint=1s",
];
/// Longer than the unneeded time, a boot and the delay after a scale-up together.
const QUIET: Duration = Duration::from_secs(70);
const SETTLE_TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// A burst takes both cores, and one that is starved trickles in over several boot times.
static ONE_BURST_AT_A_TIME: Mutex<()> = Mutex::const_new(());

struct Watch {
    events: BoxStream<'static, watcher::Result<watcher::Event<Pod>>>,
    /// The app of each pod that runs.
    running: BTreeMap<String, String>,
    evictions: Evictions,
}

impl Watch {
    /// Returns once the workload's pods run, and none has changed for a while.
    async fn settle(&mut self, workload: &Workload, quiet: Duration) -> Result<()> {
        let (pods, deadline) = (workload.count(), Instant::now() + SETTLE_TIMEOUT);
        loop {
            let wait = if self.running.len() == pods { quiet } else { deadline - Instant::now() };
            let Ok(event) = timeout(wait, self.events.try_next()).await else {
                return (self.running.len() == pods)
                    .then_some(())
                    .with_context(|| format!("{} of {pods} pods run", self.running.len()));
            };
            let Ok(Some(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod) | watcher::Event::Delete(pod))) =
                event
            else {
                continue;
            };
            let (name, app) = (pod.name_any(), pod.labels().get("app").cloned().unwrap_or_default());
            let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
            if conditions.any(|condition| condition.type_ == "DisruptionTarget") {
                let others = self.running.iter().filter(|(other, its)| **its == app && **other != name).count();
                self.evictions.evicted(&app, &name, workload.replicas(&app).saturating_sub(others));
            }
            if pod.metadata.deletion_timestamp.is_some() {
                self.running.remove(&name);
            } else if pod.spec.is_some_and(|spec| spec.node_name.is_some()) {
                self.evictions.running(&app, &name);
                self.running.insert(name, app);
            }
        }
    }
}

pub fn start_autoscaler(lab: &Lab, command: &[String], flags: &[&str]) -> std::io::Result<Child> {
    Command::new(&command[0])
        .args(&command[1..])
        .args([
            "--cloud-provider=openshift",
            "--leader-elect=false",
            "--address=127.0.0.1:0",
            "--max-bulk-soft-taint-count=0",
        ])
        .arg(format!("--namespace={NAMESPACE}"))
        .arg(format!("--kubeconfig={}", lab.autoscaler_kubeconfig().display()))
        .args(flags)
        .env("OPENSHIFT_CLUSTERAPI_DISABLE", "true")
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
}

/// The price an hour of all Machines, and the second at which each was made.
pub async fn cost_and_creation_times(lab: &Lab, types: &[MachineType]) -> Result<(f64, Vec<f64>)> {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("machine.openshift.io", "v1beta1", "Machine"));
    let machines = Api::<DynamicObject>::namespaced_with(lab.client(), NAMESPACE, &kind);
    let list = machines.list(&Default::default()).await?.items;
    let price = |machine: &DynamicObject| {
        MachineType::price_of(types, &machine.labels()["machine.openshift.io/cluster-api-machineset"])
    };
    let created = list.iter().filter_map(|machine| Some(machine.creation_timestamp()?.0.as_second() as f64));
    Ok((list.iter().map(price).sum(), created.collect()))
}

pub async fn play(
    workload: &Workload,
    types: &[MachineType],
    contender: &Contender,
    load: LoadPattern,
) -> Result<Tally> {
    let burst_lock = if load.one_at_a_time { None } else { Some(ONE_BURST_AT_A_TIME.lock().await) };
    let lab = Lab::start(Options { boot_time: BOOT, ..Options::default() }).await?;
    let apply =
        async |manifests: Vec<_>| futures::future::try_join_all(manifests.into_iter().map(|m| lab.apply(m))).await;
    apply([contender.cluster(types), workload.budgets()].concat()).await?;
    let start = |timers: &[&str]| start_autoscaler(&lab, &contender.command, &[timers, &contender.flags].concat());
    allow_patching_pods(&lab).await;
    let mut autoscaler = start(&[])?;

    let events = watcher(Api::namespaced(lab.client(), APPS), Default::default()).default_backoff().boxed();
    let mut watch = Watch { events, running: BTreeMap::new(), evictions: Evictions::default() };

    if load.one_at_a_time {
        let mut ticks = interval(POD_INTERVAL);
        for (app, replicas) in workload.one_at_a_time() {
            ticks.tick().await;
            lab.apply(workload.deployment(app, replicas)).await?;
        }
    } else {
        for part in workload.burst(load.goes) {
            apply(part.deployments()).await?;
        }
    }
    watch.settle(workload, Duration::ZERO).await?;
    let (after_burst, scaled_up_at) = cost_and_creation_times(&lab, types).await?;
    autoscaler.kill().await?;
    drop(burst_lock);
    if !load.burst_only {
        let reduced = workload.reduced();
        apply(reduced.deployments()).await?;
        watch.settle(&reduced, Duration::ZERO).await?;
        let _autoscaler = start(&TIMERS)?;
        watch.settle(&reduced, QUIET).await?;
    }
    let (after_fall, _) = cost_and_creation_times(&lab, types).await?;
    Ok(Tally {
        after_burst,
        after_fall,
        rounds: rounds(scaled_up_at, BOOT.as_secs_f64()),
        evictions: watch.evictions,
        steady_state_actions: None,
    })
}
