//! What a seed decides before the run: the cluster, the flags, and which faults will come.

use bellows_testkit::Rng;
use bellows_testkit::manifests::{config_map, policy};
use serde_json::{Value, json};

use crate::api::Api;
use crate::rotation::EXPIRY;
use crate::sabotage::Sabotage;
use crate::start_first::{HASH, SERVICE};
use crate::store::{MINUTE, SECOND};

const NAMESPACE: &str = "openshift-machine-api";
pub const PROVISION_TIME: i64 = 3 * MINUTE;
/// The seeds from this one on play rushes.
pub const FIRST_RUSH_SEED: u64 = 1_000_000_000;
/// The one group that may have a fault.
pub const FAULTY_GROUP: &str = "b";
/// The one group from which another may be derived.
pub const SOURCE: &str = "a";

/// Under a disruption budget.
pub const WEB: &str = "web";
pub const BATCH: &str = "batch";
/// The scheduler binds these pods nowhere, for no reason that shows.
pub const REFUSED: &str = "refused";
/// These name another scheduler.
pub const OTHER_SCHEDULER: &str = "other-scheduler";
/// These cannot be decoded.
pub const UNREADABLE: &str = "unreadable";
pub const APPS: [&str; 5] = [WEB, BATCH, REFUSED, OTHER_SCHEDULER, UNREADABLE];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupFault {
    /// New machines suffer this fault of the platform's.
    Machines(&'static str),
    /// Each write to the group gets this status.
    Writes(u16),
    NoController,
    /// Its machines never finish being deleted.
    NeverLeaves,
    Unreadable,
}

/// What is wrong with the cheap group, which keeps consolidation from moving pods there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drawback {
    Spot,
    Arm,
    LowPriority,
}

/// The policy turns consolidation on, and prices one group at half of the others.
#[derive(Clone, Copy, Debug)]
pub struct Consolidation {
    pub cheap_group: &'static str,
    pub drawback: Option<Drawback>,
    pub has_one_zone: bool,
}

impl Consolidation {
    /// The label that tells the cheap group's nodes apart.
    pub fn label_of(self, group: &str) -> Option<(&'static str, &'static str)> {
        match self.drawback.filter(|_| group == self.cheap_group)? {
            Drawback::Spot => Some(("machine.openshift.io/interruptible-instance", "")),
            Drawback::Arm => Some(("kubernetes.io/arch", "arm64")),
            Drawback::LowPriority => None,
        }
    }
}

/// The policy allows a cheaper type of the source's size.
#[derive(Clone, Copy, Debug)]
pub struct Derived {
    pub instance_type: &'static str,
    pub name: &'static str,
    pub may_create: bool,
    /// It has the faulty group's fault too.
    pub is_faulty: bool,
}

impl Derived {
    fn of(seed: u64, setup: &Setup) -> Option<Derived> {
        let rng = &mut Rng::new(seed.rotate_left(32) ^ 0xd);
        let (instance_type, name) = match setup.cloud {
            "AWS" => ("m6a.xlarge", "a-m6a-xlarge"),
            "Azure" => ("Standard_D4as_v5", "a-d4as-v5"),
            "GCP" => ("n2d-standard-4", "a-n2d-standard-4"),
            _ => return None,
        };
        let suits = setup.api == Api::Machine && setup.consolidation.is_none_or(|rules| rules.drawback.is_none());
        let is_faulty = rng.chance(40) && setup.group_fault != Some(GroupFault::Unreadable);
        (suits && rng.chance(70)).then(|| Derived { instance_type, name, may_create: rng.chance(90), is_faulty })
    }
}

/// Which of drift, expiry and start before evicting the policy turns on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rotation {
    pub drift: bool,
    pub expiry: bool,
    pub starts_first: bool,
}

impl Rotation {
    fn of(seed: u64) -> Rotation {
        let rng = &mut Rng::new(seed.rotate_left(16) ^ 0xe);
        let is_any = rng.chance(45);
        let [drift, expiry, starts_first] = [70, 40, 70].map(|share| is_any && rng.chance(share));
        Rotation { drift, expiry, starts_first }
    }
}

