# Similar node groups, whose nodes report slightly different memory, as real ones do.
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: worker-a
  namespace: openshift-machine-api
spec:
  replicas: 1
  selector:
    matchLabels: {machine.openshift.io/cluster-api-machineset: worker-a}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machineset: worker-a}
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
  name: worker-a
  namespace: openshift-machine-api
spec:
  minReplicas: 1
  maxReplicas: 30
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: worker-a}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: worker-b
  namespace: openshift-machine-api
  annotations:
    lab.bellows.dev/memory-capacity: 16092948Ki
spec:
  replicas: 1
  selector:
    matchLabels: {machine.openshift.io/cluster-api-machineset: worker-b}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machineset: worker-b}
    spec:
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          instanceType: m6i.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1b}
---
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: worker-b
  namespace: openshift-machine-api
spec:
  minReplicas: 1
  maxReplicas: 30
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: worker-b}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: worker-c
  namespace: openshift-machine-api
  annotations:
    lab.bellows.dev/memory-capacity: 15932028Ki
spec:
  replicas: 1
  selector:
    matchLabels: {machine.openshift.io/cluster-api-machineset: worker-c}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machineset: worker-c}
    spec:
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          instanceType: m6i.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1c}
---
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: worker-c
  namespace: openshift-machine-api
spec:
  minReplicas: 1
  maxReplicas: 30
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: worker-c}
