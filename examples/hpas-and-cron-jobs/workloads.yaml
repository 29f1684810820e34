apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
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
            requests: {cpu: 1, memory: 2Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 4
  maxReplicas: 60
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 70}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mailer
spec:
  selector:
    matchLabels: {app: mailer}
  template:
    metadata:
      labels: {app: mailer}
    spec:
      containers:
        - name: mailer
          image: pause
          resources:
            requests: {cpu: 500m, memory: 1Gi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: mailer
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: mailer}
  maxReplicas: 10
  metrics:
    - type: External
      external:
        metric: {name: queue_length}
        target: {type: AverageValue, averageValue: "100"}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: reports
spec:
  schedule: "30 3 * * *"
  timeZone: Europe/Berlin
  jobTemplate:
    spec:
      parallelism: 6
      completions: 12
      template:
        metadata:
          annotations: {lab.bellows.dev/run-time: 25m}
        spec:
          restartPolicy: Never
          containers:
            - name: reports
              image: pause
              resources:
                requests: {cpu: 3, memory: 8Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: index
spec:
  schedule: "15 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          annotations: {lab.bellows.dev/run-time: 10m}
        spec:
          restartPolicy: Never
          containers:
            - name: index
              image: pause
              resources:
                requests: {cpu: 500m, memory: 2Gi}
