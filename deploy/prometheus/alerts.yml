groups:
  - name: online-sgd
    rules:
      - alert: OnlineSgdDown
        expr: up{job="online-sgd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: OnlineSgdDiverged
        expr: max by (model) (online_sgd_diverged) == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} diverged and stopped learning."

      - alert: OnlineSgdSourceDown
        expr: min by (model) (online_sgd_source_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} cannot read its log."

      # A quiet topic is not a stall, and neither is a run of skipped records, or a join's first window.
      - alert: OnlineSgdStalled
        expr: |
          sum by (model) (online_sgd_consumer_lag) > 0
          unless sum by (model) (rate(online_sgd_examples_total[5m])) > 0
          unless sum by (model) (rate(online_sgd_skipped_total[5m])) > 0
          unless sum by (model) (changes(online_sgd_join_clock_seconds[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} has records waiting and reads none."

      - alert: OnlineSgdLabelsHeld
        expr: max by (model) (online_sgd_join_silent) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} gets no labels, and is holding its examples."

      - alert: OnlineSgdJoinOverflow
        expr: sum by (model) (rate(online_sgd_join_records_total{outcome="overflow"}[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The join of {{ $labels.model }} is full, and leaves examples out."

      # A learner that is catching up has a large lag too, but a falling one.
      - alert: OnlineSgdLagGrowing
        expr: |
          sum by (model) (online_sgd_consumer_lag) > 10000
          and sum by (model) (deriv(online_sgd_consumer_lag[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} is falling behind its log."

      # Nothing is written while nothing changes, so age alone means nothing. A model never saved has no age.
      - alert: OnlineSgdCheckpointOld
        expr: |
          max by (model) (online_sgd_unsaved_examples) > 0
          unless time() - max by (model) (online_sgd_checkpoint_timestamp_seconds) < 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} is learning without saving."

      - alert: OnlineSgdRecordsLost
        expr: sum by (model) (increase(online_sgd_lost_records_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Kafka deleted records before {{ $labels.model }} read them."

      # 1 skipped for 19 learned is 5% of all records.
      - alert: OnlineSgdSkipSurge
        expr: |
          19 * sum by (model) (rate(online_sgd_skipped_total[5m]))
          > sum by (model) (rate(online_sgd_examples_total[5m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} skips more than 5% of its records."

      # An optional field is missing on both sides, so only the difference tells of a fault.
      # The share stays as the last requests left it, so it counts only while more are coming.
      - alert: OnlineSgdFeatureMismatch
        expr: |
          max by (model, kind) (online_sgd_mismatch_ratio{side="predict"})
          - max by (model, kind) (online_sgd_mismatch_ratio{side="learn"}) > 0.1
          and on (model) rate(online_sgd_predict_seconds_count[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Requests to {{ $labels.model }} differ from its examples: {{ $labels.kind }} fields."

      - alert: OnlineSgdLossAboveBaseline
        expr: |
          sum by (model) (increase(online_sgd_loss_total[15m]))
          > 1.02 * sum by (model) (increase(online_sgd_baseline_loss_total[15m]))
          and sum by (model) (increase(online_sgd_examples_total[15m])) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} predicts worse than a constant."
