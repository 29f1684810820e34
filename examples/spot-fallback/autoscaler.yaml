apiVersion: autoscaling.openshift.io/v1
kind: ClusterAutoscaler
metadata:
  name: default
spec:
  expanders: [Priority]
  scaleDown:
    enabled: true
    delayAfterAdd: 10m
    unneededTime: 10m
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cluster-autoscaler-priority-expander
  namespace: openshift-machine-api
data:
  priorities: |
    50: [".*spot"]
    10: [".*on-demand"]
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
      spotDiscount: 60%
