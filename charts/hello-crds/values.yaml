# `make generate` derives values.schema.json from this file and its @schema lines.

# The hello chart's webhook Service, which its notes name.
service:
  name: hello-webhook
  # Empty means this release's namespace.
  namespace: ""
  # @schema {"minimum": 1, "maximum": 65535}
  port: 443

# Labels for the CRD.
# @schema {"additionalProperties": {"type": "string"}}
commonLabels: {}

# Deleting a CRD deletes all its objects, so uninstalling keeps it.
keep: true

# Retiring a version takes two upgrades: list it as unserved, run `migrate --retire`, then list it as retired.
# @schema {"items": {"enum": ["v1alpha1"]}}
unservedVersions: []
# @schema {"items": {"enum": ["v1alpha1"]}}
retiredVersions: []
