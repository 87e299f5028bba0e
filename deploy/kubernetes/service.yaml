apiVersion: v1
kind: Service
metadata:
  name: online-sgd
spec:
  selector: {app.kubernetes.io/component: learner}
  ports:
    - {name: http, port: 8000, targetPort: http}
