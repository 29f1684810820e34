version: 1
description: A day of a shop whose replicas follow its demand, with a sale in the evening and jobs on a schedule.
duration: 24h
load:
  - workload: web
    demand:
      cycle: {min: 3, max: 24, peak: 14h}
  - workload: web
    demand:
      points: {19h: 0, 19h5m: 16, 20h: 12, 20h30m: 0}
  - workload: mailer
    demand:
      metric: queue_length
      points: {7h: 0, 8h: 1200, 11h: 0}
expect: {pending: 0, nodes: {max: 4}, maxWait: 5m}
