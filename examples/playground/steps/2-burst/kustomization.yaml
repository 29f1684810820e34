apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../1-one-replica
replicas:
  - {name: inflate, count: 25}
