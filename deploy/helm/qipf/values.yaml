image:
  # Build the Dockerfile and push it where the cluster can pull it.
  repository: qipf
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The volume that holds NAME.qipf, such as {configMap: {name: my-models}}.
# If empty, the PersistentVolumeClaim "qipf-models", which replicas on several nodes must be able to read.
modelsVolume: {}

# A Secret whose key "token" holds the bearer token. If empty, none is asked for.
tokenSecret: ""

# Any flag of qipfd as its variable, such as {QIPFD_RESULTS_LOG: /dev/stdout}.
env:
  QIPFD_LOG_FORMAT: json
  # A shared claim, such as one on NFS, sends no event when another node changes a file.
  QIPFD_RESCAN: 10

# The root is read-only, so QIPFD_RECORD needs one of these.
extraVolumes: []
extraVolumeMounts: []

# qipfd starts as many workers as the CPU limit allows.
resources:
  requests: {cpu: 500m, memory: 256Mi}
  limits: {cpu: "2", memory: 512Mi}

autoscaling:
  enabled: true
  minReplicas: 2
  maxReplicas: 10
  # A percentage of the CPU request.
  targetCPUUtilizationPercentage: 150
# Used when autoscaling is off.
replicaCount: 2

service:
  type: ClusterIP
  port: 8470
  # ClientIP keeps each client, and so its signal streams, on one replica.
  sessionAffinity: None

# The Open Inference Protocol over gRPC, on this port of the Service.
grpc:
  enabled: false
  port: 8471

# With an upstream, such as http://triton:8000, this port of the Service passes every request on to
# it and adds scores to the replies.
proxy:
  upstream: ""
  port: 8472

monitoring:
  # For the Prometheus Operator.
  serviceMonitor: false
  # The same: --set-file monitoring.rules=deploy/prometheus/rules.yml
  rules: ""
  # For the sidecar of Grafana's chart: --set-file monitoring.dashboard=deploy/grafana/dashboard.json
  dashboard: ""
  # What the operator selects on, such as {release: kube-prometheus-stack}.
  labels: {}

podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
