apiVersion: tutorial.example.com/v1alpha1
kind: Database
metadata:
  name: orders
spec:
  engine: postgres
  diskSize: 10Gi
  backupBucket: nightly
  listen: orders.internal:5432
