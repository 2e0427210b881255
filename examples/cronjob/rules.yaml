# yaml-language-server: $schema=../../crates/rules/src/schema.json
name: cronjobs.batch.tutorial.kubebuilder.io
crd: batch.tutorial.kubebuilder.io_cronjobs.yaml

conversions:
  - from: v1
    to: v2
    rules:
      - split:
          from: spec.schedule
          to:
            - spec.schedule.minute
            - spec.schedule.hour
            - spec.schedule.dayOfMonth
            - spec.schedule.month
            - spec.schedule.dayOfWeek
          separator: " "
          placeholder: "*"
