//! A live cluster, listed once into the same dump that files give.

use std::collections::BTreeSet;

use anyhow::Result;
use bellows_client::{Api, ApiError, Clock, Collection, Connection, Listed};
use bellows_controller::{Scope, Servers, read_cluster};
use bellows_core::model::Kind::{self, *};
use bellows_explain::{Source, as_flags};
use bellows_ingest::dump::{Collector, Context, Dump, EVENT_SOURCE, Extra, Gap, SIMULATED_TYPES};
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

/// Reads what the planner does not: the autoscaler's settings and saved state, and its events.
pub struct Reader {
    api: Api,
    collector: Collector,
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

    fn lines(&self) -> Vec<String> {
        let forbidden = Vec::from_iter(self.forbidden.iter().cloned()).join(", ");
        let forbidden = (!forbidden.is_empty()).then(|| format!("you may not list {forbidden}"));
        forbidden.into_iter().chain(self.failed.iter().cloned()).collect()
    }
}

impl Reader {
    pub fn new(api: Api) -> Self {
        Reader { api, collector: Collector::default(), refusals: Refusals::default() }
    }

    pub fn context(&self) -> &Context {
        self.collector.context()
    }

    /// What could not be read.
    pub fn refused(&self) -> Vec<String> {
        self.refusals.lines()
    }

