//! A schema as CEL sees it.

use std::sync::LazyLock;

use serde_json::json;

use super::Type;
use crate::cel::escaping::{escape, unescape};
use crate::write::metadata;
use crate::{FieldPath, Schema, Type as Json};

/// All that a CRD's rules can read of any resource, whatever its schema says.
static RESOURCE: LazyLock<Schema> = LazyLock::new(|| {
    let text = json!({"type": "string"});
    let metadata = json!({"type": "object", "properties": {"name": text, "generateName": text}});
    let source = json!({"type": "object", "properties": {"apiVersion": text, "kind": text, "metadata": metadata}});
    Schema::parse(&source, &FieldPath::root()).expect("a valid schema")
});

/// One place in a schema.
#[derive(Clone, Copy)]
pub struct Declared<'s> {
    pub(crate) schema: &'s Schema,
    is_resource: bool,
}

impl PartialEq for Declared<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.schema, other.schema)
    }
}

impl<'s> Declared<'s> {
    /// A whole object.
    pub fn root(schema: &'s Schema) -> Self {
        Self { schema, is_resource: true }
    }

    /// A part of one.
    pub fn of(schema: &'s Schema) -> Self {
        Self { schema, is_resource: schema.embedded_resource }
    }

    /// A list's items or a map's values. `additionalProperties: true` makes no map.
    pub(crate) fn elements(self) -> Option<Self> {
        let values = self.schema.additional.as_deref().filter(|it| it.kind != Json::Any || it.preserve_unknown);
        if self.schema.kind == Json::Array { self.schema.items.as_deref() } else { values }.map(Self::of)
    }

    pub(crate) fn property(self, name: &str) -> Option<Self> {
        let declares = |path| self.schema.at(&FieldPath::from(path)).is_some_and(|it| it.kind == Json::String);
        let has_own = || ["apiVersion", "kind", "metadata.name", "metadata.generateName"].into_iter().all(declares);
        let implied = RESOURCE.properties.get(name).filter(|_| self.is_resource && !has_own());
        implied.or(self.schema.properties.get(name)).map(Self::of)
    }

    /// The property that an identifier spells.
    pub(crate) fn field(self, identifier: &str) -> Option<Self> {
        let name = unescape(identifier);
        self.property(&name).filter(|_| escape(&name) == identifier)
    }

    /// Its type in a CRD's rule. A schema with no `type` has none, and nor has a list or a map of such.
    pub(crate) fn cel_type(self) -> Option<Type<'s>> {
        Some(match (self.schema.kind, self.schema.text("format")) {
            (Json::Any, _) => return None,
            (Json::String, Some("byte")) => Type::named("bytes"),
            (Json::String, Some("duration")) => Type::named("duration"),
            (Json::String, Some("date" | "date-time")) => Type::named("timestamp"),
            _ => return self.type_around(Self::cel_type),
        })
    }

    /// Its type in a rules file, which reads all text as text and can look into free-form data.
    pub(crate) fn plain_type(self) -> Type<'s> {
        self.type_around(|element| Some(element.plain_type())).unwrap_or(Type::Dyn)
    }

    /// The same for a field, by its name as written or escaped. A rules file sees all of the metadata.
    pub(super) fn plain_field(self, identifier: &str) -> Option<Type<'s>> {
        if self.is_resource && identifier == "metadata" {
            return Some(Self::of(&metadata::SCHEMA).plain_type());
        }
        let is_open = self.schema.preserve_unknown || self.schema.additional.is_some();
        let found = self.property(identifier).or_else(|| self.property(&unescape(identifier)));
        found.map(Self::plain_type).or(is_open.then_some(Type::Dyn))
    }

    fn type_around(self, element: fn(Self) -> Option<Type<'s>>) -> Option<Type<'s>> {
        Some(match (self.schema.kind, self.elements()) {
            (Json::Array, items) => element(items?)?.inside("list"),
            (Json::Object, Some(values)) => Type::Named("map", vec![Type::named("string"), element(values)?]),
            (Json::Object, None) => Type::Object(self),
            (Json::String, _) => Type::named("string"),
            (Json::Integer, _) => Type::named("int"),
            (Json::Number, _) => Type::named("double"),
            (Json::Boolean, _) => Type::named("bool"),
            (Json::IntOrString | Json::Any, _) => Type::Dyn,
        })
    }

    /// The variables of a rule that stands here.
    pub(crate) fn as_self(self, optional_old_self: bool) -> Option<[(&'static str, Type<'s>); 2]> {
        let own = self.cel_type()?;
        Some([("self", own.clone()), ("oldSelf", if optional_old_self { own.inside("optional") } else { own })])
    }
}
