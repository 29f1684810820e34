# The other kinds that the operator reads and writes on OpenShift, in the form of openshift-kinds.yaml.
- {group: config.openshift.io, version: v1, kind: Infrastructure, scope: Cluster}
- group: config.openshift.io
  version: v1
  kind: ClusterOperator
  scope: Cluster
  shortNames: [co]
  columns:
    - [Version, string, '.status.versions[?(@.name=="operator")].version']
    - [Available, string, '.status.conditions[?(@.type=="Available")].status']
    - [Progressing, string, '.status.conditions[?(@.type=="Progressing")].status']
    - [Degraded, string, '.status.conditions[?(@.type=="Degraded")].status']
- {group: config.openshift.io, version: v1, kind: APIServer, scope: Cluster}
- {group: config.openshift.io, version: v1, kind: FeatureGate, scope: Cluster}
- {group: monitoring.coreos.com, version: v1, kind: ServiceMonitor, scope: Namespaced}
- {group: monitoring.coreos.com, version: v1, kind: PrometheusRule, scope: Namespaced}
