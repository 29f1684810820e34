apiVersion: v1
kind: ServiceAccount
metadata: {name: bellows-autoscaler, namespace: bellows}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bellows-autoscaler}
rules:
  # What scheduling depends on.
  - apiGroups: [""]
    resources: [namespaces, persistentvolumeclaims, persistentvolumes, podtemplates, replicationcontrollers]
    verbs: [list, watch]
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses]
    verbs: [list, watch]
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [list, watch]}
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: ["*"], verbs: [list, watch]}
  # Of a group only the size can be changed. A machine is marked, and never deleted directly.
  - apiGroups: [machine.openshift.io, cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machines, machinesets]
    verbs: [get, list, watch]
  - apiGroups: [machine.openshift.io, cluster.x-k8s.io]
    resources: [machinedeployments/scale, machinepools/scale, machinesets/scale, machines]
    verbs: [get, update]
  # Draining.
  - {apiGroups: [""], resources: [nodes], verbs: [update]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # Reporting.
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests], verbs: [get, list, watch, delete]}
  - {apiGroups: [autoscaling.x-k8s.io], resources: [provisioningrequests/status], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bellows-autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bellows-autoscaler}
subjects: [{kind: ServiceAccount, name: bellows-autoscaler, namespace: bellows}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: bellows-autoscaler, namespace: bellows}
rules:
  # The policy and the priorities are read. Only the status is written.
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch, create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: bellows-autoscaler, namespace: bellows}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bellows-autoscaler}
subjects: [{kind: ServiceAccount, name: bellows-autoscaler, namespace: bellows}]
