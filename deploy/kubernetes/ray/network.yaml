# Whoever reaches Ray's ports can run code there, and the Kafka password crosses them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: online-sgd-ray
spec:
  podSelector:
    matchLabels: {ray.io/cluster: online-sgd}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: online-sgd}
    - ports:
        - port: 8000
