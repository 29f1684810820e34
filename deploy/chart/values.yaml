# The image of the operator and the autoscalers. Build it from the Containerfile and push it to your registry.
image: bellows:0.1.0
# openshift or clusterapi.
cloudProvider: clusterapi
# More flags for the autoscaler. The dashboard's panels on groups need this one.
extraArgs: [--emit-per-nodegroup-metrics]
# Replicas of the operator. One leads, and all serve the webhooks.
replicas: 1
resources:
  requests: {cpu: 10m, memory: 20Mi}
nodeSelector: {}
tolerations: []
# A Secret with tls.crt, tls.key and ca.crt for bellows-operator.<namespace>.svc, such as one of cert-manager's.
# Without it OpenShift issues the certificate, and elsewhere the chart makes one for ten years.
certificateSecret: ""
# A ConfigMap for Grafana's dashboard sidecar.
dashboard: true
# False leaves out the operator, and with it the node autoscaler, for a release that has only `proportional`.
operator: true
# Workloads to scale with the cluster. Each entry runs one `bellows proportional`; see docs/proportional.md.
#   dns:
#     namespace: kube-system
#     target: deployment/coredns
#     linear: {coresPerReplica: 256, nodesPerReplica: 16, preventSinglePointFailure: true}
proportional: {}
