//! The files of a small CRD, `things.<group>`, which a test rewrites for each release.

use std::path::PathBuf;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::Definition;

pub struct Things {
    pub group: String,
    folder: TempDir,
}

impl Things {
    pub fn new(group: &str) -> Self {
        Self { group: group.into(), folder: tempfile::tempdir().unwrap() }
    }

    pub fn name(&self) -> String {
        format!("things.{}", self.group)
    }

    pub fn rules_file(&self) -> PathBuf {
        self.folder.path().join("rules.json")
    }

    pub fn crd_file(&self) -> PathBuf {
        self.folder.path().join("crd.json")
    }

    /// Writes both files, and gives the CRD. Each version is written as `v1: a size`, with the fields of its spec, and
    /// perhaps the words `STORED` or `UNSERVED`. `size` is a number and the rest are text. Neighbours are converted by
    /// copying, unless `rules` says otherwise.
    pub fn define(&self, versions: &[&str], mut rules: Value) -> Value {
        let versions = Vec::from_iter(versions.iter().map(|text| {
            let (name, words) = text.split_once(':').unwrap();
            let fields = words.split_whitespace().filter(|word| word.starts_with(char::is_lowercase));
            let fields = fields.map(|name| (name, json!({"type": if name == "size" { "integer" } else { "string" }})));
            let spec = json!({"type": "object", "properties": Value::from_iter(fields)});
            json!({
                "name": name,
                "served": !words.contains("UNSERVED"),
                "storage": words.contains("STORED"),
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
            })
        }));
        if rules["conversions"].is_null() && versions.len() > 1 {
            let steps =
                versions.windows(2).map(|pair| json!({"from": pair[0]["name"], "to": pair[1]["name"], "rules": []}));
            rules["conversions"] = steps.collect();
        }
        rules["crd"] = "crd.json".into();
        std::fs::write(self.rules_file(), rules.to_string()).unwrap();
        let names = json!({"kind": "Thing", "plural": "things"});
        self.write_crd(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.name()},
            "spec": {"group": self.group, "scope": "Namespaced", "names": names, "versions": versions},
        }))
    }

    pub fn write(&self, definition: &Definition) {
        self.write_crd(definition.crd.clone());
        let rules = definition.clone().with("crd", "crd.json".into()).rules;
        std::fs::write(self.rules_file(), rules.to_string()).unwrap();
    }

    pub fn write_crd(&self, crd: Value) -> Value {
        std::fs::write(self.crd_file(), crd.to_string()).unwrap();
        crd
    }

    pub fn object(&self, version: &str, name: &str, spec: Value) -> Value {
        let api_version = format!("{}/{version}", self.group);
        json!({"apiVersion": api_version, "kind": "Thing", "metadata": {"name": name}, "spec": spec})
    }
}
