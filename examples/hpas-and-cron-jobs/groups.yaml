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
apiVersion: autoscaling.openshift.io/v1
kind: ClusterAutoscaler
metadata:
  name: default
spec:
  scaleDown: {enabled: true}
