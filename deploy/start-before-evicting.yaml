# What start before evicting needs beyond OpenShift's own role for the autoscaler.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bellows-start-before-evicting}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [patch]}
  - {apiGroups: [apps], resources: [deployments, replicasets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bellows-start-before-evicting}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bellows-start-before-evicting}
subjects:
  - {kind: ServiceAccount, name: cluster-autoscaler, namespace: openshift-machine-api}
