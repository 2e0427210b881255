//! Compares the schemas that a version has in two releases.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use crdhook_schema::cel::{Expression, Facts};
use crdhook_schema::json::is_blank;
use crdhook_schema::path::is_envelope;
use crdhook_schema::{FieldPath, ListType, Schema, Segment, Type, Version};
use serde_json::{Value, json};

use super::cel;
use super::doubt::{Attempt, Doubt, Symptom, Versions};
use super::edits::Vocabulary;
use super::keywords::Keywords;
use super::moved::Arrivals;
use super::search::{constraints, rules};
use super::write::{Written, is_inside_atomic};
use super::{Change, Releases, Severity};

/// What stands where unknown fields are kept.
static FREE_FORM: LazyLock<Schema> = LazyLock::new(|| {
    let mut schema = Schema::default();
    (schema.preserve_unknown, schema.nullable) = (true, true);
    schema
});

pub(super) fn compare(releases: Releases) -> Vec<Change> {
    let (crd, generator) = (releases.new.crd(), releases.generator);
    let mut changes = Vec::new();
    for old in releases.old.crd().versions.iter().filter(|old| old.served || old.storage) {
        let Some(new) = crd.version(&old.name) else { continue };
        let mut walk =
            Walk { versions: Versions { old, new, generator }, found: vec![], added: vec![], removed: vec![] };
        walk.node(&old.schema, &new.schema, &FieldPath::root());
        walk.pair_moved_fields();
        let [before, now] =
            [releases.old, releases.new].map(|release| &release.crd().version_entry(&old.name)["schema"]);
        if walk.found.is_empty() && before != now {
            walk.note(&FieldPath::root(), "only descriptions or spelling changed", None);
        }
        let written = |object| (object, [old, new].map(|version| Written::new(version, object, None)));
        let stored: Vec<_> = releases.stored_in(old).map(written).collect();
        for (path, message, doubt) in walk.found {
            let mut change = Change::at(Severity::Safe, crd, new, &path, message);
            if let Some(doubt) = doubt {
                let hit = stored.iter().filter(|(_, [before, after])| doubt.hits(&path, old, before, after));
                change = doubt.judge(change.hitting(hit.map(|(object, _)| *object)), &path, walk.versions);
            }
            changes.push(change);
        }
    }
    changes
}

