//! What makes a schema structural, and which keywords go together.

use serde_json::{Value, json};

use super::{Kind, Review, fields, items, text};
use crate::path::is_envelope;
use crate::{Feature, FieldPath, pattern};

const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const MAP_TYPE: &str = "x-kubernetes-map-type";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";
const RULES: &str = "x-kubernetes-validations";

const UNSUPPORTED: [&str; 7] =
    ["id", "$schema", "$ref", "patternProperties", "dependencies", "additionalItems", "definitions"];
/// The extensions that say how a value is built and merged.
const STRUCTURE: &[&str] = &[EMBEDDED, INT_OR_STRING, LIST_KEYS, LIST_TYPE, MAP_TYPE];
/// These say what a value is, which a branch of `anyOf` and its kin may not.
const NOT_IN_BRANCHES: [&[&str]; 3] =
    [&["type", "default", "title", "description", "nullable", "additionalProperties", PRESERVE], STRUCTURE, &[RULES]];
/// The API server validates `/status` by that field's schema alone, which these would make wrong.
const NOT_AT_ROOT_WITH_STATUS: [&[&str]; 2] =
    [&["default", "enum", "maxProperties", "minProperties", "allOf", "oneOf", "anyOf", "not"], STRUCTURE];

/// Where a schema stands.
#[derive(Clone, Copy, Default)]
struct Position {
    is_root: bool,
    is_branch: bool,
    /// Inside the `apiVersion`, `kind` or `metadata` of a resource.
    is_in_meta: bool,
    forbids_defaults: bool,
}

