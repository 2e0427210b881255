//! Finds what differs between two schemas, and guesses a rule for each difference.

use serde_json::Value;

use super::likeness::likeness;
use super::scalar;
use crate::rules::compile::{described, overlap};
use crate::rules::path::{Path, Shown, Step};
use crate::schema::{Crd, ListType, Schema, Type, Version};

/// Two fields less alike than this are not paired.
const LEAST_LIKENESS: f64 = 0.5;

#[derive(Default)]
pub(super) struct Differences<'a> {
    /// Each a comment and the rules under it, one a line.
    pub(super) rules: Vec<(String, String)>,
    pub(super) only_older: Vec<Spot<'a>>,
    pub(super) only_newer: Vec<Spot<'a>>,
}

/// A field of one version.
#[derive(Clone)]
pub(super) struct Spot<'a> {
    pub(super) path: Path,
    pub(super) schema: &'a Schema,
    /// The schema as written, for its description.
    pub(super) source: &'a Value,
    /// How many steps at the path's end the other version lacks.
    pub(super) own_steps: usize,
}

/// The fields that only one version has, among which a rule could move values: those of one list's items, say.
#[derive(Default)]
struct Pool<'a> {
    older: Vec<Spot<'a>>,
    newer: Vec<Spot<'a>>,
}

pub(super) fn versions<'a>(crd: &'a Crd, older: &'a Version, newer: &'a Version) -> Differences<'a> {
    let root = |version: &'a Version| {
        let mut written = crd.manifest["spec"]["versions"].as_array().into_iter().flatten();
        let source = written.find(|written| written["name"] == *version.name).unwrap_or(&Value::Null);
        Spot { path: Path::new(), schema: &version.schema, source: &source["schema"]["openAPIV3Schema"], own_steps: 0 }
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
            if let Some(table) = table(older.schema, newer.schema) {
                self.rules.push(("GUESS: the values are spelt differently.".into(), rule(older, newer, &table)));
            }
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
        if older.schema.kind == newer.schema.kind {
            self.scope(older, newer);
        }
    }

    fn give_up(&mut self, older: &Spot, newer: &Spot, change: &str) {
        let drop = |side, spot: &Spot| format!("drop: {{{side}: {}}}", scalar(&Shown(&spot.path).to_string()));
        let comment =
            format!("TODO: {change}. Say how (`split`, `cast`, `cel`, …); until then each version keeps its own.");
        self.rules.push((comment, format!("{}\n{}", drop("older", older), drop("newer", newer))));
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
            let same_type = older.schema.kind == newer.schema.kind;
            let (score, reason) = likeness(older, newer, pool.older.len() == 1 && pool.newer.len() == 1);
            let score = if same_type { score } else { score - 0.3 };
            if score >= LEAST_LIKENESS {
                candidates.push((score, reason, older, newer));
            }
        }
        candidates.sort_by(|one, other| other.0.total_cmp(&one.0));

        let (mut moved, mut filled): (Vec<&Path>, Vec<&Path>) = Default::default();
        let used =
            |paths: &[&Path], spot: &Spot| paths.iter().any(|path| crate::rules::path::related(path, &spot.path));
        for (_, reason, older, newer) in candidates {
            if used(&moved, older) || used(&filled, newer) {
                continue;
            }
            let found = match older.schema.kind == newer.schema.kind {
                true => Some((older.clone(), newer.clone(), table(older.schema, newer.schema).unwrap_or_default())),
                false => bridge(older, newer),
            };
            if let Some((from, to, options)) = found {
                self.guess(&from, &to, &options, reason);
                moved.push(&older.path);
                filled.push(&newer.path);
            }
        }
        pool.older.iter().for_each(|spot| spot.unmatched(&moved, &mut self.only_older));
        pool.newer.iter().for_each(|spot| spot.unmatched(&filled, &mut self.only_newer));
    }
}

impl<'a> Spot<'a> {
    pub(super) fn name(&self) -> &str {
        match self.path.last() {
            Some(Step::Field(name)) => name,
            _ => "",
        }
    }

    fn below(&self, step: Step, schema: &'a Schema, source: &'a Value) -> Self {
        let own_steps = self.own_steps + usize::from(self.own_steps > 0);
        Self { path: self.path.iter().cloned().chain([step]).collect(), schema, source, own_steps }
    }

    fn field(&self, name: &str) -> Option<Self> {
        Some(self.below(Step::Field(name.into()), self.schema.properties.get(name)?, &self.source["properties"][name]))
    }

