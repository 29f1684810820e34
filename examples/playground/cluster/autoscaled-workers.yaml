# Empty at first. Only the labels under spec.template.spec.metadata reach the nodes.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: worker-1c
  namespace: openshift-machine-api
spec:
  replicas: 0
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-machineset: worker-1c
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: playground
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machineset: worker-1c
    spec:
      metadata:
        labels:
          type: karpenter
      providerSpec:
        value:
          apiVersion: machine.openshift.io/v1beta1
          kind: AWSMachineProviderConfig
          instanceType: m6i.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1c}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: worker-1d
  namespace: openshift-machine-api
spec:
  replicas: 0
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-machineset: worker-1d
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: playground
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machineset: worker-1d
    spec:
      metadata:
        labels:
          type: karpenter
      providerSpec:
        value:
          apiVersion: machine.openshift.io/v1beta1
          kind: AWSMachineProviderConfig
          instanceType: m6i.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1d}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: worker-1f
  namespace: openshift-machine-api
spec:
  replicas: 0
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-machineset: worker-1f
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: playground
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machineset: worker-1f
    spec:
      metadata:
        labels:
          type: karpenter
      providerSpec:
        value:
          apiVersion: machine.openshift.io/v1beta1
          kind: AWSMachineProviderConfig
          instanceType: m6i.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1f}
