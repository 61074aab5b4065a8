apiVersion: v1
kind: Service
{{ include "qipf.metadata" . }}
spec:
  type: {{ .Values.service.type }}
  sessionAffinity: {{ .Values.service.sessionAffinity }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
    {{- if .Values.grpc.enabled }}
    - {name: grpc, port: {{ .Values.grpc.port }}, targetPort: grpc, appProtocol: kubernetes.io/h2c}
    {{- end }}
    {{- if .Values.proxy.upstream }}
    - {name: http-proxy, port: {{ .Values.proxy.port }}, targetPort: http-proxy}
    {{- end }}
  selector:
    {{- include "qipf.selector" . | nindent 4 }}
