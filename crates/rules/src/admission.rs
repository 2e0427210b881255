//! Defaults and CEL validations.

use std::borrow::Borrow;
use std::sync::LazyLock;

use crdhook_core::admission::{Context, Report};
use crdhook_schema::cel::Declared;
use crdhook_schema::path::{find, find_mut};
use crdhook_schema::{Fault, FieldPath, ListType, Schema, Segment, Version};
use serde_json::Value;

use super::compile::{self, Place};
use super::mistake::{Mistake, Result};
use super::plan::{self, Formula, Reach, Test, edit};
use super::syntax::{self, Cel, Field, Given};

static USER: LazyLock<Schema> = LazyLock::new(|| {
    let text = serde_json::json!({"type": "string"});
    let source = serde_json::json!({"type": "object", "properties": {"username": text, "groups": {"type": "array", "items": text}}});
    Schema::parse(&source, &FieldPath::root()).expect("a valid schema")
});

pub(super) struct FieldDefault {
    /// Up to the last `[*]`.
    scopes: FieldPath,
    path: FieldPath,
    when: Vec<Test>,
    value: DefaultValue,
}

enum DefaultValue {
    Constant(Value),
    Computed(Formula),
}

pub(super) struct Validation {
    /// Each step with, for the items of a keyed list, the keys that pair them with the old object's.
    path: Vec<(Segment<'static>, Vec<String>)>,
    rule: Cel,
    message: String,
    message_expression: Option<Cel>,
    variables: Vec<&'static str>,
    warn: bool,
    ratchet: bool,
    pub(super) on_delete: bool,
    /// All that it may look at.
    pub(super) reads: Vec<FieldPath>,
    reads_status: bool,
}

impl FieldDefault {
    pub(super) fn compile(default: &syntax::FieldDefault, version: &Version) -> Result<Self> {
        let field = &default.field;
        let place = Place::root(version).find_writable(field)?;
        let items = place.path.iter().rposition(|step| *step == Segment::Each).map_or(0, |position| position + 1);
        let scope = Place::root(version).find(&field.with(&field.path[..items]))?;
        let value = match &default.value {
            Given::Literal(literal) => DefaultValue::Constant(place.read(literal)?),
            Given::Cel(cel) => DefaultValue::Computed(compile::formula(cel, &scope, None)?),
        };
        let when = compile::tests(&default.when, &scope)?;
        Ok(Self { path: place.path[items..].into(), scopes: scope.path, when, value })
    }

    /// Adds the fields that it reads and writes.
    pub(super) fn reach(&self, reach: &mut Reach) {
        reach.path(&self.scopes.join(&self.path), true);
        reach.tests(&self.when, self.scopes.is_empty());
        if let DefaultValue::Computed(formula) = &self.value {
            reach.formula(formula, self.scopes.is_empty());
        }
    }

    pub(super) fn apply(&self, object: &mut Value) {
        let constant = self.when.is_empty() && matches!(self.value, DefaultValue::Constant(_));
        let root = if constant { Value::Null } else { object.clone() };
        self.apply_within(object, &self.scopes, &root);
    }

    fn apply_within(&self, value: &mut Value, scopes: &[Segment], root: &Value) {
        let Some(each) = scopes.iter().position(|step| *step == Segment::Each) else {
            return self.fill(value, root);
        };
        let rest = &scopes[each + 1..];
        match find_mut(value, &scopes[..each]) {
            Some(Value::Array(items)) => items.iter_mut().for_each(|item| self.apply_within(item, rest, root)),
            Some(Value::Object(map)) => map.values_mut().for_each(|item| self.apply_within(item, rest, root)),
            _ => {}
        }
    }

