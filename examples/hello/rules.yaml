# yaml-language-server: $schema=../../crates/rules/src/schema.json
# The conversion that hello-webhook has built in, as rules. Try it with:
#
#     hello-webhook crd | crdhook verify --rules examples/hello/rules.yaml --crd -
name: hellos.examples.com

conversions:
  - from: v1alpha1
    to: v1
    rules:
      - move: {from: spec.message, to: spec.greeting.text}
