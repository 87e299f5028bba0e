apiVersion: 1
providers:
  - name: online-sgd
    type: file
    options:
      path: /etc/grafana/dashboards
