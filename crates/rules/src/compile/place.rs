//! Looks up what rules name in a version's schema.

use std::sync::LazyLock;

use crdhook_schema::cel::Declared;
use crdhook_schema::path::{Selector, is_envelope, root};
use crdhook_schema::{FieldPath, ListType, Schema, Segment, Type, Version, names};
use serde_json::{Value, json};

use crate::mistake::{At, Result};
use crate::path::Shown;
use crate::plan::Cast;
use crate::syntax::{Field, Literal};

static FREE_FORM: LazyLock<Schema> = LazyLock::new(|| schema(json!({"x-kubernetes-preserve-unknown-fields": true})));

/// A CRD says nothing about metadata. These are the fields that conditions may read.
static METADATA: LazyLock<Schema> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let map = json!({"type": "object", "additionalProperties": text});
    let fields = json!({"name": text, "namespace": text, "labels": map, "annotations": map});
    schema(json!({"type": "object", "properties": fields}))
});

fn schema(source: Value) -> Schema {
    Schema::parse(&source, &FieldPath::root()).expect("the schemas in this file are well formed")
}

/// A place in one version's objects.
#[derive(Clone)]
pub(crate) struct Place<'a> {
    pub(crate) version: &'a Version,
    pub(crate) schema: &'a Schema,
    /// From the whole object.
    pub(crate) full: FieldPath,
    /// From the scope that it was looked up in, with selectors typed.
    pub(crate) path: FieldPath,
}

impl<'a> Place<'a> {
    pub(crate) fn root(version: &'a Version) -> Self {
        Self { version, schema: &version.schema, full: FieldPath::root(), path: FieldPath::root() }
    }

    /// A field that a rule reads.
    pub(crate) fn find(&self, field: &Field) -> Result<Self> {
        let mut place = if field.from_root { Self::root(self.version) } else { self.clone() };
        place.path = FieldPath::root();
        field.path.iter().try_fold(place, |place, step| place.step(step, &field.at))
    }

    /// A field that a rule changes.
    pub(crate) fn find_writable(&self, field: &Field) -> Result<Self> {
        if field.from_root {
            return Err(field.at.mistake("only a condition can name a field outside its scope with `$.`"));
        }
        let place = self.find(field)?;
        let name = |position| match place.full.get(position) {
            Some(Segment::Field(name)) => Some(name.as_ref()),
            _ => None,
        };
        let checked = match (name(0), name(1), name(2)) {
            (Some("metadata"), Some("annotations"), Some(key)) => names::annotation_key(key),
            (Some("metadata"), Some("labels"), Some(key)) => names::label_key(key),
            (None | Some("metadata" | "apiVersion" | "kind"), ..) => {
                let help = "of metadata, rules can change single labels and annotations: `metadata.annotations[a.b/c]`";
                return Err(field.at.mistake(format!("rules cannot change {place}")).help(help));
            }
            _ => Ok(()),
        };
        checked.map_err(|problem| field.at.mistake(format!("the key of {place} is not valid: {problem}")))?;
        Ok(place)
    }

    pub(crate) fn step(&self, step: &Segment<'static>, at: &At) -> Result<Self> {
        let free_form = self.schema.kind == Type::Any;
        let items = self.schema.items.as_deref().or(free_form.then_some(&*FREE_FORM));
        let not_a_list = || at.mistake(format!("{self} is {}, not a list", self.kind()));
        let (schema, step) = match step {
            Segment::Field(name) | Segment::Key(name) => (self.child(name, at)?, step.clone()),
            Segment::Index(_) | Segment::Member(_) => (items.ok_or_else(not_a_list)?, step.clone()),
            Segment::Each => {
                let open = self.schema.preserve_unknown.then_some(&*FREE_FORM);
                let values = items.or(self.schema.additional.as_deref()).or(open);
                let mistake = || at.mistake(format!("{self} is {}, not a list or a map", self.kind()));
                (values.ok_or_else(mistake)?, Segment::Each)
            }
            Segment::Item(selector) => (items.ok_or_else(not_a_list)?, Segment::Item(self.typed(selector, at)?.into())),
        };
        let (full, path) = (self.full.join([step.clone()]), self.path.join([step]));
        Ok(Self { version: self.version, schema, full, path })
    }

