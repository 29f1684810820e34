# The autoscaler's rights on Cluster API: those that OpenShift grants, and two kinds that OpenShift does not use.
# No scale subresource is writable, so a group is resized by updating it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: cluster-autoscaler-clusterapi}
rules:
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machines, machinesets]
    verbs: [get, list, watch, update]
  - {apiGroups: [cluster.x-k8s.io], resources: [machinesets/scale], verbs: [get, list, watch]}
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - awsmachinetemplates
      - azuremachinetemplates
      - devmachinetemplates
      - gcpmachinetemplates
      - ibmpowervsmachinetemplates
      - metal3machinetemplates
      - openstackmachinetemplates
      - vspheremachinetemplates
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-autoscaler-clusterapi}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-autoscaler-clusterapi}
subjects: [{kind: ServiceAccount, name: cluster-autoscaler, namespace: openshift-machine-api}]
