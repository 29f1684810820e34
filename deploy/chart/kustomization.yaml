# The chart's files as a kustomize base, for ../kubernetes and ../openshift.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds/crds.yaml
  - files/autoscaler-roles.yaml
  - files/network-policy.yaml
  - files/operator-roles.yaml
  - files/operator.yaml
  - files/service.yaml
configMapGenerator:
  - name: bellows-dashboard
    files: [bellows.json=files/dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
patches:
  - target: {kind: Deployment}
    patch: |-
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CLUSTER_AUTOSCALER_IMAGE, value: "bellows:0.1.0"}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: CLUSTER_AUTOSCALER_EXTRA_ARGS, value: --emit-per-nodegroup-metrics}
