# For a namespace that denies by default.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: bellows-operator, namespace: bellows}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: bellows-operator}
  policyTypes: [Ingress, Egress]
  ingress: [{ports: [{port: webhooks}, {port: metrics}, {port: health}]}]
  egress: [{}]
