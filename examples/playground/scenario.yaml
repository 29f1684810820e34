version: 1
description: One Deployment grows and shrinks across three zones, against the cluster's limits.
start: [cluster, base]
bootTime: 3m30s
duration: 100m
# A step's expectations are checked just before the next step. `nodes` counts the nodes of autoscaled groups.
steps:
  - at: 0m
    name: 1 replica
    apply: steps/1-one-replica
    expect: {nodes: 1, pending: 0}
  - at: 10m
    name: 25 replicas
    apply: steps/2-burst
    expect:
      nodes: 3
      pending: 16
      groups: {worker-1c: 1, worker-1d: 1, worker-1f: 1}
  - at: 25m
    name: memory maximum raised to 256
    apply: steps/3-raise-memory
    expect: {nodes: 5, pending: 10}
  - at: 40m
    name: HighNodeUtilization, 1 replica
    apply: steps/4-pack-and-shrink
    expect:
      nodes: 3
      pending: 0
      groups: {worker-1c: 1, worker-1d: 1, worker-1f: 1}
  - at: 80m
    name: 8 replicas
    apply: steps/5-eight-replicas
    expect: {nodes: 3, pending: 0, added: 0}
