{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "qipf.monitoringMetadata" . }}
spec:
  selector:
    matchLabels:
      {{- include "qipf.selector" . | nindent 6 }}
  endpoints:
    - port: http
      {{- with .Values.tokenSecret }}
      authorization:
        credentials: {name: {{ quote . }}, key: token}
      {{- end }}
{{- end }}
{{- if .Values.monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "qipf.monitoringMetadata" . }}
spec:
  {{- .Values.monitoring.rules | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{ include "qipf.metadata" . }}
    grafana_dashboard: "1"
data:
  qipf.json: {{ toJson .Values.monitoring.dashboard }}
{{- end }}
