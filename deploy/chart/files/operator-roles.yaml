apiVersion: v1
kind: ServiceAccount
metadata: {name: bellows-operator, namespace: bellows}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bellows-operator}
rules:
  - {apiGroups: [autoscaling.openshift.io], resources: [clusterautoscalers, machineautoscalers], verbs: [list, watch]}
  - apiGroups: [autoscaling.openshift.io]
    resources: [clusterautoscalers/finalizers, clusterautoscalers/status, machineautoscalers, machineautoscalers/status]
    verbs: [update]
  - apiGroups: [machine.openshift.io, cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machinesets]
    verbs: [get, list, watch, update]
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [autoscaling.openshift.io]
    verbs: [list, watch, update]
  # To check who asks for /metrics.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # OpenShift.
  - apiGroups: [config.openshift.io]
    resources: [apiservers, clusteroperators, clusterversions, featuregates, infrastructures]
    verbs: [list, watch]
  - {apiGroups: [config.openshift.io], resources: [clusteroperators], verbs: [create]}
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators/status]
    resourceNames: [cluster-autoscaler]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bellows-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bellows-operator}
subjects: [{kind: ServiceAccount, name: bellows-operator, namespace: bellows}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: bellows-operator, namespace: bellows}
rules:
  - apiGroups: ["", apps, coordination.k8s.io, monitoring.coreos.com]
    resources: [deployments, leases, prometheusrules, servicemonitors, services]
    verbs: [create]
  - apiGroups: ["", apps, monitoring.coreos.com]
    resources: [deployments, prometheusrules, servicemonitors, services]
    resourceNames: [cluster-autoscaler-default]
    verbs: [list, watch, update, delete]
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch, create, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [cluster-autoscaler-operator-leader]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: bellows-operator, namespace: bellows}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bellows-operator}
subjects: [{kind: ServiceAccount, name: bellows-operator, namespace: bellows}]
