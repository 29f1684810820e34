version: 1
description: A burst is shared among three zones, although their nodes are not quite equal.
duration: 20m
steps:
  - at: 0m
    name: 52 replicas
    scale: {web: 52}
    expect:
      pending: 0
      added: 49
      groups: {worker-a: 18, worker-b: 17, worker-c: 17}
  - at: 10m
    name: 60 replicas, against a limit of 57 nodes
    scale: {web: 60}
    expect:
      pending: 3
      groups: {worker-a: 19, worker-b: 19, worker-c: 19}