impl Review<'_> {
    pub(super) fn check_root_with_status(&mut self, root: &Value, at: &FieldPath) {
        let may_stand = ["required", "properties", RULES].map(|keyword| at.field(keyword));
        let empty = self.empty_at_root.iter().filter(|path| path.starts_with(at) && !may_stand.contains(path));
        let paths = present(root, &NOT_AT_ROOT_WITH_STATUS).map(|keyword| at.field(keyword)).chain(empty.cloned());
        for path in Vec::from_iter(paths) {
            self.refuse(path, "cannot stand at the root of a version that has the status subresource");
        }
    }

    pub(super) fn check_structure(&mut self, root: &Value, at: &FieldPath) {
        self.check_node(root, at, Position { is_root: true, ..Position::default() });
        branches(root, at).for_each(|(branch, at)| self.check_completeness(branch, root, &at));
        for keyword in present(root, &[&["nullable", "additionalProperties"]]) {
            self.refuse(at.field(keyword), "cannot stand at the root");
        }
        let metadata = &root["properties"]["metadata"];
        let keywords = fields(metadata)
            .filter(|(key, _)| !matches!(key.as_str(), "type" | "default" | "example" | "externalDocs" | "properties"));
        let properties =
            fields(&metadata["properties"]).filter(|(name, _)| !matches!(name.as_str(), "name" | "generateName"));
        let at = at.field("properties").field("metadata");
        for path in
            keywords.map(|(key, _)| at.field(key)).chain(properties.map(|(name, _)| at.field("properties").field(name)))
        {
            self.not_structural(path, "a schema can say nothing of the metadata but its name and generateName");
        }
    }

    fn not_structural(&mut self, at: FieldPath, message: impl Into<String>) {
        self.report(Kind::NotStructural, at, message, None);
    }

    fn check_node(&mut self, node: &Value, at: &FieldPath, position: Position) {
        self.check_keywords(node, at, position);
        if position.is_branch {
            self.check_branch(node, at);
        } else {
            self.check_type(node, at, position);
            self.check_list(node, at);
        }
        let (inner, is_resource) =
            (Position { is_root: false, ..position }, position.is_root || node[EMBEDDED] == true);
        for (name, property) in fields(&node["properties"]) {
            let is_meta = is_resource && is_envelope(name);
            let (at, wanted) =
                (at.field("properties").field(name), if name == "metadata" { "object" } else { "string" });
            if is_meta && !position.is_branch && property["type"] != wanted {
                self.not_structural(at.field("type"), format!("must be {wanted}"));
            }
            let forbids_defaults = inner.forbids_defaults || (is_meta && position.is_root);
            let is_in_meta = inner.is_in_meta || is_meta;
            self.check_node(property, &at, Position { is_in_meta, forbids_defaults, ..inner });
        }
        if node["items"].is_object() {
            self.check_node(&node["items"], &at.field("items"), inner);
        }
        if node["additionalProperties"].is_object() {
            let position = Position { forbids_defaults: inner.forbids_defaults || inner.is_in_meta, ..inner };
            self.check_node(&node["additionalProperties"], &at.field("additionalProperties"), position);
        }
        // These two spellings of an int-or-string are the only branches that may have a type.
        let is_either =
            |branches: &Value| !position.is_branch && *branches == json!([{"type": "integer"}, {"type": "string"}]);
        for (branch, at) in branches(node, at) {
            let (mut branch, list) = (std::borrow::Cow::Borrowed(branch), at[at.len() - 2].name());
            if list == Some("allOf") && at.last() == Some(&crate::Segment::Index(0)) && is_either(&branch["anyOf"]) {
                branch.to_mut().as_object_mut().map(|keywords| keywords.remove("anyOf"));
            }
            if !(list == Some("anyOf") && is_either(&node["anyOf"])) {
                self.check_node(&branch, &at, Position { is_branch: true, ..inner });
            }
        }
    }

    fn check_keywords(&mut self, node: &Value, at: &FieldPath, position: Position) {
        for (keyword, value) in fields(node) {
            let problem = match keyword.as_str() {
                unsupported if UNSUPPORTED.contains(&unsupported) => "is not supported in a CRD".into(),
                "uniqueItems" => format!("is not supported in a CRD; use {LIST_TYPE}: set"),
                "items" if value.is_array() => "must be one schema, not a list".into(),
                "additionalProperties" if *value != true && node.get("properties").is_some() => {
                    "cannot stand beside properties".into()
                }
                "default" if position.forbids_defaults => {
                    "cannot stand in this part of apiVersion, kind or metadata".into()
                }
                EMBEDDED if position.is_in_meta => "cannot stand inside metadata".into(),
                PRESERVE if *value == false => "must be true, or be left out".into(),
                "pattern" if let Err(problem) = pattern::parse(text(value)) => {
                    format!("Go cannot compile it: {problem}")
                }
                _ => continue,
            };
            self.refuse(at.field(keyword), problem);
        }
        for (keyword, choices) in [
            ("type", &["array", "boolean", "integer", "number", "object", "string"][..]),
            (LIST_TYPE, &["atomic", "set", "map"]),
            (MAP_TYPE, &["atomic", "granular"]),
        ] {
            node.get(keyword).into_iter().for_each(|given| self.check_choice(given, at.field(keyword), choices));
        }
        for (index, rule) in items(&node[RULES]).iter().enumerate() {
            self.check_rule_texts(rule, &at.field(RULES).index(index));
        }
    }

    fn check_rule_texts(&mut self, rule: &Value, at: &FieldPath) {
        let has_lines = |key: &str| text(&rule[key]).trim().contains(['\n', '\r']);
        for key in ["rule", "message", "messageExpression", "fieldPath"] {
            if text(&rule[key]).trim().is_empty() && (key == "rule" || rule.get(key).is_some()) {
                self.refuse(at.field(key), "cannot be empty");
            }
        }
        if has_lines("message") {
            self.refuse(at.field("message"), "must be one line");
        } else if has_lines("rule") && rule["message"].is_null() {
            self.refuse(at.field("message"), "is required, since the rule has several lines");
        }
        let reasons = ["FieldValueInvalid", "FieldValueForbidden", "FieldValueRequired", "FieldValueDuplicate"];
        rule.get("reason").into_iter().for_each(|reason| self.check_choice(reason, at.field("reason"), &reasons));
    }

    fn check_branch(&mut self, branch: &Value, at: &FieldPath) {
        let may_close = branch["additionalProperties"] == false && self.kubernetes.has(Feature::ClosedBranches);
        let keywords = present(branch, &NOT_IN_BRANCHES).filter(|it| !(may_close && *it == "additionalProperties"));
        let metadata = branch["properties"].get("metadata").map(|_| at.field("properties").field("metadata"));
        for path in keywords.map(|keyword| at.field(keyword)).chain(metadata) {
            self.not_structural(path, "cannot stand inside allOf, anyOf, oneOf or not");
        }
    }

    /// What the root's branches speak of must be declared outside them. The API server asks that of no other schema.
    fn check_completeness(&mut self, branch: &Value, declared: &Value, at: &FieldPath) {
        if declared.is_null() {
            return self.not_structural(at.clone(), "must be declared outside allOf, anyOf, oneOf and not as well");
        }
        branches(branch, at).for_each(|(inner, at)| self.check_completeness(inner, declared, &at));
        if let Some(items) = branch.get("items") {
            self.check_completeness(items, &declared["items"], &at.field("items"));
        }
        for (name, property) in fields(&branch["properties"]) {
            self.check_completeness(property, &declared["properties"][name], &at.field("properties").field(name));
        }
    }

    fn check_type(&mut self, node: &Value, at: &FieldPath, position: Position) {
        let (has, given) = (|keyword: &str| node.get(keyword).is_some(), text(&node["type"]));
        if given.is_empty() && !has(INT_OR_STRING) && !has(PRESERVE) {
            self.not_structural(at.field("type"), format!("is required, unless {PRESERVE} or {INT_OR_STRING} is true"));
        } else if position.is_root && !matches!(given, "" | "object") {
            self.not_structural(at.field("type"), "must be object at the root");
        }
        for (keyword, wanted) in [(EMBEDDED, "object"), (MAP_TYPE, "object"), (LIST_TYPE, "array")] {
            if has(keyword) && given != wanted {
                self.refuse(at.field(keyword), format!("needs the type {wanted}"));
            }
        }
        if given == "array" && !has("items") {
            self.not_structural(at.field("items"), "is required for an array");
        }
        for [one, other] in [[INT_OR_STRING, PRESERVE], [INT_OR_STRING, EMBEDDED], [EMBEDDED, "additionalProperties"]] {
            if has(one) && has(other) {
                self.refuse(at.field(other), format!("cannot stand beside {one}"));
            }
        }
        if has(EMBEDDED) && !has(PRESERVE) && !has("properties") {
            self.refuse(at.field(EMBEDDED), format!("needs properties, or {PRESERVE}"));
        }
    }

    fn check_list(&mut self, list: &Value, at: &FieldPath) {
        let (item, keys, list_type) = (&list["items"], items(&list[LIST_KEYS]), text(&list[LIST_TYPE]));
        let inside = at.field("items");
        if keys.is_empty() == (list_type == "map") {
            let message = format!("{LIST_TYPE}: map and {LIST_KEYS} need each other");
            self.refuse(at.field(if keys.is_empty() { LIST_TYPE } else { LIST_KEYS }), message);
        }
        if matches!(list_type, "set" | "map") && item["nullable"] == true {
            let message = format!("cannot be true in a list of the type {list_type}");
            self.report(Kind::ListKeys, inside.field("nullable"), message, None);
        }
        let is_divided = (item["type"] == "object" && item[MAP_TYPE] != "atomic")
            || (item["type"] == "array" && matches!(text(&item[LIST_TYPE]), "set" | "map"));
        if list_type == "set" && is_divided {
            let message = format!("must be atomic in a set, by {MAP_TYPE} or {LIST_TYPE}");
            self.report(Kind::SetItems, inside.clone(), message, None);
        }
        if list_type == "map" && item["type"] != "object" {
            return self.refuse(inside.field("type"), "must be object in a list of the type map");
        }
        for (index, key) in keys.iter().enumerate().filter(|_| list_type == "map") {
            let field = &item["properties"][text(key)];
            let (kind, problem) = match text(&field["type"]) {
                _ if field.is_null() => (Kind::Invalid, "is no property of the items"),
                _ if keys[..index].contains(key) => (Kind::Invalid, "is repeated"),
                "array" | "object" => (Kind::Invalid, "must be a string, a number or a boolean"),
                _ if field["nullable"] == true => (Kind::ListKeys, "cannot be nullable"),
                _ if field["default"].is_null() && !items(&item["required"]).contains(key) => {
                    (Kind::ListKeys, "must be required, or have a default")
                }
                _ => continue,
            };
            self.report(kind, at.field(LIST_KEYS).index(index), format!("the key `{}` {problem}", text(key)), None);
        }
    }
}

/// Those of the keywords that a schema has.
fn present<'k>(node: &Value, keywords: &[&[&'k str]]) -> impl Iterator<Item = &'k str> {
    keywords.concat().into_iter().filter(|keyword| node.get(keyword).is_some())
}

fn branches<'v>(node: &'v Value, at: &FieldPath) -> impl Iterator<Item = (&'v Value, FieldPath)> {
    let listed = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(move |keyword| {
        items(&node[keyword]).iter().enumerate().map(move |(index, branch)| (branch, at.field(keyword).index(index)))
    });
    listed.chain(node.get("not").map(|branch| (branch, at.field("not"))))
}
