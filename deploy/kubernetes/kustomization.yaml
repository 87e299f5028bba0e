apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [deployment.yaml, service.yaml, volume.yaml]

# Add replicas, ray or both, as docs/scale.md describes.
components: []

labels:
  - pairs: {app.kubernetes.io/name: online-sgd}
    includeSelectors: true

# Build deploy/Dockerfile, push it, and name it here.
images:
  - name: online-sgd
    newName: registry.example.com/online-sgd
    newTag: 0.2.0

# Any flag can be set here. A change renames the map, which restarts the learner.
configMapGenerator:
  - name: online-sgd
    literals:
      - ONLINE_SGD_NAME=example
      - ONLINE_SGD_TASK=binary
      - ONLINE_SGD_KAFKA=kafka:9092
      - ONLINE_SGD_TOPIC=examples
      - ONLINE_SGD_LOG_FORMAT=json
