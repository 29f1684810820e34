apiVersion: autoscaling.openshift.io/v1
kind: ClusterAutoscaler
metadata:
  name: default
spec:
  resourceLimits:
    gpus:
      - {type: a10g, min: 0, max: 3}
  scaleDown:
    enabled: true
    delayAfterAdd: 10m
    unneededTime: 10m
