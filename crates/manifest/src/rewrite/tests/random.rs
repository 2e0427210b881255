//! Random objects, written in random styles, changed as conversions change them.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Map, Value, json};

use super::{objects, rewrite};
use crate::{Notes, to_yaml};

const KEYS: [&str; 12] = ["a", "b", "c", "name", "size", "keySize", "text", "x.io/z", "'on'", "\"q r\"", "키", "items"];
const SCALARS: [&str; 18] = [
    "hi",
    "'hi'",
    "\"hi\"",
    "HI",
    "yes",
    "'yes'",
    "0x10",
    "16",
    "1.50",
    "~",
    "\"\"",
    "'a # b'",
    "안녕 세상",
    "\"a\\nb\"",
    "{}",
    "[]",
    "9007199254740993",
    "!!str 1",
];

struct Writer {
    random: StdRng,
    comments: usize,
    anchors: usize,
    step: usize,
}

impl Writer {
    fn comment(&mut self, before: &str, after: &str) -> String {
        if !self.random.random_ratio(1, 4) {
            return String::new();
        }
        self.comments += 1;
        format!("{before}# note {}.{after}", self.comments)
    }

    fn keys(&mut self) -> Vec<&'static str> {
        let count = self.random.random_range(1..5);
        KEYS.sample(&mut self.random, count).copied().collect()
    }

    fn flow(&mut self, depth: usize) -> String {
        let keys = self.keys();
        match self.random.random_range(0..if depth < 4 { 5 } else { 1 }) {
            3 => format!("[{}]", keys.iter().map(|_| self.flow(depth + 1)).collect::<Vec<_>>().join(", ")),
            4 => {
                let entries: Vec<_> = keys.iter().map(|key| format!("{key}: {}", self.flow(depth + 1))).collect();
                format!("{{ {} }}", entries.join(", "))
            }
            _ => (*SCALARS.choose(&mut self.random).unwrap()).to_owned(),
        }
    }

    fn mapping(&mut self, column: usize, depth: usize) -> String {
        let mut out = String::new();
        for key in self.keys() {
            out += if self.random.random_ratio(1, 8) { "\n" } else { "" };
            let margin = if self.random.random_ratio(1, 8) { 0 } else { column };
            out += &self.comment(&" ".repeat(margin), "\n");
            out += &format!("{:column$}{key}:{}", "", self.value(column, depth + 1));
        }
        out
    }

    fn value(&mut self, column: usize, depth: usize) -> String {
        let (comment, inner) = (self.comment("  ", ""), column + self.step);
        match self.random.random_range(if depth < 4 { 0 } else { 6 }..16) {
            0..4 => format!("{comment}\n{}", self.mapping(inner, depth)),
            4 | 5 => {
                let column = if self.random.random() { column } else { inner };
                let items: String = self.keys().iter().map(|_| self.item(column, depth)).collect();
                format!("{comment}\n{items}")
            }
            6 => {
                let header = ["|", "|-", ">", "|+"].choose(&mut self.random).unwrap();
                format!(" {header}{comment}\n{0:inner$}one\n\n{0:inner$}# two\n", "")
            }
            7 => format!("{comment}\n"),
            8 if self.anchors > 0 => format!(" *a{}{comment}\n", self.random.random_range(0..self.anchors)),
            9 => {
                self.anchors += 1;
                format!(" &a{} {}{comment}\n", self.anchors - 1, self.flow(3).replace("!!str ", ""))
            }
            _ => format!(" {}{comment}\n", self.flow(depth)),
        }
    }

    fn item(&mut self, column: usize, depth: usize) -> String {
        let above = self.comment(&" ".repeat(column), "\n");
        if self.random.random() {
            return format!("{above}{:column$}- {}{}\n", "", self.flow(depth + 1), self.comment(" ", ""));
        }
        let mapping = self.mapping(column + 2, depth);
        let mapping =
            mapping.strip_prefix(&" ".repeat(column + 2)).map_or(format!("\n{mapping}"), |rest| format!(" {rest}"));
        format!("{above}{:column$}-{mapping}", "")
    }
}

/// A mapping somewhere in the value.
fn somewhere<'a>(random: &mut StdRng, fields: &'a mut Map<String, Value>) -> &'a mut Map<String, Value> {
    let count = inner_mappings(fields).count();
    if count == 0 || random.random_ratio(1, 3) {
        return fields;
    }
    let chosen = inner_mappings(fields).nth(random.random_range(0..count)).unwrap();
    somewhere(random, chosen)
}

fn inner_mappings(fields: &mut Map<String, Value>) -> impl Iterator<Item = &mut Map<String, Value>> {
    let values = fields.values_mut().flat_map(|value| match value {
        Value::Array(items) => items.iter_mut(),
        other => std::slice::from_mut(other).iter_mut(),
    });
    values.filter_map(Value::as_object_mut)
}

fn change(random: &mut StdRng, spec: &mut Map<String, Value>, serial: usize) {
    let from = somewhere(random, spec);
    let Some(key) = from.keys().nth(random.random_range(0..from.len().max(1))).cloned() else { return };
    let (mut value, new_key) = (from.remove(&key).unwrap(), format!("new{serial}"));
    match random.random_range(0..8) {
        0 => None,
        1 => from.insert(new_key, value),
        2 => from.insert(new_key, json!({"inner": value, "more": "no"})),
        3 => from.insert(key, json!([value])),
        4 => from.insert(
            key,
            [json!("other"), json!("l1\nl2\n"), json!(7), json!({"k": [1]})].choose(random).cloned().unwrap(),
        ),
        5 => {
            if let Some(items) = value.as_array_mut() {
                items.reverse();
                items.pop();
            }
            from.insert(key, value)
        }
        _ => somewhere(random, spec).insert(new_key, value),
    };
}

#[test]
fn any_change_keeps_every_comment_and_comes_back_byte_for_byte() {
    for seed in 0..400 {
        let step = 2 + seed as usize % 3;
        let mut writer = Writer { random: StdRng::seed_from_u64(seed), comments: 0, anchors: 0, step };
        let text = format!("apiVersion: a/v1\nspec:\n{}status: 1\n", writer.mapping(step, 0));
        let text = if seed % 5 == 0 { text.replace('\n', "\r\n") } else { text };
        let old = objects(&text);
        let mut new = old.clone();
        new[0]["apiVersion"] = json!("a/v2");
        for serial in 0..=seed as usize % 3 {
            change(&mut writer.random, new[0]["spec"].as_object_mut().unwrap(), serial);
        }
        assert_eq!(objects(&to_yaml(&new[0])), new, "seed {seed}");

        let clean = rewrite(&text, &new, Notes::Omit);
        assert_eq!(objects(&clean), new, "seed {seed}");
        for comment in (1..=writer.comments).map(|number| format!("# note {number}.")) {
            assert_eq!(clean.matches(&comment).count(), 1, "seed {seed}: {comment}\n{text}\n{clean}");
        }
        let there = rewrite(&text, &new, Notes::WhereNeeded);
        let back = rewrite(&there, &old, Notes::WhereNeeded);
        assert_eq!(objects(&back), old, "seed {seed}");
        assert_eq!(back, text, "seed {seed}, by way of\n{there}");
    }
}
