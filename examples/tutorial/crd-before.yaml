apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.tutorial.example.com
  annotations:
    crdhook.dev/schema-revision: "1"
spec:
  group: tutorial.example.com
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                engine: {type: string, enum: [postgres, mysql]}
                diskSize: {type: string}
                backupBucket: {type: string}
                listen: {type: string, description: HOST:PORT}
