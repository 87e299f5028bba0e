# For docs/clicks.md: the project's alerts, on a learner on this machine.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [../deploy/prometheus/alerts.yml]

scrape_configs:
  - job_name: online-sgd
    static_configs:
      - targets: ["127.0.0.1:8000"]
