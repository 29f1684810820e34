apiVersion: apps/v1
kind: Deployment
metadata: {name: bellows-operator, namespace: bellows}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: bellows-operator}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bellows-operator}
    spec:
      serviceAccountName: bellows-operator
      priorityClassName: system-cluster-critical
      containers:
        - name: operator
          image: bellows:0.1.0
          command: [cluster-autoscaler-operator]
          env:
            - {name: CLUSTER_AUTOSCALER_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: LEADER_ELECTION_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: CLUSTER_AUTOSCALER_SERVICE_ACCOUNT, value: bellows-autoscaler}
            - {name: CLUSTER_AUTOSCALER_PROBES, value: "true"}
            - {name: WEBHOOKS_SERVICE, value: bellows-operator}
            - {name: METRICS_PORT, value: "9192"}
            - {name: HEALTH_PORT, value: "8081"}
          ports:
            - {name: webhooks, containerPort: 8443}
            - {name: metrics, containerPort: 9192}
            - {name: health, containerPort: 8081}
          livenessProbe: {httpGet: {path: /healthz, port: health}}
          readinessProbe: {httpGet: {path: /readyz, port: health}}
          resources:
            requests: {cpu: 10m, memory: 20Mi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: certificate, mountPath: /etc/cluster-autoscaler-operator/tls, readOnly: true}
      volumes:
        - {name: certificate, secret: {secretName: bellows-operator-certificate, optional: true}}
