# Cluster API. There is no certificate, so no webhooks either: a bad resource shows in its status.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: bellows
resources: [namespace.yaml, ../chart]
images:
  - {name: bellows, newName: bellows, newTag: 0.1.0}
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: bellows-operator, namespace: bellows}
      spec:
        template:
          spec:
            containers:
              - name: operator
                env:
                  - {name: CLUSTER_AUTOSCALER_CLOUD_PROVIDER, value: clusterapi}
                  - {name: WATCH_NAMESPACE, value: ""}
                  - {name: WEBHOOKS_ENABLED, value: "false"}
# The autoscaler gets the operator's image.
replacements:
  - source: {kind: Deployment, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: Deployment}
        fieldPaths: ["spec.template.spec.containers.0.env.[name=CLUSTER_AUTOSCALER_IMAGE].value"]
