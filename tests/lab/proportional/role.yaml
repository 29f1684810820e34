# The rights that cluster-proportional-autoscaler's examples grant, and no others, for the lab's audited account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: proportional}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create]}
  - {apiGroups: [""], resources: [replicationcontrollers/scale], verbs: [get, update]}
  - {apiGroups: [apps, extensions], resources: [deployments/scale, replicasets/scale], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: proportional}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: proportional}
subjects:
  - {kind: ServiceAccount, name: cluster-autoscaler, namespace: openshift-machine-api}
