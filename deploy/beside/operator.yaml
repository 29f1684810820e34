# The operator beside the stock one. `bellows install` applies it with crd.yaml and the chart's autoscaler-roles.yaml,
# in the namespace openshift-machine-api, and fills in the image.
apiVersion: v1
kind: ServiceAccount
metadata: {name: bellows-operator, namespace: bellows}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: bellows-operator}
rules:
  - {apiGroups: [bellows.dev], resources: [bellowsautoscalers], verbs: [list, watch]}
  - {apiGroups: [bellows.dev], resources: [bellowsautoscalers/finalizers, bellowsautoscalers/status], verbs: [update]}
  - {apiGroups: [autoscaling.openshift.io], resources: [clusterautoscalers], verbs: [list, watch]}
  - apiGroups: [config.openshift.io]
    resources: [clusterversions, featuregates, infrastructures]
    verbs: [list, watch]
  # To undo unfinished removals when the stock autoscaler takes over.
  - {apiGroups: [""], resources: [nodes], verbs: [list, update]}
  - {apiGroups: [machine.openshift.io, cluster.x-k8s.io], resources: [machines], verbs: [list, update]}
  - {apiGroups: [machine.openshift.io, cluster.x-k8s.io], resources: [machinedeployments, machinesets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: bellows-operator}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bellows-operator}
subjects: [{kind: ServiceAccount, name: bellows-operator, namespace: bellows}]
---
# Whoever may read the ClusterAutoscaler may read what stands in for it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bellows-reader
  labels: {rbac.authorization.k8s.io/aggregate-to-cluster-reader: "true"}
rules:
  - {apiGroups: [bellows.dev], resources: [bellowsautoscalers], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: bellows-operator, namespace: bellows}
rules:
  - apiGroups: ["", apps, coordination.k8s.io, monitoring.coreos.com]
    resources: [deployments, events, leases, prometheusrules, servicemonitors, services]
    verbs: [create]
  - apiGroups: ["", apps, monitoring.coreos.com]
    resources: [deployments, prometheusrules, servicemonitors, services]
    resourceNames: [bellows-autoscaler]
    verbs: [list, watch, update, delete]
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch, create, update]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [bellows-operator], verbs: [get, update]}
  # Which autoscaler runs, and what it reports.
  - {apiGroups: [apps], resources: [deployments], resourceNames: [cluster-autoscaler-default], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cluster-autoscaler], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [cluster-autoscaler-status], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: bellows-operator, namespace: bellows}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bellows-operator}
subjects: [{kind: ServiceAccount, name: bellows-operator, namespace: bellows}]
---
# For a namespace that denies by default.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: bellows-operator, namespace: bellows}
spec:
  podSelector:
    matchLabels: {k8s-app: bellows-operator}
  policyTypes: [Ingress, Egress]
  ingress: [{ports: [{protocol: TCP, port: health}]}]
  egress: [{}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: bellows-operator, namespace: bellows}
spec:
  replicas: 1
  selector:
    matchLabels: {k8s-app: bellows-operator}
  template:
    metadata:
      labels: {k8s-app: bellows-operator}
      annotations: {openshift.io/required-scc: restricted-v2}
    spec:
      serviceAccountName: bellows-operator
      priorityClassName: system-cluster-critical
      nodeSelector: {node-role.kubernetes.io/master: ""}
      tolerations: [{key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}]
      containers:
        - name: operator
          command: [cluster-autoscaler-operator]
          env:
            - {name: BESIDE_STOCK_OPERATOR, value: "true"}
            - {name: CLUSTER_AUTOSCALER_CLOUD_PROVIDER, value: openshift}
            - {name: CLUSTER_AUTOSCALER_SERVICE_ACCOUNT, value: bellows-autoscaler}
            - {name: CLUSTER_AUTOSCALER_PROBES, value: "true"}
            - {name: METRICS_PORT, value: "0"}
            - {name: HEALTH_PORT, value: "8081"}
          ports:
            - {name: health, containerPort: 8081}
          livenessProbe: {httpGet: {path: /healthz, port: health}}
          readinessProbe: {httpGet: {path: /readyz, port: health}}
          resources:
            requests: {cpu: 10m, memory: 20Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
