# Cluster API's kinds in outline. src/setup/crds.rs fills in the version and turns each entry into a CRD.
- {group: cluster.x-k8s.io, version: $VERSION, kind: Cluster, scope: Namespaced}
- {group: infrastructure.cluster.x-k8s.io, version: $VERSION, kind: DevMachineTemplate, scope: Namespaced}
- group: cluster.x-k8s.io
  version: $VERSION
  kind: Machine
  scope: Namespaced
  columns:
    - [Cluster, string, .spec.clusterName]
    - [Node, string, .status.nodeRef.name]
    - [Phase, string, .status.phase]
- group: cluster.x-k8s.io
  version: $VERSION
  kind: MachineSet
  scope: Namespaced
  shortNames: [ms]
  selectorPath: .status.selector
  columns: &group-columns
    - [Cluster, string, .spec.clusterName]
    - [Desired, integer, .spec.replicas]
    - [Current, integer, .status.replicas]
    - [Ready, integer, .status.readyReplicas]
- group: cluster.x-k8s.io
  version: $VERSION
  kind: MachineDeployment
  scope: Namespaced
  shortNames: [md]
  selectorPath: .status.selector
  columns: *group-columns
- group: cluster.x-k8s.io
  version: $VERSION
  kind: MachinePool
  scope: Namespaced
  shortNames: [mp]
  selectorPath: .status.selector
  columns: *group-columns
