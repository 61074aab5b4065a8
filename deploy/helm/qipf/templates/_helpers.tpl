{{- define "qipf.name" -}}
{{- ternary .Release.Name (printf "%s-qipf" .Release.Name) (contains "qipf" .Release.Name) -}}
{{- end }}

{{- define "qipf.selector" -}}
app.kubernetes.io/name: qipf
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Name and labels, which come last so that a template can add its own. */}}
{{- define "qipf.metadata" -}}
metadata:
  name: {{ include "qipf.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "qipf.selector" . | nindent 4 }}
    app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "qipf.monitoringMetadata" -}}
{{ include "qipf.metadata" . }}
    {{- with .Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
