use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use serde_json::{Map, Value};

use crate::fields::Name;
use crate::{FieldPath, Segment};

/// One node of a structural schema. The schema as it was written is in [`Crd::manifest`](super::Crd::manifest).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Schema {
    /// The JSON type.
    pub kind: Type,
    /// The named fields of an object.
    pub properties: BTreeMap<String, Schema>,
    /// The values of a map.
    pub additional: Option<Box<Schema>>,
    /// The items of a list.
    pub items: Option<Box<Schema>>,
    /// The fields that an object must have.
    pub required: Vec<String>,
    /// How server-side apply merges a list.
    pub list_type: ListType,
    /// Whether server-side apply replaces this object as a whole.
    pub atomic_map: bool,
    /// Whether `null` is a value of its own here.
    pub nullable: bool,
    /// Whether fields that the schema does not name are kept.
    pub preserve_unknown: bool,
    /// Whether this is a Kubernetes object, with its own `apiVersion`, `kind` and `metadata`.
    pub embedded_resource: bool,
    /// The value that an absent field gets.
    pub default: Option<Value>,
    /// Every other keyword, as written: `enum`, `pattern`, bounds, `anyOf`, `x-kubernetes-validations` and so on.
    pub keywords: Map<String, Value>,
}

/// The JSON type that a [`Schema`] asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Type {
    /// An object or a map.
    Object,
    /// A list.
    Array,
    /// Text.
    String,
    /// A whole number.
    Integer,
    /// Any number.
    Number,
    /// `true` or `false`.
    Boolean,
    /// `x-kubernetes-int-or-string`.
    IntOrString,
    /// No type is stated.
    #[default]
    Any,
}

/// `x-kubernetes-list-type`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum ListType {
    /// Owned and replaced as a whole.
    #[default]
    Atomic,
    /// Items are unique, and each has its own owners.
    Set,
    /// Items are told apart by these fields.
    Map(Vec<String>),
}

impl Schema {
    /// The schema of an object's field or of a map's value.
    pub fn child(&self, name: &str) -> Option<&Schema> {
        self.properties.get(Name::of(name)).or(self.additional.as_deref())
    }

    /// The schema one step further in, if this one says anything about it.
    pub fn step(&self, segment: &Segment) -> Option<&Schema> {
        match segment {
            Segment::Field(name) | Segment::Key(name) => self.child(name),
            Segment::Each => self.items.as_deref().or(self.additional.as_deref()),
            Segment::Index(_) | Segment::Item(_) | Segment::Member(_) => self.items.as_deref(),
        }
    }

    /// The schema at a path, if this one says anything about it.
    pub fn at(&self, path: &[Segment]) -> Option<&Schema> {
        path.iter().try_fold(self, Self::step)
    }

    /// Whether the step leads to a field that this schema names.
    pub fn has_property(&self, segment: &Segment) -> bool {
        segment.name().is_some_and(|name| self.properties.contains_key(Name::of(name)))
    }

    /// The values that `enum` allows, if it is there and not empty.
    pub fn choices(&self) -> Option<&Vec<Value>> {
        self.keywords.get("enum")?.as_array().filter(|values| !values.is_empty())
    }

    /// A keyword that is a number, such as `minimum`.
    pub fn bound(&self, keyword: &str) -> Option<f64> {
        self.keywords.get(keyword)?.as_f64()
    }

    /// A keyword that counts something, such as `maxItems`.
    pub fn count(&self, keyword: &str) -> Option<usize> {
        self.keywords.get(keyword)?.as_u64()?.try_into().ok()
    }

    /// Whether a keyword such as `exclusiveMinimum` is true.
    pub fn flag(&self, keyword: &str) -> bool {
        self.keywords.get(keyword).is_some_and(|flag| flag == true)
    }

    /// A keyword that is text, such as `pattern`.
    pub fn text(&self, keyword: &str) -> Option<&str> {
        self.keywords.get(keyword)?.as_str()
    }

