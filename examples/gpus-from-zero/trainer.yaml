apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainer
  namespace: default
spec:
  replicas: 0
  selector:
    matchLabels: {app: trainer}
  template:
    metadata:
      labels: {app: trainer}
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      containers:
        - name: trainer
          image: pause
          resources:
            requests: {cpu: "2", memory: 8Gi}
            limits: {nvidia.com/gpu: "1"}
