# Unit tests for `promtool test rules`. Counters rise by the given step each minute.
rule_files: [../../deploy/prometheus/rules.yml]
tests:
  - name: drift adds up over replicas and spares familiar traffic
    interval: 1m
    input_series:
      - {series: 'qipf_uncertainty_count{model="drifting",instance="a"}', values: 0+100x30}
      - {series: 'qipf_uncertainty_count{model="drifting",instance="b"}', values: 0+300x30}
      - {series: 'qipf_novelty_count{model="drifting",instance="a"}', values: 0+100x30}
      - {series: 'qipf_novelty_count{model="drifting",instance="b"}', values: 0+300x30}
      - {series: 'qipf_novelty_bucket{model="drifting",instance="a",le="0.95"}', values: 0+95x30}
      - {series: 'qipf_novelty_bucket{model="drifting",instance="b",le="0.95"}', values: 0+225x30}
      - {series: 'qipf_calibration_rows{model="drifting",instance="a"}', values: 5000+0x30}
      - {series: 'qipf_calibration_rows{model="drifting",instance="b"}', values: 5000+0x30}
      - {series: 'qipf_uncertainty_count{model="familiar"}', values: 0+400x30}
      - {series: 'qipf_novelty_count{model="familiar"}', values: 0+400x30}
      - {series: 'qipf_novelty_bucket{model="familiar",le="0.95"}', values: 0+376x30}
      - {series: 'qipf_calibration_rows{model="familiar"}', values: 5000+0x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: QipfDrift, exp_alerts: []}
      - eval_time: 20m
        alertname: QipfDrift
        exp_alerts:
          - exp_labels: {model: drifting, severity: warning}
            exp_annotations: {summary: 20% of the rows of drifting are unfamiliar; 5% is normal}

  - name: the same 12% is drift only if there are enough calibration rows and enough traffic
    interval: 1m
    input_series:
      - {series: 'qipf_uncertainty_count{model="large"}', values: 0+1000x30}
      - {series: 'qipf_novelty_count{model="large"}', values: 0+1000x30}
      - {series: 'qipf_novelty_bucket{model="large",le="0.95"}', values: 0+880x30}
      - {series: 'qipf_calibration_rows{model="large"}', values: 5000+0x30}
      - {series: 'qipf_uncertainty_count{model="small"}', values: 0+1000x30}
      - {series: 'qipf_novelty_count{model="small"}', values: 0+1000x30}
      - {series: 'qipf_novelty_bucket{model="small",le="0.95"}', values: 0+880x30}
      - {series: 'qipf_calibration_rows{model="small"}', values: 100+0x30}
      - {series: 'qipf_uncertainty_count{model="slow"}', values: 0+10x30}
      - {series: 'qipf_novelty_count{model="slow"}', values: 0+10x30}
      - {series: 'qipf_novelty_bucket{model="slow",le="0.95"}', values: 0+8.8x30}
      - {series: 'qipf_calibration_rows{model="slow"}', values: 5000+0x30}
    alert_rule_test:
      - eval_time: 25m
        alertname: QipfDrift
        exp_alerts:
          - exp_labels: {model: large, severity: warning}
            exp_annotations: {summary: 12% of the rows of large are unfamiliar; 5% is normal}

  - name: a trickle of rows and a restart raise nothing
    interval: 1m
    input_series:
      - {series: 'qipf_uncertainty_count{model="trickle"}', values: 0+1x30}
      - {series: 'qipf_novelty_count{model="trickle"}', values: 0+1x30}
      - {series: 'qipf_novelty_bucket{model="trickle",le="0.95"}', values: 0+0x30}
      - {series: 'qipf_calibration_rows{model="trickle"}', values: 5000+0x30}
      - {series: 'qipf_uncertainty_count{model="restarted"}', values: 0+100x15 0+100x15}
      - {series: 'qipf_novelty_count{model="restarted"}', values: 0+100x15 0+100x15}
      - {series: 'qipf_novelty_bucket{model="restarted",le="0.95"}', values: 0+95x15 0+95x15}
      - {series: 'qipf_calibration_rows{model="restarted"}', values: 5000+0x30}
    alert_rule_test:
      - {eval_time: 25m, alertname: QipfDrift, exp_alerts: []}

  - name: accuracy is judged against the model's own reference, even from the metrics of 0.1.0
    interval: 1m
    input_series:
      - {series: 'qipf_uncertainty_count{model="worse"}', values: 0+1000x30}
      - {series: 'qipf_error_probability_count{model="worse"}', values: 0+1000x30}
      - {series: 'qipf_error_probability_sum{model="worse"}', values: 0+200x30}
      - {series: 'qipf_reference_error_rate{model="worse"}', values: 0.1+0x30}
      - {series: 'qipf_calibration_rows{model="worse"}', values: 5000+0x30}
      - {series: 'qipf_uncertainty_count{model="as-ever"}', values: 0+1000x30}
      - {series: 'qipf_error_probability_count{model="as-ever"}', values: 0+1000x30}
      - {series: 'qipf_error_probability_sum{model="as-ever"}', values: 0+200x30}
      - {series: 'qipf_reference_error_rate{model="as-ever"}', values: 0.19+0x30}
      - {series: 'qipf_calibration_rows{model="as-ever"}', values: 5000+0x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: QipfAccuracyDrop
        exp_alerts:
          - exp_labels: {model: worse, severity: warning}
            exp_annotations: {summary: The estimated accuracy of worse has fallen to 80%}

  - name: failed rows alert even when none is scored, but a stream's first sample does not
    interval: 1m
    input_series:
      - {series: 'qipf_uncertainty_count{model="broken"}', values: 0+0x30}
      - {series: 'qipf_failed_rows_total{model="broken",reason="not_finite"}', values: 0+50x30}
      - {series: 'qipf_uncertainty_count{model="streams"}', values: 0+100x30}
      - {series: 'qipf_failed_rows_total{model="streams",reason="no_history"}', values: 0+50x30}
      - {series: 'qipf_uncertainty_count{model="rare"}', values: 0+1000x30}
      - {series: 'qipf_failed_rows_total{model="rare",reason="not_finite"}', values: 0+5x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: QipfRowsFailing
        exp_alerts:
          - exp_labels: {model: broken, severity: warning}
            exp_annotations: {summary: Over 1% of the rows of broken cannot be scored}

  - name: steady refusals are overload, and clients' own errors are not
    interval: 1m
    input_series:
      - {series: 'qipf_requests_total{job="busy",status="200"}', values: 0+900x30}
      - {series: 'qipf_requests_total{job="busy",status="503"}', values: 0+100x30}
      - {series: 'qipf_requests_total{job="calm",status="400"}', values: 0+900x30}
      - {series: 'qipf_requests_total{job="calm",status="503"}', values: 0+1x30}
    alert_rule_test:
      - eval_time: 12m
        alertname: QipfOverloaded
        exp_alerts:
          - exp_labels: {job: busy, severity: warning}
            exp_annotations: {summary: busy refuses 10% of its requests}

  - name: a file that stays bad alerts until it is mended, and a copy in progress does not
    interval: 1m
    input_series:
      - {series: 'qipf_model_load_failed{model="bad",instance="a"}', values: 0 1 1 1 1 0}
      - {series: 'qipf_model_load_failed{model="copied",instance="a"}', values: 0 0 0 1 1 0}
    alert_rule_test:
      - eval_time: 4m
        alertname: QipfReloadFailed
        exp_alerts:
          - exp_labels: {model: bad, instance: a, severity: warning}
            exp_annotations: {summary: a cannot load the file of bad}
      - {eval_time: 5m, alertname: QipfReloadFailed, exp_alerts: []}

  - name: events that are not scored alert whatever the cause, but requests and a few bad ones do not
    interval: 1m
    input_series:
      - {series: 'qipf_events_total{model="changed",outcome="scored"}', values: 0+100x10 1000+0x30}
      - {series: 'qipf_events_total{model="changed",outcome="mismatch"}', values: 0+0x10 0+100x30}
      - {series: 'qipf_events_total{model="busy",outcome="scored"}', values: 0+90x40}
      - {series: 'qipf_events_total{model="busy",outcome="refused"}', values: 0+10x40}
      - {series: 'qipf_events_total{model="",outcome="unknown_model"}', values: 0+1x40}
      - {series: 'qipf_events_total{model="requests-only",outcome="ignored"}', values: 0+100x40}
      - {series: 'qipf_events_total{model="requests-only",outcome="scored"}', values: 0+0x40}
      - {series: 'qipf_events_total{model="fine",outcome="scored"}', values: 0+100x40}
      - {series: 'qipf_events_total{model="fine",outcome="ignored"}', values: 0+100x40}
      - {series: 'qipf_events_total{model="fine",outcome="malformed"}', values: 0+1x40}
      - {series: 'qipf_events_total{model="new",outcome="recorded"}', values: 0+100x40}
      - {series: 'qipf_events_total{model="idle",outcome="scored"}', values: 5+0x40}
    alert_rule_test:
      - {eval_time: 4m, alertname: QipfEventsUnscored, exp_alerts: []}
      - eval_time: 20m
        alertname: QipfEventsUnscored
        exp_alerts:
          - exp_labels: {model: changed, severity: warning}
            exp_annotations: {summary: Logger events for changed are not being scored}
          - exp_labels: {model: busy, severity: warning}
            exp_annotations: {summary: Logger events for busy are not being scored}
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Logger events for unknown models are not being scored}
          - exp_labels: {model: requests-only, severity: warning}
            exp_annotations: {summary: Logger events for requests-only are not being scored}
      - {eval_time: 40m, alertname: QipfEventsStopped, exp_alerts: []}

  - name: a proxy that leaves replies unscored alerts, but not for a few, or for other models
    interval: 1m
    input_series:
      - {series: 'qipf_proxy_scored_total{job="late"}', values: 0+90x30}
      - {series: 'qipf_proxy_recorded_total{job="late"}', values: 0+0x30}
      - {series: 'qipf_proxy_unscored_total{job="late",reason="deadline"}', values: 0+10x30}
      - {series: 'qipf_proxy_scored_total{job="misnamed"}', values: 0+0x30}
      - {series: 'qipf_proxy_recorded_total{job="misnamed"}', values: 0+0x30}
      - {series: 'qipf_proxy_unscored_total{job="misnamed",reason="no_model"}', values: 0+5x30}
      - {series: 'qipf_proxy_scored_total{job="fine"}', values: 0+100x30}
      - {series: 'qipf_proxy_recorded_total{job="fine"}', values: 0+0x30}
      - {series: 'qipf_proxy_unscored_total{job="fine",reason="deadline"}', values: 0+1x30}
      - {series: 'qipf_proxy_unscored_total{job="fine",reason="no_model"}', values: 0+500x30}
      - {series: 'qipf_proxy_scored_total{job="new"}', values: 0+0x30}
      - {series: 'qipf_proxy_recorded_total{job="new"}', values: 0+100x30}
      - {series: 'qipf_proxy_unscored_total{job="new",reason="no_model"}', values: 0+5x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: QipfProxyUnscored, exp_alerts: []}
      - eval_time: 20m
        alertname: QipfProxyUnscored
        exp_alerts:
          - exp_labels: {job: late, severity: warning}
            exp_annotations: {summary: late is passing replies on with no scores}
          - exp_labels: {job: misnamed, severity: warning}
            exp_annotations: {summary: misnamed is passing replies on with no scores}

  - name: a logger that falls silent alerts, unless it was always quiet
    interval: 1m
    input_series:
      - {series: 'qipf_events_total{model="silent",outcome="scored"}', values: 0+100x10 1000+0x30}
      - {series: 'qipf_events_total{model="quiet",outcome="scored"}', values: 0+1x10 10+0x30}
    alert_rule_test:
      - {eval_time: 25m, alertname: QipfEventsStopped, exp_alerts: []}
      - eval_time: 35m
        alertname: QipfEventsStopped
        exp_alerts:
          - exp_labels: {model: silent, severity: warning}
            exp_annotations: {summary: Logger events for silent have stopped arriving}

  - name: labels alert on an interval wholly under the limit, or on a confused pair, once for all replicas
    interval: 1m
    input_series:
      - {series: 'qipf_measured_accuracy{model="fallen",instance="a"}', values: 0.75+0x10}
      - {series: 'qipf_measured_accuracy_high{model="fallen",instance="a"}', values: 0.8+0x10}
      - {series: 'qipf_measured_accuracy_limit{model="fallen",instance="a"}', values: 0.88+0x10}
      - {series: 'qipf_measured_confusion{model="fallen",instance="a"}', values: 1+0x10}
      - {series: 'qipf_measured_accuracy{model="fallen",instance="b"}', values: 0.75+0x10}
      - {series: 'qipf_measured_accuracy_high{model="fallen",instance="b"}', values: 0.8+0x10}
      - {series: 'qipf_measured_accuracy_limit{model="fallen",instance="b"}', values: 0.88+0x10}
      - {series: 'qipf_measured_confusion{model="fallen",instance="b"}', values: 1+0x10}
      - {series: 'qipf_measured_accuracy{model="unsure",instance="a"}', values: 0.75+0x10}
      - {series: 'qipf_measured_accuracy_high{model="unsure",instance="a"}', values: 0.9+0x10}
      - {series: 'qipf_measured_accuracy_limit{model="unsure",instance="a"}', values: 0.88+0x10}
      - {series: 'qipf_measured_confusion{model="unsure",instance="a"}', values: 3.9+0x10}
      - {series: 'qipf_measured_accuracy{model="swapped",instance="a"}', values: 0.89+0x10}
      - {series: 'qipf_measured_accuracy_high{model="swapped",instance="a"}', values: 0.92+0x10}
      - {series: 'qipf_measured_accuracy_limit{model="swapped",instance="a"}', values: 0.88+0x10}
      - {series: 'qipf_measured_confusion{model="swapped",instance="a"}', values: 5+0x10}
    alert_rule_test:
      - eval_time: 2m
        alertname: QipfMeasuredAccuracyDrop
        exp_alerts:
          - exp_labels: {model: fallen, severity: warning, cause: accuracy}
            exp_annotations: {summary: Labels show that the accuracy of fallen has fallen to 75%}
          - exp_labels: {model: swapped, severity: warning, cause: confusion}
            exp_annotations: {summary: Labels keep confusing two classes of swapped; the status page names them}
