# The demo model under steady traffic, with Prometheus and Grafana:
#
#   docker compose -f deploy/compose.yaml up --build
#
# Status page on port 8470, gRPC on 8471, Prometheus on 9090, Grafana on 3000; all on loopback only.
# With UPSTREAM=http://host.docker.internal:8080, port 8472 is a proxy to that inference server.
name: qipf

x-locked-down: &locked-down
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  fit:
    <<: *locked-down
    build: ..
    working_dir: /demo
    entrypoint: qipf fit -o /models/fashion.qipf
    command: >-
      --outputs reference_outputs.npy --activations reference_activations.npy
      --labels reference_labels.npy --classes classes.txt
    healthcheck: {disable: true}
    volumes: ["models:/models", "../examples/demo:/demo:ro"]

  qipfd:
    <<: *locked-down
    build: ..
    depends_on:
      fit: {condition: service_completed_successfully}
    environment:
      QIPFD_GRPC_LISTEN: 0.0.0.0:8471
      QIPFD_PROXY_LISTEN: ${UPSTREAM:+0.0.0.0:8472}
      QIPFD_UPSTREAM: ${UPSTREAM:-}
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:8470-8472:8470-8472"]
    volumes: ["models:/models:ro"]
    mem_limit: 512m

  # UNFAMILIAR=0.2 makes a fifth of the images negatives, which fires the drift alert.
  traffic:
    <<: *locked-down
    image: python:3.12-slim
    user: "65532"
    init: true
    command: >-
      python /demo/traffic.py --url http://qipfd:8470 --rate 20 --seconds 86400
      --unfamiliar ${UNFAMILIAR:-0}
    depends_on:
      qipfd: {condition: service_healthy}
    volumes: ["../examples/demo:/demo:ro"]

  prometheus:
    <<: *locked-down
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /dashboards/qipf.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/qipf.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/qipf.yml:ro
      - ./grafana/dashboard.json:/dashboards/qipf.json:ro

volumes:
  models:
