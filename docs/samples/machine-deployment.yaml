# A Cluster API group for the lab. Its size is in the annotations, so it needs no infrastructure template.
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: workers
  annotations:
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size: "0"
    cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "5"
    capacity.cluster-autoscaler.kubernetes.io/cpu: "4"
    capacity.cluster-autoscaler.kubernetes.io/memory: 16Gi
spec:
  clusterName: lab
  replicas: 0
  selector:
    matchLabels: {group: workers}
  template:
    metadata:
      labels: {group: workers}
    spec:
      clusterName: lab
