# yaml-language-server: $schema=../../crates/rules/src/schema.json
name: builds.shipwright.io
crd: shipwright.io_builds.yaml

conversions:
  - from: v1alpha1
    to: v1beta1
    rules:
      # v1beta1 has one source, and names its type. If v1alpha1 has several, the first case wins.
      - choose:
          - when:
              older: {has: "spec.sources[type=LocalCopy]"}
              newer: {field: spec.source.type, is: Local}
            rules:
              - move:
                  from: spec.sources[type=LocalCopy]
                  to: spec.source.local
          - when:
              older: {has: spec.source.bundleContainer}
              newer: {field: spec.source.type, is: OCI}
            rules:
              - move: {from: spec.source.bundleContainer, to: spec.source.ociArtifact}
              - move: {from: spec.source.credentials.name, to: spec.source.ociArtifact.pullSecret}
          - when:
              older: {has: spec.source.url}
              newer: {field: spec.source.type, is: Git}
            rules:
              - move: {from: spec.source, to: spec.source.git, fields: [url, revision]}
              - move: {from: spec.source.credentials.name, to: spec.source.git.cloneSecret}
          # v1alpha1 requires a source, even an empty one; v1beta1 refuses a source with no type.
          - otherwise:
              - drop: {older: spec.source}
      - fill: {older: spec.source, value: {}}

      - move:
          from: spec.dockerfile
          to: spec.paramValues[name=dockerfile].value
          omitEmpty: true
      - move:
          from: spec.builder.image
          to: spec.paramValues[name=builder-image].value

      - move: {from: spec.output.credentials.name, to: spec.output.pushSecret}
      - move: {from: spec.trigger.secretRef.name, to: spec.trigger.triggerSecret}

      - move:
          from: metadata.annotations[build.shipwright.io/build-run-deletion]
          to: spec.retention.atBuildDeletion
          values: {"true": true, "false": false}
          otherwise: {to: false}
