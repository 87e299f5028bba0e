# Where a RayCluster names the maps that kustomize renames.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: RayCluster, path: spec/headGroupSpec/template/spec/containers/envFrom/configMapRef/name}
      - {kind: RayCluster, path: spec/headGroupSpec/template/spec/volumes/configMap/name}
