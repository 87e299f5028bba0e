apiVersion: apps/v1
kind: Deployment
metadata:
  name: online-sgd
spec:
  # A model has one writer: the old learner must save and unlock its state before the new one starts.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {app.kubernetes.io/component: learner}
  template:
    metadata:
      labels: {app.kubernetes.io/component: learner}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      # Kubernetes would set ONLINE_SGD_PORT=tcp://... for the Service, and that is the variable of --port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: learner
          image: online-sgd
          # A new model gets no requests until it has learned something.
          args: [run, --ready-examples, "1000"]
          envFrom:
            - configMapRef: {name: online-sgd}
            - secretRef: {name: online-sgd, optional: true} # ONLINE_SGD_TOKEN, ONLINE_SGD_KAFKA_PASSWORD
          ports:
            - {name: http, containerPort: 8000}
          # The first start on a new volume compiles the model.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          # Room for the process, a model of --memory-mb 512, and the copies made while saving it.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {cpu: "2", memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: online-sgd}
        - name: tmp
          emptyDir: {}