    /// The lengths that a text may have.
    pub fn lengths(&self) -> RangeInclusive<usize> {
        self.count("minLength").unwrap_or(0)..=self.count("maxLength").unwrap_or(usize::MAX)
    }

    /// The paths in an object whose values this schema's own keywords may look at, with all that lies beneath them.
    pub fn paths_in_keywords(&self) -> Vec<FieldPath> {
        let in_keyword = |keyword: &String| match keyword.as_str() {
            "minProperties" | "maxProperties" => Vec::new(),
            #[cfg(feature = "cel")]
            "x-kubernetes-validations" => crate::cel::paths_in_rules(&self.keywords[keyword]),
            _ => vec![FieldPath::root()],
        };
        self.keywords.keys().flat_map(in_keyword).collect()
    }

    /// The branches that lead to a `wanted` schema, with nothing but their defaults and list types. A walk by them passes
    /// over the rest of an object.
    pub(crate) fn branches_to(&self, wanted: &dyn Fn(&Self) -> bool) -> Option<Self> {
        let inner = |child: &Option<Box<Self>>| child.as_ref()?.branches_to(wanted).map(Box::new);
        let properties = self.properties.iter().filter_map(|(name, it)| Some((name.clone(), it.branches_to(wanted)?)));
        let (properties, additional, items) =
            (BTreeMap::from_iter(properties), inner(&self.additional), inner(&self.items));
        (wanted(self) || !properties.is_empty() || additional.is_some() || items.is_some()).then(|| Self {
            properties,
            additional,
            items: self.items.as_ref().map(|_| items.unwrap_or_default()),
            default: self.default.clone(),
            nullable: self.nullable,
            list_type: self.list_type.clone(),
            ..Self::default()
        })
    }

    /// Whether an object must have this field.
    pub fn requires(&self, name: &str) -> bool {
        self.required.iter().any(|required| required == name)
    }

    /// Whether the value has the right JSON type. Its contents are not looked at.
    pub fn accepts_type(&self, value: &Value) -> bool {
        match (self.kind, value) {
            (Type::Any, _) => true,
            (_, Value::Null) => self.nullable,
            (Type::Integer | Type::IntOrString, Value::Number(number)) => {
                number.as_f64().is_some_and(|number| number.fract() == 0.0)
            }
            (Type::Object, Value::Object(_))
            | (Type::Array, Value::Array(_))
            | (Type::String | Type::IntOrString, Value::String(_))
            | (Type::Number, Value::Number(_))
            | (Type::Boolean, Value::Bool(_)) => true,
            _ => false,
        }
    }

