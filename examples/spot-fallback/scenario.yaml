version: 1
description: Spot machines are preferred, and on-demand ones stand in while the cloud has none.
duration: 50m
steps:
  - at: 0m
    name: 6 replicas
    scale: {web: 6}
    expect:
      pending: 0
      groups: {spot: 2, on-demand: 0}
  - at: 10m
    name: spot runs out, 12 replicas
    fail: {spot: out-of-stock}
    scale: {web: 12}
    expect:
      pending: 0
      groups: {spot: 2, on-demand: 2}
      maxWait: 5m
  - at: 20m
    name: spot is back
    fail: {spot: none}
    expect: {added: 0}
  - at: 40m
    name: 15 replicas
    scale: {web: 15}
    expect:
      pending: 0
      groups: {spot: 3, on-demand: 2}
