# The operator's rights in the lab. They stay within what OpenShift grants its own operator.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cluster-autoscaler-operator}
rules:
  - {apiGroups: [autoscaling.openshift.io], resources: ["*"], verbs: [list, watch, update]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    verbs: [list, watch, create, update]
  - {apiGroups: [config.openshift.io], resources: [clusteroperators, clusteroperators/status], verbs: [create, update]}
  - apiGroups: [config.openshift.io]
    resources: [apiservers, clusteroperators, clusterversions, featuregates, infrastructures]
    verbs: [list, watch]
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets], verbs: [get, list, watch, update]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch, create, update]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-autoscaler-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-autoscaler-operator}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler-operator, namespace: openshift-machine-api}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: cluster-autoscaler-operator, namespace: openshift-machine-api}
rules:
  - {apiGroups: [machine.openshift.io], resources: [machinesets], verbs: [get, list, watch, update]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [configmaps, events, services], verbs: [list, watch, create, update]}
  - apiGroups: [monitoring.coreos.com]
    resources: [prometheusrules, servicemonitors]
    verbs: [list, watch, create, update]
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cluster-autoscaler-operator, namespace: openshift-machine-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cluster-autoscaler-operator}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler-operator, namespace: openshift-machine-api}]
