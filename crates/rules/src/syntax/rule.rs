//! Lists of rules, groups and conditions.

use std::collections::BTreeMap;

use serde_json::Value;

use super::located::{self, Located};
use super::{Case, Condition, Given, Move, Pair, Rule, Scope, Set, Side, Split, Test};
use crate::mistake::Result;
use crate::plan::{End, Parts};

const KINDS: &[&str] = &[
    "move", "rename", "split", "join", "set", "fill", "drop", "within", "when", "choose", "forward", "backward", "use",
];

/// Groups that use groups can multiply without end; these two bound the work of loading.
const MAX_RULES: usize = 10_000;
const MAX_NESTING: usize = 24;

#[derive(Default)]
pub(super) struct Parser<'a> {
    groups: BTreeMap<&'a str, Located<'a>>,
    expanding: Vec<&'a str>,
    nesting: usize,
    count: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn define(&mut self, name: &'a str, rules: Located<'a>) -> Result<()> {
        match self.groups.insert(name, rules.clone()) {
            Some(_) => Err(rules.at.mistake(format!("the group `{name}` is defined twice in this file"))),
            None => Ok(()),
        }
    }

    /// Finds mistakes in groups that nothing uses yet.
    pub(super) fn check_groups(&mut self) -> Result<()> {
        self.groups.clone().values().try_for_each(|group| self.rules(group).map(drop))
    }

    pub(super) fn rules(&mut self, list: &Located<'a>) -> Result<Vec<Rule>> {
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(list.at.mistake(format!("rules are nested more than {MAX_NESTING} deep")));
        }
        let rules = list.list(|node| self.rule(node))?;
        self.nesting -= 1;
        Ok(rules.into_iter().flatten().collect())
    }

    pub(super) fn count(&mut self, node: &Located, rules: usize) -> Result<()> {
        self.count += rules;
        if self.count > MAX_RULES {
            let problem = format!("the file has more than {MAX_RULES} rules, with its groups written out");
            return Err(node.at.mistake(problem));
        }
        Ok(())
    }

    fn rule(&mut self, node: &Located<'a>) -> Result<Vec<Rule>> {
        let (kind, body) = node.keys(&[KINDS, &["rules"]].concat())?.one_of(KINDS)?;
        if let Some(stray) = node.get("rules").filter(|_| !matches!(kind, "within" | "when")) {
            let mistake = stray.at.mistake(format!("`rules` cannot stand beside `{kind}`"));
            return Err(mistake.help("check its indentation"));
        }
        let rules = match kind {
            "move" => return self.moves(&body),
            "rename" => (body.entries()?.into_iter())
                .map(|(older, newer)| Ok(Move::plain(located::field(older, &newer.at)?, newer.field()?).into()))
                .collect::<Result<_>>()?,
            "split" => vec![split(&body, Side::Older)?],
            "join" => vec![split(&body, Side::Newer)?],
            "set" | "fill" => {
                let (side, field) = side(body.keys(&["older", "newer", "value", "cel"])?)?;
                vec![Rule::Set(Set { side, field: field.field()?, value: given(&body)?, if_absent: kind == "fill" })]
            }
            "drop" => {
                let (side, fields) = side(body.keys(&["older", "newer"])?)?;
                fields.several(|field| Ok(Rule::Drop(side, field.field()?)))?
            }
            "within" => body.several(|place| {
                let inner = Some((Scope::Object, self.rules(&node.need("rules")?)?));
                Ok(Move { inner, ..Move::plain(place.field()?, place.field()?) }.into())
            })?,
            "when" => vec![Rule::Choose(vec![self.case(node)?])],
            "choose" => vec![Rule::Choose(self.cases(&body)?)],
            "forward" => vec![Rule::OneWay(Side::Older, self.rules(&body)?)],
            "backward" => vec![Rule::OneWay(Side::Newer, self.rules(&body)?)],
            _ => self.group(&body)?,
        };
        self.count(node, rules.len().max(1))?;
        Ok(rules)
    }

    fn group(&mut self, node: &Located<'a>) -> Result<Vec<Rule>> {
        let name = node.text()?;
        let Some(group) = self.groups.get(name).cloned() else {
            let mistake = node.at.mistake(format!("there is no group `{name}`"));
            return Err(mistake.suggest(name, self.groups.keys().copied()));
        };
        if self.expanding.contains(&name) {
            return Err(node.at.mistake(format!("the group `{name}` uses itself")));
        }
        self.expanding.push(name);
        let rules = self.rules(&group);
        self.expanding.pop();
        rules
    }

    fn cases(&mut self, list: &Located<'a>) -> Result<Vec<Case>> {
        let nodes = list.items()?;
        self.count(list, nodes.len())?;
        if let Some(early) = nodes.iter().rev().skip(1).find(|node| node.get("otherwise").is_some()) {
            return Err(early.at.mistake("`otherwise` must be the last case"));
        }
        list.list(|node| match node.keys(&["when", "rules", "otherwise"])?.one_of(&["when", "otherwise"])? {
            ("when", _) => self.case(node),
            (_, rules) => {
                node.keys(&["otherwise"])?;
                Ok(Case { when: Pair::default(), rules: self.rules(&rules)? })
            }
        })
    }

    fn case(&mut self, node: &Located<'a>) -> Result<Case> {
        let when = node.need("when")?;
        let when = if when.get("older").or(when.get("newer")).is_some() {
            when.keys(&["older", "newer"])?;
            let side = |key| {
                let help = "each version needs its own condition; write `true` for always or `false` for never";
                condition(&when.need(key).map_err(|mistake| mistake.help(help))?)
            };
            Pair { older: side("older")?, newer: side("newer")? }
        } else {
            Pair { older: condition(&when)?, newer: condition(&when)? }
        };
        Ok(Case { when, rules: node.optional("rules", |rules| self.rules(rules))?.unwrap_or_default() })
    }
}

