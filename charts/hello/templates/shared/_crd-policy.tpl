{{/* Written by `make generate`. */}}
{{- define "webhook.crdPolicy" -}}
{
  "failurePolicy": "Fail",
  "matchConstraints": {
    "matchPolicy": "Equivalent",
    "namespaceSelector": {},
    "objectSelector": {},
    "resourceRules": [
      {
        "apiGroups": [
          "apiextensions.k8s.io"
        ],
        "apiVersions": [
          "v1"
        ],
        "operations": [
          "UPDATE"
        ],
        "resourceNames": [],
        "resources": [
          "customresourcedefinitions"
        ],
        "scope": "*"
      }
    ]
  },
  "validations": [
    {
      "expression": "variables.isLifted || !(oldObject.spec.?conversion.?strategy.orValue('') == 'Webhook' && !(object.spec.?conversion.?strategy.orValue('') == 'Webhook') && size(object.spec.versions) > 1 && !(request.options.?fieldManager.orValue('') == 'crdhook' && object.spec.versions.all(it, it.schema == object.spec.versions[0].schema)))",
      "messageExpression": "'This update removes the conversion webhook, so objects would lose fields. Keep spec.conversion: apply the file instead of replacing it, or use what `crd --service` prints.' + variables.howToLift",
      "reason": "Forbidden"
    },
    {
      "expression": "variables.isLifted || !(variables.revision < variables.oldRevision)",
      "messageExpression": "'This update lowers crdhook.dev/schema-revision from ' + string(variables.oldRevision) + ' to ' + string(variables.revision) + ', and an older schema prunes newer fields. Use the CRD of the latest release; after a rollback the CRD stays ahead.' + variables.howToLift",
      "reason": "Forbidden"
    },
    {
      "expression": "variables.isLifted || !(size(variables.revived) > 0)",
      "messageExpression": "'This update brings back the retired version ' + variables.revived[0] + '. Delete it from the file, or use what `crd --retired` prints.' + variables.howToLift",
      "reason": "Forbidden"
    }
  ],
  "variables": [
    {
      "expression": "string(oldObject.metadata.generation)",
      "name": "generation"
    },
    {
      "expression": "variables.generation in [object.metadata.?annotations[?'crdhook.dev/unguarded-generation'].orValue(''), oldObject.metadata.?annotations[?'crdhook.dev/unguarded-generation'].orValue('')]",
      "name": "isLifted"
    },
    {
      "expression": "' To make this one change on purpose, first run: kubectl annotate --overwrite crd ' + object.metadata.name + ' crdhook.dev/unguarded-generation=' + variables.generation",
      "name": "howToLift"
    },
    {
      "expression": "[object.metadata.?annotations[?'crdhook.dev/schema-revision'].orValue('').trim()].map(it, it.matches('^[0-9]{1,18}$') ? int(it) : 0)[0]",
      "name": "revision"
    },
    {
      "expression": "[oldObject.metadata.?annotations[?'crdhook.dev/schema-revision'].orValue('').trim()].map(it, it.matches('^[0-9]{1,18}$') ? int(it) : 0)[0]",
      "name": "oldRevision"
    },
    {
      "expression": "(oldObject.metadata.?annotations[?'crdhook.dev/retired-versions'].orValue('') + ',' + oldObject.metadata.?annotations[?'crdhook.dev/cleared-versions'].orValue('')).split(',').map(name, name.trim())",
      "name": "retired"
    },
    {
      "expression": "object.spec.versions.filter(new, new.name in variables.retired && !oldObject.spec.versions.exists(old, old.name == new.name && (old.served || !new.served))).map(it, it.name)",
      "name": "revived"
    }
  ]
}
{{- end }}
