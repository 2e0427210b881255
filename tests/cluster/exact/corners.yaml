# For a CRD with three versions. `shared_fields.rs` replays these on a real API server, and `offline/judge.rs` in process.
name: an item that stays for another version keeps a third manager's field
laws: true
steps:
  - {version: v1, manager: git, apply: {spec: {ports: [{port: 1}]}}}
  - {version: v2, manager: edit, patch: {spec: {ports: [{port: 1, note: a}]}}}
  - {version: v2, manager: helm, apply: {spec: {ports: [{port: 1, note: a}]}}}
  - {version: v2, manager: helm, apply: {}, expect: {spec: {ports: [{port: 1, note: a}], replicas: 1}}}
---
name: an item with no owner stays for a field in it, when its list is dropped
laws: true
steps:
  - {version: v1, manager: label, create: {metadata: {labels: {team: a}}}}
  - {version: v2, manager: git, apply: {spec: {ports: [{port: 1}]}}}
  - {version: v2, manager: helm, apply: {spec: {ports: [{port: 2}]}}}
  - {version: v2, manager: edit, patch: [{op: add, path: /spec/ports/1/note, value: a}]}
  - {version: v2, manager: helm, editManagers: remove}
  - {version: v2, manager: git, apply: {}, expect: {spec: {ports: [{port: 2, note: a}]}}}
---
name: the same, where the field's manager is in another version
laws: true
steps:
  - {version: v2, manager: git, apply: {spec: {ports: [{port: 1}]}}}
  - {version: v2, manager: helm, apply: {spec: {ports: [{port: 2}]}}}
  - {version: v3, manager: edit, patch: [{op: add, path: /spec/ports/1/third, value: a}]}
  - {version: v2, manager: helm, editManagers: remove}
  - {version: v2, manager: git, apply: {spec: {size: 1}}}
  - {version: v3, get: {}, expect: {spec: {size: 1, ports: [{port: 2, third: a}]}}}
---
name: an update in an applier's name deletes a list that others share
laws: true
steps:
  - {version: v2, manager: git, apply: {spec: {ports: [{port: 1}]}}}
  - {version: v3, manager: helm, apply: {spec: {ports: [{port: 2}], size: 1}}}
  - {version: v2, manager: git, patch: {spec: {ports: null}}, expect: {spec: {size: 1}}}
---
name: a key follows its item through a version that hides nothing
laws: true
steps:
  - {version: v3, create: {spec: {volumes: [{position: 1}, {position: 2, third: a}]}}}
  - {version: v1, patch: {spec: {disks: [{slot: 1}, {slot: 2, label: b}]}}}
  - {version: v3, get: {}, expect: {spec: {volumes: [{position: 1}, {position: 2, label: b, third: a}]}}}
---
name: an item without its key is refused for that
laws: true
steps:
  - {version: v1, create: {spec: {rules: [{name: a, direction: out}, {name: hidden}]}}}
  - {version: v2, patch: [{op: add, path: /spec/egress/0, value: {}}], error: name}
---
name: an item that repeats another's key is not taken for a hidden one
laws: true
steps:
  - {version: v1, create: {spec: {rules: [{name: hidden}, {name: a, direction: in}]}}}
  - {version: v2, patch: {spec: {egress: [{name: a}]}}}
  - {version: v2, patch: {spec: {egress: null}}}
  - {version: v1, get: {}, expect: {spec: {rules: [{name: hidden}, {name: a, direction: in}]}}}
---
name: one list's key says nothing of another's items
laws: true
steps:
  - {version: v2, create: {spec: {listeners: [{hosts: [a], port: 1, secret: b}]}}}
  - {version: v1, patch: {spec: {listeners: [{hosts: [a], port: 2}]}}}
  - {version: v2, get: {}, expect: {spec: {listeners: [{hosts: [a], port: 2, secret: b}]}}}
---
name: a default that the other version lacks is applied again, by an applier that had a label
laws: true
steps:
  - {version: v2, manager: git, apply: {spec: {}}}
  - {version: v1, manager: helm, apply: {metadata: {labels: {team: a}}, spec: {replicas: 1}}}
  - {version: v1, manager: helm, apply: {spec: {replicas: 1}}, expect: {spec: {replicas: 1}}}
---
name: a stand-in is dropped, and the true value's owner is two versions away
laws: true
steps:
  - {version: v1, manager: git, apply: {spec: {mode: fast}}}
  - {version: v3, manager: helm, apply: {spec: {mode: Turbo}}}
  - {version: v1, manager: git, apply: {}}
  - {version: v3, get: {}, expect: {spec: {mode: Turbo, replicas: 1}}}
---
name: a field is dropped from an item that its other owner knows by a hidden key
laws: true
steps:
  - {version: v2, manager: edit, create: {spec: {ports: [{port: 1, protocol: UDP, target: web}]}}}
  - {version: v1, manager: git, apply: {spec: {ports: [{port: 1, target: web}]}}}
  - {version: v1, manager: git, apply: {spec: {ports: [{port: 1}]}}}
  - {version: v2, get: {}, expect: {spec: {ports: [{port: 1, protocol: UDP, target: web}]}}}
---
name: the same, with the other owner two versions away
laws: true
steps:
  - {version: v3, manager: edit, create: {spec: {ports: [{port: 1, protocol: UDP, target: web}]}}}
  - {version: v1, manager: git, apply: {spec: {ports: [{port: 1, target: web}]}}}
  - {version: v1, manager: git, apply: {spec: {ports: [{port: 1}]}}}
  - {version: v3, get: {}, expect: {spec: {ports: [{port: 1, protocol: UDP, target: web}]}}}
---
name: of two items that differ in a hidden key, an edit reaches the one on show
laws: true
steps:
  - {version: v2, create: {spec: {ports: [{port: 1, protocol: UDP}, {port: 1, protocol: TCP}]}}}
  - {version: v1, patch: {spec: {ports: [{port: 1, target: web}]}}}
  - {version: v2, get: {}, expect: {spec: {ports: [{port: 1, protocol: UDP, target: web}, {port: 1, protocol: TCP}]}}}
---
name: an applier with an annotation drops a field from an item whose key another manager's version hides
laws: true
steps:
  - version: v2
    manager: git
    apply: {metadata: {annotations: {example.com/team: b}}, spec: {ports: [{port: 6, protocol: UDP, target: web}]}}
  - {version: v1, manager: edit, patch: {metadata: {labels: {touched: "1"}}}}
  - {version: v2, manager: git, apply: {metadata: {annotations: {example.com/team: b}}, spec: {ports: [{port: 6, protocol: UDP}]}}}
  - {version: v2, get: {}, expect: {spec: {ports: [{port: 6, protocol: UDP}]}}}
