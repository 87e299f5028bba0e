apiVersion: apps/v1
kind: Deployment
metadata:
  name: online-sgd-replicas
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/component: replica}
  template:
    metadata:
      labels: {app.kubernetes.io/component: replica}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8000"
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: replica
          image: online-sgd
          args: [serve, --state, $(ONLINE_SGD_PUBLISH), --ready-examples, "1000"]
          envFrom:
            - configMapRef: {name: online-sgd}
            - secretRef: {name: online-sgd, optional: true} # ONLINE_SGD_TOKEN, AWS_ACCESS_KEY_ID, ...
          ports:
            - {name: http, containerPort: 8000}
          # It listens once it has a first checkpoint, and answers once that is compiled.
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
          # Requests keep coming until every node has heard that this pod is going.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          # Room for the served model, the next one and its file, at --memory-mb 512.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
