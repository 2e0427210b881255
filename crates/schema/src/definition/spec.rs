//! All of a CRD but its schemas and its conversion: names, versions, subresources, columns and selectable fields.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Kind, Review, items, text};
use crate::names::{self, InvalidName, require};
use crate::path::root;
use crate::write::metadata;
use crate::{FieldPath, Schema, Type, golang, json_path, shown};

const APPROVAL: &str = "api-approved.kubernetes.io";
const MOST_SELECTABLE_FIELDS: usize = 8;

impl Review<'_> {
    pub(super) fn check_spec(&mut self, crd: &Value) {
        let (spec, at) = (&crd["spec"], FieldPath::from("spec"));
        let (group, name) = (text(&spec["group"]), text(&crd["metadata"]["name"]));
        metadata::faults(&Schema::default(), crd, None)
            .into_iter()
            .for_each(|fault| self.refuse(fault.path.clone(), fault.message()));
        let expected = format!("{}.{group}", text(&spec["names"]["plural"]));
        if !name.is_empty() && name != expected {
            self.refuse("metadata.name".into(), format!("must be the plural, a dot and the group: {expected}"));
        }
        self.check_name(&spec["group"], at.field("group"), |group| {
            names::dns_subdomain(group)?;
            require(group.contains('.'), || "should be a domain with at least one dot")
        });
        self.check_choice(&spec["scope"], at.field("scope"), &["Cluster", "Namespaced"]);
        self.check_names(&spec["names"], &at.field("names"));
        self.check_versions(items(&spec["versions"]), &at.field("versions"));
        if spec["preserveUnknownFields"] == true {
            let advice = Some("set x-kubernetes-preserve-unknown-fields in each version's schema instead".into());
            self.report(Kind::PreserveUnknownFields, at.field("preserveUnknownFields"), "cannot be true", advice);
        }

        let approval = text(&crd["metadata"]["annotations"][APPROVAL]);
        let is_protected =
            ["k8s.io", "kubernetes.io"].iter().any(|domain| format!(".{group}").ends_with(&format!(".{domain}")));
        let is_url = golang::request_uri(approval).is_some_and(|url| !url.host.is_empty());
        if is_protected && !is_url && !approval.starts_with("unapproved") {
            let message = "a CRD in one of Kubernetes' own groups needs this annotation, with a URL or a text that starts with `unapproved`";
            self.report(Kind::Approval, FieldPath::from("metadata.annotations").key(APPROVAL), message, None);
        }
    }

    pub(super) fn check_name(&mut self, name: &Value, at: FieldPath, check: impl Fn(&str) -> Result<(), InvalidName>) {
        match name.as_str().map(check) {
            None => self.refuse(at, "is required"),
            Some(Err(problem)) => self.refuse(at, format!("{}: {problem}", shown(name))),
            Some(Ok(())) => {}
        }
    }

    pub(super) fn check_choice(&mut self, given: &Value, at: FieldPath, choices: &[&str]) {
        let not_listed = || format!("must be one of {}", choices.join(", "));
        self.check_name(given, at, |given| require(choices.contains(&given), not_listed));
    }

    fn check_names(&mut self, given: &Value, at: &FieldPath) {
        let mut given = given.clone();
        if let (Some(kind), true) = (given["kind"].as_str(), given["listKind"].is_null()) {
            given["listKind"] = format!("{kind}List").into();
        }
        let is_checked = |field: &&str| matches!(*field, "plural" | "kind") || !given[field].is_null();
        for field in ["plural", "singular", "kind", "listKind"].into_iter().filter(is_checked) {
            let may_have_capitals = matches!(field, "kind" | "listKind");
            self.check_name(&given[field], at.field(field), |name| {
                names::dns_1035_label(&if may_have_capitals { name.to_lowercase() } else { name.into() })
            });
        }
        if given["kind"].is_string() && given["kind"] == given["listKind"] {
            self.refuse(at.field("listKind"), "may not be the same as kind");
        }
        for field in ["shortNames", "categories"] {
            for (index, name) in items(&given[field]).iter().enumerate() {
                self.check_name(name, at.field(field).index(index), names::dns_1035_label);
            }
        }
    }

    fn check_versions(&mut self, versions: &[Value], at: &FieldPath) {
        if versions.iter().filter(|version| version["storage"] == true).count() != 1 {
            self.refuse(at.clone(), "must have exactly one version with storage: true");
        }
        let mut seen = BTreeSet::new();
        for (version, at) in versions.iter().zip((0..).map(|index| at.index(index))) {
            self.check_name(&version["name"], at.field("name"), names::dns_1035_label);
            if !seen.insert(text(&version["name"])) {
                self.refuse(at.field("name"), "repeats an earlier version");
            }
            if version["schema"]["openAPIV3Schema"].is_null() {
                self.refuse(at.field("schema").field("openAPIV3Schema"), "is required");
            }
            let is_printable =
                |text: &str| text.chars().all(|it| it == ' ' || !(it.is_control() || it.is_whitespace()));
            match version["deprecationWarning"].as_str() {
                Some(_) if version["deprecated"] != true => {
                    self.refuse(at.field("deprecationWarning"), "needs deprecated: true")
                }
                Some(warning) if !(1..=256).contains(&warning.len()) || !is_printable(warning) => {
                    self.refuse(at.field("deprecationWarning"), "must be one line of 1 to 256 bytes");
                }
                _ => {}
            }
            if !version["subresources"]["scale"].is_null() {
                self.check_scale(&version["subresources"]["scale"], &at.field("subresources").field("scale"));
            }
            for (index, column) in items(&version["additionalPrinterColumns"]).iter().enumerate() {
                self.check_column(column, &at.field("additionalPrinterColumns").index(index));
            }
        }
        // The API server keeps what all versions share apart from them, and looks for these fields in the schema beside it.
        let is_shared = |field: &str| versions.iter().all(|version| version[field] == versions[0][field]);
        let selecting = versions.iter().position(|version| !version["selectableFields"].is_null());
        if let Some(index) = selecting.filter(|_| is_shared("selectableFields") != is_shared("schema")) {
            let message = "must be the same in all versions exactly if their schemas are the same";
            self.refuse(at.index(index).field("selectableFields"), message);
        }
    }

    fn check_scale(&mut self, scale: &Value, at: &FieldPath) {
        self.check_start(&scale["specReplicasPath"], at.field("specReplicasPath"), &[".spec."]);
        self.check_start(&scale["statusReplicasPath"], at.field("statusReplicasPath"), &[".status."]);
        if !scale["labelSelectorPath"].is_null() {
            self.check_start(&scale["labelSelectorPath"], at.field("labelSelectorPath"), &[".spec.", ".status."]);
        }
    }

    fn check_start(&mut self, path: &Value, at: FieldPath, starts: &[&str]) {
        let wrong = || format!("must start with `{}`", starts.join("` or `"));
        self.check_name(path, at, |path| require(starts.iter().any(|start| path.starts_with(start)), wrong));
    }

    fn check_column(&mut self, column: &Value, at: &FieldPath) {
        self.check_name(&column["name"], at.field("name"), |_| Ok(()));
        self.check_choice(&column["type"], at.field("type"), &["integer", "number", "string", "boolean", "date"]);
        if !column["format"].is_null() {
            let formats = ["int32", "int64", "float", "double", "byte", "date", "date-time", "password"];
            self.check_choice(&column["format"], at.field("format"), &formats);
        }
        self.check_start(&column["jsonPath"], at.field("jsonPath"), &["."]);
    }

    pub(super) fn check_selectable_fields(&mut self, all: &Value, schema: &Schema, at: &FieldPath) {
        let mut seen = BTreeSet::new();
        for (index, given) in items(all).iter().map(|field| text(&field["jsonPath"])).enumerate() {
            let problem = match json_path::follow(schema, given) {
                _ if given.contains('[') => "cannot have brackets".into(),
                Err(problem) => problem,
                Ok((path, _)) if root(&path) == "metadata" => "must not point into metadata".into(),
                Ok((_, field)) if !matches!(field.kind, Type::String | Type::Boolean | Type::Integer) => {
                    "must point to a string, a boolean or an integer".into()
                }
                Ok(_) if !seen.insert(given) => "repeats an earlier one".into(),
                Ok(_) => continue,
            };
            self.refuse(at.index(index).field("jsonPath"), problem);
        }
        if seen.len() > MOST_SELECTABLE_FIELDS {
            self.refuse(at.clone(), format!("must have at most {MOST_SELECTABLE_FIELDS} items"));
        }
    }
}
