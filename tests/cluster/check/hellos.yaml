# Valid Hellos for the differential test to start from.
apiVersion: examples.com/v1alpha1
kind: Hello
spec: {message: hi, replicas: 2}
---
apiVersion: examples.com/v1
kind: Hello
spec:
  greeting:
    text: hi
    translations: [{language: ko, text: 안녕}, {language: pt-BR, text: oi}]
  replicas: 0
  service: {type: ClusterIP, port: 8080}
---
apiVersion: examples.com/v1
kind: Hello
spec:
  selector: {app: web}
  template:
    labels: {app: web, tier: front}
    nodeSelector: {disk: ssd}
    tolerations: [{key: spot, operator: Exists, effect: NoSchedule}]
    resources: {requests: {cpu: 100m, memory: 16Mi}, limits: {cpu: 1, memory: 32Mi}}
---
apiVersion: examples.com/v1
kind: Hello
spec:
  template:
    labels: {app: shop, tier: back}
