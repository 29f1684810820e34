apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: spot
  namespace: openshift-machine-api
spec:
  replicas: 0
  selector:
    matchLabels: {machine.openshift.io/cluster-api-machineset: spot}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machineset: spot}
    spec:
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          instanceType: m6i.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1a}
          spotMarketOptions: {}
---
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: spot
  namespace: openshift-machine-api
spec:
  minReplicas: 0
  maxReplicas: 10
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: spot}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: on-demand
  namespace: openshift-machine-api
spec:
  replicas: 0
  selector:
    matchLabels: {machine.openshift.io/cluster-api-machineset: on-demand}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machineset: on-demand}
    spec:
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          instanceType: m6i.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1a}
---
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: on-demand
  namespace: openshift-machine-api
spec:
  minReplicas: 0
  maxReplicas: 10
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: on-demand}
