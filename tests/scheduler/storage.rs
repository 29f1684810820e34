//! Random volumes and devices, and the claims on them.

use bellows_testkit::Rng;
use serde_json::{Value, json};

use crate::devices;
use crate::world::{HOSTNAME, NAMESPACES, ZONE, ZONES};

const CSI_DRIVERS: [&str; 2] = ["disk.example.com", "file.example.com"];
const LOCAL_DRIVER: &str = "lvm.example.com";

pub struct Storage {
    prefix: String,
    nodes: Vec<String>,
    /// Classes, volumes, attach limits and device slices.
    pub supply: Vec<Value>,
    pub claims: Vec<Value>,
}

/// Only the last reports its capacity.
pub fn csi_drivers() -> [Value; 2] {
    [(CSI_DRIVERS[1], false), (LOCAL_DRIVER, true)]
        .map(|(name, reports)| object("storage.k8s.io/v1", "CSIDriver", name, json!({ "storageCapacity": reports })))
}

pub fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({ "apiVersion": api_version, "kind": kind, "metadata": { "name": name }, "spec": spec })
}

fn affinity(key: &str, values: &[&str]) -> Value {
    json!({ "required": { "nodeSelectorTerms": [{ "matchExpressions": [{ "key": key, "operator": "In", "values": values }] }] } })
}

fn zones(rng: &mut Rng) -> &'static [&'static str] {
    rng.pick(&[&ZONES[..1], &ZONES[..2], &ZONES[1..]])
}

impl Storage {
    pub fn generate(rng: &mut Rng, prefix: &str, nodes: &[String]) -> Storage {
        let mut storage =
            Storage { prefix: prefix.into(), nodes: nodes.into(), supply: Vec::new(), claims: Vec::new() };
        storage.add_class("anywhere", CSI_DRIVERS[0], "WaitForFirstConsumer");
        storage.add_class("local", "kubernetes.io/no-provisioner", "WaitForFirstConsumer");
        storage.add_class("immediate", CSI_DRIVERS[0], "Immediate");
        storage.add_class("zonal", CSI_DRIVERS[1], "WaitForFirstConsumer")["allowedTopologies"] =
            json!([{ "matchLabelExpressions": [{ "key": ZONE, "values": zones(rng) }] }]);
        storage.add_class("lvm", LOCAL_DRIVER, "WaitForFirstConsumer");
        storage.add_class("zonal-lvm", LOCAL_DRIVER, "WaitForFirstConsumer")["allowedTopologies"] =
            json!([{ "matchLabelExpressions": [{ "key": ZONE, "values": zones(rng) }] }]);
        (0..rng.roll(0, 8)).for_each(|_| storage.add_capacity(rng));
        storage.supply.extend(devices::networked_slice(rng, prefix));
        for node in nodes {
            let limit = |name| json!({ "name": name, "nodeID": node, "allocatable": { "count": rng.roll(1, 3) } });
            let drivers = CSI_DRIVERS.map(limit);
            storage.supply.push(object(
                "storage.k8s.io/v1",
                "CSINode",
                node,
                json!({ "drivers": drivers[..rng.roll(0, 2) as usize] }),
            ));
            storage.supply.extend(devices::slices(rng, node));
        }
        storage
    }