    pub fn parse(source: &Value, at: &FieldPath) -> Result<Self, (FieldPath, String)> {
        let Some(source) = source.as_object() else { return Err((at.clone(), "must be an object".into())) };
        let mut schema = Self::default();
        for (keyword, value) in source {
            let at = at.field(keyword);
            let wrong = |expected: &str| (at.clone(), format!("must be {expected}"));
            let flag = || value.as_bool().ok_or_else(|| wrong("true or false"));
            match (keyword.as_str(), value) {
                ("description" | "title" | "example" | "externalDocs" | "x-kubernetes-list-map-keys", _) => {}
                (_, Value::Null) => {}
                ("type", _) => schema.kind = Type::named(value).ok_or_else(|| wrong("a JSON Schema type"))?,
                ("x-kubernetes-int-or-string", _) if flag()? => {
                    schema.kind = Type::IntOrString;
                    schema.keywords.extend(source.get("type").map(|declared| ("type".into(), declared.clone())));
                }
                ("properties", _) => {
                    for (name, property) in value.as_object().ok_or_else(|| wrong("an object"))? {
                        schema.properties.insert(name.clone(), Self::parse(property, &at.field(name))?);
                    }
                }
                ("additionalProperties", Value::Bool(any)) => {
                    schema.additional = any.then(|| Box::new(Self { nullable: true, ..Self::default() }));
                }
                ("additionalProperties", _) => schema.additional = Some(Box::new(Self::parse(value, &at)?)),
                ("items", _) => schema.items = Some(Box::new(Self::parse(value, &at)?)),
                ("required", _) => schema.required = names(value).ok_or_else(|| wrong("a list of names"))?,
                ("x-kubernetes-list-type", _) => {
                    schema.list_type = match value.as_str() {
                        Some("atomic") => ListType::Atomic,
                        Some("set") => ListType::Set,
                        Some("map") => ListType::Map(
                            (source.get("x-kubernetes-list-map-keys").and_then(names).filter(|keys| !keys.is_empty()))
                                .ok_or_else(|| wrong("accompanied by x-kubernetes-list-map-keys"))?,
                        ),
                        _ => return Err(wrong("atomic, set or map")),
                    }
                }
                ("x-kubernetes-map-type", _) => schema.atomic_map = value == "atomic",
                ("nullable", _) => schema.nullable = flag()?,
                ("x-kubernetes-preserve-unknown-fields", _) => schema.preserve_unknown = flag()?,
                ("x-kubernetes-embedded-resource", _) => schema.embedded_resource = flag()?,
                ("default", _) => schema.default = Some(value.clone()),
                _ => {
                    check_keyword(keyword, value, &at)?;
                    // The API server takes a negative size, and estimates costs with zero.
                    let is_size =
                        keyword.ends_with("Length") || keyword.ends_with("Items") || keyword.ends_with("Properties");
                    let is_negative = is_size && value.as_i64().is_some_and(i64::is_negative);
                    schema.keywords.insert(keyword.clone(), if is_negative { 0.into() } else { value.clone() });
                }
            }
        }
        Ok(schema)
    }
}

impl Type {
    /// The name in the API server's messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::Array => "array",
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::IntOrString => "integer,string",
            Self::Any => "",
        }
    }

    pub(crate) fn named(name: &Value) -> Option<Self> {
        Some(match name.as_str()? {
            "object" => Self::Object,
            "array" => Self::Array,
            "string" => Self::String,
            "integer" => Self::Integer,
            "number" => Self::Number,
            "boolean" => Self::Boolean,
            _ => return None,
        })
    }
}

/// Refuses a keyword that validation could not use, or would have to ignore.
fn check_keyword(keyword: &str, value: &Value, at: &FieldPath) -> Result<(), (FieldPath, String)> {
    let (fits, expected) = match keyword {
        "minimum" | "maximum" | "multipleOf" => (value.is_number(), "a number"),
        "minLength" | "maxLength" | "minItems" | "maxItems" | "minProperties" | "maxProperties" => {
            (value.is_i64(), "a whole number")
        }
        "exclusiveMinimum" | "exclusiveMaximum" => (value.is_boolean(), "true or false"),
        "pattern" | "format" => (value.is_string(), "text"),
        "enum" => (value.is_array(), "a list"),
        "x-kubernetes-validations" => (
            value.as_array().is_some_and(|rules| rules.iter().all(|rule| rule["rule"].is_string())),
            "a list of objects that each have a rule",
        ),
        "allOf" | "anyOf" | "oneOf" => {
            for (index, branch) in value.as_array().into_iter().flatten().enumerate() {
                Schema::parse(branch, &at.index(index))?;
            }
            (value.is_array(), "a list")
        }
        "not" => return Schema::parse(value, at).map(drop),
        "$ref" | "patternProperties" | "dependencies" | "definitions" | "additionalItems" => {
            (false, "left out, as a CRD cannot use it")
        }
        _ => return Ok(()),
    };
    if fits { Ok(()) } else { Err((at.clone(), format!("must be {expected}"))) }
}

fn names(list: &Value) -> Option<Vec<String>> {
    list.as_array()?.iter().map(|name| name.as_str().map(String::from)).collect()
}
