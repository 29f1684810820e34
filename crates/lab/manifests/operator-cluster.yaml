# What the operator reads of an OpenShift cluster. The lab fills in the platform.
apiVersion: config.openshift.io/v1
kind: Infrastructure
metadata: {name: cluster}
spec: {}
---
apiVersion: config.openshift.io/v1
kind: ClusterOperator
metadata: {name: machine-api}
spec: {}
status:
  conditions:
    - {type: Available, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}
    - {type: Degraded, status: "False", lastTransitionTime: "2026-01-01T00:00:00Z"}
