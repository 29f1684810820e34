apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: default
spec:
  replicas: 20
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: pause
          resources:
            requests: {cpu: 700m, memory: 1Gi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
  namespace: default
spec:
  maxUnavailable: 30%
  selector:
    matchLabels: {app: web}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
  namespace: default
spec:
  replicas: 4
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - name: cache
          image: pause
          resources:
            requests: {cpu: 500m, memory: 6Gi}
---
# Only a template: the scenario starts its pods.
apiVersion: batch/v1
kind: Job
metadata:
  name: batch
  namespace: default
spec:
  parallelism: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: batch
          image: pause
          resources:
            requests: {cpu: 1500m, memory: 3Gi}
