apiVersion: v1
kind: Service
metadata:
  name: online-sgd
spec:
  ports:
    - {name: http, port: 8000, targetPort: http}
