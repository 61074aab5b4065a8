# Recording and alert rules for qipfd. docs/monitoring.md explains the thresholds.
# Sums keep `namespace` and `job`, so replicas add up and separate deployments do not.
groups:
  - name: qipf-models
    rules:
      - record: model:qipf_rows:increase15m
        expr: sum by (namespace, job, model) (increase(qipf_uncertainty_count[15m]))

      # Two samples are compared, the traffic and the calibration rows, and each has its error.
      # A share p of familiar rows varies by p (1 - p) times this. Absent under 100 rows.
      - record: model:qipf_sampling_variance:15m
        expr: |
          1 / (model:qipf_rows:increase15m >= 100)
          + 1 / min by (namespace, job, model) (qipf_calibration_rows)

      - record: model:qipf_unfamiliar:ratio15m
        expr: |
          1 - sum by (namespace, job, model) (increase(qipf_novelty_bucket{le="0.95"}[15m]))
          / (sum by (namespace, job, model) (increase(qipf_novelty_count[15m])) > 0)

      - record: model:qipf_unfamiliar_limit:ratio15m
        expr: 0.05 + 0.02 + 4 * sqrt(0.05 * 0.95 * model:qipf_sampling_variance:15m)

      # Estimated accuracy: the formula of core/answers/accuracy.h, which names these terms.
      # Daemons of 0.1.0 lack its sums. Each `or` gives them the plain estimate, with no range.
      - record: model:qipf_accuracy_rows:increase15m
        expr: |
          sum by (namespace, job, model) (
            increase(qipf_accuracy_rows_total[15m]) or increase(qipf_error_probability_count[15m])) > 0

      - record: model:qipf_accuracy_error:ratio15m
        expr: |
          sum by (namespace, job, model) (
            increase(qipf_accuracy_errors_total[15m]) or increase(qipf_error_probability_sum[15m]))
          / model:qipf_accuracy_rows:increase15m

      - record: model:qipf_accuracy_excess:ratio15m
        expr: |
          clamp_min(
            sum by (namespace, job, model) (increase(qipf_accuracy_unfamiliar_total[15m]))
            / model:qipf_accuracy_rows:increase15m - 0.05, 0) / 0.95

      - record: model:qipf_accuracy_variance:15m
        expr: |
          1 / model:qipf_accuracy_rows:increase15m
          + 1 / min by (namespace, job, model) (qipf_calibration_rows)

      - record: model:qipf_estimated_accuracy:ratio15m
        expr: |
          1 - model:qipf_accuracy_error:ratio15m
          - clamp_max(2 * model:qipf_accuracy_excess:ratio15m, 1)
            * sum by (namespace, job, model) (increase(qipf_accuracy_hidden_errors_total[15m]))
            / model:qipf_accuracy_rows:increase15m
          or 1 - model:qipf_accuracy_error:ratio15m

      - record: model:qipf_accuracy_margin:ratio15m
        expr: |
          0.01 + 1 / model:qipf_accuracy_rows:increase15m + 2 * sqrt(clamp_min(
            model:qipf_estimated_accuracy:ratio15m * (1 - model:qipf_estimated_accuracy:ratio15m), 0)
            * model:qipf_accuracy_variance:15m)

      - record: model:qipf_estimated_accuracy_low:ratio15m
        expr: |
          clamp_min(
            model:qipf_estimated_accuracy:ratio15m * (1 - model:qipf_accuracy_excess:ratio15m)
            - model:qipf_accuracy_margin:ratio15m, 0)

      - record: model:qipf_estimated_accuracy_high:ratio15m
        expr: |
          clamp_max(
            1 - model:qipf_accuracy_error:ratio15m * (1 - model:qipf_accuracy_excess:ratio15m / 2)
            + model:qipf_accuracy_margin:ratio15m, 1)

      - record: model:qipf_reference_accuracy:ratio
        expr: 1 - max by (namespace, job, model) (qipf_reference_error_rate)

      # Absent under 100 rows.
      - record: model:qipf_estimated_accuracy_limit:ratio15m
        expr: |
          model:qipf_reference_accuracy:ratio - 0.03 - (
            0.01 + 1 / (model:qipf_accuracy_rows:increase15m >= 100) + 2 * sqrt(
              model:qipf_reference_accuracy:ratio * (1 - model:qipf_reference_accuracy:ratio)
              * model:qipf_accuracy_variance:15m))

      - alert: QipfDrift
        expr: model:qipf_unfamiliar:ratio15m > model:qipf_unfamiliar_limit:ratio15m
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value | humanizePercentage }} of the rows of {{ $labels.model }} are unfamiliar;
            5% is normal

      - alert: QipfAccuracyDrop
        expr: model:qipf_estimated_accuracy:ratio15m < model:qipf_estimated_accuracy_limit:ratio15m
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            The estimated accuracy of {{ $labels.model }} has fallen to
            {{ $value | humanizePercentage }}

      # Such rows are in no histogram, so the two alerts above cannot see them.
      - alert: QipfRowsFailing
        expr: |
          sum by (namespace, job, model) (increase(qipf_failed_rows_total{reason!="no_history"}[15m]))
          > 10 + 0.01 * model:qipf_rows:increase15m
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the rows of {{ $labels.model }} cannot be scored

  # Replicas that share a record give the same figures. Where each has its own, the worst counts.
  - name: qipf-labels
    rules:
      - alert: QipfMeasuredAccuracyDrop
        expr: |
          min by (namespace, job, model) (
            qipf_measured_accuracy and qipf_measured_accuracy_high < qipf_measured_accuracy_limit)
        for: 1m
        labels: {severity: warning, cause: accuracy}
        annotations:
          summary: >-
            Labels show that the accuracy of {{ $labels.model }} has fallen to
            {{ $value | humanizePercentage }}

      # 4 is log10 of QIPF_CONFUSION_ALARM, in core/answers/confusions.h.
      - alert: QipfMeasuredAccuracyDrop
        expr: max by (namespace, job, model) (qipf_measured_confusion) >= 4
        for: 1m
        labels: {severity: warning, cause: confusion}
        annotations:
          summary: Labels keep confusing two classes of {{ $labels.model }}; the status page names them

  # A logger reads no reply, and with no rows every alert above is silent.
  - name: qipf-events
    rules:
      - record: model_outcome:qipf_events:increase15m
        expr: sum by (namespace, job, model, outcome) (increase(qipf_events_total[15m]))

      # Half of a logger's events are requests, which are ignored. If all are, it sends no responses.
      - alert: QipfEventsUnscored
        expr: |
          sum without (outcome) (model_outcome:qipf_events:increase15m{outcome!~"scored|recorded|ignored"})
          > 2 + 0.05 * sum without (outcome) (model_outcome:qipf_events:increase15m{outcome!="ignored"})
          or
          sum without (outcome) (model_outcome:qipf_events:increase15m) > 10
          unless sum without (outcome) (model_outcome:qipf_events:increase15m{outcome=~"scored|recorded"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Logger events for {{ or $labels.model "unknown models" }} are not being scored

      - alert: QipfEventsStopped
        expr: |
          sum by (namespace, job, model) (increase(qipf_events_total{outcome=~"scored|recorded"}[120m])) > 200
          unless sum without (outcome) (model_outcome:qipf_events:increase15m) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Logger events for {{ $labels.model }} have stopped arriving

  # The proxy fails open, so its callers see no error.
  - name: qipf-proxy
    rules:
      - record: job:qipf_proxy_checked:increase15m
        expr: |
          sum by (namespace, job) (
            increase(qipf_proxy_scored_total[15m]) + increase(qipf_proxy_recorded_total[15m]))

      # An upstream may serve models that nobody meant to score. Those count only if no other is.
      - alert: QipfProxyUnscored
        expr: |
          sum by (namespace, job) (increase(qipf_proxy_unscored_total{reason!="no_model"}[15m]))
          > 2 + 0.05 * job:qipf_proxy_checked:increase15m
          or
          sum by (namespace, job) (increase(qipf_proxy_unscored_total[15m])) > 10
          unless job:qipf_proxy_checked:increase15m > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} is passing replies on with no scores"

  - name: qipf-daemons
    rules:
      - record: job:qipf_refused:ratio5m
        expr: |
          sum by (namespace, job) (rate(qipf_requests_total{status="503"}[5m]))
          / sum by (namespace, job) (rate(qipf_requests_total[5m]))

      - alert: QipfOverloaded
        expr: job:qipf_refused:ratio5m > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} refuses {{ $value | humanizePercentage }} of its requests"

      # The wait lets a copy in progress finish.
      - alert: QipfReloadFailed
        expr: qipf_model_load_failed == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot load the file of {{ $labels.model }}"
