version: 1
description: Two days of a shop that is busy in the afternoon, with and without consolidation.
duration: 2d
load:
  - workload: web
    cycle: {min: 20, max: 140, peak: 14h}
  - workload: cache
    cycle: {min: 4, max: 16, peak: 16h, every: 30m}
  - workload: job/batch
    jobs: {pods: 2, every: 40m, runTime: 10m, maxRunTime: 50m}
  - workload: job/batch
    trace: {file: nightly.csv}
compare:
  - name: no consolidation
    set: {policy.consolidation.enabled: false}
  - name: headroom for 5 pods
    set:
      policy.headroom:
        - {pods: 5, requests: {cpu: 700m, memory: 1Gi}}
