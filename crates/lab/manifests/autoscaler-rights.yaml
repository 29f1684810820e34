# What OpenShift grants its autoscaler, and since which 4.x release. Rights on Cluster API are in a file of their own.
- since: 14
  cluster:
    # What scheduling depends on.
    - apiGroups: [""]
      resources: [namespaces, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
      verbs: [get, list, watch]
    - {apiGroups: [apps, extensions], resources: [daemonsets, replicasets], verbs: [get, list, watch]}
    - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch]}
    - {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch]}
    - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch]}
    - apiGroups: [storage.k8s.io]
      resources: [csidrivers, csinodes, csistoragecapacities, storageclasses]
      verbs: [get, list, watch]
    # Resizing groups.
    - apiGroups: [machine.openshift.io, cluster.k8s.io]
      resources: [machinedeployments, machines, machinesets, machinesets/scale]
      verbs: [get, list, watch, update]
    # Draining nodes.
    - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update]}
    - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
    # Reporting.
    - {apiGroups: [""], resources: [events], verbs: [create, patch]}
    - {apiGroups: [""], resources: [pods/status], verbs: [update]}
    # Leader election.
    - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
    - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [get, update]}
    - {apiGroups: [""], resources: [endpoints], verbs: [create, patch]}
    - {apiGroups: [""], resources: [endpoints], resourceNames: [cluster-autoscaler], verbs: [get, update]}
  namespace:
    - {apiGroups: [""], resources: [configmaps], verbs: [create]}
    - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [get, update, delete]}
- since: 16
  namespace:
    - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- since: 19
  cluster:
    - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch]}
- since: 20
  cluster:
    - {apiGroups: [machine.openshift.io, cluster.k8s.io], resources: [machinesets/scale], verbs: [patch]}
- since: 21
  cluster:
    - {apiGroups: [""], resources: [podtemplates], verbs: [get, list, watch]}
    # OpenShift grants this only under the feature gate ProvisioningRequestAvailable.
    - apiGroups: [autoscaling.x-k8s.io]
      resources: [provisioningrequests, provisioningrequests/status]
      verbs: [get, list, watch, create, update, patch, delete]
- since: 22
  cluster:
    - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [get, list, watch]}
