version: 1
description: A GPU group wakes from zero, waits for its drivers, stops at the GPU limit, and returns to zero.
duration: 1h
steps:
  - at: 0m
    name: 2 trainers
    scale: {trainer: 2}
    expect:
      pending: 0
      added: 2
      groups: {gpu: 2, worker: 1}
  - at: 15m
    name: 5 trainers, against a limit of 3 GPUs
    scale: {trainer: 5}
    expect:
      pending: 2
      groups: {gpu: 3, worker: 1}
  - at: 30m
    name: training ends
    scale: {trainer: 0}
    expect:
      groups: {gpu: 0, worker: 1}
