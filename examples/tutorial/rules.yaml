crd: crd.yaml

conversions:
  - from: v1alpha1
    to: v1
    rules:
      - move: {from: spec.engine, to: spec.engine, values: {mysql: MySQL, postgres: Postgres}}
      - move: {from: spec.diskSize, to: spec.disk.size}
      - move: {from: spec.backupBucket, to: "spec.backupBuckets[0]"}
      - split: {from: spec.listen, to: [spec.listen.host, spec.listen.port], separator: ":"}
