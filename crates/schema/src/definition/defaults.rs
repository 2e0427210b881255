//! Each default must hold against its own schema and rules, as it is written: no inner default fills it in first.

use serde_json::{Value, json};

use super::{Kind, Review, children, fields, items};
use crate::write::{Write, metadata};
use crate::{Crd, Fault, FieldPath, Schema, Type};

impl Review<'_> {
    pub(super) fn check_defaults(&mut self, root: &Schema, at: &FieldPath) {
        if let Some(default) = &root.default {
            self.check_default(&Schema { embedded_resource: true, ..reached(root, &[default]) }, default, at);
        }
        self.check_defaults_beneath(root, at, &mut Vec::new());
    }

    /// `sound` has those that have passed. Large CRDs repeat them.
    fn check_defaults_beneath(&mut self, schema: &Schema, at: &FieldPath, sound: &mut Vec<Schema>) {
        // The API server does not look beneath a map.
        let is_entry = |child: &Schema| schema.additional.as_deref().is_some_and(|it| std::ptr::eq(it, child));
        for (child, at, _) in children(schema, at).into_iter().filter(|&(child, ..)| !is_entry(child)) {
            if let Some(default) = &child.default {
                let (part, before) = (reached(child, &[default]), self.found.problems.len());
                if !sound.iter().rev().take(200).any(|earlier| *earlier == part) {
                    self.check_default(&part, default, &at);
                    sound.extend((self.found.problems.len() == before).then_some(part));
                }
            }
            self.check_defaults_beneath(child, &at, sound);
        }
    }

    fn check_default(&mut self, schema: &Schema, default: &Value, at: &FieldPath) {
        let holder =
            Schema { kind: Type::Object, properties: [("default".into(), schema.clone())].into(), ..Schema::default() };
        let version = Crd::foreign("", "v1", "", "", false).versions[0].with_schema(holder);
        let object = json!({"metadata": {"name": "a"}, "default": default});
        let declared = version.with_schema(with_declared_types(version.schema.clone()));
        let decoded = Write::new(&version, None).decode(&mut object.clone());
        for path in decoded.unknown.into_iter().filter(|path| !path.iter().any(|step| step.name() == Some("metadata")))
        {
            self.report(Kind::UnknownInDefault, at.join(path), "the default has a field that its schema lacks", None);
        }
        let mut faults = decoded.malformed;
        faults.extend(metadata::faults(&version.schema, &object, None));
        faults.extend(declared.value_faults(&object, &[]));
        // With no type to go by, Go's validator holds a format against the Go type of anything but text.
        let go_type = match default {
            Value::Number(number) if number.is_i64() => "int64",
            Value::Number(number) if number.is_f64() => "float64",
            _ => "",
        };
        let is_held =
            declared.schema.properties["default"].kind == Type::Any && !default.is_string() && !default.is_array();
        if let Some(format) = schema.text("format").filter(|it| is_held && *it != go_type) {
            faults.push(Fault::invalid("default", format!("must be of type {format}, since the schema has no other")));
        }
        // It is tried as an update that changes nothing, and as a creation.
        for old in [Some(&object), None] {
            if faults.is_empty() {
                let outcome = Write::new(&version, old).run_rules(&object);
                faults = [outcome.faults, outcome.ratcheted].concat();
            }
        }
        faults.into_iter().for_each(|fault| self.refuse(at.join(&fault.path), fault.message()));
    }
}

/// The part of a schema that these values reach. A small default often stands above a large schema.
fn reached(schema: &Schema, values: &[&Value]) -> Schema {
    let within = |child: &Schema, inner: Vec<&Value>| (!inner.is_empty()).then(|| reached(child, &inner));
    let property = |(name, child): (&String, _)| {
        Some((name.clone(), within(child, values.iter().filter_map(|it| it.get(name)).collect())?))
    };
    let entries = values.iter().flat_map(|it| fields(it)).map(|(_, it)| it).collect();
    let items = values.iter().flat_map(|it| items(it)).collect();
    Schema {
        properties: schema.properties.iter().filter_map(property).collect(),
        additional: schema.additional.as_deref().map(|child| within(child, entries).unwrap_or_default().into()),
        items: schema.items.as_deref().and_then(|child| within(child, items)).map(Box::new),
        required: schema.required.clone(),
        list_type: schema.list_type.clone(),
        default: schema.default.clone(),
        keywords: schema.keywords.clone(),
        ..*schema
    }
}

/// A default is held against `type` alone, whatever `x-kubernetes-int-or-string` says.
fn with_declared_types(mut schema: Schema) -> Schema {
    if schema.kind == Type::IntOrString {
        schema.kind = schema.keywords.get("type").and_then(Type::named).unwrap_or(Type::Any);
    }
    let children =
        schema.properties.values_mut().chain(schema.items.as_deref_mut()).chain(schema.additional.as_deref_mut());
    children.for_each(|child| *child = with_declared_types(std::mem::take(child)));
    schema
}
