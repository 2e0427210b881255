//! Each test writes two small schemas in a shorthand, with YAML for rules and objects.

mod admission;
mod drafts;
mod format;
mod migrations;
mod mistakes;
mod operations;

use crdhook_core::Webhook;
use crdhook_core::conversion::Mapping;
use crdhook_manifest::{Diagnostic, File};
use crdhook_model::verify::Verifier;
use crdhook_schema::Crd;
use serde_json::{Value, json};

use super::plan::Plan;
use super::{compile, syntax};

/// How many generated objects each test's rules are verified on.
const CASES: usize = 40;

fn yaml(text: &str) -> Value {
    File::parse("test.yaml", text).unwrap().documents()[0].value().clone()
}

/// `{a: string, b: [integer], c: {"*": boolean}, d: "on|off", "e!": any}`: `*` makes a map, `!` a required field, and
/// `[item, key]` a keyed list.
fn schema(shorthand: &Value) -> Value {
    match shorthand {
        Value::String(name) if name == "any" => json!({"x-kubernetes-preserve-unknown-fields": true}),
        Value::String(name) if name == "intOrString" => json!({"x-kubernetes-int-or-string": true}),
        Value::String(name) if name.contains('|') => {
            json!({"type": "string", "enum": name.split('|').collect::<Vec<_>>()})
        }
        Value::Array(list) if list.len() == 1 => json!({"type": "array", "items": schema(&list[0])}),
        Value::Array(list) => json!({"type": "array", "items": schema(&list[0]),
            "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": list[1..]}),
        Value::Object(map) if map.contains_key("*") => {
            json!({"type": "object", "additionalProperties": schema(&map["*"])})
        }
        Value::Object(fields) => json!({
            "type": "object",
            "properties": fields.iter().map(|(name, field)| (name.replace('!', ""), schema(field))).collect::<Value>(),
            "required": fields.keys().filter_map(|name| name.strip_suffix('!')).collect::<Vec<_>>(),
        }),
        name => json!({"type": name}),
    }
}

/// Things in v1 and v2, with those specs.
fn crd(older: &str, newer: &str) -> Crd {
    let version = |name: &str, spec: &str| {
        let schema = schema(&json!({"spec": yaml(spec)}));
        json!({"name": name, "served": true, "storage": name == "v2", "schema": {"openAPIV3Schema": schema}})
    };
    Crd::new(json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {
        "group": "example.com", "scope": "Namespaced", "names": {"kind": "Thing", "plural": "things"},
        "versions": [version("v1", older), version("v2", newer)],
    }}))
    .unwrap()
}

/// A rules file whose first rule stands on line 5.
fn file(rules: &[&str]) -> String {
    let rules: String = rules.iter().map(|rule| format!("      - {rule}\n")).collect();
    format!("conversions:\n  - from: v1\n    to: v2\n    rules:\n{rules}")
}

fn load(text: &str, crd: &Crd) -> Result<Webhook, Diagnostic> {
    super::parse("rules.yaml", text, std::slice::from_ref(crd)).map(|mut webhooks| webhooks.remove(0))
}

/// The plain mapping of a file's first conversion.
fn plan(text: &str, crd: &Crd) -> Plan {
    let file = File::parse("rules.yaml", text).unwrap();
    let plan = compile::plan(&syntax::parse(&file).unwrap()[0].conversions[0], &crd.versions[0], &crd.versions[1]);
    Plan { file: Some(file.into()), ..plan.unwrap() }
}

fn thing(version: &str, spec: &str) -> Value {
    json!({"apiVersion": format!("example.com/{version}"), "kind": "Thing", "metadata": {"name": "a"}, "spec": yaml(spec)})
}

struct Rules {
    plan: Plan,
    webhook: Webhook,
}

impl Rules {
    #[track_caller]
    fn new(older: &str, newer: &str, rules: &[&str]) -> Self {
        Self::from_file(older, newer, &file(rules))
    }

    /// Whatever a test compiles must also fit the JSON Schema, and keep the laws.
    #[track_caller]
    fn from_file(older: &str, newer: &str, text: &str) -> Self {
        let crd = crd(older, newer);
        let webhook = load(text, &crd).unwrap_or_else(|mistake| panic!("{mistake}"));
        assert!(format::SCHEMA.is_valid(&yaml(text)), "the JSON Schema refuses:\n{text}");
        let plan = plan(text, &crd);
        Verifier::new(&webhook).seed(1).cases(CASES).run().assert_passed();
        Self { plan, webhook }
    }

    /// The two specs are exactly each other's image.
    #[track_caller]
    fn both(&self, older: &str, newer: &str) -> &Self {
        self.forward(older, newer).backward(newer, older)
    }

    #[track_caller]
    fn forward(&self, older: &str, newer: &str) -> &Self {
        self.expect(thing("v1", older), self.plan.forward(&thing("v1", older)), "v2", newer)
    }

    #[track_caller]
    fn backward(&self, newer: &str, older: &str) -> &Self {
        self.expect(thing("v2", newer), self.plan.backward(&thing("v2", newer)), "v1", older)
    }

    /// The plain mapping gives that spec, and the layer brings back whatever it dropped.
    #[track_caller]
    fn expect(&self, source: Value, mut mapped: Value, version: &str, spec: &str) -> &Self {
        self.webhook.crd().version(version).unwrap().prune(&mut mapped);
        assert_eq!(mapped["spec"], yaml(spec), "from {}", source["spec"]);
        let home = source["apiVersion"].as_str().unwrap();
        if self.webhook.crd().version(home).unwrap().validate(&source).is_empty() && !source["spec"].is_null() {
            let away = self.webhook.convert(source.clone(), version).unwrap();
            assert_eq!(self.webhook.convert(away, home).unwrap()["spec"], source["spec"]);
        }
        self
    }
}
