apiVersion: v2
name: crdhook
description: Lossless conversion, defaulting and validation for any CRD, from a rules file
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
annotations:
  crdhook.dev/chart: crdhook
