//! Large clusters, which the benchmark times and the tests judge.

use bellows_core::Snapshot;
use bellows_core::model::*;

use crate::model::*;

/// 10,000 pending pods, of which 50 fill a node.
pub fn burst() -> Snapshot {
    let mut cluster = Snapshot::default();
    add_full(&mut cluster, group("g", 0, 1000), 1);
    (0..10_000).for_each(|index| cluster.add_pod(pod(&format!("web-{index}"), 80)));
    cluster
}

/// 400 nodes at 40%, whose 16,000 pods fit on 160.
pub fn slack() -> Snapshot {
    let mut cluster = Snapshot::default();
    cluster.add_running(group("g", 0, 1000), 400);
    (0..16_000).for_each(|index| cluster.add_pod(pod(&format!("web-{index}"), 40).on(&format!("g-{}", index % 400))));
    cluster
}

/// Adds a group whose nodes are each filled by one pod.
pub fn add_full(cluster: &mut Snapshot, group: Group, replicas: u32) {
    let name = group.id.key.name.clone();
    cluster.add_running(group, replicas);
    (0..replicas)
        .for_each(|index| cluster.add_pod(pod(&format!("full-{name}x{index}"), 4000).on(&format!("{name}-{index}"))));
}

/// 30 full nodes, and 8,000 pending pods of 20 apps.
pub fn flood() -> Snapshot {
    let mut cluster = Snapshot::default();
    add_full(&mut cluster, group("g", 30, 300), 30);
    (0..8000).for_each(|index| cluster.add_pod(pod(&format!("app{}-{index}", index % 20), 100)));
    cluster
}

/// A cluster of mixed pools, sizes and apps, in which a tenth of the nodes are under the threshold.
#[derive(Clone, Copy)]
pub struct LargeCluster {
    /// Each has 25 nodes. Five pending apps of 20 pods come with every two.
    pub groups: usize,
    pub pods_per_node: usize,
    pub pending: bool,
    /// Whether a third of the apps use anti-affinity or spread.
    pub topology: bool,
}

impl LargeCluster {
    pub const FULL: LargeCluster = LargeCluster { groups: 200, pods_per_node: 30, pending: true, topology: false };
    const GROUP_SIZE: usize = 25;
    const APP_SIZE: usize = 50;

    fn cores(group: usize) -> i64 {
        [8, 16, 16, 32][group % 4]
    }

    /// Ten groups make a pool.
    fn pool(group: usize) -> String {
        format!("pool{}", group / 10)
    }

    /// Half of the apps keep to one pool.
    fn constrain(&self, pod: Pod, app: &str, number: usize, group: usize) -> Pod {
        let pod = if number.is_multiple_of(2) { pod.selecting("pool", &Self::pool(group)) } else { pod };
        match number % 9 {
            0 if self.topology => pod.avoiding(app, keys::HOSTNAME),
            1 if self.topology => pod.spreading(app, ZONE),
            2 if self.topology => pod.spreading(app, keys::HOSTNAME),
            _ => pod,
        }
    }

    pub fn build(&self) -> Snapshot {
        let mut cluster = Snapshot::default();
        for index in 0..self.groups {
            let (mut group, cores) = (group(&format!("g{index}"), 1, 100), Self::cores(index));
            group.declared.zone = Some(["a", "b", "c"][index % 3].into());
            group.declared.labels.set("pool", Self::pool(index));
            group.declared.nominal = Resources::new(cores * 1000, cores * 4 * GIB, 0, 250);
            cluster.add_running(group, Self::GROUP_SIZE as u32);
        }
        let nodes = self.groups * Self::GROUP_SIZE;
        for index in 0..nodes * self.pods_per_node {
            // An app's pods are on every fifth node of a pool, so that the idle nodes have apps of their own.
            let (number, replica) = (index / Self::APP_SIZE, index % Self::APP_SIZE);
            let node = number % (nodes / 250) * 250 + replica * 5 + number / (nodes / 250) % 5;
            let (app, group) = (format!("app{number}"), node / Self::GROUP_SIZE);
            let percent = if node.is_multiple_of(10) { 35 } else { 85 };
            let milli_cpu = Self::cores(group) * 10 * percent / self.pods_per_node as i64;
            let pod = pod(&format!("{app}-{replica}"), milli_cpu)
                .shaped(|shape| shape.requests.memory += number as i64 % 64 * MIB);
            let pod = self.constrain(pod, &app, number + number / (nodes / 250), group);
            cluster.add_pod(pod.on(&format!("g{group}-{}", node % Self::GROUP_SIZE)));
        }
        for number in 0..if self.pending { self.groups * 5 / 2 } else { 0 } {
            let (app, size) = (format!("new{number}"), number as i64 * 37 % 50);
            for replica in 0..20 {
                let pod = pod(&format!("{app}-{replica}"), 100 + size * 100);
                let pod = pod.shaped(|shape| shape.requests.memory = (256 + size * 7 % 50 * 128 + number as i64) * MIB);
                cluster.add_pod(self.constrain(pod, &app, number, number * 7 % self.groups));
            }
        }
        cluster
    }
}
