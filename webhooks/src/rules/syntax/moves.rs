//! The `move` rule and its options.

use serde_json::Value;

use super::file::name;
use super::node::Node;
use super::rule::Parser;
use super::{Change, Literal, Move, Otherwise, Pair, Rule, Scope, Side};
use crate::rules::mistake::Result;
use crate::rules::plan::Form;

const CHANGES: &[&str] = &["values", "cast", "split", "join", "keyBy", "cel"];
const OTHER_KEYS: &[&str] = &["from", "to", "fields", "omitEmpty", "otherwise", "rules", "each"];

impl<'a> Parser<'a> {
    /// Several paths on a side become a move for the first, and one-way moves from the others.
    pub(super) fn moves(&mut self, node: &Node<'a>) -> Result<Vec<Rule>> {
        node.keys(&[OTHER_KEYS, CHANGES].concat())?;
        let (older, newer) = (node.need("from")?.several(Node::field)?, node.need("to")?.several(Node::field)?);
        let pairs = (older.iter().map(|field| (field, &newer[0], Side::Older)))
            .chain(newer[1..].iter().map(|field| (&older[0], field, Side::Newer)));
        let mut rules = Vec::new();
        for (older, newer, leaving) in pairs {
            let rule = Rule::from(Move {
                fields: Pair { older: older.clone(), newer: newer.clone() },
                only: node.optional("fields", |fields| fields.several(Node::field))?.unwrap_or_default(),
                omit_empty: node.flag("omitEmpty")?,
                change: change(node)?,
                inner: self.inner(node)?,
            });
            self.count(node, node.get("fields").and_then(|fields| fields.value.as_array()).map_or(0, Vec::len))?;
            rules.push(if rules.is_empty() { rule } else { Rule::OneWay(leaving, vec![rule]) });
        }
        Ok(rules)
    }

    fn inner(&mut self, node: &Node<'a>) -> Result<Option<(Scope, Vec<Rule>)>> {
        if node.get("rules").or(node.get("each")).is_none() {
            return Ok(None);
        }
        let (key, rules) = node.one_of(&["rules", "each"])?;
        Ok(Some((if key == "each" { Scope::Items } else { Scope::Object }, self.rules(&rules)?)))
    }
}

fn change(node: &Node) -> Result<Option<Change>> {
    if let Some(otherwise) = node.get("otherwise").filter(|_| node.get("values").is_none()) {
        return Err(otherwise.at.mistake("`otherwise` needs `values` beside it"));
    }
    if CHANGES.iter().all(|key| node.get(key).is_none()) {
        return Ok(None);
    }
    let (key, body) = node.one_of(CHANGES)?;
    let form = |node: &Node| node.word(Form::NAMES);
    Ok(Some(match key {
        "values" => Change::Table {
            rows: rows(&body)?,
            keys_are_text: body.value.is_object(),
            otherwise: node.optional("otherwise", otherwise)?.unwrap_or(Otherwise::Keep),
        },
        "cast" if body.value.is_object() => {
            body.keys(&["from", "to"])?;
            Change::Cast(Pair { older: body.optional("from", form)?, newer: body.optional("to", form)? }, body.at)
        }
        "cast" => Change::Cast(Pair { older: None, newer: Some(form(&body)?) }, body.at),
        "split" => Change::Separated(Side::Older, body.string()?),
        "join" => Change::Separated(Side::Newer, body.string()?),
        "keyBy" if body.value.is_object() => {
            body.keys(&["key", "value"])?;
            Change::KeyBy { key: name(&body.need("key")?)?, value: body.optional("value", name)? }
        }
        "keyBy" => Change::KeyBy { key: name(&body)?, value: None },
        _ => {
            body.keys(&["forward", "backward"])?;
            Change::Cel(Pair { older: body.need("forward")?.cel()?, newer: body.need("backward")?.cel()? })
        }
    }))
}

fn rows(table: &Node) -> Result<Vec<Pair<Literal>>> {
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

fn otherwise(node: &Node) -> Result<Otherwise> {
    if !node.value.is_object() {
        return Ok(if node.word(&[("keep", true), ("drop", false)])? { Otherwise::Keep } else { Otherwise::Drop });
    }
    let side = |key| node.get(key).map(|value| value.literal());
    node.keys(&["from", "to"])?;
    Ok(Otherwise::Become(Pair { older: side("from"), newer: side("to") }))
}
