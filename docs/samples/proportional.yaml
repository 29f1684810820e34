# A DNS cache that grows with the cluster: one replica for every two nodes, and never a single one.
apiVersion: apps/v1
kind: Deployment
metadata: {name: dns, namespace: default}
spec:
  selector:
    matchLabels: {app: dns}
  template:
    metadata:
      labels: {app: dns}
    spec:
      containers:
        - {name: dns, image: example/dns, resources: {requests: {cpu: 50m, memory: 70Mi}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: dns-autoscaler, namespace: default}
spec:
  selector:
    matchLabels: {app: dns-autoscaler}
  template:
    metadata:
      labels: {app: dns-autoscaler}
    spec:
      containers:
        - name: autoscaler
          image: bellows:0.1.0
          command:
            - /cluster-proportional-autoscaler
            - --namespace=default
            - --configmap=dns-autoscaler
            - --target=Deployment/dns
            - --default-params={"linear":{"nodesPerReplica":2,"preventSinglePointFailure":true}}
