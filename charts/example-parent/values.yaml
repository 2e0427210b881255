greeting: Hello from a parent chart!

hello:
  # crds/ cannot be templated, so the Service that it names must not follow the release's name.
  fullnameOverride: hello
  crds:
    manage: false
