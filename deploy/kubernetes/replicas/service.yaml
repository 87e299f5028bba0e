apiVersion: v1
kind: Service
metadata:
  name: online-sgd-replicas
spec:
  selector: {app.kubernetes.io/component: replica}
  ports:
    - {name: http, port: 8000, targetPort: http}
