# OpenShift's kinds in outline. src/setup/crds.rs turns each entry into a CRD.
- group: machine.openshift.io
  version: v1beta1
  kind: Machine
  scope: Namespaced
  columns:
    - [Phase, string, .status.phase]
    - [Type, string, '.metadata.labels.machine\.openshift\.io/instance-type']
    - [Region, string, '.metadata.labels.machine\.openshift\.io/region']
    - [Zone, string, '.metadata.labels.machine\.openshift\.io/zone']
    - [Node, string, .status.nodeRef.name]
- group: machine.openshift.io
  version: v1beta1
  kind: MachineSet
  scope: Namespaced
  selectorPath: .status.labelSelector
  columns:
    - [Desired, integer, .spec.replicas]
    - [Current, integer, .status.replicas]
    - [Ready, integer, .status.readyReplicas]
    - [Available, integer, .status.availableReplicas]
- group: autoscaling.openshift.io
  version: v1
  kind: ClusterAutoscaler
  scope: Cluster
  shortNames: [ca]
- group: autoscaling.openshift.io
  version: v1beta1
  kind: MachineAutoscaler
  scope: Namespaced
  shortNames: [ma]
  columns:
    - [Ref Kind, string, .spec.scaleTargetRef.kind]
    - [Ref Name, string, .spec.scaleTargetRef.name]
    - [Min, integer, .spec.minReplicas]
    - [Max, integer, .spec.maxReplicas]
- {group: autoscaling.x-k8s.io, version: v1, kind: ProvisioningRequest, scope: Namespaced, shortNames: [provreq]}
- group: config.openshift.io
  version: v1
  kind: Scheduler
  scope: Cluster
  columns:
    - [Profile, string, .spec.profile]
