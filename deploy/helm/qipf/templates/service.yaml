apiVersion: v1
kind: Service
{{ include "qipf.metadata" . }}
spec:
  type: {{ .Values.service.type }}
  sessionAffinity: {{ .Values.service.sessionAffinity }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
  selector:
    {{- include "qipf.selector" . | nindent 4 }}
