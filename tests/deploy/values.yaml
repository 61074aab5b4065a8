# Turns on the parts of the chart that its defaults leave off, for scripts/check-manifests.
image: {repository: example.com/qipf, tag: 7}
imagePullSecrets: [{name: pull}]
modelsVolume: {configMap: {name: models}}
tokenSecret: qipf-token
env: {QIPFD_MAX_ROWS: 1000000, QIPFD_RECORD: /record}
extraVolumes: [{name: record, emptyDir: {}}]
extraVolumeMounts: [{name: record, mountPath: /record}]
grpc: {enabled: true}
proxy: {upstream: "http://triton:8000"}
monitoring: {labels: {release: monitoring}}
podAnnotations: {prometheus.io/scrape: "true"}
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: serving, operator: Exists}]