pub(super) fn condition(node: &Located) -> Result<Condition> {
    match node.value {
        Value::Bool(true) => return Ok(Vec::new()),
        Value::Bool(false) => return Ok(vec![Test::Not(Vec::new())]),
        Value::Array(_) => return Ok(node.several(condition)?.concat()),
        Value::Object(_) => {}
        _ => {
            let help = "such as `{has: spec.url}`, `{field: spec.type, is: Git}` or `{cel: self.spec.size > 1}`";
            return Err(node.at.mistake("expected a condition").help(help));
        }
    }
    node.keys(&["has", "lacks", "field", "is", "in", "not", "any", "cel"])?;
    let (kind, body) = node.one_of(&["has", "lacks", "is", "in", "not", "any", "cel"])?;
    if !matches!(kind, "is" | "in") {
        node.keys(&[kind])?;
    }
    Ok(vec![match kind {
        "has" => Test::Has(body.field()?),
        "lacks" => Test::Not(vec![Test::Has(body.field()?)]),
        "is" => Test::Is(node.need("field")?.field()?, body.literal()),
        "in" => Test::In(node.need("field")?.field()?, body.list(|value| Ok(value.literal()))?),
        "not" => Test::Not(condition(&body)?),
        "any" => Test::Any(body.list(condition)?),
        _ => Test::Cel(body.cel()?),
    }])
}

pub(super) fn given(node: &Located) -> Result<Given> {
    Ok(match node.one_of(&["value", "cel"])? {
        ("value", value) => Given::Literal(value.literal()),
        (_, expression) => Given::Cel(expression.cel()?),
    })
}

fn side<'a>(node: &Located<'a>) -> Result<(Side, Located<'a>)> {
    let (key, fields) = node.one_of(&["older", "newer"])?;
    Ok((if key == "older" { Side::Older } else { Side::Newer }, fields))
}

fn split(node: &Located, text_side: Side) -> Result<Rule> {
    const ENDS: &[(&str, End)] = &[("first", End::First), ("last", End::Last)];
    node.keys(&["from", "to", "separator", "placeholder", "optional", "rest"])?;
    let (text, list) = if text_side == Side::Older { ("from", "to") } else { ("to", "from") };
    let fields = node.need(list)?.list(Located::field)?;
    if fields.len() < 2 {
        return Err(node.need(list)?.at.mistake("expected at least two fields"));
    }
    let placeholder =
        |node: &Located| node.value.as_str().map(String::from).ok_or_else(|| node.at.mistake("expected text"));
    let parts = Parts {
        count: fields.len(),
        separator: node.need("separator")?.string()?,
        placeholder: node.optional("placeholder", placeholder)?,
        optional: node.optional("optional", |end| end.word(ENDS))?,
        rest: node.optional("rest", |end| end.word(ENDS))?,
    };
    Ok(Rule::Split(Split { text_side, text: node.need(text)?.field()?, fields, parts }))
}
