# Each pod leaves less than one core of its node free.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: default
spec:
  replicas: 2
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
        - name: api
          image: pause
          resources:
            requests: {cpu: 2200m, memory: 4Gi}
---
# It uses next to nothing, but asks for a whole core.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reporter
  namespace: default
spec:
  replicas: 0
  selector:
    matchLabels: {app: reporter}
  template:
    metadata:
      labels: {app: reporter}
    spec:
      containers:
        - name: reporter
          image: pause
          resources:
            requests: {cpu: "1", memory: 256Mi}
