# For whoever runs `moorlog witness --port N`, and scrapes it as the job `moorlog-witness`.
groups:
  - name: moorlog-witness
    rules:
      - alert: MoorlogWitnessFinding
        expr: moorlog_witness_findings > 0
        labels: {severity: critical}
        annotations:
          summary: "The ledger breaks its rules: {{ $labels.kind }}."
          runbook: docs/witness.md#metrics

      - alert: MoorlogWitnessWithheld
        expr: moorlog_witness_withheld_entries > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The operator does not serve entries that the chain counts.
          runbook: docs/witness.md#metrics

      - alert: MoorlogWitnessBlind
        expr: >
          time() - moorlog_witness_last_check_timestamp_seconds > 60
          or up{job="moorlog-witness"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The witness is not checking the ledger.
          runbook: docs/witness.md#metrics
