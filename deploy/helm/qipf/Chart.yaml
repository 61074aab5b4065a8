apiVersion: v2
name: qipf
description: A shared, autoscaled qipfd, which tells a model-serving stack how far to trust each prediction
type: application
version: 0.3.0
appVersion: 0.3.0
