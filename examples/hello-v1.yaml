# Most of these fields have no place in v1alpha1. They survive an edit through it all the same.
apiVersion: examples.com/v1
kind: Hello
metadata:
  name: kubia
spec:
  greeting:
    text: Good morning
    translations:
      - {language: ko, text: 안녕하세요}
      - {language: pt-BR, text: Bom dia}
  replicas: 2
  template:
    labels: {app: kubia}
    resources:
      requests: {cpu: 10m, memory: 16Mi}
      limits: {memory: 32Mi}
  service:
    port: 8080
