apiVersion: v1
kind: Node
metadata:
  name: node-a
  uid: node-uid
  resourceVersion: "10"
  creationTimestamp: "2026-01-02T15:00:00Z"
  labels: {kubernetes.io/hostname: node-a, node-role.kubernetes.io/worker: ""}
  annotations: {machine.openshift.io/machine: openshift-machine-api/worker-a}
spec:
  providerID: aws:///us-east-1a/i-1
  taints: [{key: dedicated, value: shop, effect: NoSchedule}]
status:
  capacity: {cpu: "4", memory: 16Gi, pods: "250"}
  allocatable: {cpu: 3500m, memory: 15Gi, pods: "250"}
  conditions:
    - {type: Ready, status: "True", lastTransitionTime: "2026-01-02T15:01:00Z", lastHeartbeatTime: "2026-01-02T16:00:00Z"}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-1
  namespace: shop
  labels: {app: web}
  ownerReferences: [{kind: ReplicaSet, name: web, controller: true}]
spec:
  nodeName: node-a
  containers:
    - name: main
      command: [serve, --token=HIDDEN]
      env: [{name: PASSWORD, value: HIDDEN}]
      resources: {requests: {cpu: 500m, memory: 1Gi}}
  volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
---
apiVersion: v1
kind: Pod
metadata: {name: train, namespace: research}
spec:
  containers: [{name: main}]
  resourceClaims: [{name: gpu, resourceClaimName: gpu}]
status:
  conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]
---
apiVersion: v1
kind: Secret
metadata: {name: token, namespace: shop}
stringData: {token: HIDDEN}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {tier: front}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: web, namespace: shop}
spec: {replicas: 2}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: kube-system}
spec:
  template:
    metadata: {creationTimestamp: null, labels: {app: agent}}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      containers: [{name: main, ports: [{containerPort: 9100}], resources: {limits: {cpu: 600m}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop, generation: 2}
spec: {selector: {matchLabels: {app: web}}}
status: {disruptionsAllowed: 1, observedGeneration: 2}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: shop}
spec: {volumeName: pv-1, storageClassName: gp3, accessModes: [ReadWriteOncePod], resources: {requests: {storage: 8Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: pv-1, labels: {topology.kubernetes.io/zone: us-east-1a__us-east-1b}}
spec: {capacity: {storage: 8Gi}, awsElasticBlockStore: {volumeID: vol-1}, claimRef: {name: data}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: gp3}
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [us-east-1a]}]}]
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: node-a}
spec: {drivers: [{name: ebs.csi.aws.com, allocatable: {count: 25}}, {name: efs.csi.aws.com}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu, namespace: research}
spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu, count: 2}}]}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec: {selectors: [{cel: {expression: device.driver == 'gpu.example.com'}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata: {name: node-a-gpus}
spec: {nodeName: node-a, driver: gpu.example.com, pool: {name: node-a, generation: 3}, devices: [{name: a}, {name: b}]}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: worker, namespace: research}
template: {spec: {containers: [{name: main, resources: {requests: {cpu: "2"}}}]}}
---
apiVersion: autoscaling.x-k8s.io/v1
kind: ProvisioningRequest
metadata: {name: batch, namespace: research, generation: 1}
spec:
  provisioningClassName: check-capacity.autoscaling.x-k8s.io
  podSets: [{podTemplateRef: {name: worker}, count: 4}]
  parameters: {noRetry: "true"}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: worker
  namespace: openshift-machine-api
  generation: 7
  annotations:
    machine.openshift.io/cluster-api-autoscaler-node-group-min-size: "1"
    machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "4"
    machine.openshift.io/vCPU: "4"
    machine.openshift.io/memoryMb: "16384"
    machine.openshift.io/GPU: "1"
    capacity.cluster-autoscaler.kubernetes.io/labels: kubernetes.io/arch=arm64
  managedFields:
    - {manager: argocd, time: "2026-01-02T15:00:00Z", fieldsV1: {"f:spec": {"f:replicas": {}}}}
    - {manager: controller, time: "2026-01-02T15:30:00Z", fieldsV1: {"f:status": {"f:replicas": {}}}}
spec:
  replicas: 1
  template:
    metadata: {labels: {for-the-machine: only}}
    spec:
      metadata: {labels: {pool: shop}}
      taints: [{key: dedicated, value: shop, effect: NoSchedule}]
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          instanceType: m6g.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1a}
          blockDevices: [{ebs: {volumeSize: 120}}]
          userDataSecret: {name: HIDDEN}
---
apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: worker-a
  namespace: openshift-machine-api
  ownerReferences: [{kind: MachineSet, name: worker, controller: true}]
spec: {providerID: aws:///us-east-1a/i-1}
status: {phase: Running, nodeRef: {name: node-a}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: pool
  namespace: fleet
  labels: {team: blue}
  annotations: {cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "5"}
spec:
  clusterName: prod
  replicas: 0
  template:
    metadata: {labels: {node-role.kubernetes.io/worker: "", a.node.cluster.x-k8s.io/pool: blue, app: machine}}
    spec:
      failureDomain: zone-b
      infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: DevMachineTemplate, name: small}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DevMachineTemplate
metadata: {name: small, namespace: fleet}
status: {capacity: {cpu: 2, memory: 8Gi}, nodeInfo: {architecture: arm64}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-priority-expander, namespace: openshift-machine-api}
data:
  priorities: |
    10: [".*"]
    50:
      - .*spot.*
---
apiVersion: v1
kind: ConfigMap
metadata: {name: bellows, namespace: openshift-machine-api}
data: {policy.yaml: "paused: true"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-autoscaler-status, namespace: openshift-machine-api}
data: {status: "autoscalerStatus: Running"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: shop}
data: {password: HIDDEN}
---
apiVersion: autoscaling.openshift.io/v1
kind: ClusterAutoscaler
metadata: {name: default}
spec: {balanceSimilarNodeGroups: true, resourceLimits: {maxNodesTotal: 10}}
---
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata: {name: worker, namespace: openshift-machine-api}
spec:
  minReplicas: 2
  maxReplicas: 6
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: worker}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler-default, namespace: openshift-machine-api}
spec:
  template:
    spec:
      containers:
        - name: cluster-autoscaler
          command: [cluster-autoscaler]
          args: [--max-nodes-total, "12", "--kubernetes=https://user:HIDDEN@api.example", --from-the-future, --v=4]
---
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
status:
  infrastructureName: shop-x7k2p
  platformStatus: {type: AWS, aws: {resourceTags: [{key: red-hat-clustertype, value: rosa}]}}
---
apiVersion: config.openshift.io/v1
kind: Scheduler
metadata: {name: cluster}
spec: {profile: HighNodeUtilization}
---
apiVersion: metrics.k8s.io/v1beta1
kind: NodeMetrics
metadata: {name: node-a}
usage: {cpu: 314159265n, memory: 2Gi}
---
apiVersion: metrics.k8s.io/v1beta1
kind: PodMetrics
metadata: {name: web-1, namespace: shop}
containers: [{usage: {cpu: 10m, memory: 1Mi}}, {usage: {cpu: 5m, memory: 1Mi}}]
