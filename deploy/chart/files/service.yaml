apiVersion: v1
kind: Service
metadata:
  name: bellows-operator
  namespace: bellows
  labels: {app.kubernetes.io/name: bellows-operator}
spec:
  selector: {app.kubernetes.io/name: bellows-operator}
  ports:
    - {name: webhooks, port: 443, targetPort: webhooks}
    - {name: metrics, port: 9192, targetPort: metrics}
