//! Names the kinds that are not played, and the fields that the API server would drop or refuse.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use bellows_ingest::manifests::Manifest;
use bellows_platform::manifest::{entries, items, text};
use serde_json::Value;

use super::World;
use crate::scenario::{Name, closest};

const PLAYED_KINDS: &str = "CSIDriver CSINode CSIStorageCapacity ClusterAutoscaler ClusterVersion ConfigMap CronJob \
    DaemonSet Deployment DeviceClass HorizontalPodAutoscaler Job LimitRange Machine MachineAutoscaler MachineDeployment \
    MachinePool MachineSet Namespace Node PersistentVolume PersistentVolumeClaim Pod PodDisruptionBudget PriorityClass \
    ReplicaSet ReplicationController ResourceClaim ResourceSlice Scheduler StatefulSet StorageClass";
/// These neither make, size nor place pods or nodes.
const IRRELEVANT_KINDS: &str = "Certificate Cluster ClusterIssuer ClusterRole ClusterRoleBinding CustomResourceDefinition \
    EndpointSlice Endpoints ExternalSecret Gateway HTTPRoute ImageStream Ingress IngressClass Issuer NetworkPolicy \
    PodMonitor PrometheusRule Role RoleBinding Route SealedSecret Secret SecurityContextConstraints Service \
    ServiceAccount ServiceMonitor";

const OBJECT: &str = "apiVersion kind metadata spec status";
const METADATA: &str = "annotations creationTimestamp deletionGracePeriodSeconds deletionTimestamp finalizers generateName \
    generation labels managedFields name namespace ownerReferences resourceVersion selfLink uid";
const REPLICAS: &str = "minReadySeconds replicas selector template";
const DEPLOYMENT: &str =
    "minReadySeconds paused progressDeadlineSeconds replicas revisionHistoryLimit selector strategy template";
const STATEFUL_SET: &str = "minReadySeconds ordinals persistentVolumeClaimRetentionPolicy podManagementPolicy replicas \
    revisionHistoryLimit selector serviceName template updateStrategy volumeClaimTemplates";
const DAEMON_SET: &str = "minReadySeconds revisionHistoryLimit selector template updateStrategy";
const JOB: &str = "activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode completions managedBy \
    manualSelector maxFailedIndexes parallelism podFailurePolicy podReplacementPolicy selector successPolicy suspend \
    template ttlSecondsAfterFinished";
const CRON_JOB: &str = "concurrencyPolicy failedJobsHistoryLimit jobTemplate schedule startingDeadlineSeconds \
    successfulJobsHistoryLimit suspend timeZone";
const HPA: &str = "behavior maxReplicas metrics minReplicas scaleTargetRef targetCPUUtilizationPercentage";
const BUDGET: &str = "maxUnavailable minAvailable selector unhealthyPodEvictionPolicy";
const MACHINE_SET: &str = "authoritativeAPI deletePolicy minReadySeconds replicas selector template";
const MACHINE: &str = "authoritativeAPI lifecycleHooks metadata providerID providerSpec taints";
const POD: &str = "activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig dnsPolicy \
    enableServiceLinks ephemeralContainers hostAliases hostIPC hostNetwork hostPID hostUsers hostname hostnameOverride \
    imagePullSecrets initContainers nodeName nodeSelector os overhead preemptionPolicy priority priorityClassName \
    readinessGates resourceClaims resources restartPolicy runtimeClassName schedulerName schedulingGates \
    securityContext serviceAccount serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain \
    terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes";
const CONTAINER: &str = "args command env envFrom image imagePullPolicy lifecycle livenessProbe name ports readinessProbe \
    resizePolicy resources restartPolicy restartPolicyRules securityContext startupProbe stdin stdinOnce \
    terminationMessagePath terminationMessagePolicy tty volumeDevices volumeMounts workingDir";
const AFFINITY: &str = "preferredDuringSchedulingIgnoredDuringExecution requiredDuringSchedulingIgnoredDuringExecution";
const SPREAD: &str = "labelSelector matchLabelKeys maxSkew minDomains nodeAffinityPolicy nodeTaintsPolicy topologyKey \
    whenUnsatisfiable";
const SCALING_RULES: &str = "policies selectPolicy stabilizationWindowSeconds tolerance";
/// Any other has a domain or is of huge pages.
const RESOURCES: &str = "cpu ephemeral-storage memory";

