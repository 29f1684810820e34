# One worker each, tainted and not autoscaled.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: worker-1a
  namespace: openshift-machine-api
spec:
  replicas: 1
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-machineset: worker-1a
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: playground
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machineset: worker-1a
    spec:
      taints:
        - {key: default-worker, value: "true", effect: NoSchedule}
      providerSpec:
        value:
          apiVersion: machine.openshift.io/v1beta1
          kind: AWSMachineProviderConfig
          instanceType: m6i.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1a}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: worker-1b
  namespace: openshift-machine-api
spec:
  replicas: 1
  selector:
    matchLabels:
      machine.openshift.io/cluster-api-machineset: worker-1b
  template:
    metadata:
      labels:
        machine.openshift.io/cluster-api-cluster: playground
        machine.openshift.io/cluster-api-machine-role: worker
        machine.openshift.io/cluster-api-machineset: worker-1b
    spec:
      taints:
        - {key: default-worker, value: "true", effect: NoSchedule}
      providerSpec:
        value:
          apiVersion: machine.openshift.io/v1beta1
          kind: AWSMachineProviderConfig
          instanceType: m6i.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1b}
