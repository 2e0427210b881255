//! Files that are derived from something else. `make generate` rewrites them.

use std::collections::HashMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{program, repository, run, yaml};

#[test]
fn the_charts_hold_the_current_crd() {
    for path in ["charts/hello-crds/files/hellos.yaml", "charts/example-parent/crds/hellos.yaml"] {
        let mut crd = Command::new(program("hello-webhook"));
        let printed = run(crd.args(["crd", "--service=hello-system/hello-webhook"]), "").success();
        assert_current(path, &format!("# Written by `make generate`.\n{printed}"));
    }
}

/// The example is built with the others, and the library's tests run the page's.
#[test]
fn the_lamp_example_is_the_library_page() {
    let page = std::fs::read_to_string(repository("docs/library.md")).unwrap();
    let blocks = Vec::from_iter(page.split("```rust\n").skip(1).map(|rest| rest.split_once("```").unwrap().0));
    let header = "//! The Rust in `docs/library.md`. Written by `make generate`.\n#![allow(dead_code)]\n";
    assert_current("webhooks/examples/lamp.rs", &format!("{header}\n{}", blocks.join("\n")));
}

#[test]
fn the_charts_hold_the_policy_that_serve_makes() {
    let [policy, _] = crdhook::cluster::crd_policy("", &[]);
    let header = "{{/* Written by `make generate`. */}}\n{{- define \"webhook.crdPolicy\" -}}";
    for folder in ["shared", "hello/templates/shared", "crdhook/templates/shared"] {
        let template = format!("{header}\n{:#}\n{{{{- end }}}}\n", policy["spec"]);
        assert_current(&format!("charts/{folder}/_crd-policy.tpl"), &template);
    }
}

#[test]
fn the_values_schemas_follow_the_values() {
    for chart in ["hello", "hello-crds", "crdhook"] {
        let text = std::fs::read_to_string(repository(&format!("charts/{chart}/values.yaml"))).unwrap();
        let mut schema = describe(&yaml(&text), "", &overrides(&text));
        // Helm adds this key to the values of a chart that has a parent.
        schema["properties"]["global"] = json!({"type": "object"});
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        assert_current(&format!("charts/{chart}/values.schema.json"), &format!("{schema:#}\n"));
    }
}

#[test]
fn the_charts_hold_plain_copies_of_the_shared_templates() {
    for chart in ["hello", "crdhook"] {
        let mut diff = Command::new("diff");
        diff.current_dir(repository("charts")).args(["-r", "shared", &format!("{chart}/templates/shared")]);
        let output = run(&mut diff, "");
        assert_eq!(output.code, 0, "edit charts/shared, then run hack/copy-templates\n{}", output.stdout);
    }
    let links = run(Command::new("find").arg(repository("charts")).args(["-type", "l"]), "").success();
    assert_eq!(links, "", "Flux drops symbolic links");
}

fn assert_current(path: &str, expected: &str) {
    if std::env::var_os("GENERATE").is_some() {
        std::fs::write(repository(path), expected).unwrap();
    }
    assert!(std::fs::read_to_string(repository(path)).unwrap() == expected, "{path} is stale: run `make generate`");
}

/// A map with keys takes no others; an empty one takes any.
fn describe(value: &Value, path: &str, overrides: &HashMap<String, Value>) -> Value {
    let given = overrides.get(path).cloned().unwrap_or(json!({}));
    let mut schema = match value {
        Value::Object(map) if !map.is_empty() && given.get("additionalProperties").is_none() => {
            let children = map.iter().map(|(key, child)| (key, describe(child, &format!("{path}.{key}"), overrides)));
            json!({"type": "object", "additionalProperties": false, "properties": Value::from_iter(children)})
        }
        Value::Object(_) => json!({"type": "object"}),
        Value::Array(_) => json!({"type": "array"}),
        Value::Bool(_) => json!({"type": "boolean"}),
        Value::Number(_) => json!({"type": "integer", "minimum": 0}),
        Value::String(_) => json!({"type": "string"}),
        Value::Null => panic!("{path} needs a default that shows its type"),
    };
    schema.as_object_mut().unwrap().extend(given.as_object().unwrap().clone());
    schema
}

/// The `# @schema JSON` comments, by the path of the key that follows each.
fn overrides(values: &str) -> HashMap<String, Value> {
    let (mut found, mut keys, mut pending) = (HashMap::new(), Vec::new(), None);
    for line in values.lines() {
        let content = line.trim_start();
        if let Some(schema) = content.strip_prefix("# @schema ") {
            pending = Some(serde_json::from_str(schema).unwrap());
        } else if let Some((key, _)) = content.split_once(':').filter(|_| !content.starts_with('#')) {
            keys.truncate((line.len() - content.len()) / 2);
            keys.push(format!(".{key}"));
            found.extend(pending.take().map(|schema| (keys.concat(), schema)));
        }
    }
    found
}