    fn add_class(&mut self, name: &str, provisioner: &str, mode: &str) -> &mut Value {
        self.supply.push(json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": { "name": format!("{}-{name}", self.prefix) },
            "provisioner": provisioner, "volumeBindingMode": mode,
        }));
        self.supply.last_mut().unwrap()
    }

    /// Capacity on one node, in a zone, everywhere or nowhere. Some is of a class whose driver does not report any.
    fn add_capacity(&mut self, rng: &mut Rng) {
        let mut capacity = json!({
            "apiVersion": "storage.k8s.io/v1", "kind": "CSIStorageCapacity",
            "metadata": { "name": self.next_name(), "namespace": rng.pick(&NAMESPACES) },
            "storageClassName": format!("{}-{}", self.prefix, rng.pick(&["lvm", "lvm", "lvm", "zonal-lvm", "zonal"])),
            "capacity": rng.pick(&[None, Some("0"), Some("1Gi"), Some("4Gi"), Some("5Gi"), Some("1Ti")]),
            "maximumVolumeSize": rng.pick(&[None, None, None, Some("0"), Some("2Gi"), Some("6G")]),
        });
        capacity["nodeTopology"] = match rng.roll(1, 12) {
            1 => Value::Null,
            2 => json!({}),
            3..=5 => json!({ "matchExpressions": [{ "key": ZONE, "operator": "In", "values": zones(rng) }] }),
            _ => json!({ "matchLabels": { HOSTNAME: rng.pick(&self.nodes) } }),
        };
        self.supply.push(capacity);
    }

    fn next_name(&self) -> String {
        format!("{}-{}", self.prefix, self.supply.len() + self.claims.len())
    }

    fn add_claim(&mut self, pod: &Value, api_version: &str, kind: &str, spec: Value) -> String {
        let name = self.next_name();
        let mut claim = object(api_version, kind, &name, spec);
        claim["metadata"]["namespace"] = pod["metadata"]["namespace"].clone();
        self.claims.push(claim);
        name
    }

    /// At times, an earlier claim that has the field, for the pod to share.
    fn shared_claim(&self, rng: &mut Rng, pod: &Value, field: &str) -> Option<String> {
        let usable = |claim: &&Value| {
            claim["metadata"]["namespace"] == pod["metadata"]["namespace"] && !claim["spec"][field].is_null()
        };
        let earlier: Vec<_> = self.claims.iter().filter(usable).collect();
        (!earlier.is_empty() && rng.chance(40)).then(|| rng.pick(&earlier)["metadata"]["name"].as_str().unwrap().into())
    }

    pub fn add_claims(&mut self, rng: &mut Rng, pod: &mut Value) {
        let mut volumes = Vec::new();
        match rng.roll(1, 15) {
            1..=4 => volumes = rng.several(1, 2, |rng| self.bound_claim(rng, pod)),
            5 | 6 => {
                let class = rng.pick(&["anywhere", "anywhere", "zonal", "zonal", "zonal", "immediate", "missing"]);
                volumes.push(self.unbound_claim(rng, pod, class));
            }
            8 | 9 => {
                let class = rng.pick(&["lvm", "lvm", "zonal-lvm"]);
                volumes = rng.several(1, 2, |rng| self.unbound_claim(rng, pod, class));
            }
            7 => volumes = rng.several(1, 2, |rng| self.local_claim(rng, pod)),
            _ => {
                let claims = rng.several(1, 2, |rng| self.device_claim(rng, pod));
                let entry = |(index, claim)| json!({ "name": format!("d{index}"), "resourceClaimName": claim });
                let distinct = std::collections::BTreeSet::from_iter(claims);
                pod["spec"]["resourceClaims"] = distinct.into_iter().enumerate().map(entry).collect();
            }
        }
        if rng.chance(3) {
            volumes.push("missing".into());
        }
        let entry =
            |(index, claim)| json!({ "name": format!("v{index}"), "persistentVolumeClaim": { "claimName": claim } });
        pod["spec"]["volumes"] = volumes.into_iter().enumerate().map(entry).collect();
    }

    fn bound_claim(&mut self, rng: &mut Rng, pod: &Value) -> String {
        if let Some(name) = self.shared_claim(rng, pod, "volumeName") {
            return name;
        }
        let (name, modes) = (self.next_name(), [rng.pick(&["ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"])]);
        let source = json!({ "driver": rng.pick(&CSI_DRIVERS), "volumeHandle": name });
        let spec = json!({ "capacity": { "storage": "1Gi" }, "accessModes": modes, "csi": source });
        let mut volume = object("v1", "PersistentVolume", &name, spec);
        match rng.roll(1, 4) {
            1 => volume["spec"]["nodeAffinity"] = affinity(ZONE, zones(rng)),
            2 => volume["metadata"]["labels"] = json!({ ZONE: zones(rng).join("__") }),
            _ => {}
        }
        self.supply.push(volume);
        let spec =
            json!({ "volumeName": name, "accessModes": modes, "resources": { "requests": { "storage": "1Gi" } } });
        let name = self.add_claim(pod, "v1", "PersistentVolumeClaim", spec);
        self.claims.last_mut().unwrap()["metadata"]["annotations"] =
            json!({ "pv.kubernetes.io/bind-completed": "yes" });
        name
    }

    fn unbound_claim(&mut self, rng: &mut Rng, pod: &Value, class: &str) -> String {
        let spec = json!({
            "storageClassName": format!("{}-{class}", self.prefix), "accessModes": ["ReadWriteOnce"],
            "resources": { "requests": { "storage": rng.pick(&["1Gi", "1Gi", "5Gi"]) } },
        });
        self.add_claim(pod, "v1", "PersistentVolumeClaim", spec)
    }

    /// A claim that only an existing volume can serve, and one more such volume on some node.
    fn local_claim(&mut self, rng: &mut Rng, pod: &Value) -> String {
        let spec = json!({
            "storageClassName": format!("{}-local", self.prefix), "accessModes": ["ReadWriteOnce"],
            "capacity": { "storage": rng.pick(&["2Gi", "5Gi"]) }, "local": { "path": "/data" },
            "nodeAffinity": affinity(HOSTNAME, &[&rng.pick(&self.nodes)]),
        });
        self.supply.push(object("v1", "PersistentVolume", &self.next_name(), spec));
        self.unbound_claim(rng, pod, "local")
    }

    fn device_claim(&mut self, rng: &mut Rng, pod: &Value) -> String {
        self.shared_claim(rng, pod, "devices").unwrap_or_else(|| {
            let spec = devices::claim(rng);
            self.add_claim(pod, "resource.k8s.io/v1", "ResourceClaim", spec)
        })
    }
}
