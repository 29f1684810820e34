# The control plane. Its cores and memory count toward the cluster's limits.
apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: master-0
  namespace: openshift-machine-api
  labels:
    machine.openshift.io/cluster-api-cluster: playground
    machine.openshift.io/cluster-api-machine-role: master
spec:
  providerSpec:
    value:
      apiVersion: machine.openshift.io/v1beta1
      kind: AWSMachineProviderConfig
      instanceType: m6i.xlarge
      placement: {region: us-east-1, availabilityZone: us-east-1a}
---
apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: master-1
  namespace: openshift-machine-api
  labels:
    machine.openshift.io/cluster-api-cluster: playground
    machine.openshift.io/cluster-api-machine-role: master
spec:
  providerSpec:
    value:
      apiVersion: machine.openshift.io/v1beta1
      kind: AWSMachineProviderConfig
      instanceType: m6i.xlarge
      placement: {region: us-east-1, availabilityZone: us-east-1b}
---
apiVersion: machine.openshift.io/v1beta1
kind: Machine
metadata:
  name: master-2
  namespace: openshift-machine-api
  labels:
    machine.openshift.io/cluster-api-cluster: playground
    machine.openshift.io/cluster-api-machine-role: master
spec:
  providerSpec:
    value:
      apiVersion: machine.openshift.io/v1beta1
      kind: AWSMachineProviderConfig
      instanceType: m6i.xlarge
      placement: {region: us-east-1, availabilityZone: us-east-1c}
