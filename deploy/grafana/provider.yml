apiVersion: 1
providers:
  - name: qipf
    type: file
    options: {path: /dashboards}