    fn fill(&self, scope: &mut Value, root: &Value) {
        // A mistyped parent is the schema's to refuse, and a default adds no item to a list.
        let blocked =
            (0..self.path.len()).any(|length| match (find(scope, &self.path[..length]), &self.path[length]) {
                (parent, Segment::Field(_)) => parent.is_some_and(|parent| !parent.is_object() && !parent.is_null()),
                _ => find(scope, &self.path[..=length]).is_none(),
            });
        let present = find(scope, &self.path).is_some_and(|value| !value.is_null());
        if blocked || present || !plan::all(&self.when, scope, root) {
            return;
        }
        let value = match &self.value {
            DefaultValue::Constant(value) => Some(value.clone()),
            DefaultValue::Computed(formula) => formula.evaluate(scope, root),
        };
        if let Some(value) = value {
            edit::put(scope, &self.path, value);
        }
    }
}

impl Validation {
    pub(super) fn compile(validation: &syntax::Validation, version: &Version) -> Result<Self> {
        let root = Place::root(version);
        let whole = Field { path: FieldPath::root(), from_root: false, at: validation.rule.at.clone() };
        let field = validation.field.as_ref().unwrap_or(&whole);
        let (mut place, mut path) = (root.clone(), Vec::new());
        for step in field.path.iter() {
            let keys = list_keys(place.schema);
            place = place.step(step, &field.at)?;
            path.extend(place.path.last().map(|typed| (typed.clone(), keys)));
        }
        let (this, root, user) = (place.declared(), root.declared(), Declared::of(&USER));
        let known = [("self", this), ("object", root), ("user", user), ("oldSelf", this), ("oldObject", root)];
        let known = if validation.on_delete { &known[..3] } else { &known[..] };
        let rule = compile::typed(&validation.rule, known, Some("bool"))?;
        let message_expression =
            validation.message_expression.as_ref().map(|cel| compile::typed(cel, known, Some("string"))).transpose()?;
        let is_used = |name: &&str| {
            message_expression.iter().chain([&rule]).any(|cel| cel.expression.variables().any(|used| used == *name))
        };
        let variables = known.iter().map(|(name, _)| *name).filter(is_used).collect();
        let mut reach = Reach::default();
        for Cel { expression, .. } in message_expression.iter().chain([&rule]) {
            let of = |names: [&'static str; 2]| names.into_iter().flat_map(|name| expression.reads(name));
            of(["self", "oldSelf"]).for_each(|path| reach.path(&field.path.join(path), true));
            of(["object", "oldObject"]).for_each(|path| reach.path(&path, true));
        }
        // The rule runs only where its field is, even if it never looks at that.
        if !field.path.is_empty() && !reach.fields.iter().any(|read| field.path.covers(read)) {
            reach.path(&field.path, true);
        }
        Ok(Self {
            reads_status: reach.fields.iter().any(|read| read.overlaps(&"status".into())),
            reads: reach.fields,
            path,
            rule,
            message: validation
                .message
                .clone()
                .unwrap_or_else(|| format!("failed rule: {}", validation.rule.source.trim())),
            message_expression,
            variables,
            warn: validation.warn,
            ratchet: validation.ratchet.unwrap_or(true),
            on_delete: validation.on_delete,
        })
    }

    pub(super) fn check(&self, object: &Value, context: &Context<impl Borrow<Value>>, report: &mut Report) {
        if context.subresource == Some("status") && !self.reads_status {
            return;
        }
        let user = (self.variables.contains(&"user"))
            .then(|| serde_json::json!({"username": context.user.username, "groups": context.user.groups}));
        let old_object = context.old.as_ref().map(Borrow::borrow);
        visit(&self.path, object, old_object, FieldPath::root(), &mut |path, value, old| {
            let all = [
                ("self", Some(value)),
                ("oldSelf", old),
                ("object", Some(object)),
                ("oldObject", old_object),
                ("user", user.as_ref()),
            ];
            // As in a CRD, a rule about the old value is not applied where there is none.
            let used = all.into_iter().filter(|(name, _)| self.variables.contains(name));
            let Some(variables) = used.map(|(name, value)| Some((name, value?))).collect::<Option<Vec<_>>>() else {
                return;
            };
            let Some(detail) = self.complaint(&variables) else { return };
            let fault = if self.on_delete { Fault::forbidden(path, detail) } else { Fault::invalid(path, detail) };
            match (self.warn, fault.path.segments()) {
                (false, _) => report.deny(if self.ratchet { fault } else { fault.unratcheted() }),
                (true, []) => report.warn(fault.detail),
                (true, _) => report.warn(format!("{}: {}", fault.path, fault.detail)),
            }
        });
    }

    fn complaint(&self, variables: &[(&str, &Value)]) -> Option<String> {
        let rule = self.rule.source.trim();
        match self.rule.expression.evaluate(variables) {
            Ok(Some(Value::Bool(true))) => None,
            Ok(Some(Value::Bool(false))) => {
                let computed =
                    self.message_expression.as_ref().and_then(|cel| cel.expression.evaluate(variables).ok()?);
                Some(computed.as_ref().and_then(Value::as_str).unwrap_or(&self.message).to_owned())
            }
            Ok(_) => Some(format!("the rule gives neither true nor false: {rule}")),
            Err(error) => Some(format!("{error} evaluating rule: {rule}")),
        }
    }
}

/// A ratcheted rule about the user lets anyone edit an object that someone else was allowed to make.
pub(super) fn warnings(document: &syntax::Document) -> impl Iterator<Item = Mistake> {
    let all = document.validations.iter().flat_map(|(_, validations)| validations);
    let undecided = all.filter(|validation| validation.ratchet.is_none() && !validation.warn && !validation.on_delete);
    undecided.filter(|validation| validation.rule.expression.variables().any(|name| name == "user")).map(|validation| {
        (validation
            .rule
            .at
            .mistake("this rule reads `user`, but lets anyone make an update that leaves its field alone"))
        .help("add `ratchet: false` to apply it to every write, or `ratchet: true` if that is meant")
    })
}

fn list_keys(schema: &Schema) -> Vec<String> {
    match &schema.list_type {
        ListType::Map(keys) => keys.clone(),
        _ => Vec::new(),
    }
}

/// Calls `found` with each value at the path, and with the old object's value there if the two can be paired.
fn visit(
    path: &[(Segment, Vec<String>)],
    value: &Value,
    old: Option<&Value>,
    at: FieldPath,
    found: &mut impl FnMut(FieldPath, &Value, Option<&Value>),
) {
    let Some(((step, keys), rest)) = path.split_first() else {
        if !value.is_null() {
            found(at, value, old.filter(|old| !old.is_null()));
        }
        return;
    };
    match (step, value) {
        (Segment::Field(name), Value::Object(fields)) => {
            let name = name.as_ref();
            let at = if name.contains('.') { at.key(name) } else { at.field(name) };
            fields
                .get(name)
                .into_iter()
                .for_each(|value| visit(rest, value, old.and_then(|old| old.get(name)), at.clone(), found));
        }
        (Segment::Each, Value::Object(fields)) => {
            for (key, value) in fields {
                visit(rest, value, old.and_then(|old| old.get(key)), at.key(key), found);
            }
        }
        (_, Value::Array(items)) => {
            let key_of = |item: &Value| keys.iter().map(|key| item[key].to_string()).collect::<Vec<_>>();
            let old_items = old.and_then(Value::as_array).filter(|_| !keys.is_empty()).into_iter().flatten();
            let by_key: std::collections::HashMap<_, _> = old_items.map(|item| (key_of(item), item)).collect();
            for (index, item) in items.iter().enumerate() {
                let old = match step {
                    Segment::Each => by_key.get(&key_of(item)).copied(),
                    Segment::Index(wanted) if *wanted == index => old.and_then(|old| old.get(index)),
                    Segment::Item(selector) if selector.matches(item) => {
                        old.and_then(|old| find(old, std::slice::from_ref(step)))
                    }
                    _ => continue,
                };
                visit(rest, item, old, at.index(index), found);
            }
        }
        _ => {}
    }
}
