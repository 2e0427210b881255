apiVersion: v2
name: hello
description: The Hello API's webhooks and controller
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  crdhook.dev/chart: hello
