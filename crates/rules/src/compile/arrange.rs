//! Rewrites a list of rules for one direction so that no path holds `[*]`, and so that all rules for the inside of one
//! value belong to one move.

use crdhook_schema::Segment;

use crate::mistake::Result;
use crate::path::Shown;
use crate::syntax::{Field, Move, Pair, Rule, Scope, Set, Side, Split};

pub(super) fn arrange(rules: &[Rule], leaving: Side) -> Result<Vec<Rule>> {
    let mut flat = Vec::new();
    flatten(rules, leaving, &mut flat);
    let mut arranged = Vec::new();
    let mut one_sided = Vec::new();
    for rule in flat {
        match rule {
            Rule::Move(rule) => add(&mut arranged, without_each(*rule)?),
            Rule::Split(split) => match split_without_each(&split)? {
                Some(rule) => add(&mut arranged, rule),
                None => arranged.push(Rule::Split(split)),
            },
            Rule::Set(set) => match at_each(&set.field) {
                Some((list, field)) => one_sided.push((set.side, list, Rule::Set(Set { field, ..set }))),
                None => arranged.push(Rule::Set(set)),
            },
            Rule::Drop(side, field) => match at_each(&field) {
                Some((list, field)) => one_sided.push((side, list, Rule::Drop(side, field))),
                None => arranged.push(Rule::Drop(side, field)),
            },
            other => arranged.push(other),
        }
    }
    // Such a rule names its list in one version only. If a move names the list too, that gives the other name.
    for (side, list, rule) in one_sided {
        let moved = arranged.iter().find_map(|other| match other {
            Rule::Move(other) if other.fields[side].path == list.path => Some(other.fields.clone()),
            _ => None,
        });
        add(&mut arranged, for_items(moved.unwrap_or(Pair { older: list.clone(), newer: list }), vec![rule]));
    }
    Ok(arranged)
}

fn flatten(rules: &[Rule], leaving: Side, flat: &mut Vec<Rule>) {
    for rule in rules {
        match rule {
            Rule::OneWay(side, rules) if *side == leaving => flatten(rules, leaving, flat),
            Rule::OneWay(..) => {}
            other => flat.push(other.clone()),
        }
    }
}

/// Adds a move, or merges it into one between the same fields if either only says what happens inside.
fn add(arranged: &mut Vec<Rule>, mut new: Move) {
    let scope = |rule: &Move| rule.inner.as_ref().map(|(scope, _)| *scope);
    for rule in arranged.iter_mut() {
        let Rule::Move(old) = rule else { continue };
        let same = [Side::Older, Side::Newer].iter().all(|&side| old.fields[side].path == new.fields[side].path);
        let compatible = match (scope(old), scope(&new)) {
            (None, None) => false,
            (one, other) => {
                (one.is_none() || other.is_none() || one == other) && !(old.change.is_some() && new.change.is_some())
            }
        };
        let unfiltered = |rule: &Move| rule.filters.older.is_empty() && rule.filters.newer.is_empty();
        if same && compatible && unfiltered(old) && unfiltered(&new) {
            old.omit_empty |= new.omit_empty;
            old.change = old.change.take().or(new.change.take());
            if let Some((scope, rules)) = new.inner {
                old.inner.get_or_insert((scope, Vec::new())).1.extend(rules);
            }
            return;
        }
    }
    arranged.push(new.into());
}

fn without_each(rule: Move) -> Result<Move> {
    match (at_each(&rule.fields.older), at_each(&rule.fields.newer)) {
        (None, None) => Ok(rule),
        (Some((older, inner_older)), Some((newer, inner_newer))) => {
            let whole_item = inner_older.path.is_empty() && inner_newer.path.is_empty();
            let rules = match rule.inner {
                Some((Scope::Object, rules)) if whole_item && rule.change.is_none() && !rule.omit_empty => rules,
                _ => vec![Move { fields: Pair { older: inner_older, newer: inner_newer }, ..rule }.into()],
            };
            Ok(for_items(Pair { older, newer }, rules))
        }
        _ => Err((rule.fields.newer.at.mistake("`from` and `to` must have the same number of `[*]`"))
            .help("name one item with `[0]` or `[field=value]`")),
    }
}

fn split_without_each(split: &Split) -> Result<Option<Move>> {
    let text = at_each(&split.text);
    let list_of = |field| at_each(field).map(|(list, _)| list.path);
    let list = split.fields.first().and_then(list_of);
    if let Some(odd) = split.fields.iter().find(|field| list_of(field) != list || list.is_some() != text.is_some()) {
        let path = Shown(&odd.path);
        return Err(odd
            .at
            .mistake(format!("`{path}` must have as many `[*]` as the text, and lie beside the other parts")));
    }
    let (Some((text_list, text)), Some(list)) = (text, list) else { return Ok(None) };
    let list = split.fields[0].with(list);
    let fields = split.fields.iter().filter_map(at_each).map(|(_, field)| field).collect();
    let lists = match split.text_side {
        Side::Older => Pair { older: text_list, newer: list },
        Side::Newer => Pair { older: list, newer: text_list },
    };
    Ok(Some(for_items(lists, vec![Rule::Split(Split { text, fields, ..split.clone() })])))
}

fn for_items(lists: Pair<Field>, rules: Vec<Rule>) -> Move {
    Move { inner: Some((Scope::Items, rules)), ..Move::plain(lists.older, lists.newer) }
}

/// The path before and after its first `[*]`.
fn at_each(field: &Field) -> Option<(Field, Field)> {
    let position = field.path.iter().position(|step| *step == Segment::Each)?;
    Some((field.with(&field.path[..position]), field.with(&field.path[position + 1..])))
}
