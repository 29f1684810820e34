consolidation:
  enabled: true
disruption:
  maxNodes: 2
prices:
  spotDiscount: 60%
timeZone: Europe/Berlin
