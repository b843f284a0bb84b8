# Every worker reports the whole deployment, so these rules take the max of workers, never the sum.
groups:
  - name: moorlog
    rules:
      - alert: MoorlogAnchorLag
        expr: max(moorlog_anchor_lag_seconds) > 600
        labels: {severity: critical}
        annotations:
          summary: A memory has waited over 10 minutes to be anchored
          runbook: docs/runbook.md#moorloganchorlag

      - alert: MoorlogNoSweep
        expr: time() - max(moorlog_last_sweep_timestamp_seconds) > 300
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No sweep has ended for over 5 minutes
          runbook: docs/runbook.md#moorlognosweep

      - alert: MoorlogTargetDown
        expr: up{job="moorlog"} == 0 or absent(up{job="moorlog"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A worker's metrics can't be scraped
          runbook: docs/runbook.md#moorlogtargetdown

      - alert: MoorlogDatabaseDown
        expr: moorlog_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A worker can't read Postgres
          runbook: docs/runbook.md#moorlogdatabasedown

      - alert: MoorlogAlarm
        expr: max by (cause) (moorlog_alarm{cause!~"packing_failed|walrus_unavailable"}) == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cause }} holds up every log"
          runbook: docs/runbook.md#moorlogalarm

      - alert: MoorlogUpkeepFailing
        expr: max by (cause) (moorlog_alarm{cause=~"packing_failed|walrus_unavailable"}) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cause }} holds up the archive's upkeep"
          runbook: docs/runbook.md#moorlogupkeepfailing

      - alert: MoorlogWalrusBehind
        expr: max(moorlog_walrus_lag_seconds) > 3 * 3600
        labels: {severity: warning}
        annotations:
          summary: The replica on Walrus is over 3 hours behind
          runbook: docs/runbook.md#moorlogwalrusbehind

      - alert: MoorlogWalrusExpiring
        expr: max(moorlog_audit_findings{kind="walrus"}) > 0
        labels: {severity: critical}
        annotations:
          summary: A blob on Walrus ends within three epochs, or is gone
          runbook: docs/runbook.md#moorlogwalrusexpiring

      - alert: MoorlogLogDiverged
        expr: max(moorlog_diverged_logs) > 0
        labels: {severity: critical}
        annotations:
          summary: The chain holds a tip that a log does not extend
          runbook: docs/runbook.md#moorloglogdiverged

      - alert: MoorlogLogDamaged
        expr: max(moorlog_damaged_logs) > 0
        labels: {severity: critical}
        annotations:
          summary: A row changed after its write, and its log is stalled
          runbook: docs/runbook.md#moorloglogdamaged

      - alert: MoorlogErasureLag
        expr: max(moorlog_erasure_lag_seconds) > 600
        labels: {severity: warning}
        annotations:
          summary: An erasure has waited over 10 minutes to reach the archive
          runbook: docs/runbook.md#moorlogerasurelag

      - alert: MoorlogAuditFailed
        expr: max(moorlog_audit_damaged) == 1
        labels: {severity: critical}
        annotations:
          summary: The last audit found damage
          runbook: docs/runbook.md#moorlogauditfailed

      - alert: MoorlogAuditOverdue
        expr: time() - max(moorlog_last_audit_timestamp_seconds) > 36 * 3600
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: No audit has ended for over 36 hours
          runbook: docs/runbook.md#moorlogauditoverdue

      - alert: MoorlogPayerLow
        # Under 0.1 SOL, or under two days' worth at the last six hours' rate of spending.
        expr: |
          max by (payer) (moorlog_payer_balance_lamports) < 1e8
          or
          max by (payer) (moorlog_payer_balance_lamports) < 8 * scalar(
            (max(increase(moorlog_fees_lamports_total[6h])) + max(increase(moorlog_rent_lamports_total[6h])))
            / count(max by (payer) (moorlog_payer_balance_lamports))
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Payer {{ $labels.payer }} is running dry
          runbook: docs/runbook.md#moorlogpayerlow

      - alert: MoorlogRpcErrors
        # A refusal is a healthy node's answer to a bad transaction.
        expr: max by (kind) (rate(moorlog_rpc_errors_total{kind!="refused"}[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "RPC requests keep failing: {{ $labels.kind }}"
          runbook: docs/runbook.md#moorlogrpcerrors
