# promtool test rules deploy/prometheus/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: two workers' lags are not added
    interval: 1m
    input_series:
      - {series: 'moorlog_anchor_lag_seconds{instance="a"}', values: 0+60x12 0}
      - {series: 'moorlog_anchor_lag_seconds{instance="b"}', values: 0+60x12 0}
    alert_rule_test:
      - {alertname: MoorlogAnchorLag, eval_time: 9m, exp_alerts: []}
      - {alertname: MoorlogAnchorLag, eval_time: 13m, exp_alerts: []}
      - alertname: MoorlogAnchorLag
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "A memory has waited over 10 minutes to be anchored"
              runbook: docs/runbook.md#moorloganchorlag

  - name: an erasure is held up
    interval: 1m
    input_series:
      - {series: 'moorlog_erasure_lag_seconds', values: 0+60x12}
    alert_rule_test:
      - {alertname: MoorlogErasureLag, eval_time: 9m, exp_alerts: []}
      - alertname: MoorlogErasureLag
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "An erasure has waited over 10 minutes to reach the archive"
              runbook: docs/runbook.md#moorlogerasurelag

  - name: sweeps stop, then resume
    interval: 1m
    input_series:
      - {series: 'moorlog_last_sweep_timestamp_seconds', values: 0+60x10 600x10 1320}
    alert_rule_test:
      - {alertname: MoorlogNoSweep, eval_time: 15m, exp_alerts: []}
      - {alertname: MoorlogNoSweep, eval_time: 22m, exp_alerts: []}
      - alertname: MoorlogNoSweep
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "No sweep has ended for over 5 minutes"
              runbook: docs/runbook.md#moorlognosweep

  - name: a restart is quiet, a lost worker is not
    interval: 1m
    input_series:
      - {series: 'up{job="moorlog", instance="a"}', values: 1 0 1 1 0 0 0 0}
      - {series: 'up{job="moorlog", instance="b"}', values: 1x7}
    alert_rule_test:
      - {alertname: MoorlogTargetDown, eval_time: 1m, exp_alerts: []}
      - alertname: MoorlogTargetDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, job: moorlog, instance: a}
            exp_annotations:
              summary: "A worker's metrics can't be scraped"
              runbook: docs/runbook.md#moorlogtargetdown

  - name: no worker is scraped at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    alert_rule_test:
      - {alertname: MoorlogTargetDown, eval_time: 1m, exp_alerts: []}
      - alertname: MoorlogTargetDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: moorlog}
            exp_annotations:
              summary: "A worker's metrics can't be scraped"
              runbook: docs/runbook.md#moorlogtargetdown

  - name: Postgres goes, and comes back
    interval: 1m
    input_series:
      - {series: 'moorlog_database_up{instance="a"}', values: 1 0 0 0 1}
    alert_rule_test:
      - {alertname: MoorlogDatabaseDown, eval_time: 1m, exp_alerts: []}
      - {alertname: MoorlogDatabaseDown, eval_time: 4m, exp_alerts: []}
      - alertname: MoorlogDatabaseDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations:
              summary: "A worker can't read Postgres"
              runbook: docs/runbook.md#moorlogdatabasedown

  - name: one alert for a cause, however many workers report it
    interval: 1m
    input_series:
      - {series: 'moorlog_alarm{instance="a", cause="payer_empty"}', values: 0 1x5 0}
      - {series: 'moorlog_alarm{instance="b", cause="payer_empty"}', values: 0 1x5 0}
      - {series: 'moorlog_alarm{instance="a", cause="no_registry"}', values: 0x7}
    alert_rule_test:
      - {alertname: MoorlogAlarm, eval_time: 3m, exp_alerts: []}
      - {alertname: MoorlogAlarm, eval_time: 7m, exp_alerts: []}
      - alertname: MoorlogAlarm
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, cause: payer_empty}
            exp_annotations:
              summary: "payer_empty holds up every log"
              runbook: docs/runbook.md#moorlogalarm

  - name: upkeep that fails pages nobody, and warns after an hour
    interval: 5m
    input_series:
      - {series: 'moorlog_alarm{cause="packing_failed"}', values: 1x20}
    alert_rule_test:
      - {alertname: MoorlogAlarm, eval_time: 70m, exp_alerts: []}
      - {alertname: MoorlogUpkeepFailing, eval_time: 50m, exp_alerts: []}
      - alertname: MoorlogUpkeepFailing
        eval_time: 70m
        exp_alerts:
          - exp_labels: {severity: warning, cause: packing_failed}
            exp_annotations:
              summary: "packing_failed holds up the archive's upkeep"
              runbook: docs/runbook.md#moorlogupkeepfailing

  - name: Walrus is down until a blob nears its end
    interval: 1m
    input_series:
      - {series: 'moorlog_alarm{cause="walrus_unavailable"}', values: 1x10}
      - {series: 'moorlog_walrus_lag_seconds', values: 3900x4 11000x5}
      - {series: 'moorlog_audit_findings{kind="walrus"}', values: 0x4 2x5}
      - {series: 'moorlog_audit_findings{kind="segment"}', values: 1x10}
    alert_rule_test:
      - {alertname: MoorlogAlarm, eval_time: 8m, exp_alerts: []}
      - {alertname: MoorlogWalrusBehind, eval_time: 2m, exp_alerts: []}
      - {alertname: MoorlogWalrusExpiring, eval_time: 2m, exp_alerts: []}
      - alertname: MoorlogWalrusBehind
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "The replica on Walrus is over 3 hours behind"
              runbook: docs/runbook.md#moorlogwalrusbehind
      - alertname: MoorlogWalrusExpiring
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "A blob on Walrus ends within three epochs, or is gone"
              runbook: docs/runbook.md#moorlogwalrusexpiring

  - name: one diverged log
    interval: 1m
    input_series:
      - {series: 'moorlog_diverged_logs{instance="a"}', values: 0 1 0}
      - {series: 'moorlog_diverged_logs{instance="b"}', values: 0 1 0}
    alert_rule_test:
      - {alertname: MoorlogLogDiverged, eval_time: 0m, exp_alerts: []}
      - {alertname: MoorlogLogDiverged, eval_time: 2m, exp_alerts: []}
      - alertname: MoorlogLogDiverged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The chain holds a tip that a log does not extend"
              runbook: docs/runbook.md#moorloglogdiverged

  - name: one damaged log
    interval: 1m
    input_series:
      - {series: 'moorlog_damaged_logs{instance="a"}', values: 0 1 0}
      - {series: 'moorlog_damaged_logs{instance="b"}', values: 0 1 0}
    alert_rule_test:
      - {alertname: MoorlogLogDamaged, eval_time: 0m, exp_alerts: []}
      - {alertname: MoorlogLogDamaged, eval_time: 2m, exp_alerts: []}
      - alertname: MoorlogLogDamaged
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "A row changed after its write, and its log is stalled"
              runbook: docs/runbook.md#moorloglogdamaged

  - name: damage, and then a clean audit
    interval: 1m
    input_series:
      - {series: 'moorlog_audit_damaged{instance="a"}', values: 0 1 0}
      - {series: 'moorlog_audit_damaged{instance="b"}', values: 0 1 0}
    alert_rule_test:
      - {alertname: MoorlogAuditFailed, eval_time: 0m, exp_alerts: []}
      - {alertname: MoorlogAuditFailed, eval_time: 2m, exp_alerts: []}
      - alertname: MoorlogAuditFailed
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: "The last audit found damage"
              runbook: docs/runbook.md#moorlogauditfailed

  - name: a day's audit is missed
    interval: 5m
    input_series:
      - {series: 'moorlog_last_audit_timestamp_seconds', values: 0x455 136800x12}
    alert_rule_test:
      - {alertname: MoorlogAuditOverdue, eval_time: 36h, exp_alerts: []}
      - {alertname: MoorlogAuditOverdue, eval_time: 39h, exp_alerts: []}
      - alertname: MoorlogAuditOverdue
        eval_time: 37h30m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: "No audit has ended for over 36 hours"
              runbook: docs/runbook.md#moorlogauditoverdue

  - name: an idle payer under 0.1 SOL
    interval: 1m
    input_series:
      - {series: 'moorlog_payer_balance_lamports{instance="a", payer="P"}', values: 2e8x5 9e7x14 2e8}
      - {series: 'moorlog_payer_balance_lamports{instance="b", payer="P"}', values: 2e8x5 9e7x14 2e8}
    alert_rule_test:
      - {alertname: MoorlogPayerLow, eval_time: 10m, exp_alerts: []}
      - {alertname: MoorlogPayerLow, eval_time: 21m, exp_alerts: []}
      - alertname: MoorlogPayerLow
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: warning, payer: P}
            exp_annotations:
              summary: "Payer P is running dry"
              runbook: docs/runbook.md#moorlogpayerlow

  - name: a rich payer that spends 7 SOL a day
    interval: 1m
    input_series:
      - {series: 'moorlog_payer_balance_lamports{instance="a", payer="P"}', values: 1e10-5e6x700}
      - {series: 'moorlog_payer_balance_lamports{instance="b", payer="P"}', values: 1e10-5e6x700}
      - {series: 'moorlog_fees_lamports_total{instance="a"}', values: 0+1e6x700}
      - {series: 'moorlog_fees_lamports_total{instance="b"}', values: 0+1e6x700}
      - {series: 'moorlog_rent_lamports_total{instance="a"}', values: 0+4e6x700}
      - {series: 'moorlog_rent_lamports_total{instance="b"}', values: 0+4e6x700}
    alert_rule_test:
      - {alertname: MoorlogPayerLow, eval_time: 2h, exp_alerts: []}
      - alertname: MoorlogPayerLow
        eval_time: 7h
        exp_alerts:
          - exp_labels: {severity: warning, payer: P}
            exp_annotations:
              summary: "Payer P is running dry"
              runbook: docs/runbook.md#moorlogpayerlow

  - name: a few errors and any refusals are quiet
    interval: 1m
    input_series:
      - {series: 'moorlog_rpc_errors_total{instance="a", kind="timeout"}', values: 0+2x20 60+20x20}
      - {series: 'moorlog_rpc_errors_total{instance="b", kind="timeout"}', values: 0+2x20 60+20x20}
      - {series: 'moorlog_rpc_errors_total{instance="a", kind="refused"}', values: 0+60x41}
    alert_rule_test:
      - {alertname: MoorlogRpcErrors, eval_time: 20m, exp_alerts: []}
      - alertname: MoorlogRpcErrors
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning, kind: timeout}
            exp_annotations:
              summary: "RPC requests keep failing: timeout"
              runbook: docs/runbook.md#moorlogrpcerrors
