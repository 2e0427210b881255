//! Reading a CRD into Go's types: a wrong type is refused, and an unknown field or a zero value is dropped.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use super::{Kind, Review, text};
use crate::json::is_scalar;
use crate::write::{Decoded, metadata};
use crate::{Feature, Path, Segment, nearest, shown};

/// Each type's fields, as `NAMES:TYPE`. `[]` makes a list and `{}` a map. After `*`, a zero value counts as given.
#[rustfmt::skip]
const TYPES: [(&str, &str); 18] = [
    ("Crd", "apiVersion,kind:text metadata:any spec:Spec status:Status"),
    ("Spec", "group,scope:text names:Names versions:[]Version conversion:Conversion preserveUnknownFields:flag"),
    ("Names", "plural,singular,kind,listKind:text shortNames,categories:[]text"),
    ("Version", "name:text served,storage,deprecated:flag deprecationWarning:*text schema:Validation \
                 subresources:Subresources additionalPrinterColumns:[]Column selectableFields:[]Selectable"),
    ("Validation", "openAPIV3Schema:Schema"),
    ("Subresources", "status:Empty scale:Scale"),
    ("Empty", ""),
    ("Scale", "specReplicasPath,statusReplicasPath,labelSelectorPath:text"),
    ("Column", "name,type,format,description,jsonPath:text priority:whole"),
    ("Selectable", "jsonPath:text"),
    ("Conversion", "strategy:text webhook:Webhook"),
    ("Webhook", "clientConfig:Client conversionReviewVersions:[]text"),
    ("Client", "url:*text service:Service caBundle:base64"),
    ("Service", "namespace,name,path:text port:whole"),
    ("Status", "conditions:any acceptedNames:Names storedVersions:[]text"),
    ("Schema", "id,$schema,description,type,format,title,pattern:text $ref,x-kubernetes-list-type,x-kubernetes-map-type:*text \
                default,example:any maximum,minimum,multipleOf:number enum:[]any required,x-kubernetes-list-map-keys:[]text \
                maxLength,minLength,maxItems,minItems,maxProperties,minProperties:whole allOf,oneOf,anyOf:[]Schema not:Schema \
                exclusiveMaximum,exclusiveMinimum,uniqueItems,nullable,x-kubernetes-embedded-resource,x-kubernetes-int-or-string:flag \
                x-kubernetes-preserve-unknown-fields:*flag properties,patternProperties,definitions:{}Schema items:Items \
                additionalProperties,additionalItems:SchemaOrFlag dependencies:any externalDocs:Docs \
                x-kubernetes-validations:[]Rule"),
    ("Docs", "description,url:text"),
    ("Rule", "rule,message,messageExpression,fieldPath:text reason:*text optionalOldSelf:*flag"),
];

static FIELDS: LazyLock<BTreeMap<&str, BTreeMap<&str, &str>>> = LazyLock::new(|| {
    let fields = |all: &'static str| {
        let groups = all.split_whitespace().filter_map(|group| group.split_once(':'));
        groups.flat_map(|(names, go_type)| names.split(',').map(move |name| (name, go_type))).collect()
    };
    TYPES.into_iter().map(|(name, all)| (name, fields(all))).collect()
});

