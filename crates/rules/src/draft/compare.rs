//! Finds what differs between two schemas, and guesses a rule for each difference.

use crdhook_schema::{Crd, FieldPath, ListType, Schema, Segment, Type, Version};
use serde_json::Value;

use super::likeness::likeness;
use super::spot::Spot;
use super::{casts, enums, scalar};
use crate::compile::{described, overlap};
use crate::path::Shown;

/// Two fields less alike than this are not paired.
const LEAST_LIKENESS: f64 = 0.5;

#[derive(Default)]
pub(super) struct Differences<'a> {
    /// Each a comment and the rules under it, one a line.
    pub(super) rules: Vec<(String, String)>,
    /// Differences that need a decision, and have no rule.
    pub(super) notes: Vec<String>,
    pub(super) only_older: Vec<Spot<'a>>,
    pub(super) only_newer: Vec<Spot<'a>>,
}

/// The fields that only one version has, among which a rule could move values: those of one list's items, say.
#[derive(Default)]
struct Pool<'a> {
    older: Vec<Spot<'a>>,
    newer: Vec<Spot<'a>>,
}

pub(super) fn versions<'a>(crd: &'a Crd, older: &'a Version, newer: &'a Version) -> Differences<'a> {
    let root = |version: &'a Version| {
        let source = &crd.version_entry(&version.name)["schema"]["openAPIV3Schema"];
        Spot { path: FieldPath::root(), schema: &version.schema, source, own_steps: 0 }
    };
    let mut differences = Differences::default();
    differences.scope(&root(older), &root(newer));
    differences
}

impl<'a> Differences<'a> {
    fn scope(&mut self, older: &Spot<'a>, newer: &Spot<'a>) {
        let mut pool = Pool::default();
        self.contents(older, newer, &mut pool);
        self.pair_up(pool);
    }

    /// Compares what is inside two values of one type.
    fn contents(&mut self, older: &Spot<'a>, newer: &Spot<'a>, pool: &mut Pool<'a>) {
        if let Some((older, newer)) = older.items().zip(newer.items()) {
            let mut pool = Pool::default();
            self.counterparts(&older, &newer, &mut pool);
            return self.pair_up(pool);
        }
        let open = |spot: &Spot| spot.schema.preserve_unknown || spot.schema.additional.is_some();
        for field in older.fields() {
            match newer.field(field.name()) {
                Some(counterpart) => self.counterparts(&field, &counterpart, pool),
                None if open(newer) => {}
                None => pool.older.push(Spot { own_steps: 1, ..field }),
            }
        }
        let added = newer.fields().filter(|field| !open(older) && older.field(field.name()).is_none());
        pool.newer.extend(added.map(|field| Spot { own_steps: 1, ..field }));
    }

    /// Compares two fields that have one name.
    fn counterparts(&mut self, older: &Spot<'a>, newer: &Spot<'a>, pool: &mut Pool<'a>) {
        if overlap(older.schema.kind, newer.schema.kind) {
            if let Some(table) = enums::table(older.schema, newer.schema) {
                self.rules.push(("GUESS: values were renamed.".into(), rule(older, newer, &table)));
            }
            self.note_values(older, newer);
            return self.contents(older, newer, pool);
        }
        let change = format!("{} became {}", described(older.schema), described(newer.schema));
        match bridge(older, newer) {
            Some((older, newer, options)) => self.guess(&older, &newer, &options, &change),
            None => self.give_up(older, newer, &change),
        }
    }

    fn guess(&mut self, older: &Spot<'a>, newer: &Spot<'a>, options: &str, reason: &str) {
        self.rules.push((format!("GUESS: {reason}."), rule(older, newer, options)));
        self.note_values(older, newer);
        if older.schema.kind == newer.schema.kind {
            return self.scope(older, newer);
        }
        let Some((older_item, newer_item)) = older.items().zip(newer.items()) else { return };
        if older_item.schema.kind == Type::Object && newer_item.schema.kind == Type::Object {
            let key = list_key(older.schema).or(list_key(newer.schema));
            let mut pool = Pool::default();
            self.contents(&older_item, &newer_item, &mut pool);
            for fields in [&mut pool.older, &mut pool.newer] {
                fields.retain(|field| Some(field.name()) != key);
            }
            self.pair_up(pool);
        }
    }

    /// Notes the allowed values and the defaults in which two fields differ.
    fn note_values(&mut self, older: &Spot, newer: &Spot) {
        let path = Shown(&newer.path);
        self.notes.extend(enums::unpaired(older.schema, newer.schema).map(|change| format!("{path} {change}.")));
        if older.schema.default != newer.schema.default {
            let shown = |spot: &Spot| spot.schema.default.as_ref().map_or("none".into(), Value::to_string);
            let (before, after) = (shown(older), shown(newer));
            self.notes
                .push(format!("the default of {path} was {before} and is {after}. Check that they mean the same."));
        }
    }

