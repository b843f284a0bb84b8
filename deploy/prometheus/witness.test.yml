rule_files: [witness.yml]

tests:
  - name: a finding, and then entries that stay withheld
    interval: 1m
    input_series:
      - {series: 'moorlog_witness_findings{kind="rewritten"}', values: 0x4 1x30}
      - {series: moorlog_witness_withheld_entries, values: 0 5 5 0 0 7x30}
    alert_rule_test:
      - {alertname: MoorlogWitnessFinding, eval_time: 4m, exp_alerts: []}
      - alertname: MoorlogWitnessFinding
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, kind: rewritten}
            exp_annotations:
              summary: "The ledger breaks its rules: rewritten."
              runbook: docs/witness.md#metrics
      - {alertname: MoorlogWitnessWithheld, eval_time: 14m, exp_alerts: []}
      - alertname: MoorlogWitnessWithheld
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The operator does not serve entries that the chain counts.
              runbook: docs/witness.md#metrics

  - name: one witness loses its node after 20 minutes, and another stops
    interval: 1m
    input_series:
      - series: 'moorlog_witness_last_check_timestamp_seconds{instance="a"}'
        values: 0+60x20 1200x20
      - {series: 'up{job="moorlog-witness", instance="b"}', values: 1x20 0x20}
    alert_rule_test:
      - {alertname: MoorlogWitnessBlind, eval_time: 25m, exp_alerts: []}
      - alertname: MoorlogWitnessBlind
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: &blind
              summary: The witness is not checking the ledger.
              runbook: docs/witness.md#metrics
          - exp_labels: {severity: warning, instance: b, job: moorlog-witness}
            exp_annotations: *blind