#[derive(Clone, Debug)]
pub struct Setup {
    pub api: Api,
    pub cloud: &'static str,
    /// The minimum, the maximum and the replicas of the groups `a`, `b` and so on.
    pub groups: Vec<[u32; 3]>,
    /// The pods that fit on a node. All pods are of one size and so are all nodes, so room is a matter of counting.
    pub pods_per_node: usize,
    /// How long a pod with a node takes to become Ready.
    pub pod_start_time: i64,
    pub consolidation: Option<Consolidation>,
    pub derived: Option<Derived>,
    pub rotation: Rotation,
    /// Consolidation turns steering on, which sets deletion costs if it may.
    pub may_patch_pods: bool,
    pub most_nodes: usize,
    pub flags: String,
    pub replicas: usize,
    pub group_fault: Option<GroupFault>,
    /// Disruption budgets cannot be listed during the faulty period.
    pub budgets_unlistable: bool,
    /// Of a hundred requests, how many go wrong during the faulty period.
    pub request_faults: u32,
    /// Of a hundred watches.
    pub bad_watches: u32,
    /// Whether there are other writers, failing machines, jumping clocks and partitions. The load changes either way.
    pub outside_events: bool,
    /// Batch pods come in rushes and finish by themselves, the groups are larger, and machines take longer to boot.
    pub has_rushes: bool,
    /// A crash at the write with this number, and whether the write is made first.
    pub crash: Option<(usize, bool)>,
    /// SIGTERM follows the first pod that is detached.
    pub stops_on_detach: bool,
    pub sabotage: Option<Sabotage>,
}

impl Setup {
    pub fn of(seed: u64) -> Self {
        let (rng, has_rushes) = (&mut Rng::new(!seed), seed >= FIRST_RUSH_SEED);
        let scale = if has_rushes { 3 } else { 1 };
        let groups = rng.several(2, 3, |rng| {
            let min = rng.roll(0, 1);
            [min, scale * rng.roll(3, 5), rng.roll(min, 2)]
        });
        let api = rng.pick(&[Api::Machine, Api::Machine, Api::ClusterSets, Api::ClusterDeployments]);
        let most_nodes = scale as usize * rng.pick(&[6, 7, 8, 99]);
        let limit = rng.pick(&[
            format!("--max-nodes-total={most_nodes}"),
            format!("--cores-total=0:{}", most_nodes * 4 + 3),
            format!("--memory-total=0:{}", most_nodes * 16),
        ]);
        let [lease, deadline, retry] = rng.pick(&[[137, 107, 26], [60, 55, 20], [60, 55, 20], [15, 10, 4]]);
        let drawbacks = [None, None, None, Some(Drawback::Spot), Some(Drawback::Arm), Some(Drawback::LowPriority)];
        let consolidation = rng.chance(50).then(|| Consolidation {
            cheap_group: rng.pick(&["a", FAULTY_GROUP]),
            drawback: rng.pick(&drawbacks),
            has_one_zone: rng.chance(80),
        });
        // The default expander would leave few costly nodes to replace.
        let expander = match consolidation {
            Some(Consolidation { drawback: Some(Drawback::LowPriority), .. }) => "--expander=priority,random",
            Some(_) => "--expander=random",
            None => "",
        };
        let flags = format!(
            "{} {expander} --namespace={NAMESPACE} {limit} --scan-interval=1m --ok-total-unready-count=99 \
             --max-node-provision-time={PROVISION_TIME}ms --max-node-startup-time={PROVISION_TIME}ms \
             --initial-node-group-backoff-duration=2m --max-node-group-backoff-duration=4m \
             --scale-down-unneeded-time=15s --scale-down-unready-time=40s --scale-down-utilization-threshold=0.7 \
             --scale-down-delay-after-add=10s --scale-down-delay-after-failure=10s \
             --unremovable-node-recheck-timeout=20s --max-drain-parallelism={} --cordon-node-before-terminating={} \
             --balance-similar-node-groups={} --write-status-configmap={} --leader-elect-lease-duration={lease}s \
             --leader-elect-renew-deadline={deadline}s --leader-elect-retry-period={retry}s",
            api.flags(),
            rng.roll(1, 3),
            rng.chance(70),
            rng.chance(50),
            rng.chance(30),
        );
        let group_fault = rng.pick(&[
            GroupFault::Machines("out-of-stock"),
            GroupFault::Machines("quota"),
            GroupFault::Machines("throttled"),
            GroupFault::Machines("never-joins"),
            GroupFault::Machines("never-ready"),
            GroupFault::Writes(403),
            GroupFault::Writes(500),
            GroupFault::NoController,
            GroupFault::NeverLeaves,
            GroupFault::Unreadable,
        ]);
        let setup = Setup {
            api,
            groups,
            pods_per_node: rng.roll(2, 3) as usize,
            pod_start_time: rng.pick(&[0, 3, 20]) * SECOND,
            consolidation,
            derived: None,
            rotation: Rotation::of(seed),
            most_nodes,
            flags,
            replicas: rng.pick(&[1, 1, 2]),
            group_fault: rng.chance(40).then_some(group_fault),
            budgets_unlistable: rng.chance(5),
            request_faults: rng.pick(&[0, 3, 10, 20]),
            bad_watches: rng.pick(&[0, 30, 70]),
            cloud: rng.pick(&bellows_platform::cloud::PLATFORMS).name(),
            may_patch_pods: rng.chance(80),
            outside_events: true,
            has_rushes,
            crash: None,
            stops_on_detach: false,
            sabotage: None,
        };
        Setup { derived: Derived::of(seed, &setup), ..setup }
    }

