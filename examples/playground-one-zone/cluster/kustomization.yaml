# The playground's cluster, with the label that inflate selects on worker-1f alone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../playground/cluster
patches:
  - target: {kind: MachineSet, name: worker-1c|worker-1d}
    patch: |-
      - {op: remove, path: /spec/template/spec/metadata}
