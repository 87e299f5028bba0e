apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: online-sgd
spec:
  headGroupSpec:
    # No CPU to offer, so that no reader competes with the learner.
    rayStartParams: {num-cpus: "0", include-dashboard: "false", object-store-memory: "536870912"}
    template:
      metadata:
        labels: {app.kubernetes.io/name: online-sgd, app.kubernetes.io/component: learner}
        annotations:
          prometheus.io/scrape: "true"
          prometheus.io/port: "8000"
      spec:
        enableServiceLinks: false
        automountServiceAccountToken: false
        # The learner finds its node among the processes, and by the sockets in /tmp/ray.
        shareProcessNamespace: true
        securityContext: &user
          runAsNonRoot: true
          runAsUser: 10001
          runAsGroup: 10001
          fsGroup: 10001
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: head
            image: online-sgd
            env: &quiet
              - {name: HOME, value: /tmp}
              - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
              - {name: RAY_USAGE_STATS_REPORT_URL, value: "off"} # or it reports that reports are off
            # KubeRay's own probes need wget and Ray's dashboard, which the image lacks.
            readinessProbe: &head_listens
              tcpSocket: {port: 6379}
              initialDelaySeconds: 10
              failureThreshold: 12
            livenessProbe: *head_listens
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 2Gi}
            securityContext: &confined
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
            volumeMounts:
              - {name: tmp, mountPath: /tmp}
              - {name: home, mountPath: /tmp/ray_bootstrap_config.yaml, subPath: ray_bootstrap_config.yaml}
          - name: learner
            image: online-sgd
            args: [run, --ray, auto, --readers, "4", --ready-examples, "1000"]
            env: *quiet
            envFrom:
              - configMapRef: {name: online-sgd}
              - secretRef: {name: online-sgd, optional: true}
            ports:
              - {name: http, containerPort: 8000}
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
            resources:
              requests: {cpu: "1", memory: 1Gi}
              limits: {cpu: "2", memory: 3Gi}
            securityContext: *confined
            volumeMounts:
              - {name: data, mountPath: /data}
              - {name: tmp, mountPath: /tmp}
        volumes:
          - {name: data, persistentVolumeClaim: {claimName: online-sgd}}
          - {name: home, configMap: {name: online-sgd-ray-home}}
          - {name: tmp, emptyDir: {}}
  workerGroupSpecs:
    - groupName: readers
      # A CPU for each of --readers. With one more pod, a lost reader restarts without waiting for a new one.
      replicas: 4
      minReplicas: 4
      maxReplicas: 4
      rayStartParams: {num-cpus: "1", object-store-memory: "134217728"}
      template:
        metadata:
          labels: {app.kubernetes.io/name: online-sgd, app.kubernetes.io/component: reader}
        spec:
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext: *user
          containers:
            - name: reader
              image: online-sgd
              env: *quiet
              readinessProbe: &head_answers
                exec: {command: [bash, -c, 'ray health-check --address "$RAY_ADDRESS"']}
                periodSeconds: 60
                timeoutSeconds: 20
              livenessProbe: *head_answers
              resources:
                requests: {cpu: "1", memory: 1536Mi}
                limits: {memory: 1536Mi}
              securityContext: *confined
              volumeMounts:
                - {name: cache, mountPath: /data}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: cache, emptyDir: {}}
            - {name: tmp, emptyDir: {}}
