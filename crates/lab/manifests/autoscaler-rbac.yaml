# The autoscaler's rights in the lab. They stay within what OpenShift grants its own autoscaler,
# so what works here works there.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cluster-autoscaler}
rules:
  # What scheduling depends on.
  - apiGroups: [""]
    resources:
      [namespaces, persistentvolumeclaims, persistentvolumes, pods, podtemplates, replicationcontrollers, services]
    verbs: [get, list, watch]
  - {apiGroups: [apps], resources: [daemonsets, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
    verbs: [get, list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [get, list, watch]
  # Resizing groups. Only the scale subresource may be patched.
  - {apiGroups: [machine.openshift.io], resources: [machines, machinesets], verbs: [get, list, watch, update]}
  - {apiGroups: [machine.openshift.io], resources: [machinesets/scale], verbs: [get, update, patch]}
  # Draining nodes.
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  # Answering ProvisioningRequests.
  - apiGroups: [autoscaling.x-k8s.io]
    resources: [provisioningrequests, provisioningrequests/status]
    verbs: [get, list, watch, update, delete]
  # Reporting.
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [pods/status], verbs: [update]}
  # Leader election.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: openshift-machine-api}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cluster-autoscaler, namespace: openshift-machine-api}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cluster-autoscaler, namespace: openshift-machine-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-autoscaler}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: openshift-machine-api}]
