# Replicas that follow the learner through an object store. The image needs the extra s3.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [deployment.yaml, service.yaml]

configMapGenerator:
  - name: online-sgd
    behavior: merge
    literals:
      - ONLINE_SGD_PUBLISH=s3://models/example