    fn child(&self, name: &str, at: &At) -> Result<&'a Schema> {
        let schema = self.schema;
        if self.full.is_empty() && name == "metadata" {
            return Ok(&METADATA);
        }
        if schema.embedded_resource && is_envelope(name) {
            return Ok(&FREE_FORM);
        }
        let open = schema.kind == Type::Any || (schema.kind == Type::Object && schema.preserve_unknown);
        schema.child(name).or(open.then_some(&*FREE_FORM)).ok_or_else(|| match schema.kind {
            Type::Object => (at.mistake(format!("{self} has no field `{name}`")))
                .suggest(name, schema.properties.keys().map(String::as_str)),
            Type::Array => (at.mistake(format!("{self} is a list, so it has no field `{name}`")))
                .help("name its items with `[*]`, `[0]` or `[field=value]`"),
            _ => at.mistake(format!("{self} is {}, so it has no field `{name}`", self.kind())),
        })
    }

    fn typed(&self, selector: &Selector, at: &At) -> Result<Selector> {
        let item = self.step(&Segment::Each, at)?;
        let mut keys = serde_json::Map::new();
        for (name, text) in &selector.keys {
            let literal = Literal { value: text.clone(), at: at.clone() };
            keys.insert(name.clone(), item.step(&Segment::Field(name.clone().into()), at)?.read_text(&literal)?);
        }
        let named = |key: &String| keys.contains_key(key);
        let unique = matches!(&self.schema.list_type, ListType::Map(list_keys) if list_keys.iter().all(named));
        Ok(Selector { keys, unique })
    }

    /// A value that the syntax forces to be text, in the type of this field.
    pub(super) fn read_text(&self, literal: &Literal) -> Result<Value> {
        let value = Cast::text_to(self.schema.kind).apply(&literal.value).unwrap_or_else(|| literal.value.clone());
        self.read(&Literal { value, at: literal.at.clone() })
    }

    /// A value that this field can hold.
    pub(crate) fn read(&self, literal: &Literal) -> Result<Value> {
        let Literal { value, at } = literal;
        if !self.schema.accepts_type(value) {
            let mistake = at.mistake(format!("{self} is {}, so it cannot be {value}", self.kind()));
            let quotable = self.schema.kind == Type::String && (value.is_boolean() || value.is_number());
            return Err(if quotable { mistake.help("put it in quotes") } else { mistake });
        }
        if let Some(allowed) = self.schema.choices().filter(|allowed| !allowed.contains(value)) {
            let mistake = at.mistake(format!("{self} cannot be {value}"));
            return Err(mistake.suggest(value.as_str().unwrap_or(""), allowed.iter().filter_map(Value::as_str)));
        }
        if self.is_label() {
            let checked = names::label_value(value.as_str().unwrap_or(""));
            checked.map_err(|problem| at.mistake(format!("{self} cannot be {value}: {problem}")))?;
        }
        let fields =
            value.as_object().into_iter().flatten().map(|(name, value)| (Segment::Field(name.clone().into()), value));
        let items = value.as_array().into_iter().flatten().map(|value| (Segment::Each, value));
        for (step, value) in fields.chain(items) {
            self.step(&step, at)?.read(&Literal { value: value.clone(), at: at.clone() })?;
        }
        Ok(value.clone())
    }

    pub(super) fn in_metadata(&self) -> bool {
        root(&self.full) == "metadata"
    }

    pub(super) fn is_label(&self) -> bool {
        matches!(&self.full[..], [Segment::Field(top), Segment::Field(map), _] if top == "metadata" && map == "labels")
    }

    /// The schema of a path that names properties only, if this version has it.
    pub(super) fn property(&self, path: &[Segment]) -> Option<&'a Schema> {
        path.iter().try_fold(self.schema, |schema, step| match step {
            Segment::Field(name) => schema.properties.get(name.as_ref()),
            _ => None,
        })
    }

    pub(crate) fn declared(&self) -> Declared<'a> {
        if self.full.is_empty() { Declared::root(self.schema) } else { Declared::of(self.schema) }
    }

    pub(super) fn kind(&self) -> &'static str {
        described(self.schema)
    }
}

impl std::fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.full[..] {
            [] => write!(f, "the whole object in {}", self.version.name),
            full => write!(f, "`{}` in {}", Shown(full), self.version.name),
        }
    }
}

pub(crate) fn described(schema: &Schema) -> &'static str {
    match schema.kind {
        Type::Object if schema.additional.is_some() => "a map",
        Type::Object => "an object",
        Type::Array => "a list",
        Type::String => "a string",
        Type::Integer => "an integer",
        Type::Number => "a number",
        Type::Boolean => "a boolean",
        Type::IntOrString => "an integer or string",
        Type::Any => "free-form",
    }
}
