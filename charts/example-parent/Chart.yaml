apiVersion: v2
name: example-parent
description: A chart that ships a Hello together with its operator, and the CRD in crds/
version: 0.1.0
dependencies:
  - name: hello
    version: 0.1.0
    repository: file://../hello
