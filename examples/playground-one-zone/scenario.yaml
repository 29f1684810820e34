version: 1
description: The playground with one slip, which sends every pod to a single zone.
start: [cluster, base]
bootTime: 3m30s
duration: 100m
steps:
  - at: 0m
    name: 1 replica
    apply: steps/1-one-replica
    expect:
      pending: 0
      groups: {worker-1c: 0, worker-1d: 0, worker-1f: 1}
  - at: 10m
    name: 25 replicas
    apply: steps/2-burst
    expect:
      pending: 16
      groups: {worker-1c: 0, worker-1d: 0, worker-1f: 3}
  - at: 25m
    name: memory maximum raised to 256
    apply: steps/3-raise-memory
    expect:
      pending: 13
      groups: {worker-1c: 0, worker-1d: 0, worker-1f: 4}
  - at: 40m
    name: HighNodeUtilization, 1 replica
    apply: steps/4-pack-and-shrink
    expect:
      pending: 0
      groups: {worker-1c: 0, worker-1d: 0, worker-1f: 1}
  - at: 80m
    name: 8 replicas
    apply: steps/5-eight-replicas
    expect:
      pending: 0
      added: 2
      groups: {worker-1c: 0, worker-1d: 0, worker-1f: 3}
