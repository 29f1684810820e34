# Two workers, in the form that `oc get -o yaml` prints, cut down to the fields that matter.
apiVersion: v1
kind: List
items:
  - apiVersion: autoscaling.openshift.io/v1
    kind: ClusterAutoscaler
    metadata: {name: default}
    spec: {scaleDown: {enabled: true}}
  - apiVersion: machine.openshift.io/v1beta1
    kind: MachineSet
    metadata:
      name: worker
      namespace: openshift-machine-api
      annotations:
        machine.openshift.io/cluster-api-autoscaler-node-group-min-size: "1"
        machine.openshift.io/cluster-api-autoscaler-node-group-max-size: "5"
    spec: {replicas: 2}
  - apiVersion: machine.openshift.io/v1beta1
    kind: Machine
    metadata:
      name: worker-1
      namespace: openshift-machine-api
      ownerReferences: [{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: worker, controller: true}]
    status: {phase: Running, nodeRef: {name: worker-1}}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-1}
    status:
      capacity: {cpu: "4", memory: 16Gi, pods: "250"}
      allocatable: {cpu: "4", memory: 16Gi, pods: "250"}
      conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2026-01-05T10:00:00Z"}]
  - apiVersion: machine.openshift.io/v1beta1
    kind: Machine
    metadata:
      name: worker-2
      namespace: openshift-machine-api
      ownerReferences: [{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: worker, controller: true}]
    status: {phase: Running, nodeRef: {name: worker-2}}
  - apiVersion: v1
    kind: Node
    metadata: {name: worker-2}
    status:
      capacity: {cpu: "4", memory: 16Gi, pods: "250"}
      allocatable: {cpu: "4", memory: 16Gi, pods: "250"}
      conditions: [{type: Ready, status: "True", lastHeartbeatTime: "2026-01-05T10:00:00Z"}]
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata: {name: ledger-5d9c, namespace: billing}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: ledger-5d9c-x7k2p
      namespace: billing
      labels: {pod-template-hash: 5d9c}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: ledger-5d9c, controller: true}]
    spec:
      nodeName: worker-1
      containers: [{name: main, resources: {requests: {cpu: 2400m, memory: 1Gi}}}]
  - apiVersion: apps/v1
    kind: ReplicaSet
    metadata: {name: web-5d9c, namespace: shop}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: web-5d9c-x7k2p
      namespace: shop
      labels: {pod-template-hash: 5d9c}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9c, controller: true}]
    spec:
      nodeName: worker-2
      containers: [{name: main, resources: {requests: {cpu: 3300m, memory: 1Gi}}}]
  - apiVersion: metrics.k8s.io/v1beta1
    kind: NodeMetrics
    metadata: {name: worker-1}
    usage: {cpu: 360m, memory: 1Gi}
  - apiVersion: metrics.k8s.io/v1beta1
    kind: PodMetrics
    metadata: {name: ledger-5d9c-x7k2p, namespace: billing}
    containers: [{name: main, usage: {cpu: 300m, memory: 200Mi}}]
---
{apiVersion: apps/v1, kind: DaemonSetList, items: []}
---
{apiVersion: policy/v1, kind: PodDisruptionBudgetList, items: []}
