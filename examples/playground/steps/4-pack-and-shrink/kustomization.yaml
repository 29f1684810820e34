apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../3-raise-memory
replicas:
  - {name: inflate, count: 1}
patches:
  - patch: |-
      apiVersion: config.openshift.io/v1
      kind: Scheduler
      metadata: {name: cluster}
      spec: {profile: HighNodeUtilization}
