# The right that the policy's derivedGroups need beyond the autoscaler's own role.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bellows-derived-groups
  namespace: openshift-machine-api
rules:
  - apiGroups: [machine.openshift.io]
    resources: [machinesets]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bellows-derived-groups
  namespace: openshift-machine-api
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bellows-derived-groups
subjects:
  - kind: ServiceAccount
    name: cluster-autoscaler
    namespace: openshift-machine-api
