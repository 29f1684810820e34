apiVersion: v1
kind: Namespace
metadata:
  name: lab-scaling
---
# Three of its pods fill a node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: inflate
  namespace: lab-scaling
spec:
  replicas: 0
  selector:
    matchLabels: {app: inflate}
  template:
    metadata:
      labels: {app: inflate}
    spec:
      nodeSelector:
        type: karpenter
      terminationGracePeriodSeconds: 0
      containers:
        - name: inflate
          image: pause
          resources:
            requests: {cpu: "1", memory: 1Gi}
