//! The `move` rule and its options.

use crdhook_schema::Segment;
use serde_json::Value;

use super::located::Located;
use super::rule::{Parser, condition};
use super::{Change, Condition, Field, Literal, Move, Pair, Rule, Scope, Side};
use crate::mistake::Result;
use crate::plan::{Form, Rounding};

const CHANGES: &[&str] = &["values", "cast", "split", "join", "keyBy", "cel"];
const OTHER_KEYS: &[&str] = &["from", "to", "fields", "where", "omitEmpty", "otherwise", "rules", "each"];

impl<'a> Parser<'a> {
    /// Several paths on a side become a move for the first, and one-way moves from the others.
    pub(super) fn moves(&mut self, node: &Located<'a>) -> Result<Vec<Rule>> {
        node.keys(&[OTHER_KEYS, CHANGES].concat())?;
        let (older, newer) = (node.need("from")?.several(Located::field)?, node.need("to")?.several(Located::field)?);
        let pairs = (older.iter().map(|field| (field, &newer[0], Side::Older)))
            .chain(newer[1..].iter().map(|field| (&older[0], field, Side::Newer)));
        let names = node.optional("fields", |fields| fields.several(Located::field))?;
        let mut rules = Vec::new();
        for (position, (older, newer, leaving)) in pairs.enumerate() {
            let moves = match &names {
                None => vec![self.single(node, older.clone(), newer.clone())?],
                Some(names) => {
                    let inside = |field: &Field, name: &Field| name.with([&field.path[..], &name.path].concat());
                    let moves = names.iter().map(|name| self.single(node, inside(older, name), inside(newer, name)));
                    moves.collect::<Result<_>>()?
                }
            };
            rules.extend(if position == 0 { moves } else { vec![Rule::OneWay(leaving, moves)] });
        }
        Ok(rules)
    }

    fn single(&mut self, node: &Located<'a>, older: Field, newer: Field) -> Result<Rule> {
        self.count(node, 1)?;
        let filters = node.by_side("where", |filter| condition(filter).map(Some))?;
        // A selector with no keys makes this a rule for some of the list's items, which goes before one for the list.
        let items = |field: Field, filter: &Option<Condition>| match filter {
            Some(_) => field.with(field.path.join([Segment::Item(Default::default())])),
            None => field,
        };
        Ok(Rule::from(Move {
            fields: Pair { older: items(older, &filters.older), newer: items(newer, &filters.newer) },
            filters: Pair { older: filters.older.unwrap_or_default(), newer: filters.newer.unwrap_or_default() },
            omit_empty: node.flag("omitEmpty")?,
            change: change(node)?,
            inner: self.inner(node)?,
        }))
    }

    fn inner(&mut self, node: &Located<'a>) -> Result<Option<(Scope, Vec<Rule>)>> {
        if node.get("rules").or(node.get("each")).is_none() {
            return Ok(None);
        }
        let (key, rules) = node.one_of(&["rules", "each"])?;
        Ok(Some((if key == "each" { Scope::Items } else { Scope::Object }, self.rules(&rules)?)))
    }
}

fn change(node: &Located) -> Result<Option<Change>> {
    if let Some(otherwise) = node.get("otherwise").filter(|_| node.get("values").is_none()) {
        return Err(otherwise.at.mistake("`otherwise` needs `values` beside it"));
    }
    if CHANGES.iter().all(|key| node.get(key).is_none()) {
        return Ok(None);
    }
    let (key, body) = node.one_of(CHANGES)?;
    let form = |node: &Located| node.word(Form::NAMES);
    Ok(Some(match key {
        "values" => Change::Table {
            rows: rows(&body)?,
            keys_are_text: body.value.is_object(),
            otherwise: node.optional("otherwise", otherwise)?.unwrap_or_default(),
        },
        "cast" if body.value.is_object() => {
            body.keys(&["from", "to", "round"])?;
            let forms = Pair { older: body.optional("from", form)?, newer: body.optional("to", form)? };
            Change::Cast(forms, body.optional("round", |round| round.word(Rounding::NAMES))?, body.at)
        }
        "cast" => Change::Cast(Pair { older: None, newer: Some(form(&body)?) }, None, body.at),
        "split" => Change::Separated(Side::Older, body.string()?),
        "join" => Change::Separated(Side::Newer, body.string()?),
        "keyBy" if body.value.is_object() => {
            body.keys(&["key", "value"])?;
            Change::KeyBy { key: body.need("key")?.name()?, value: body.optional("value", Located::name)? }
        }
        "keyBy" => Change::KeyBy { key: body.name()?, value: None },
        _ => {
            body.keys(&["forward", "backward"])?;
            Change::Cel(Pair { older: body.need("forward")?.cel()?, newer: body.need("backward")?.cel()? })
        }
    }))
}

fn rows(table: &Located) -> Result<Vec<Pair<Literal>>> {
    if !table.value.is_object() {
        return table.list(|row| {
            row.keys(&["from", "to"])?;
            Ok(Pair { older: row.need("from")?.literal(), newer: row.need("to")?.literal() })
        });
    }
    let mut rows: Vec<Pair<Literal>> = Vec::new();
    for (key, node) in table.entries()? {
        // The keys of a map have no order, so nothing would say which of the two is the way back.
        if let Some(twin) = rows.iter().find(|row| row.newer.value == *node.value) {
            let mistake = node.at.mistake(format!("{} and {key:?} both become {}", twin.older.value, node.value));
            return Err(mistake.help("write the table as a list of `{from: …, to: …}`; the first match wins each way"));
        }
        rows.push(Pair { older: Literal { value: Value::from(key), at: node.at.clone() }, newer: node.literal() });
    }
    Ok(rows)
}

fn otherwise(node: &Located) -> Result<Pair<Option<Literal>>> {
    if !node.value.is_object() {
        let drops = node.word(&[("keep", false), ("drop", true)])?;
        let null = drops.then(|| Literal { value: Value::Null, at: node.at.clone() });
        return Ok(Pair { older: null.clone(), newer: null });
    }
    let side = |key| node.get(key).map(|value| value.literal());
    node.keys(&["from", "to"])?;
    Ok(Pair { older: side("from"), newer: side("to") })
}