impl Review<'_> {
    pub(super) fn decode(&mut self, manifest: &Value) -> Value {
        let (mut crd, mut decoded) =
            (self.read(manifest, "Crd", &mut Path::root(), Kind::UnknownField), Decoded::default());
        metadata::coerce(&mut crd["metadata"], &"metadata".into(), &mut decoded);
        decoded.unknown.into_iter().for_each(|path| self.report(Kind::UnknownField, path, "unknown field", None));
        decoded.malformed.into_iter().for_each(|fault| self.refuse(fault.path, fault.detail));
        crd["metadata"].as_object_mut().map(|metadata| metadata.remove("namespace"));
        crd
    }

    /// `unknown` is what an unknown field counts as here.
    fn read<'v>(&mut self, value: &'v Value, go_type: &str, at: &mut Path<'v>, unknown: Kind) -> Value {
        let mut inside = |this: &mut Self, step, value, go_type| {
            at.push(step);
            let read = this.read(value, go_type, at, unknown);
            at.pop();
            read
        };
        let (fits, expected) = match (go_type.trim_start_matches('*'), value) {
            ("any", _) | ("SchemaOrFlag", Value::Bool(_)) | ("Items", Value::Array(_)) => (true, ""),
            // These decode themselves, and strict field validation does not reach into them.
            ("SchemaOrFlag" | "Items", _) => return self.read(value, "Schema", at, Kind::Ignored),
            ("text", Value::Null) => return "".into(),
            ("text", _) => (value.is_string(), "text"),
            ("base64", _) => {
                (value.is_string() && BASE64_STANDARD.decode(text(value).replace(['\r', '\n'], "")).is_ok(), "base64")
            }
            ("flag", _) => (value.is_boolean(), "true or false"),
            ("number", _) => (value.is_number(), "a number"),
            ("whole", Value::Number(number))
                if let Some(float) =
                    number.as_f64().filter(|it| number.is_f64() && it.fract() == 0.0 && it.abs() < 1e15) =>
            {
                return (float as i64).into();
            }
            ("whole", _) => (value.is_i64(), "a whole number"),
            (list, Value::Array(items)) if list.starts_with("[]") => {
                let read = |(index, item)| inside(self, Segment::Index(index), item, &list[2..]);
                return items.iter().enumerate().map(read).collect();
            }
            (list, _) if list.starts_with("[]") => (false, "a list"),
            (map, Value::Object(entries)) if map.starts_with("{}") => {
                let read =
                    |(key, entry): (&'v String, _)| (key, inside(self, Segment::Field(key.into()), entry, &map[2..]));
                return entries.iter().map(read).collect();
            }
            (_, Value::Object(fields)) => return self.read_fields(fields, go_type, at, unknown).into(),
            (_, Value::Null) => return Map::new().into(),
            _ => (false, "an object"),
        };
        if fits {
            return value.clone();
        }
        let advice =
            (expected == "text" && (value.is_number() || value.is_boolean())).then(|| "put it in quotes".into());
        self.report(Kind::Invalid, at.to_static(), format!("{}: must be {expected}", shown(value)), advice);
        Value::Null
    }

    fn read_fields<'v>(
        &mut self,
        fields: &'v Map<String, Value>,
        go_type: &str,
        at: &mut Path<'v>,
        unknown: Kind,
    ) -> Map<String, Value> {
        let (known, mut read) = (&FIELDS[go_type], Map::new());
        for (name, field) in fields {
            at.push(Segment::Field(name.into()));
            match known.get(name.as_str()) {
                Some(_) if field.is_null() => {}
                Some(field_type) => {
                    let value = self.read(field, field_type, at, unknown);
                    let is_zero = match *field_type {
                        "text" | "base64" => value == "",
                        "flag" => value == false,
                        other if other.starts_with(['[', '{']) => value == json!([]) || value == json!({}),
                        _ => false,
                    };
                    if name == "selectableFields" && !is_zero && !self.kubernetes.has(Feature::SelectableFields) {
                        let message = format!("Kubernetes {} drops this field", self.kubernetes);
                        self.report(Kind::Ignored, at.to_static(), message, None);
                    } else if !is_zero {
                        read.insert(name.clone(), value);
                    } else if !is_scalar(&value)
                        && matches!(at.segments(), [.., root, _] if root.name() == Some("openAPIV3Schema"))
                    {
                        self.empty_at_root.push(at.to_static());
                    }
                }
                None => {
                    let advice = nearest(name, known.keys().copied()).map(|near| format!("did you mean `{near}`?"));
                    let message = if unknown == Kind::Ignored {
                        "unknown field, which the API server drops in silence"
                    } else {
                        "unknown field"
                    };
                    self.report(unknown, at.to_static(), message, advice);
                }
            }
            at.pop();
        }
        read
    }
}
