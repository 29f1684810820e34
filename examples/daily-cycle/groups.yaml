apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: compute
  namespace: openshift-machine-api
spec:
  replicas: 0
  selector:
    matchLabels: {machine.openshift.io/cluster-api-machineset: compute}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machineset: compute}
    spec:
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          instanceType: c6i.2xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1a}
---
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: compute
  namespace: openshift-machine-api
spec:
  minReplicas: 0
  maxReplicas: 30
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: compute}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: general
  namespace: openshift-machine-api
spec:
  replicas: 4
  selector:
    matchLabels: {machine.openshift.io/cluster-api-machineset: general}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machineset: general}
    spec:
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          instanceType: m6i.2xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1a}
---
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: general
  namespace: openshift-machine-api
spec:
  minReplicas: 1
  maxReplicas: 30
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: general}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: memory
  namespace: openshift-machine-api
spec:
  replicas: 0
  selector:
    matchLabels: {machine.openshift.io/cluster-api-machineset: memory}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machineset: memory}
    spec:
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          instanceType: r6i.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1a}
---
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: memory
  namespace: openshift-machine-api
spec:
  minReplicas: 0
  maxReplicas: 30
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: memory}
