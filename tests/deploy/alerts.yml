# For `promtool test rules`. In each case the model "bad" must fire, and its harmless look-alikes must not.
rule_files: [../../deploy/prometheus/alerts.yml]

tests:
  - name: down
    interval: 1m
    input_series:
      - {series: 'up{job="online-sgd", instance="bad"}', values: 1 0x10}
      - {series: 'up{job="online-sgd", instance="restarted"}', values: 1x4 0 1x5}
      - {series: 'up{job="other", instance="other"}', values: 0x10}
    alert_rule_test:
      - alertname: OnlineSgdDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: online-sgd, instance: bad, severity: critical}
            exp_annotations: {summary: bad does not answer scrapes.}

  - name: diverged
    interval: 1m
    input_series:
      - {series: 'online_sgd_diverged{model="bad"}', values: 0 1}
      - {series: 'online_sgd_diverged{model="good"}', values: 0 0}
    alert_rule_test:
      - alertname: OnlineSgdDiverged
        eval_time: 1m
        exp_alerts:
          - exp_labels: &critical {model: bad, severity: critical}
            exp_annotations: {summary: bad diverged and stopped learning.}

  - name: source down
    interval: 1m
    input_series:
      - {series: 'online_sgd_source_up{model="bad"}', values: 1 0x10}
      - {series: 'online_sgd_source_up{model="broker-restart"}', values: 1x8 0 0}
    alert_rule_test:
      - alertname: OnlineSgdSourceDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: *critical
            exp_annotations: {summary: bad cannot read its log.}

  - name: stalled
    interval: 1m
    input_series:
      - {series: 'online_sgd_consumer_lag{model="bad", partition="0"}', values: 0x20}
      - {series: 'online_sgd_consumer_lag{model="bad", partition="1"}', values: 7x20}
      - {series: 'online_sgd_examples_total{model="bad"}', values: 0+100x5 500x15}
      - {series: 'online_sgd_consumer_lag{model="quiet", partition="0"}', values: 0x20}
      - {series: 'online_sgd_examples_total{model="quiet"}', values: 500x20}
      - {series: 'online_sgd_consumer_lag{model="busy", partition="0"}', values: 7x20}
      - {series: 'online_sgd_examples_total{model="busy"}', values: 0+100x20}
      - {series: 'online_sgd_consumer_lag{model="skipping", partition="0"}', values: 7x20}
      - {series: 'online_sgd_examples_total{model="skipping"}', values: 0x20}
      - {series: 'online_sgd_skipped_total{model="skipping", reason="label"}', values: 0+100x20}
    alert_rule_test:
      - alertname: OnlineSgdStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: *critical
            exp_annotations: {summary: bad has records waiting and reads none.}

  - name: growing lag
    interval: 1m
    input_series:
      - {series: 'online_sgd_consumer_lag{model="bad", partition="0"}', values: 0+5000x20}
      - {series: 'online_sgd_consumer_lag{model="catching-up", partition="0"}', values: 900000-5000x20}
      - {series: 'online_sgd_consumer_lag{model="small", partition="0"}', values: 0+5x20}
    alert_rule_test:
      - alertname: OnlineSgdLagGrowing
        eval_time: 20m
        exp_alerts:
          - exp_labels: &warning {model: bad, severity: warning}
            exp_annotations: {summary: bad is falling behind its log.}

  - name: old checkpoint
    interval: 1m
    input_series:
      - {series: 'online_sgd_checkpoint_timestamp_seconds{model="bad"}', values: 60x20}
      - {series: 'online_sgd_unsaved_examples{model="bad"}', values: 0+100x20}
      - {series: 'online_sgd_checkpoint_timestamp_seconds{model="saving"}', values: 0+60x20}
      - {series: 'online_sgd_unsaved_examples{model="saving"}', values: 100x20}
      - {series: 'online_sgd_checkpoint_timestamp_seconds{model="just-woken"}', values: 60x20}
      - {series: 'online_sgd_unsaved_examples{model="just-woken"}', values: 0x19 1}
      - {series: 'online_sgd_unsaved_examples{model="never-saved"}', values: 0+100x20}
    alert_rule_test:
      - alertname: OnlineSgdCheckpointOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: bad is learning without saving.}
          - exp_labels: {model: never-saved, severity: warning}
            exp_annotations: {summary: never-saved is learning without saving.}

  - name: lost records
    interval: 1m
    input_series:
      - {series: 'online_sgd_lost_records_total{model="bad"}', values: 0x90 40x10}
      - {series: 'online_sgd_lost_records_total{model="long-ago"}', values: 0 40x100}
      - {series: 'online_sgd_lost_records_total{model="good"}', values: 0x100}
    alert_rule_test:
      - alertname: OnlineSgdRecordsLost
        eval_time: 100m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: Kafka deleted records before bad read them.}

  - name: surge of skips
    interval: 1m
    input_series:
      - {series: 'online_sgd_skipped_total{model="bad", reason="json"}', values: 0+3x20}
      - {series: 'online_sgd_skipped_total{model="bad", reason="label"}', values: 0+3x20}
      - {series: 'online_sgd_examples_total{model="bad"}', values: 0+94x20}
      - {series: 'online_sgd_skipped_total{model="few", reason="json"}', values: 0+4x20}
      - {series: 'online_sgd_examples_total{model="few"}', values: 0+96x20}
      - {series: 'online_sgd_skipped_total{model="quiet", reason="json"}', values: 9x20}
      - {series: 'online_sgd_examples_total{model="quiet"}', values: 9x20}
    alert_rule_test:
      - alertname: OnlineSgdSkipSurge
        eval_time: 20m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: bad skips more than 5% of its records.}

  - name: mismatch
    interval: 1m
    input_series:
      - {series: 'online_sgd_mismatch_ratio{model="bad", side="learn", kind="missing"}', values: 0x20}
      - {series: 'online_sgd_mismatch_ratio{model="bad", side="predict", kind="missing"}', values: 0.3x20}
      - {series: 'online_sgd_mismatch_ratio{model="optional", side="learn", kind="missing"}', values: 0.3x20}
      - {series: 'online_sgd_mismatch_ratio{model="optional", side="predict", kind="missing"}', values: 0.35x20}
      - {series: 'online_sgd_mismatch_ratio{model="tried-once", side="learn", kind="missing"}', values: 0x20}
      - {series: 'online_sgd_mismatch_ratio{model="tried-once", side="predict", kind="missing"}', values: 0 1x20}
      - {series: 'online_sgd_predict_seconds_count{model="bad"}', values: 0+60x20}
      - {series: 'online_sgd_predict_seconds_count{model="optional"}', values: 0+60x20}
      - {series: 'online_sgd_predict_seconds_count{model="tried-once"}', values: 0 1x20}
    alert_rule_test:
      - alertname: OnlineSgdFeatureMismatch
        eval_time: 20m
        exp_alerts:
          - exp_labels: {model: bad, kind: missing, severity: warning}
            exp_annotations: {summary: "Requests to bad differ from its examples: missing fields."}

  - name: loss above the baseline
    interval: 1m
    input_series:
      - {series: 'online_sgd_examples_total{model="bad"}', values: 0+100x40}
      - {series: 'online_sgd_loss_total{model="bad"}', values: 0+80x40}
      - {series: 'online_sgd_baseline_loss_total{model="bad"}', values: 0+69x40}
      - {series: 'online_sgd_examples_total{model="restarted"}', values: 0+100x20 0+100x20}
      - {series: 'online_sgd_loss_total{model="restarted"}', values: 0+30x20 0+30x20}
      - {series: 'online_sgd_baseline_loss_total{model="restarted"}', values: 0+69x20 0+69x20}
      - {series: 'online_sgd_examples_total{model="too-few"}', values: 0+1x40}
      - {series: 'online_sgd_loss_total{model="too-few"}', values: 0+2x40}
      - {series: 'online_sgd_baseline_loss_total{model="too-few"}', values: 0+1x40}
    alert_rule_test:
      - alertname: OnlineSgdLossAboveBaseline
        eval_time: 40m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: bad predicts worse than a constant.}

  - name: the join
    interval: 1m
    input_series:
      - {series: 'online_sgd_join_silent{model="bad"}', values: 0x5 1x15}
      - {series: 'online_sgd_join_silent{model="recovered"}', values: 0x5 1x5 0x10}
      - {series: 'online_sgd_join_records_total{model="bad", outcome="overflow"}', values: 0+50x20}
      - {series: 'online_sgd_join_records_total{model="burst", outcome="overflow"}', values: 0 50x20}
      - {series: 'online_sgd_join_records_total{model="sound", outcome="late"}', values: 0+50x20}
      - {series: 'online_sgd_consumer_lag{model="first-window", partition="0"}', values: 100x20}
      - {series: 'online_sgd_examples_total{model="first-window"}', values: 0x20}
      - {series: 'online_sgd_join_clock_seconds{model="first-window"}', values: 0+60x20}
    alert_rule_test:
      - alertname: OnlineSgdLabelsHeld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {model: bad, severity: critical}
            exp_annotations: {summary: "bad gets no labels, and is holding its examples."}
      - alertname: OnlineSgdJoinOverflow
        eval_time: 20m
        exp_alerts:
          - exp_labels: *warning
            exp_annotations: {summary: "The join of bad is full, and leaves examples out."}
      - {alertname: OnlineSgdStalled, eval_time: 20m, exp_alerts: []}
