# A CRD with the schema features that real projects use rarely, then objects that it accepts.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: samplers.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Sampler, plural: samplers}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-validations:
        - rule: "!self.metadata.name.endsWith('x') && self.kind == 'Sampler'"
        properties:
          metadata: {type: object, properties: {name: {type: string, maxLength: 40}}}
          status: {type: object, properties: {replicas: {type: integer}}}
          spec:
            type: object
            default: {}
            x-kubernetes-validations:
            - rule: "!has(self.ratio) || self.ratio < double(self.replicas)"
              messageExpression: "'%s is not below %d'.format([self.ratio, self.replicas])"
              fieldPath: .ratio
            - rule: "!has(self.limits) || 'a.b' in self.limits"
              reason: FieldValueRequired
              fieldPath: .limits['a.b']
            - rule: has(self.owner) || !has(oldSelf.owner)
              message: owner cannot be removed
              reason: FieldValueForbidden
            properties:
              replicas: {type: integer, format: int32, default: 3}
              ratio: {type: number, minimum: 0, exclusiveMinimum: true, maximum: 2.5}
              share: {type: number, minimum: 0.5, maximum: 1.5, exclusiveMaximum: true}
              even: {type: integer, multipleOf: 2, maximum: 100, exclusiveMaximum: true}
              owner:
                type: string
                minLength: 2
                maxLength: 8
                x-kubernetes-validations: [{rule: self == oldSelf, message: owner is immutable}]
              level:
                type: integer
                x-kubernetes-validations:
                - {rule: "self >= 10 || oldSelf.hasValue() && self >= oldSelf.value()", optionalOldSelf: true}
              mode: {type: string, enum: [Fast, Slow, null], nullable: true, default: Fast}
              note: {type: string, nullable: true, pattern: '^[\w ]*$'}
              port:
                x-kubernetes-int-or-string: true
                anyOf: [{type: integer}, {type: string}]
                pattern: ^\d+%$
                x-kubernetes-validations: [{rule: "type(self) == string || self > 0"}]
              limits:
                type: object
                minProperties: 1
                maxProperties: 3
                additionalProperties:
                  type: integer
                  default: 1
                  x-kubernetes-validations: [{rule: self >= oldSelf}, {rule: 100 / self > 0}]
              tags:
                type: array
                maxItems: 4
                x-kubernetes-list-type: set
                x-kubernetes-validations: [{rule: self == oldSelf || size(self) > size(oldSelf)}]
                items: {type: string, maxLength: 8}
              steps:
                type: array
                minItems: 1
                maxItems: 4
                items:
                  type: object
                  x-kubernetes-validations: [{rule: self.weight < 50}]
                  properties: {weight: {type: integer, default: 5, minimum: 1}, title: {type: string}}
              ports:
                type: array
                maxItems: 4
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [number, protocol]
                items:
                  type: object
                  required: [number]
                  properties:
                    number: {type: integer, minimum: 1}
                    protocol: {type: string, default: TCP, maxLength: 4}
                    name:
                      type: string
                      maxLength: 8
                      pattern: ^[a-z]+$
                      x-kubernetes-validations: [{rule: self == oldSelf}]
              source:
                type: object
                properties: {git: {type: string}, image: {type: string}, tag: {type: string}}
                oneOf: [{required: [git]}, {required: [image]}]
                not: {required: [git, tag]}
                allOf: [{properties: {tag: {minLength: 2}}}]
              free:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties: {fixed: {type: object, properties: {flag: {type: boolean}}}}
              anything: {x-kubernetes-preserve-unknown-fields: true}
              loose: {type: object, additionalProperties: true}
              template: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
              wait: {type: string, format: duration, x-kubernetes-validations: [{rule: self < duration('2h')}]}
              since: {type: string, format: date-time}
---
apiVersion: example.com/v1
kind: Sampler
spec:
  ratio: 1.5
  share: 0
  even: 4
  owner: ada
  level: 12
  note: null
  port: 10%
  limits: {a.b: 2, c: null}
  tags: [a, b]
  wait: 90m
  since: "2024-02-29T12:00:00Z"
status: {replicas: 1}
---
apiVersion: example.com/v1
kind: Sampler
spec:
  mode: Slow
  port: 80
  note: two words
  steps: [{title: first}, {weight: 49}]
  ports: [{number: 53, name: dns}, {number: 53, protocol: UDP, name: udp}, {number: 80, name: http}]
  source: {image: app, tag: v1}
---
apiVersion: example.com/v1
kind: Sampler
metadata:
  labels: {example.com/tier: web}
  annotations: {Example.com/note: any text}
  finalizers: [example.com/cleanup, orphan]
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: owner, uid: "1", controller: true}]
spec:
  source: {git: repository}
  free: {fixed: {flag: true}, other: {deep: [1, null, {a: b}]}}
  anything: [1, {a: null}]
  loose: {a: 1, b: {}}
  template:
    apiVersion: v1
    kind: Pod
    metadata: {name: Inner, namespace: apps, labels: {app: inner}}
    spec: {containers: []}