    fn fields(&self) -> impl Iterator<Item = Self> {
        let envelope = |name: &str| self.path.is_empty() && matches!(name, "apiVersion" | "kind" | "metadata");
        self.schema.properties.keys().filter(move |name| !envelope(name)).filter_map(|name| self.field(name))
    }

    fn items(&self) -> Option<Self> {
        let list = self.schema.items.as_deref().map(|schema| (schema, "items"));
        let (schema, key) =
            list.or(self.schema.additional.as_deref().map(|schema| (schema, "additionalProperties")))?;
        Some(Self { own_steps: 0, ..self.below(Step::Each, schema, &self.source[key]) })
    }

    fn and_below(&self) -> Vec<Self> {
        [self.clone()].into_iter().chain(self.fields().flat_map(|field| field.and_below())).collect()
    }

    fn unmatched(&self, used: &[&Path], found: &mut Vec<Self>) {
        match used.iter().find(|path| path.starts_with(&self.path)) {
            None => found.push(self.clone()),
            Some(path) if **path == self.path => {}
            Some(_) => self.fields().for_each(|field| field.unmatched(used, found)),
        }
    }
}

/// The ends and the options of a move between two types.
fn bridge<'a>(older: &Spot<'a>, newer: &Spot<'a>) -> Option<(Spot<'a>, Spot<'a>, String)> {
    let scalar_type = |spot: &Spot| !matches!(spot.schema.kind, Type::Object | Type::Array | Type::Any);
    if scalar_type(older) && scalar_type(newer) {
        let form = match newer.schema.kind {
            Type::IntOrString => "intOrString",
            kind => kind.name(),
        };
        let in_seconds = |spot: &Spot| spot.schema.kind == Type::Integer && spot.name().ends_with("Seconds");
        let timed = in_seconds(older) && newer.schema.kind == Type::String;
        let cast = if timed { "{from: seconds, to: duration}" } else { form };
        return Some((older.clone(), newer.clone(), format!(", cast: {cast}")));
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
        return Some(whole.below(Step::Index(0), schema, &whole.source["items"])).filter(fits);
    }
    let fitting: Vec<Spot> = whole.fields().filter(fits).collect();
    let only = fitting.len() == 1;
    fitting.into_iter().find(|field| only || field.name() == "name")
}

fn keyed(list: &Spot, map: &Spot) -> Option<String> {
    let (item, value) = (list.schema.items.as_deref()?, map.schema.additional.as_deref()?);
    let key = match &list.schema.list_type {
        ListType::Map(keys) if keys.len() == 1 => keys[0].as_str(),
        _ => ["name", "key"].into_iter().find(|key| item.properties.contains_key(*key))?,
    };
    if value.kind == Type::Object {
        let agree =
            |(name, field): (&String, &Schema)| item.properties.get(name).is_none_or(|other| other.kind == field.kind);
        return value.properties.iter().all(agree).then(|| format!(", keyBy: {}", scalar(key)));
    }
    let (name, _) = item.properties.iter().find(|(name, field)| *name != key && field.kind == value.kind)?;
    Some(format!(", keyBy: {{key: {}, value: {}}}", scalar(key), scalar(name)))
}

/// A table for two lists of allowed values that differ in case or punctuation.
fn table(older: &Schema, newer: &Schema) -> Option<String> {
    let [older, newer] = [older, newer].map(|schema| schema.keywords.get("enum").and_then(Value::as_array));
    let (older, newer) = (older?, newer?);
    let bare = |text: &str| text.to_lowercase().replace(['-', '_'], "");
    let mut free: Vec<&str> = newer.iter().filter(|value| !older.contains(value)).filter_map(Value::as_str).collect();
    let mut row = |old: &str| {
        let new = free.remove(free.iter().position(|new| bare(new) == bare(old))?);
        Some(format!("{}: {}", scalar(old), scalar(new)))
    };
    let rows: Vec<String> =
        older.iter().filter(|value| !newer.contains(value)).filter_map(|old| row(old.as_str()?)).collect();
    (!rows.is_empty()).then(|| format!(", values: {{{}}}", rows.join(", ")))
}

fn rule(older: &Spot, newer: &Spot, options: &str) -> String {
    let [from, to] = [older, newer].map(|spot| scalar(&Shown(&spot.path).to_string()));
    format!("move: {{from: {from}, to: {to}{options}}}")
}