    /// Returns how many objects there were. `None` if the server lacks the kind, or will not tell.
    async fn list(&mut self, collection: Collection) -> Result<Option<usize>> {
        let mut count = 0;
        let visit = |Listed { api_version, kind, json }: Listed| {
            self.collector.add(api_version, kind, json);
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

    /// Reads the autoscaler's settings, and returns those that say where its state and Cluster API are.
    pub async fn find_autoscaler(&mut self, overrides: &[String]) -> Result<Settings> {
        let resources = Collection::new("autoscaling.openshift.io/v1", "ClusterAutoscaler", "clusterautoscalers");
        let resources = self.list(resources).await?;
        let resources = resources.max(self.list(Collection::discovered(beside::GROUP, beside::KIND)).await?);
        let platform = Collection::new("config.openshift.io/v1", "Infrastructure", "infrastructures");
        let platform = self.list(platform).await?;
        // Elsewhere than on OpenShift, the operator may be installed in any namespace.
        let is_operated = resources > Some(0) && platform.is_some();
        let deployments = Collection::new("apps/v1", "Deployment", "deployments");
        self.list(if is_operated { deployments.within(Provider::MACHINE_API_NAMESPACE) } else { deployments }).await?;
        self.list(Collection::new("autoscaling.openshift.io/v1beta1", "MachineAutoscaler", "machineautoscalers"))
            .await?;
        self.list(Collection::new("config.openshift.io/v1", "Scheduler", "schedulers")).await?;
        self.whereabouts(platform.or(resources).is_some(), overrides)
    }

    fn whereabouts(&self, is_openshift: bool, overrides: &[String]) -> Result<Settings> {
        let usual = (is_openshift && self.context().deployment_arguments.is_none())
            .then(|| format!("--namespace={}", Provider::MACHINE_API_NAMESPACE));
        let says_where =
            |flag: &String| flag.starts_with("--namespace=") || flag.starts_with("--status-config-map-name=");
        let (found, _) = self.context().invocation();
        let arguments =
            usual.into_iter().chain(found.arguments).chain(as_flags(overrides)?).filter(says_where).collect();
        Ok(Invocation { arguments, ..found }.settings()?)
    }

    /// For an autoscaler that has no Deployment, where the cluster's pods are not listed anyway.
    pub async fn find_pod(&mut self, overrides: &[String], found: Settings) -> Result<Settings> {
        for namespace in ["kube-system", &found.namespace] {
            if self.context().deployment_arguments.is_none() {
                self.list(Collection::new("v1", "Pod", "pods").within(namespace)).await?;
            }
        }
        if self.context().pod.is_some() { self.whereabouts(false, overrides) } else { Ok(found) }
    }

    async fn read_config_maps(&mut self, settings: &Settings) -> Result<()> {
        for name in [&settings.status_config_map, bellows_core::policy::CONFIG_MAP] {
            self.list(Collection::new("v1", "ConfigMap", "configmaps").within(&settings.namespace).named(name)).await?;
        }
        Ok(())
    }

    async fn read_manifests(&mut self) -> Result<()> {
        self.collector.extra = Extra::Manifests;
        for (api_version, kind, plural) in SIMULATED_TYPES {
            self.list(Collection::new(api_version, kind, plural)).await?;
        }
        Ok(())
    }

    pub async fn read_events(&mut self) -> Result<()> {
        self.collector.extra = Extra::Events;
        let fields = Some(format!("source={EVENT_SOURCE}"));
        self.list(Collection { fields, ..Collection::new("v1", "Event", "events") }).await.map(drop)
    }
}

/// Everything that an autoscaler with its state and Cluster API there might read.
pub fn scope(settings: &Settings) -> Scope {
    let mut scope = Scope::default();
    scope.decoder.capi_group.clone_from(&settings.cluster_api.group);
    scope.decoder.namespace = Some(settings.namespace.as_str().into());
    scope
}

pub fn name(connection: &Connection) -> String {
    connection.context.as_ref().map_or("the cluster".into(), |context| format!("the cluster {context}"))
}

pub(super) async fn read(
    connection: &Connection,
    overrides: &[String],
    extra: Extra,
    progress: &mut Progress,
) -> Result<(Dump, Source)> {
    let servers = Servers::one(connection.client().await?);
    let (api, mut reader) = (&servers.workload, Reader::new(servers.workload.clone()));
    let settings = reader.find_autoscaler(overrides).await?;
    reader.read_config_maps(&settings).await?;
    match extra {
        Extra::Nothing => {}
        Extra::Events => reader.read_events().await?,
        Extra::Manifests => reader.read_manifests().await?,
    }
    let mut objects = 0;
    let mut add = |Listed { api_version, kind, json }: Listed| {
        reader.collector.add(api_version, kind, json);
        objects += 1;
        progress.show(objects, kind);
    };
    let gaps = read_cluster(&servers, &scope(&settings), |_, object| add(object)).await?;
    for (kind, plural) in [("NodeMetrics", "nodes"), ("PodMetrics", "pods")] {
        // Usage is only informative, and the metrics API is often absent or down.
        let _ = api.each(&Collection::new("metrics.k8s.io/v1beta1", kind, plural), &mut add).await;
    }
    // It only tells drift and expiry of an upgrade, and few roles may read it.
    let _ = api.each(&Collection::new("config.openshift.io/v1", "ClusterVersion", "clusterversions"), &mut add).await;

    if reader.context().pod.is_some() {
        reader.read_config_maps(&reader.whereabouts(false, overrides)?).await?;
    }

    let Reader { mut collector, mut refusals, .. } = reader;
    let is_whole = |kind: &Kind| gaps.iter().all(|gap| gap.kind != *kind);
    ESSENTIAL.into_iter().chain(OTHERS).filter(is_whole).for_each(|kind| collector.listed(kind));
    collector.seen_at(Clock::system().now());
    let mut dump = collector.finish();
    let harmful = gaps.iter().filter(|gap| ESSENTIAL.contains(&gap.kind) || gap.error.code() != Some(403));
    let count = harmful.inspect(|gap| _ = dump.snapshot.set_synced(gap.kind, false)).count();
    // This is how a snapshot remembers that it is incomplete.
    dump.gaps.extend((count > 0).then_some(Gap::BrokenFiles { count }));
    gaps.iter().for_each(|gap| refusals.add(&gap.collection, &gap.error));
    Ok((dump, Source { name: name(connection), live: true, refused: refusals.lines() }))
}
