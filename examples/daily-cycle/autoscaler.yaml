apiVersion: autoscaling.openshift.io/v1
kind: ClusterAutoscaler
metadata:
  name: default
spec:
  scaleDown:
    enabled: true
    delayAfterAdd: 10m
    unneededTime: 10m
    utilizationThreshold: "0.5"
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: bellows
  namespace: openshift-machine-api
data:
  policy.yaml: |
    version: 1
    prices:
      instanceTypes: {c6i.2xlarge: 0.34, m6i.2xlarge: 0.384, r6i.xlarge: 0.252}
    consolidation:
      enabled: true
