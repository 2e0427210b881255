apiVersion: v2
name: hello-crds
description: The Hello CRD alone, for use with the hello chart and its crds.manage=false
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