    pub fn config_maps(&self) -> Vec<Value> {
        let mut text = String::new();
        let mut maps = Vec::new();
        if let Some(Consolidation { cheap_group, .. }) = self.consolidation {
            let price = |group| if group == cheap_group { 0.1 } else { 0.2 };
            let derived = self.derived.map(|derived| format!("{}: {}", derived.name, price(SOURCE)));
            let prices = ["a", "b", "c"].map(|group| format!("{group}: {}", price(group)));
            let prices = Vec::from_iter(prices.into_iter().chain(derived)).join(", ");
            text = format!("consolidation: {{enabled: true}}\nprices: {{groups: {{{prices}}}}}\n");
            let priorities = format!("10: ['.*']\n20: ['/[^{cheap_group}]$']");
            maps.push(config_map("cluster-autoscaler-priority-expander", "priorities", &priorities));
        }
        if let Some(Derived { instance_type, .. }) = self.derived {
            text = format!(
                "{text}derivedGroups: [{{like: {SOURCE}, instanceTypes: [{instance_type}], deleteAfter: 30s}}]"
            );
        }
        let Rotation { drift, expiry, starts_first } = self.rotation;
        let lines = [
            (drift, "drift: {enabled: true}"),
            (expiry, EXPIRY),
            (starts_first, "disruption: {startBeforeEvicting: true}"),
        ];
        lines.into_iter().filter(|(is_on, _)| *is_on).for_each(|(_, line)| text = format!("{text}\n{line}"));
        maps.extend((!text.is_empty()).then(|| policy(&text)));
        maps
    }

    /// The seed's cluster and load, with nothing going wrong.
    pub fn fair(seed: u64) -> Self {
        Setup {
            group_fault: None,
            budgets_unlistable: false,
            request_faults: 0,
            bad_watches: 0,
            outside_events: false,
            ..Setup::of(seed)
        }
    }

    pub fn pod(&self, app: &str, serial: u64) -> Value {
        let cpu = if self.pods_per_node == 2 { "1500m" } else { "1000m" };
        let owner = json!({ "kind": "ReplicaSet", "name": app, "controller": true });
        let mut metadata = in_default(&format!("{app}-{serial}"));
        (metadata["labels"], metadata["ownerReferences"]) = (json!({ "app": app }), json!([owner]));
        let mut spec = json!({ "containers": [{ "resources": { "requests": { "cpu": cpu } } }] });
        match app {
            OTHER_SCHEDULER => spec["schedulerName"] = json!("another"),
            UNREADABLE => spec["tolerations"] = json!("none"),
            SERVICE => metadata["labels"][HASH.0] = json!(HASH.1),
            _ => {}
        }
        json!({ "metadata": metadata, "spec": spec, "status": { "phase": "Pending" } })
    }
}

pub fn replica_set(app: &str, replicas: u32) -> Value {
    json!({ "metadata": in_default(app), "spec": { "replicas": replicas } })
}

pub fn budget() -> Value {
    json!({ "metadata": in_default(WEB), "spec": { "maxUnavailable": 1, "selector": { "matchLabels": { "app": WEB } } } })
}

fn in_default(name: &str) -> Value {
    json!({ "name": name, "namespace": "default" })
}
