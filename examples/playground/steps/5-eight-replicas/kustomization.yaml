apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../4-pack-and-shrink
replicas:
  - {name: inflate, count: 8}
