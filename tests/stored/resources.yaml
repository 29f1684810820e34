apiVersion: v1
items:
- apiVersion: autoscaling.openshift.io/v1
  kind: ClusterAutoscaler
  metadata:
    creationTimestamp: "2026-12-29T22:25:45Z"
    generation: 1
    name: default
    resourceVersion: "295"
    uid: 2fd57491-08c9-497e-ae4b-273f976128d8
  spec:
    balanceSimilarNodeGroups: false
    enforceNodeGroupMinSize: Disabled
    ignoreDaemonsetsUtilization: false
    logVerbosity: 1
    maxNodeProvisionTime: 15m
    maxPodGracePeriod: 600
    podPriorityThreshold: -10
    resourceLimits:
      cores:
        max: 11520
        min: 0
      maxNodesTotal: 12
      memory:
        max: 230400
        min: 0
    scaleDown:
      enabled: true
      unneededTime: 5m
      utilizationThreshold: "0.500000"
    skipNodesWithLocalStorage: false
  status:
    conditions:
    - lastTransitionTime: "2026-12-29T22:25:45Z"
      message: the Deployment cluster-autoscaler-default has no available pod with
        this spec yet
      reason: Starting
      status: "False"
      type: Ready
    - lastTransitionTime: "2026-12-29T22:25:45Z"
      message: no running autoscaler has reported
      reason: Unknown
      status: Unknown
      type: CanGrow
    observedGeneration: 1
- apiVersion: autoscaling.openshift.io/v1beta1
  kind: MachineAutoscaler
  metadata:
    creationTimestamp: "2026-12-29T22:25:45Z"
    finalizers:
    - machinetarget.autoscaling.openshift.io
    generation: 1
    name: worker
    namespace: openshift-machine-api
    resourceVersion: "355"
    uid: e87b28cd-fd00-48ed-aa42-d5a61109c32d
  spec:
    maxReplicas: 5
    minReplicas: 0
    scaleTargetRef:
      apiVersion: machine.openshift.io/v1beta1
      kind: MachineSet
      name: worker
  status:
    conditions:
    - lastTransitionTime: "2026-12-29T22:25:45Z"
      message: MachineSet/openshift-machine-api/worker has these bounds
      reason: Healthy
      status: "True"
      type: Ready
    - lastTransitionTime: "2026-12-29T22:25:45Z"
      message: no running autoscaler has reported
      reason: Unknown
      status: Unknown
      type: CanGrow
    lastTargetRef:
      apiVersion: machine.openshift.io/v1beta1
      kind: MachineSet
      name: worker
    observedGeneration: 1
    readyReplicas: 0
    replicas: 0
- apiVersion: machine.openshift.io/v1beta1
  kind: MachineSet
  metadata:
    annotations:
      autoscaling.openshift.io/machineautoscaler: openshift-machine-api/worker
      bellows.dev/copied-capacity: '{"cpu":"4","gpu-count":"0","gpu-type":"","memory":"17179869184"}'
      capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
      capacity.cluster-autoscaler.kubernetes.io/gpu-count: "0"
      capacity.cluster-autoscaler.kubernetes.io/gpu-type: ""
      capacity.cluster-autoscaler.kubernetes.io/labels: kubernetes.io/arch=amd64
      capacity.cluster-autoscaler.kubernetes.io/memory: "17179869184"
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"machine.openshift.io/v1beta1","kind":"MachineSet","metadata":{"annotations":{},"name":"worker","namespace":"openshift-machine-api"},"spec":{"replicas":1,"selector":{"matchLabels":{"machine.openshift.io/cluster-api-machineset":"worker"}},"template":{"metadata":{"labels":{"machine.openshift.io/cluster-api-machineset":"worker"}},"spec":{"providerSpec":{"value":{"instanceType":"m6i.xlarge","kind":"AWSMachineProviderConfig","placement":{"availabilityZone":"us-east-1a","region":"us-east-1"}}}}}}}
      machine.openshift.io/GPU: "0"
      machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "5"
      machine.openshift.io/cluster-api-autoscaler-node-group-min-size: "0"
      machine.openshift.io/memoryMb: "16384"
      machine.openshift.io/vCPU: "4"
    creationTimestamp: "2026-12-29T22:25:44Z"
    generation: 2
    name: worker
    namespace: openshift-machine-api
    resourceVersion: "344"
    uid: bd74642a-0aaf-4385-aa52-53a63f84b935
  spec:
    replicas: 0
    selector:
      matchLabels:
        machine.openshift.io/cluster-api-machineset: worker
    template:
      metadata:
        labels:
          machine.openshift.io/cluster-api-machineset: worker
      spec:
        providerSpec:
          value:
            instanceType: m6i.xlarge
            kind: AWSMachineProviderConfig
            placement:
              availabilityZone: us-east-1a
              region: us-east-1
  status:
    availableReplicas: 0
    fullyLabeledReplicas: 0
    labelSelector: machine.openshift.io/cluster-api-machineset=worker
    observedGeneration: 2
    readyReplicas: 0
    replicas: 0
kind: List
metadata:
  resourceVersion: ""
