# Applied once. The steps leave it out, because applying a MachineSet again would reset its replicas.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - masters.yaml
  - default-workers.yaml
  - autoscaled-workers.yaml
  - machine-autoscalers.yaml
