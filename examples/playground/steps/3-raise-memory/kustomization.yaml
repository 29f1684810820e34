apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../2-burst
patches:
  - target: {kind: ClusterAutoscaler, name: default}
    patch: |-
      - {op: replace, path: /spec/resourceLimits/memory/max, value: 256}
