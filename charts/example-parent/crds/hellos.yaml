# Written by `make generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hellos.examples.com
  annotations:
    crdhook.dev/schema-revision: "1"
spec:
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        service:
          name: hello-webhook
          namespace: hello-system
          path: /convert
          port: 443
      conversionReviewVersions:
      - v1
  group: examples.com
  names:
    kind: Hello
    listKind: HelloList
    plural: hellos
    singular: hello
  scope: Namespaced
  versions:
  - name: v1alpha1
    additionalPrinterColumns:
    - name: Message
      jsonPath: .spec.message
      type: string
    - name: Replicas
      jsonPath: .spec.replicas
      type: integer
    - name: Available
      jsonPath: .status.readyReplicas
      type: integer
    - name: Ready
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      type: string
    - name: Reason
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 1
      type: string
    - name: URL
      jsonPath: .status.url
      priority: 1
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    deprecated: true
    deprecationWarning: examples.com/v1alpha1 Hello is deprecated; use examples.com/v1
    schema:
      openAPIV3Schema:
        description: A Hello runs pods that answer HTTP requests with a greeting, behind a Service.
        properties:
          spec:
            default: {}
            description: What to serve. Fields that only v1 has are kept in annotations, and can be changed only through v1.
            properties:
              message:
                description: 'The greeting: spec.greeting.text in v1. Defaults to "Hello, world!".'
                type: string
              replicas:
                default: 1
                description: How many pods serve the greeting. A number outside these bounds that was set through v1 is shown as it is.
                format: int32
                maximum: 10
                minimum: 1
                type: integer
            type: object
          status:
            description: What the controller last saw. It is the same in every version.
            properties:
              conditions:
                description: Ready, Progressing and Degraded.
                items:
                  description: One aspect of a Hello's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why, in one word for programs.
                      maxLength: 1024
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
                      maxLength: 316
                      type: string
                  required:
                  - type
                  - status
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The metadata.generation that this status describes.
                format: int64
                minimum: 0
                type: integer
              readyReplicas:
                description: How many pods are ready.
                format: int32
                minimum: 0
                type: integer
              replicas:
                description: How many pods exist.
                format: int32
                minimum: 0
                type: integer
              selector:
                description: The pods' label selector, for kubectl and autoscalers.
                maxLength: 32768
                type: string
              url:
                description: Where the greeting is served inside the cluster.
                maxLength: 512
                type: string
            type: object
        type: object
    selectableFields:
    - jsonPath: .spec.message
    - jsonPath: .spec.replicas
    served: true
    storage: false
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
  - name: v1
    additionalPrinterColumns:
    - name: Greeting
      jsonPath: .spec.greeting.text
      type: string
    - name: Replicas
      jsonPath: .spec.replicas
      type: integer
    - name: Available
      jsonPath: .status.readyReplicas
      type: integer
    - name: Ready
      jsonPath: .status.conditions[?(@.type=="Ready")].status
      type: string
    - name: Reason
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
      priority: 1
      type: string
    - name: URL
      jsonPath: .status.url
      priority: 1
      type: string
    - name: Age
      jsonPath: .metadata.creationTimestamp
      type: date
    schema:
      openAPIV3Schema:
        description: A Hello runs pods that answer HTTP requests with a greeting, behind a Service.
        properties:
          spec:
            default: {}
            description: What to serve, and how.
            properties:
              greeting:
                description: What the pods answer. A change reaches them without a restart. All texts together may take 64 KiB.
                properties:
                  text:
                    description: The answer where no translation fits. Defaults to "Hello, world!"; an empty text stays empty.
                    maxLength: 65536
                    type: string
                  translations:
                    description: Other answers, chosen by the request's Accept-Language header.
                    items:
                      description: The greeting in one language.
                      properties:
                        language:
                          description: A BCP 47 tag, such as ko or pt-BR. It must be unique in any letter case.
                          maxLength: 63
                          minLength: 1
                          type: string
                        text:
                          description: The answer in that language. Without it the translation is not served.
                          maxLength: 65536
                          type: string
                      required:
                      - language
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - language
                    x-kubernetes-list-type: map
                type: object
              replicas:
                default: 1
                description: How many pods serve the greeting.
                format: int32
                maximum: 100
                minimum: 0
                type: integer
              selector:
                additionalProperties:
                  maxLength: 63
                  type: string
                description: The labels that a pod must keep to count as one of this Hello's; each must be among template.labels. Defaults to template.labels, and then follows them. A change replaces the Deployment.
                maxProperties: 64
                type: object
                x-kubernetes-map-type: atomic
              service:
                description: The Service in front of the pods.
                properties:
                  port:
                    description: The Service's port; 80 if absent.
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                  type:
                    description: The Service's type; ClusterIP if absent. The others need the operator's policy to allow them.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                type: object
              template:
                description: How the pods are made. A change rolls them.
                properties:
                  annotations:
                    additionalProperties:
                      maxLength: 16384
                      type: string
                    description: Annotations for the pods. Only the keys that the operator's policy allows can be used.
                    maxProperties: 64
                    type: object
                  image:
                    description: An image to run in place of the echo server, if the operator's policy allows it. It must listen on port 8080.
                    maxLength: 512
                    type: string
                  labels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: Labels for the pods.
                    maxProperties: 64
                    type: object
                  nodeSelector:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    description: The labels that a node must have to run the pods.
                    maxProperties: 64
                    type: object
                  resources:
                    description: The container's CPU, memory and other resources.
                    properties:
                      limits:
                        additionalProperties:
                          maxLength: 32
                          x-kubernetes-int-or-string: true
                        description: The most that the container may use.
                        maxProperties: 16
                        type: object
                      requests:
                        additionalProperties:
                          maxLength: 32
                          x-kubernetes-int-or-string: true
                        description: What is set aside for the container. No request may exceed its limit.
                        maxProperties: 16
                        type: object
                    type: object
                  tolerations:
                    description: The node taints that the pods tolerate. Each must name a key, and not one of the control plane's.
                    items:
                      description: Lets the pods run on nodes with a matching taint.
                      properties:
                        effect:
                          description: The taint's effect. Without it, every effect matches.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: The taint's key.
                          maxLength: 317
                          type: string
                        operator:
                          description: Equal, the default, matches the taint's value; Exists matches any value.
                          enum:
                          - Equal
                          - Exists
                          type: string
                        tolerationSeconds:
                          description: How long a pod stays on a node after a NoExecute taint appears. Without it, the pod stays.
                          format: int64
                          type: integer
                        value:
                          description: The taint's value.
                          maxLength: 63
                          type: string
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
            type: object
          status:
            description: What the controller last saw. It is the same in every version.
            properties:
              conditions:
                description: Ready, Progressing and Degraded.
                items:
                  description: One aspect of a Hello's state.
                  properties:
                    lastTransitionTime:
                      description: When the condition's status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The metadata.generation that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: Why, in one word for programs.
                      maxLength: 1024
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Which aspect this is.
                      maxLength: 316
                      type: string
                  required:
                  - type
                  - status
                  type: object
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The metadata.generation that this status describes.
                format: int64
                minimum: 0
                type: integer
              readyReplicas:
                description: How many pods are ready.
                format: int32
                minimum: 0
                type: integer
              replicas:
                description: How many pods exist.
                format: int32
                minimum: 0
                type: integer
              selector:
                description: The pods' label selector, for kubectl and autoscalers.
                maxLength: 32768
                type: string
              url:
                description: Where the greeting is served inside the cluster.
                maxLength: 512
                type: string
            type: object
        type: object
    selectableFields:
    - jsonPath: .spec.greeting.text
    - jsonPath: .spec.replicas
    served: true
    storage: true
    subresources:
      scale:
        labelSelectorPath: .status.selector
        specReplicasPath: .spec.replicas
        statusReplicasPath: .status.replicas
      status: {}
