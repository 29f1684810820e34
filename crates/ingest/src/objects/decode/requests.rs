//! What a pod asks of its node, summed as the scheduler does it.

use bellows_core::model::{CPU, HostPort, MEMORY, Resources, Str};
use serde::Deserialize;

use super::pod::{Spec, Status};
use super::wire::{Amounts, Condition, present};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    name: Str,
    resources: Requirements,
    ports: Vec<Port>,
    restart_policy: Str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Requirements {
    pub requests: Amounts,
    limits: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    container_port: u16,
    host_port: u16,
    #[serde(rename = "hostIP")]
    host_ip: Str,
    protocol: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ContainerStatus {
    name: Str,
    resources: Option<Requirements>,
    allocated_resources: Amounts,
}

impl Container {
    fn is_sidecar(&self) -> bool {
        &*self.restart_policy == "Always"
    }

    /// A limit stands in for a missing request. The API server does this for pods, but not for templates.
    fn asked(&self) -> Resources {
        let mut asked = self.resources.limits.resources();
        self.resources.requests.apply_to(&mut asked);
        asked
    }

    /// During an in-place resize a container holds the larger of its old and new size, unless the new one is refused.
    fn held(&self, statuses: &[ContainerStatus], at: usize, refused: bool) -> Resources {
        let is_mine = |status: &&ContainerStatus| status.name == self.name;
        let status = statuses.get(at).filter(is_mine).or_else(|| statuses.iter().find(is_mine));
        let Some(ContainerStatus { resources: Some(actual), allocated_resources, .. }) = status else {
            return self.asked();
        };
        let mut held = if refused { Resources::default() } else { self.asked() };
        for (name, amount) in actual.requests.0.iter().chain(&allocated_resources.0) {
            held.set(name, held.get(name).max(*amount));
        }
        held
    }
}

pub fn requests(spec: &Spec, status: &Status) -> Resources {
    let refused = Condition::find(&status.conditions, "PodResizePending").is_some_and(|c| &*c.reason == "Infeasible");
    let (mut total, mut peak) = (Resources::default(), Resources::default());
    for (at, container) in spec.init_containers.iter().enumerate() {
        if container.is_sidecar() {
            total.add(&container.held(&status.init_container_statuses, at, refused), 1);
        } else {
            let mut beside_sidecars = container.asked();
            beside_sidecars.add(&total, 1);
            peak.raise_to(&beside_sidecars);
        }
    }
    for (at, container) in spec.containers.iter().enumerate() {
        total.add(&container.held(&status.container_statuses, at, refused), 1);
    }
    total.raise_to(&peak);

    let pod_level = |(name, _): &&(Str, i64)| [CPU, MEMORY].contains(&&**name) || name.starts_with("hugepages-");
    for (name, limit) in spec.resources.limits.0.iter().filter(pod_level) {
        if total.get(name) == 0 {
            total.set(name, *limit);
        }
    }
    spec.resources.requests.0.iter().filter(pod_level).for_each(|(name, amount)| total.set(name, *amount));
    total.add(&spec.overhead.resources(), 1);
    total.pods = 1;
    total
}

pub fn host_ports(spec: &Spec) -> Vec<HostPort> {
    let lasting = spec.init_containers.iter().filter(|container| container.is_sidecar()).chain(&spec.containers);
    let bind = |port: &Port| HostPort {
        port: if port.host_port == 0 && spec.host_network { port.container_port } else { port.host_port },
        protocol: present(&port.protocol).unwrap_or_else(|| "TCP".into()),
        address: present(&port.host_ip).filter(|address| &**address != "0.0.0.0"),
    };
    lasting.flat_map(|container| &container.ports).map(bind).filter(|bound| bound.port > 0).collect()
}
