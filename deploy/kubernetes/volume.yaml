apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: online-sgd
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 8Gi # --keep-mb 4096 of checkpoints, the one being written, and the compile cache
