apiVersion: apps/v1
kind: Deployment
{{ include "qipf.metadata" . }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicaCount }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "qipf.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "qipf.selector" . | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      # A Service named qipfd would otherwise set QIPFD_* variables.
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "qipf.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: qipfd
          image: {{ printf "%s:%v" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          env:
            {{- if .Values.tokenSecret }}
            - {name: QIPFD_TOKEN_FILE, value: /run/secrets/qipf/token}
            {{- end }}
            {{- if .Values.grpc.enabled }}
            - {name: QIPFD_GRPC_LISTEN, value: "0.0.0.0:8471"}
            {{- end }}
            {{- with .Values.proxy.upstream }}
            - {name: QIPFD_PROXY_LISTEN, value: "0.0.0.0:8472"}
            - {name: QIPFD_UPSTREAM, value: {{ quote . }}}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            {{- /* Through JSON, or Helm would write 1000000 as 1e+06. */}}
            - name: {{ $name }}
              value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8470}
            {{- if .Values.grpc.enabled }}
            - {name: grpc, containerPort: 8471}
            {{- end }}
            {{- if .Values.proxy.upstream }}
            - {name: http-proxy, containerPort: 8472}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          lifecycle:
            # The Service keeps sending for a moment after a Pod is told to stop.
            preStop:
              exec: {command: [sleep, "5"]}
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            {{- if .Values.tokenSecret }}
            - {name: token, mountPath: /run/secrets/qipf, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: models
          {{- with .Values.modelsVolume }}
          {{- toYaml . | nindent 10 }}
          {{- else }}
          persistentVolumeClaim: {claimName: qipf-models, readOnly: true}
          {{- end }}
        {{- with .Values.tokenSecret }}
        - name: token
          secret: {secretName: {{ quote . }}, defaultMode: 288} # 0440
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
