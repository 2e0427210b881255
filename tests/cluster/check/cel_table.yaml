# The schema of spec, then the spec that the expressions in cel_table.txt see as self.
type: object
properties:
  zero: &integer {type: integer}
  max: *integer
  ratio: {type: number}
  text: &text {type: string, maxLength: 20}
  absent: *text
  nothing: {type: string, maxLength: 20, nullable: true}
  defaulted: {type: integer, default: 7}
  port: &either {x-kubernetes-int-or-string: true}
  percent: *either
  wait: &duration {type: string, format: duration}
  days: *duration
  day: {type: string, format: date}
  moment: {type: string, format: date-time}
  data: {type: string, format: byte, maxLength: 20}
  a-b: *integer
  a.b: *integer
  a/b: *integer
  a__b: *integer
  a_b: *integer
  namespace: *integer
  numbers: {type: array, maxItems: 5, items: *integer}
  set: {type: array, maxItems: 5, items: *text, x-kubernetes-list-type: set}
  map: {type: object, maxProperties: 5, additionalProperties: *integer}
  embedded: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
  keyed:
    type: array
    maxItems: 5
    items:
      type: array
      maxItems: 5
      x-kubernetes-list-type: map
      x-kubernetes-list-map-keys: [name]
      items: {type: object, required: [name], properties: {name: *text, value: *integer}}
---
zero: 0
max: 9223372036854775807
ratio: 2
text: 안녕 ab
nothing: null
port: 80
percent: 5%
wait: 1h30m
days: 2 days
day: "2024-02-29"
moment: "2024-02-29T23:30:15.25+09:00"
data: aGk=
a-b: 1
a.b: 2
a/b: 3
a__b: 4
a_b: 5
namespace: 6
numbers: [3, 1, 2]
set: [a, b]
map: {a: 1, b: 2, a__dash__b: 3}
embedded: {apiVersion: v1, kind: Pod, metadata: {name: inner}}
keyed:
- [{name: a, value: 1}, {name: b, value: 2}]
- [{name: b, value: 2}, {name: a, value: 1}]
- [{name: c, value: 3}, {name: a, value: 9}]