    fn give_up(&mut self, older: &Spot, newer: &Spot, change: &str) {
        let comment =
            format!("TODO: {change}. Say how (`split`, `cast`, `cel`, …); until then each version keeps its own.");
        self.rules
            .push((comment, format!("drop: {{older: {}}}\ndrop: {{newer: {}}}", older.written(), newer.written())));
    }

    /// Pairs the likeliest fields first.
    fn pair_up(&mut self, pool: Pool<'a>) {
        let [olders, newers] =
            [&pool.older, &pool.newer].map(|tops| tops.iter().flat_map(Spot::and_below).collect::<Vec<_>>());
        let mut candidates = Vec::new();
        for (older, newer) in olders.iter().flat_map(|older| newers.iter().map(move |newer| (older, newer))) {
            if older.path.first() != newer.path.first() {
                continue;
            }
            let same_type =
                older.schema.kind == newer.schema.kind || keyed(older, newer).or_else(|| keyed(newer, older)).is_some();
            let (score, reason) = likeness(older, newer, pool.older.len() == 1 && pool.newer.len() == 1);
            let score = if same_type { score } else { score - 0.3 };
            if score >= LEAST_LIKENESS {
                candidates.push((score, reason, older, newer));
            }
        }
        candidates.sort_by(|one, other| other.0.total_cmp(&one.0));

        let (mut moved, mut filled): (Vec<&FieldPath>, Vec<&FieldPath>) = Default::default();
        let used = |paths: &[&FieldPath], spot: &Spot| paths.iter().any(|path| crate::path::related(path, &spot.path));
        for (_, reason, older, newer) in candidates {
            if used(&moved, older) || used(&filled, newer) {
                continue;
            }
            if let Some((from, to, options)) = bridge(older, newer) {
                self.guess(&from, &to, &options, reason);
                moved.push(&older.path);
                filled.push(&newer.path);
            }
        }
        pool.older.iter().for_each(|spot| spot.unmatched(&moved, &mut self.only_older));
        pool.newer.iter().for_each(|spot| spot.unmatched(&filled, &mut self.only_newer));
    }
}

/// The ends and the options of a move between two fields.
fn bridge<'a>(older: &Spot<'a>, newer: &Spot<'a>) -> Option<(Spot<'a>, Spot<'a>, String)> {
    if older.schema.kind == newer.schema.kind {
        return Some((older.clone(), newer.clone(), enums::table(older.schema, newer.schema).unwrap_or_default()));
    }
    let scalar_type = |spot: &Spot| !matches!(spot.schema.kind, Type::Object | Type::Array | Type::Any);
    if scalar_type(older) && scalar_type(newer) {
        return Some((older.clone(), newer.clone(), casts::between(older, newer)?));
    }
    if let Some(options) = keyed(older, newer).or_else(|| keyed(newer, older)) {
        return Some((older.clone(), newer.clone(), options));
    }
    let ends = part(newer, older).map(|newer| (older.clone(), newer));
    let (older, newer) = ends.or_else(|| Some((part(older, newer)?, newer.clone())))?;
    Some((older, newer, String::new()))
}

/// The first item or the one field of `whole` that can hold `single`.
fn part<'a>(whole: &Spot<'a>, single: &Spot) -> Option<Spot<'a>> {
    let fits = |spot: &Spot| spot.schema.kind == single.schema.kind;
    if let Some(schema) = whole.schema.items.as_deref() {
        return Some(whole.below(Segment::Index(0), schema, &whole.source["items"])).filter(fits);
    }
    let fitting: Vec<Spot> = whole.fields().filter(fits).collect();
    let only = fitting.len() == 1;
    fitting.into_iter().find(|field| only || field.name() == "name")
}

/// The field that tells a list's items apart.
fn list_key(list: &Schema) -> Option<&str> {
    let item = list.items.as_deref()?;
    let is_text = |key: &&str| item.properties.get(*key).is_some_and(|field| field.kind == Type::String);
    match (&list.list_type, &item.required[..]) {
        (ListType::Map(keys), _) if keys.len() == 1 => Some(&keys[0]),
        (_, [only]) => ["name", "key", only].into_iter().find(is_text),
        _ => ["name", "key", "id"].into_iter().find(is_text),
    }
}

fn keyed(list: &Spot, map: &Spot) -> Option<String> {
    let (item, value) = (list.schema.items.as_deref()?, map.schema.additional.as_deref()?);
    let key = list_key(list.schema)?;
    if value.kind == Type::Object {
        return Some(format!(", keyBy: {}", scalar(key)));
    }
    let (name, _) = item.properties.iter().find(|(name, field)| *name != key && field.kind == value.kind)?;
    Some(format!(", keyBy: {{key: {}, value: {}}}", scalar(key), scalar(name)))
}

fn rule(older: &Spot, newer: &Spot, options: &str) -> String {
    format!("move: {{from: {}, to: {}{options}}}", older.written(), newer.written())
}
