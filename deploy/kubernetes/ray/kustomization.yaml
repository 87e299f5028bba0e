# The learner beside the head of a Ray cluster, whose workers read. It needs the KubeRay operator,
# and an image with the extra ray.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources: [cluster.yaml, network.yaml]

# A learner must be on a node of its cluster, so it moves into the head's pod.
patches:
  - patch: |
      {$patch: delete, apiVersion: apps/v1, kind: Deployment, metadata: {name: online-sgd}}

# Without this file in its home, Ray asks cloud metadata servers where it is.
configMapGenerator:
  - name: online-sgd-ray-home
    literals: ["ray_bootstrap_config.yaml={}"]

configurations: [references.yaml]