fn has(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

/// The fields of one object that are unknown, each with what may be meant.
#[derive(Default)]
struct Unknown(Vec<String>);

impl Unknown {
    /// Checks the map at `field` of `parent`, or each map of the list there, and then what `within` checks in it.
    fn at(&mut self, parent: &Value, path: &str, field: &str, known: &str, within: impl Fn(&mut Self, &Value, &str)) {
        let listed = items(&parent[field]).iter().enumerate().map(|(at, item)| (format!("{path}{field}[{at}]."), item));
        let single = parent[field].is_object().then(|| (format!("{path}{field}."), &parent[field]));
        for (path, map) in listed.chain(single) {
            self.keys(map, &path, known);
            within(self, map, &path);
        }
    }

    fn leaf(&mut self, parent: &Value, path: &str, field: &str, known: &str) {
        self.at(parent, path, field, known, |_, _, _| {});
    }

    fn keys(&mut self, map: &Value, path: &str, known: &str) {
        let is_extended = |key: &str| known == RESOURCES && (key.contains('/') || key.starts_with("hugepages-"));
        for (key, _) in entries(map).filter(|(key, value)| !value.is_null() && !has(known, key) && !is_extended(key)) {
            self.0.push(format!("{path}{key} is unknown, and is ignored{}", closest(key, known.split_whitespace())));
        }
    }

    fn template(&mut self, spec: &Value, path: &str) {
        self.at(spec, path, "strategy", "rollingUpdate type", |found, strategy, path| {
            found.leaf(strategy, path, "rollingUpdate", "maxSurge maxUnavailable");
        });
        self.at(spec, path, "template", "metadata spec", |found, template, path| {
            found.leaf(template, path, "metadata", METADATA);
            found.at(template, path, "spec", POD, Unknown::pod);
        });
    }

    fn pod(&mut self, spec: &Value, path: &str) {
        for list in ["containers", "initContainers"] {
            self.at(spec, path, list, CONTAINER, |found, container, path| {
                found.at(container, path, "resources", "claims limits requests", |found, resources, path| {
                    ["limits", "requests"].into_iter().for_each(|list| found.leaf(resources, path, list, RESOURCES));
                });
            });
        }
        self.leaf(spec, path, "tolerations", "effect key operator tolerationSeconds value");
        self.leaf(spec, path, "topologySpreadConstraints", SPREAD);
        let kinds = "nodeAffinity podAffinity podAntiAffinity";
        self.at(spec, path, "affinity", kinds, |found, affinity, path| {
            kinds.split_whitespace().for_each(|kind| found.leaf(affinity, path, kind, AFFINITY));
        });
    }

    fn of(object: &Value) -> Vec<String> {
        let (known, within): (_, fn(&mut Self, &Value, &str)) = match text(&object["kind"]) {
            "Pod" => (POD, Unknown::pod),
            "Deployment" => (DEPLOYMENT, Unknown::template),
            "ReplicaSet" | "ReplicationController" => (REPLICAS, Unknown::template),
            "StatefulSet" => (STATEFUL_SET, Unknown::template),
            "DaemonSet" => (DAEMON_SET, Unknown::template),
            "Job" => (JOB, Unknown::template),
            "CronJob" => (CRON_JOB, |found, spec, path| {
                found.at(spec, path, "jobTemplate", "metadata spec", |found, template, path| {
                    found.at(template, path, "spec", JOB, Unknown::template);
                });
            }),
            "HorizontalPodAutoscaler" => (HPA, |found, spec, path| {
                found.at(spec, path, "behavior", "scaleDown scaleUp", |found, behavior, path| {
                    ["scaleDown", "scaleUp"].into_iter().for_each(|way| found.leaf(behavior, path, way, SCALING_RULES));
                });
            }),
            "PodDisruptionBudget" => {
                (BUDGET, |found, spec, path| found.leaf(spec, path, "selector", "matchExpressions matchLabels"))
            }
            "MachineSet" if text(&object["apiVersion"]).starts_with("machine.openshift.io/") => {
                (MACHINE_SET, |found, spec, path| {
                    found.at(spec, path, "template", "metadata spec", |found, template, path| {
                        found.leaf(template, path, "spec", MACHINE);
                    });
                })
            }
            _ => return Vec::new(),
        };
        let mut found = Unknown::default();
        found.keys(object, "", OBJECT);
        found.leaf(object, "", "metadata", METADATA);
        found.at(object, "", "spec", known, within);
        found.0
    }
}

impl World {
    pub(super) fn warn_of_unplayed(&mut self, manifests: &[Manifest]) -> Result<()> {
        let mut unplayed = BTreeMap::<&str, (&Manifest, usize)>::new();
        for manifest in manifests {
            let kind = text(&manifest.object["kind"]);
            if has(PLAYED_KINDS, kind) {
                self.warnings.extend(Unknown::of(&manifest.object).iter().map(|what| manifest.error(what).to_string()));
                continue;
            }
            let meant = PLAYED_KINDS.split_whitespace().find(|played| played.eq_ignore_ascii_case(kind));
            ensure!(
                meant.is_none(),
                manifest.error(format!("the kind is misspelt; write {}", meant.unwrap_or_default()))
            );
            // Cluster API's groups refer to these.
            let is_infrastructure = text(&manifest.object["apiVersion"]).contains(".cluster.x-k8s.io/");
            if !has(IRRELEVANT_KINDS, kind) && !is_infrastructure {
                unplayed.entry(kind).or_insert((manifest, 0)).1 += 1;
            }
        }
        for (kind, (Manifest { file, line, object }, count)) in unplayed {
            let more = if count > 1 { format!(", nor are {} more of its kind", count - 1) } else { String::new() };
            let near = PLAYED_KINDS.split_whitespace().filter(|played| strsim::damerau_levenshtein(played, kind) == 1);
            let (name, hint) = (Name::of(object), closest(kind, near));
            self.warnings.insert(format!("{}:{line}: {name} is not simulated{more}{hint}", file.display()));
        }
        Ok(())
    }
}
