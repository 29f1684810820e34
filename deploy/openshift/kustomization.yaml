# OpenShift, once the stock operator is stopped: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: openshift-machine-api
resources: [../chart]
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
                  - {name: CLUSTER_AUTOSCALER_CLOUD_PROVIDER, value: openshift}
                  - {name: WATCH_NAMESPACE, value: openshift-machine-api}
  - patch: |-
      apiVersion: v1
      kind: Service
      metadata:
        name: bellows-operator
        namespace: bellows
        annotations: {service.beta.openshift.io/serving-cert-secret-name: bellows-operator-certificate}
# The autoscaler gets the operator's image.
replacements:
  - source: {kind: Deployment, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: Deployment}
        fieldPaths: ["spec.template.spec.containers.0.env.[name=CLUSTER_AUTOSCALER_IMAGE].value"]
