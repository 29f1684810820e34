//! A live cluster, listed once into the same dump that files give.

use std::collections::BTreeSet;

use anyhow::Result;
use bellows_client::{Api, ApiError, Clock, Collection, Connection, Listed};
use bellows_controller::{Scope, Servers, read_cluster};
use bellows_core::model::Kind::{self, *};
use bellows_explain::Source;
use bellows_ingest::dump::{Collector, Dump, Gap};
use bellows_ingest::objects::Provider;
use bellows_ingest::settings::flags::{Invocation, Settings};
use bellows_ingest::settings::resources::beside;

use super::progress::Progress;

/// Whether a pod can move depends on all of these.
const ESSENTIAL: [Kind; 13] = [
    Node,
    Pod,
    Namespace,
    DaemonSet,
    ReplicaSet,
    ReplicationController,
    StatefulSet,
    Job,
    PodDisruptionBudget,
    PersistentVolumeClaim,
    PersistentVolume,
    StorageClass,
    CsiNode,
];
/// The dump tells whether this cluster needs them.
const OTHERS: [Kind; 11] = [
    CsiDriver,
    CsiStorageCapacity,
    MachineSet,
    Machine,
    CapiMachineDeployment,
    CapiMachineSet,
    CapiMachinePool,
    CapiMachine,
    ResourceClaim,
    ResourceSlice,
    DeviceClass,
];

struct Reader {
    api: Api,
    collector: Collector,
    /// Settings are needed before the rest is read, so their objects are gathered twice.
    settings: Collector,
    refusals: Refusals,
}

#[derive(Default)]
struct Refusals {
    forbidden: BTreeSet<String>,
    failed: BTreeSet<String>,
}

impl Refusals {
    fn add(&mut self, collection: &Collection, error: &ApiError) {
        match error.code() {
            Some(403) => self.forbidden.insert(collection.to_string()),
            _ => self.failed.insert(format!("cannot list {collection}: {error}")),
        };
    }

    fn lines(self) -> Vec<String> {
        let forbidden = Vec::from_iter(self.forbidden).join(", ");
        let forbidden = (!forbidden.is_empty()).then(|| format!("you may not list {forbidden}"));
        forbidden.into_iter().chain(self.failed).collect()
    }
}

impl Reader {
    /// Returns how many objects there were. `None` if the server lacks the kind, or will not tell.
    async fn settings(&mut self, collection: Collection) -> Result<Option<usize>> {
        let mut count = 0;
        let visit = |Listed { api_version, kind, json }: Listed| {
            [&mut self.collector, &mut self.settings]
                .into_iter()
                .for_each(|collector| collector.add(api_version, kind, json));
            count += 1;
        };
        match self.api.each(&collection, visit).await {
            Ok(()) => return Ok(Some(count)),
            Err(ApiError::Status { code: 404, .. }) => {}
            Err(error @ (ApiError::NoAnswer(_) | ApiError::Status { code: 401, .. })) => return Err(error.into()),
            Err(error) => self.refusals.add(&collection, &error),
        }
        Ok(None)
    }

    /// The autoscaler's settings, but only those that say where its state and Cluster API are.
    async fn find_autoscaler(&mut self, overrides: &[String]) -> Result<Settings> {
        let resources = Collection::new("autoscaling.openshift.io/v1", "ClusterAutoscaler", "clusterautoscalers");
        let resources = self.settings(resources).await?;
        let resources = resources.max(self.settings(Collection::discovered(beside::GROUP, beside::KIND)).await?);
        let platform = Collection::new("config.openshift.io/v1", "Infrastructure", "infrastructures");
        let platform = self.settings(platform).await?;
        // Elsewhere than on OpenShift, the operator may be installed in any namespace.
        let is_operated = resources > Some(0) && platform.is_some();
        let deployments = Collection::new("apps/v1", "Deployment", "deployments");
        self.settings(if is_operated { deployments.within(Provider::MACHINE_API_NAMESPACE) } else { deployments })
            .await?;
        self.settings(Collection::new("autoscaling.openshift.io/v1beta1", "MachineAutoscaler", "machineautoscalers"))
            .await?;
        let is_openshift = platform.or(resources).is_some();
        self.settings(Collection::new("config.openshift.io/v1", "Scheduler", "schedulers")).await?;

        let context = std::mem::take(&mut self.settings).finish().context;
        let usual = (is_openshift && context.deployment.is_none())
            .then(|| format!("--namespace={}", Provider::MACHINE_API_NAMESPACE));
        let given = overrides.iter().map(|flag| format!("--{}", flag.trim_start_matches('-')));
        let says_where =
            |flag: &String| flag.starts_with("--namespace=") || flag.starts_with("--status-config-map-name=");
        let (found, _) = context.invocation();
        let arguments = usual.into_iter().chain(found.arguments).chain(given).filter(says_where).collect();
        Ok(Invocation { arguments, ..found }.settings()?)
    }
}

pub async fn read(connection: &Connection, overrides: &[String], progress: &mut Progress) -> Result<(Dump, Source)> {
    let servers = Servers::one(connection.client().await?);
    let mut reader = Reader {
        api: servers.workload.clone(),
        collector: Collector::default(),
        settings: Collector::default(),
        refusals: Refusals::default(),
    };
    let Settings { namespace, status_config_map: status, cluster_api, .. } = reader.find_autoscaler(overrides).await?;
    reader.settings(Collection::new("v1", "ConfigMap", "configmaps").within(&namespace).named(&status)).await?;

    let Reader { api, mut collector, mut refusals, .. } = reader;
    let mut objects = 0;
    let mut add = |Listed { api_version, kind, json }: Listed| {
        collector.add(api_version, kind, json);
        objects += 1;
        progress.show(objects, kind);
    };
    let mut scope = Scope::default();
    scope.decoder.capi_group = cluster_api.group;
    scope.decoder.namespace = Some(namespace.into());
    let gaps = read_cluster(&servers, &scope, |_, object| add(object)).await?;
    for (kind, plural) in [("NodeMetrics", "nodes"), ("PodMetrics", "pods")] {
        // Usage is only informative, and the metrics API is often absent or down.
        let _ = api.each(&Collection::new("metrics.k8s.io/v1beta1", kind, plural), &mut add).await;
    }
    // It only tells drift and expiry of an upgrade, and few roles may read it.
    let _ = api.each(&Collection::new("config.openshift.io/v1", "ClusterVersion", "clusterversions"), &mut add).await;

    let is_whole = |kind: &Kind| gaps.iter().all(|gap| gap.kind != *kind);
    ESSENTIAL.into_iter().chain(OTHERS).filter(is_whole).for_each(|kind| collector.listed(kind));
    collector.seen_at(Clock::system().now());
    let mut dump = collector.finish();
    let harmful = gaps.iter().filter(|gap| ESSENTIAL.contains(&gap.kind) || gap.error.code() != Some(403));
    let count = harmful.inspect(|gap| _ = dump.snapshot.set_synced(gap.kind, false)).count();
    // This is how a snapshot remembers that it is incomplete.
    dump.gaps.extend((count > 0).then_some(Gap::BrokenFiles { count }));
    gaps.iter().for_each(|gap| refusals.add(&gap.collection, &gap.error));
    let name = connection.context.as_ref().map_or("the cluster".into(), |context| format!("the cluster {context}"));
    Ok((dump, Source { name, live: true, refused: refusals.lines() }))
}
