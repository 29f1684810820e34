version: 1
description: A nearly idle node stays because of what its one pod requests, and goes once that is lowered.
duration: 1h
steps:
  - at: 0m
    name: the reporter asks for a core
    scale: {reporter: 1}
    expect: {nodes: 3, removed: 0}
  - at: 30m
    name: its request is lowered to 100m
    patch:
      deployment/reporter:
        spec:
          template:
            spec:
              containers:
                - name: reporter
                  resources:
                    requests: {cpu: 100m}
    expect: {nodes: 2, pending: 0}