struct Walk<'a> {
    versions: Versions<'a>,
    /// Each change, with a doubt unless it is safe.
    found: Vec<(FieldPath, String, Option<Doubt>)>,
    /// Fields that came and went, each with its place in `found`.
    added: Vec<(usize, &'a Schema)>,
    removed: Vec<(usize, &'a Schema)>,
}

impl<'a> Walk<'a> {
    fn note(&mut self, path: &FieldPath, message: impl Into<String>, doubt: Option<Doubt>) {
        self.found.push((path.clone(), message.into(), doubt));
    }

    fn node(&mut self, old: &'a Schema, new: &'a Schema, path: &FieldPath) {
        if old == new {
            return;
        }
        let keywords =
            Keywords { old, new, path, generator: self.versions.generator, is_read: is_read(self.versions.new, path) };
        if old.kind != new.kind {
            let widens = matches!(
                (old.kind, new.kind),
                (_, Type::Any) | (Type::Integer, Type::Number | Type::IntOrString) | (Type::String, Type::IntOrString)
            );
            let name = |kind: Type| if kind == Type::Any { "any".into() } else { kind.name().replace(',', " or ") };
            let mut doubt = Doubt::refused(keywords.values());
            doubt.attempts.insert(0, Attempt::Present);
            let message = format!("the type was {} and is {}", name(old.kind), name(new.kind));
            self.note(path, message, (!widens || keywords.is_read).then_some(doubt));
            if !widens {
                return;
            }
        }
        keywords.changes().into_iter().for_each(|(message, doubt)| self.note(path, message, doubt));
        self.default(old, new, path);
        self.markers(old, new, path);
        self.rules(&keywords);
        self.fields(old, new, path);
        if let Some(item) = &old.items {
            self.node(item, new.items.as_deref().unwrap_or(&FREE_FORM), &path.index(0));
        }
    }

    fn default(&mut self, old: &Schema, new: &Schema, path: &FieldPath) {
        // An item's default stands in for `null`, and a required field was never left without a value.
        let (unset, was_always_set) = match path.split_last() {
            Some((Segment::Field(name), parent)) => {
                let parent = self.versions.old.schema.at(parent);
                (Attempt::Absent, parent.is_some_and(|parent| parent.requires(name)))
            }
            _ => (Attempt::Value(Value::Null), true),
        };
        let lost = || Some(Doubt::lost(unset));
        match (&old.default, &new.default) {
            (before, now) if before == now => {}
            (None, Some(now)) if was_always_set => self.note(path, format!("the default {now} is added"), None),
            (Some(before), Some(now)) => self.note(path, format!("the default was {before} and is {now}"), lost()),
            (Some(before), None) => self.note(path, format!("the default {before} is removed"), lost()),
            (None, now) => {
                let now = now.as_ref().unwrap_or(&Value::Null);
                // Most clients take an absent field for its zero value anyway.
                let doubt = if is_blank(now) {
                    self.default_refused(path)
                } else {
                    Doubt::new(Symptom::Defaulted, [Attempt::Absent])
                };
                self.note(path, format!("objects without the field now get {now}"), Some(doubt));
            }
        }
    }

    fn default_refused(&self, path: &FieldPath) -> Doubt {
        let parent: FieldPath = path[..path.len().saturating_sub(1)].into();
        let around = self.versions.new.schema.at(&parent).map(|schema| constraints(schema, None));
        let explore = around
            .filter(|around| *around != json!([]))
            .map(|around| Attempt::Explore(parent, Vocabulary::of(&around)));
        Doubt::new(Symptom::DefaultRefused, [Attempt::Absent].into_iter().chain(explore))
    }

    /// `nullable` and the `x-kubernetes-` keywords.
    fn markers(&mut self, old: &Schema, new: &Schema, path: &FieldPath) {
        let now = |holds: bool| if holds { "now" } else { "no longer" };
        if old.nullable != new.nullable {
            // In a list `null` is refused, and elsewhere pruned.
            let symptom = if matches!(path.last(), Some(Segment::Index(_))) { Symptom::Refused } else { Symptom::Lost };
            let doubt = old.nullable.then(|| Doubt::new(symptom, [Attempt::Value(Value::Null)]));
            self.note(path, format!("may {} be null", now(new.nullable)), doubt);
        }
        if old.preserve_unknown != new.preserve_unknown {
            let mut value = self.versions.generator.object_of(old, 0);
            value["unknown"] = json!({"a": "b"});
            let symptom = if new.additional.is_some() { Symptom::Refused } else { Symptom::Lost };
            let doubt = old.preserve_unknown.then(|| Doubt::new(symptom, [Attempt::Value(value)]));
            self.note(path, format!("unknown fields are {} kept", now(new.preserve_unknown)), doubt);
        }
        if old.embedded_resource != new.embedded_resource {
            let message = format!("is {} an embedded resource", now(new.embedded_resource));
            self.note(path, message, Some(Doubt::lost(Attempt::Present)));
        }
        // Apply never looks inside an atomic value, and a rule may compare lists by their type.
        let is_moot_in = |version| is_inside_atomic(version, path) && !is_read(version, path);
        let merges_otherwise = old.atomic_map != new.atomic_map || old.list_type != new.list_type;
        let is_moot = merges_otherwise && is_moot_in(self.versions.old) && is_moot_in(self.versions.new);
        let effect = if is_moot {
            "inside a value that is atomic as a whole"
        } else {
            "which changes how server-side apply merges it"
        };
        if old.atomic_map != new.atomic_map {
            let message = format!("is {} atomic, {effect}", now(new.atomic_map));
            self.note(path, message, (!is_moot).then(|| Doubt::refused([])));
        }
        if old.list_type != new.list_type {
            let name = |list_type: &ListType| match list_type {
                ListType::Atomic => "atomic".into(),
                ListType::Set => "a set".into(),
                ListType::Map(keys) => format!("keyed by {}", keys.join(", ")),
            };
            let fields = old.items.iter().flat_map(|item| item.properties.keys().cloned().map(Some));
            let twins = [None].into_iter().chain(fields).map(Attempt::Twins);
            let message = format!("the list was {} and is {}, {effect}", name(&old.list_type), name(&new.list_type));
            let doubt = match new.list_type {
                ListType::Atomic => (!is_moot).then(|| Doubt::new(Symptom::Refused, [Attempt::TwoManagers])),
                _ => Some(Doubt::new(Symptom::Refused, twins)),
            };
            self.note(path, message, doubt);
        }
    }

    fn rules(&mut self, keywords: &Keywords) {
        let Keywords { old, new, path, .. } = *keywords;
        let is_resource = path.is_empty() || old.embedded_resource;
        let has_field = |name: &str| match [old, new].map(|it| it.properties.get(name)) {
            [Some(was), Some(is)] if old.requires(name) && !was.nullable && !is.nullable => Some(true),
            _ if is_resource && is_envelope(name) => None,
            [_, Some(is)] if is.default.is_none() && child(old, name).is_none() => Some(false),
            _ => None,
        };
        let known = LazyCell::new(|| Vec::from_iter(rules(old).iter().filter_map(|it| Some((it, cel::compiled(it)?)))));
        let is_same = |one: &Value, other: &Value| {
            cel::source(one) == cel::source(other) && one["optionalOldSelf"] == other["optionalOldSelf"]
        };
        for rule in rules(old).iter().filter(|rule| !rules(new).iter().any(|other| is_same(rule, other))) {
            self.note(path, format!("the rule `{}` is removed", cel::source(rule)), None);
        }
        for rule in rules(new).iter().filter(|rule| !rules(old).contains(rule)) {
            if rules(old).iter().any(|other| is_same(rule, other)) {
                self.note(path, format!("the rule `{}` has another message", cel::source(rule)), None);
                continue;
            }
            // A rule about updates says nothing of the objects that another kind of rule meets.
            let is_transition = cel::is_transition(rule);
            let runs_whenever = |(known, compiled): &&(&Value, Expression)| {
                !compiled.is_transition_rule() || (is_transition && known["optionalOldSelf"] == rule["optionalOldSelf"])
            };
            let facts = Facts::new(known.iter().filter(runs_whenever).map(|(_, known)| known), &has_field);
            let is_safe = cel::compiled(rule).is_some_and(|rule| facts.imply(&rule))
                || (!is_transition && keywords.takes_every_old_value());
            let doubt =
                Doubt::new(Symptom::RefusedBy(rule.clone()), [Attempt::Explore(path.clone(), Vocabulary::of(rule))]);
            self.note(path, format!("the rule `{}` is added", cel::source(rule)), (!is_safe).then_some(doubt));
        }
    }

    fn fields(&mut self, old: &'a Schema, new: &'a Schema, path: &FieldPath) {
        let names: BTreeSet<&String> =
            old.properties.keys().chain(new.properties.keys()).chain(&new.required).collect();
        let is_resource = path.is_empty() || old.embedded_resource;
        for name in names {
            let path = path.field(name);
            match (child(old, name), child(new, name)) {
                _ if is_resource && is_envelope(name) => {
                    self.envelope(old.properties.get(name), new.properties.get(name), &path);
                    continue;
                }
                (Some(before), Some(now)) => self.node(before, now, &path),
                (Some(before), None) => {
                    self.removed.push((self.found.len(), before));
                    self.note(&path, "the field is removed", Some(Doubt::lost(Attempt::Present)));
                }
                (None, Some(now)) => {
                    self.added.push((self.found.len(), now));
                    let is_counted =
                        ["maxProperties", "oneOf", "not"].iter().any(|keyword| new.keywords.contains_key(*keyword));
                    let doubt = (now.default.is_some() && is_counted).then(|| self.default_refused(&path));
                    if now.default.is_some() || !new.required.contains(name) {
                        self.note(&path, "the field is new", doubt);
                    }
                }
                (None, None) => {}
            }
            let has_default = new.child(name).is_some_and(|field| field.default.is_some());
            let missing = (!has_default).then(|| Doubt::new(Symptom::Refused, [Attempt::Absent]));
            match (old.required.contains(name), new.required.contains(name)) {
                (false, true) if child(old, name).is_some() => self.note(&path, "the field is now required", missing),
                (false, true) if !has_default => self.note(&path, "the field is new, and required", missing),
                (true, false) if child(new, name).is_some() => {
                    self.note(&path, "the field is no longer required", None)
                }
                _ => {}
            }
        }
        let path = path.key("a");
        match (old.additional.as_deref(), new.additional.as_deref().or(new.preserve_unknown.then_some(&FREE_FORM))) {
            (Some(before), Some(now)) => self.node(before, now, &path),
            (Some(_), None) => {
                self.note(&path, "the map's entries are no longer kept", Some(Doubt::lost(Attempt::Present)))
            }
            (None, Some(now)) if old.preserve_unknown => self.node(&FREE_FORM, now, &path),
            (None, _) => {}
        }
    }

    /// These fields are kept whether the schema names them or not, so only constraints on them matter.
    fn envelope(&mut self, old: Option<&'a Schema>, new: Option<&'a Schema>, path: &FieldPath) {
        let Some(new) = new else { return };
        let mut plain = Schema::default();
        plain.kind = new.kind;
        let keywords =
            Keywords { old: old.unwrap_or(&plain), new, path, generator: self.versions.generator, is_read: false };
        keywords.changes().into_iter().for_each(|(message, doubt)| self.note(path, message, doubt));
        self.rules(&keywords);
        for (name, field) in &new.properties {
            self.envelope(old.and_then(|old| old.properties.get(name)), Some(field), &path.field(name));
        }
    }

    fn pair_moved_fields(&mut self) {
        let added: Vec<_> = self.added.iter().map(|&(index, schema)| (self.found[index].0.clone(), schema)).collect();
        let arrivals = Arrivals::new(added);
        for &(index, schema) in &self.removed {
            let (path, message, _) = &mut self.found[index];
            if let Some(arrival) = arrivals.successor(path, schema, self.removed.len() == 1) {
                let advice = "only a new version, with a rule, can carry its values there";
                *message = format!("the field seems to have moved to {}; {advice}", arrival.generalized());
            }
        }
    }
}

fn child<'a>(schema: &'a Schema, name: &str) -> Option<&'a Schema> {
    schema.child(name).or(schema.preserve_unknown.then_some(&FREE_FORM))
}

/// Whether the value has a CEL rule, or one around it names it.
fn is_read(version: &Version, path: &FieldPath) -> bool {
    let segments = path.segments();
    (0..=segments.len()).any(|length| {
        let all = version.schema.at(&segments[..length]).map_or(&[][..], rules);
        let name = segments[length..].iter().rfind(|step| matches!(step, Segment::Field(_))).and_then(Segment::name);
        // A name that CEL has to escape is not looked for.
        let names = |rule| {
            name.is_none_or(|name: &str| !name.chars().all(char::is_alphanumeric) || cel::source(rule).contains(name))
        };
        all.iter().any(names)
    })
}
