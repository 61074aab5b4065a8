# qipfd as a native sidecar (Kubernetes 1.29 or later) beside Triton. Containers of the Pod reach it
# at 127.0.0.1:8470, or 8471 for gRPC. Callers that use the Service's port 8472 in place of 8000 get
# Triton's replies with scores added.
# The claim "models" holds Triton's repository in triton/ and NAME.qipf in qipf/.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: triton
spec:
  selector:
    matchLabels: {app: triton}
  template:
    metadata:
      labels: {app: triton}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: qipfd
          image: qipf:0.3.0
          # This makes it a sidecar: it starts before Triton and stops after it.
          restartPolicy: Always
          env:
            # A shared claim, such as one on NFS, sends no event when another node changes a file.
            - {name: QIPFD_RESCAN, value: "10"}
            - {name: QIPFD_GRPC_LISTEN, value: "0.0.0.0:8471"}
            - {name: QIPFD_PROXY_LISTEN, value: "0.0.0.0:8472"}
            - {name: QIPFD_UPSTREAM, value: "http://127.0.0.1:8000"}
          ports:
            - {name: qipf, containerPort: 8470}
            - {name: grpc-qipf, containerPort: 8471}
            - {name: http-scored, containerPort: 8472}
          # No readiness probe, because a sidecar's would take Triton out of service too.
          startupProbe:
            httpGet: {path: /healthz, port: 8470}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: 8470}
            timeoutSeconds: 3
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, subPath: qipf, mountPath: /models, readOnly: true}
      containers:
        - name: triton
          image: nvcr.io/nvidia/tritonserver:25.06-py3
          args: [tritonserver, --model-repository=/models]
          ports:
            - {name: http, containerPort: 8000}
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
          securityContext:
            runAsUser: 1000
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: models, subPath: triton, mountPath: /models, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models, readOnly: true}
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: triton
spec:
  selector: {app: triton}
  ports:
    - {name: http, port: 8000}
    - {name: qipf, port: 8470}
    - {name: grpc-qipf, port: 8471, appProtocol: kubernetes.io/h2c}
    - {name: http-scored, port: 8472}
