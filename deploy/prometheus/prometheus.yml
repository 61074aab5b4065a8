# For deploy/compose.yaml.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: qipf
    static_configs:
      - targets: ["qipfd:8470"]
