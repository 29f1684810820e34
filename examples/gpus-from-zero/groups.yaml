apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: worker
  namespace: openshift-machine-api
spec:
  replicas: 1
  selector:
    matchLabels: {machine.openshift.io/cluster-api-machineset: worker}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machineset: worker}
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
  name: worker
  namespace: openshift-machine-api
spec:
  minReplicas: 1
  maxReplicas: 3
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: worker}
---
apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata:
  name: gpu
  namespace: openshift-machine-api
  annotations:
    # The driver reports the GPU this long after the node is ready.
    lab.bellows.dev/gpu-delay: 4m
spec:
  replicas: 0
  selector:
    matchLabels: {machine.openshift.io/cluster-api-machineset: gpu}
  template:
    metadata:
      labels: {machine.openshift.io/cluster-api-machineset: gpu}
    spec:
      metadata:
        labels: {cluster-api/accelerator: a10g}
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
      providerSpec:
        value:
          kind: AWSMachineProviderConfig
          instanceType: g5.xlarge
          placement: {region: us-east-1, availabilityZone: us-east-1a}
---
apiVersion: autoscaling.openshift.io/v1beta1
kind: MachineAutoscaler
metadata:
  name: gpu
  namespace: openshift-machine-api
spec:
  minReplicas: 0
  maxReplicas: 8
  scaleTargetRef: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, name: gpu}
