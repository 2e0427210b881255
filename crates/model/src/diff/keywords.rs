//! Compares the constraints on one value: its allowed values, bounds, pattern, format and combinators.

use crdhook_schema::generate::matching::{self, Search};
use crdhook_schema::generate::{Generator, MAX_ITEMS, number, seeded_value};
use crdhook_schema::{Crd, FieldPath, Schema, Type, format};
use serde_json::{Value, json};

use super::doubt::{Attempt, Doubt, Symptom};
use super::edits::{Editor, Vocabulary};
use super::search::COMBINATORS;
use super::write::is_valid;

/// One value's schema in two releases.
pub(super) struct Keywords<'a> {
    pub old: &'a Schema,
    pub new: &'a Schema,
    pub path: &'a FieldPath,
    pub generator: &'a Generator<'static>,
    /// Whether a CEL rule may read the value.
    pub is_read: bool,
}

impl Keywords<'_> {
    /// Each change in words, with a doubt unless it is safe.
    pub fn changes(&self) -> Vec<(String, Option<Doubt>)> {
        const PLAIN: [&str; 14] = [
            "enum",
            "minimum",
            "exclusiveMinimum",
            "maximum",
            "exclusiveMaximum",
            "multipleOf",
            "minLength",
            "maxLength",
            "pattern",
            "format",
            "minItems",
            "maxItems",
            "minProperties",
            "maxProperties",
        ];
        let all = PLAIN.into_iter().chain(COMBINATORS);
        let changed = all.filter(|keyword| self.old.keywords.get(*keyword) != self.new.keywords.get(*keyword));
        let judge = |keyword| {
            let doubt = self.doubt(keyword).filter(|_| keyword == "format" || !self.takes_every_old_value());
            (self.describe(keyword), doubt)
        };
        changed.map(judge).collect()
    }

    /// Whether the old schema lists its values, and the new one takes them all.
    pub fn takes_every_old_value(&self) -> bool {
        let Some(values) = self.old.choices() else { return false };
        let holder = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "spec": {
            "group": "example.com", "scope": "Cluster", "names": {"kind": "Value", "plural": "values"},
            "versions": [{"name": "v1", "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}});
        let Some(mut version) = Crd::new(holder).ok().and_then(|mut crd| crd.versions.pop()) else { return false };
        version.schema.properties.insert("value".into(), self.new.clone());
        let object = |value| json!({"metadata": {"name": "a"}, "value": value});
        values.iter().all(|value| is_valid(&version, &object(value)))
    }

    fn describe(&self, keyword: &str) -> String {
        let listed = |these: &[Value], others: &[Value]| {
            let only: Vec<String> = these.iter().filter(|one| !others.contains(one)).map(Value::to_string).collect();
            only.join(", ")
        };
        match (self.old.keywords.get(keyword), self.new.keywords.get(keyword)) {
            (Some(Value::Array(old)), Some(Value::Array(new))) if keyword == "enum" => {
                match (listed(old, new).as_str(), listed(new, old).as_str()) {
                    ("", "") => "the allowed values are in another order".into(),
                    ("", added) => format!("also allows {added}"),
                    (gone, "") => format!("no longer allows {gone}"),
                    (gone, added) => format!("allows {added}, and no longer {gone}"),
                }
            }
            (Some(old), Some(new)) => format!("{keyword} was {old} and is {new}"),
            (Some(old), None) => format!("{keyword} {old} is removed"),
            (None, new) => format!("{keyword} {} is added", new.unwrap_or(&Value::Null)),
        }
    }

    fn doubt(&self, keyword: &str) -> Option<Doubt> {
        let (old, new) = (self.old, self.new);
        match keyword {
            "enum" => {
                let now = new.choices()?;
                let values = old.choices().cloned().unwrap_or_else(|| self.values());
                let gone: Vec<Value> = values.into_iter().filter(|value| !now.contains(value)).collect();
                (old.choices().is_none() || !gone.is_empty()).then(|| Doubt::refused(gone))
            }
            "minimum" | "exclusiveMinimum" => self.bound("minimum", "exclusiveMinimum", -1.0),
            "maximum" | "exclusiveMaximum" => self.bound("maximum", "exclusiveMaximum", 1.0),
            "multipleOf" => {
                let step = new.bound(keyword)?;
                let before = old.bound(keyword).or((old.kind == Type::Integer).then_some(1.0));
                // The API server cuts a factor to a whole number before it divides one.
                let is_safe =
                    step >= 1.0 && step.fract() == 0.0 && before.is_some_and(|before| (before / step).fract() == 0.0);
                (!is_safe).then(|| Doubt::refused(self.generator.several(old, 4).into_iter().chain(self.values())))
            }
            "minLength" => self.text(None, 0, new.count(keyword)?.checked_sub(1)?),
            "maxLength" => self.text(None, new.count(keyword)?.saturating_add(1), usize::MAX),
            "pattern" => self.text(Some(new.keywords.get(keyword)?.as_str()?), 0, usize::MAX),
            "format" => self.format(),
            "minItems" | "minProperties" => {
                let least = old.count(keyword).unwrap_or(0).max(old.required.len());
                (new.count(keyword)? > least).then(|| self.sized(least))
            }
            "maxItems" | "maxProperties" => {
                let is_closed = old.kind == Type::Object && old.additional.is_none() && !old.preserve_unknown;
                let room =
                    (is_closed && !old.embedded_resource && !self.path.is_empty()).then_some(old.properties.len());
                let (most, before) = (new.count(keyword)?, old.count(keyword).or(room));
                before.is_none_or(|before| before > most).then(|| self.sized(most.saturating_add(1)))
            }
            _ => self.combinator(keyword),
        }
    }

    /// `outward` is the sign of the way out of the range.
    fn bound(&self, keyword: &str, exclusive: &str, outward: f64) -> Option<Doubt> {
        let is_whole = matches!(self.old.kind, Type::Integer | Type::IntOrString);
        // How far out values reach, and whether that very one is allowed.
        let reach = |schema: &Schema| {
            let (limit, open) = (schema.bound(keyword)? * outward, schema.flag(exclusive));
            Some(if is_whole && open && limit.abs() < 1e15 { (limit.trunc() - 1.0, true) } else { (limit, !open) })
        };
        let (now, before) = (reach(self.new)?, reach(self.old));
        // Past 2^53, two different bounds may be the same float.
        let is_exact = now.0.abs() < 9e15 || before != Some(now);
        if !self.may_be(&[Type::Integer, Type::Number]) || (is_exact && before.is_some_and(|before| before <= now)) {
            return None;
        }
        let step = self.old.bound("multipleOf").unwrap_or(1.0);
        let beyond = [now.0, (now.0 / step + 1.0).floor() * step, now.0 + 0.5].into_iter();
        let between = before.into_iter().flat_map(|(before, _)| [before, f64::midpoint(before, now.0)]);
        let values = beyond.chain(between).map(|value| number(value * outward));
        Some(Doubt::refused(values.chain(self.values())))
    }

    /// Looks for an old text of such a length that does not match a pattern.
    fn text(&self, avoided: Option<&str>, least: usize, most: usize) -> Option<Doubt> {
        if !self.may_be(&[Type::String]) {
            return None;
        }
        let (pattern, before) = (self.old.text("pattern"), self.old.lengths());
        let (least, most) = (least.max(*before.start()), most.min(*before.end()));
        let found = match matching::find(pattern, avoided, least..=most) {
            Search::Impossible => return None,
            // A text with something in it says more than an empty one.
            Search::Found(text) if text.is_empty() => {
                vec![matching::find(pattern, avoided, 1..=most), Search::Found(text)]
            }
            other => vec![other],
        };
        let found = found
            .into_iter()
            .filter_map(|found| if let Search::Found(text) = found { Some(text.into()) } else { None });
        Some(Doubt::refused(found.chain(self.values())))
    }

    fn format(&self) -> Option<Doubt> {
        let [before, now] = [self.old, self.new].map(|schema| schema.text("format"));
        let has_cel_type = |name| matches!(name, Some("byte" | "date" | "date-time" | "duration"));
        let fits_int32 = || {
            let fits = |keyword| self.old.bound(keyword).is_some_and(|limit| limit.abs() <= i32::MAX.into());
            fits("minimum") && fits("maximum")
        };
        let is_safe = match now {
            _ if self.is_read && (has_cel_type(before) || has_cel_type(now)) => false,
            // Not every release of Kubernetes checks these, but Go clients depend on the first two.
            Some("int32") => fits_int32(),
            Some("float" | "k8s-short-name" | "k8s-long-name") => false,
            Some(name) => {
                format::checker(name).is_none() || !self.may_be(&[Type::String]) || self.takes_every_old_value()
            }
            None => true,
        };
        (!is_safe).then(|| Doubt::refused(self.values()))
    }

    fn combinator(&self, keyword: &str) -> Option<Doubt> {
        let (before, now) = (self.old.keywords.get(keyword), self.new.keywords.get(keyword)?);
        let branches = before.and_then(Value::as_array).zip(now.as_array());
        let only_spells_type =
            self.new.kind == Type::IntOrString && *now == json!([{"type": "integer"}, {"type": "string"}]);
        let is_safe = match (keyword, branches) {
            ("anyOf", _) if only_spells_type => true,
            ("anyOf", Some((before, now))) => before.iter().all(|branch| now.contains(branch)),
            ("allOf", Some((before, now))) => now.iter().all(|branch| before.contains(branch)),
            _ => false,
        };
        (!is_safe).then(|| Doubt::new(Symptom::Refused, [Attempt::Explore(self.path.clone(), Vocabulary::of(now))]))
    }

    fn sized(&self, size: usize) -> Doubt {
        match self.old.kind {
            _ if size > MAX_ITEMS => Doubt::refused([]),
            Type::Array => Doubt::new(Symptom::Refused, [Attempt::Items(size)]),
            _ => Doubt::refused([self.generator.object_of(self.old, size)]),
        }
    }

    fn may_be(&self, kinds: &[Type]) -> bool {
        kinds.contains(&self.old.kind) || matches!(self.old.kind, Type::Any | Type::IntOrString)
    }

    /// Old values of all sorts.
    pub fn values(&self) -> Vec<Value> {
        let editor = Editor { generator: self.generator, vocabulary: &Vocabulary::default(), unnamed_too: false };
        let mut values = editor.values(self.old);
        match self.old.kind {
            Type::Any => values.extend([json!("a"), json!(1), json!(["a"]), json!({"unknown": "a"})]),
            Type::Number => values.extend(values[0].as_f64().map(|first| json!(first + 0.5))),
            _ => {}
        }
        values.extend((3..9).map(|seed| seeded_value(self.old, seed)));
        values
    }
}
