//! Shows from its text that a new CEL rule holds for every object that was valid before.

use serde_json::Value;

/// What is known of every old value at one place.
pub(super) struct Facts {
    holding: Vec<String>,
    failing: Vec<String>,
}

impl Facts {
    /// `absent` names fields that no old value can have.
    pub fn new<'a>(rules: impl Iterator<Item = &'a str>, absent: impl Iterator<Item = &'a String>) -> Self {
        let mut holding = vec![String::from("true")];
        rules.for_each(|rule| conjuncts(&compact(rule), &mut holding));
        Self { holding, failing: absent.map(|name| format!("has(self.{name})")).chain(["false".into()]).collect() }
    }

    /// Adds fields that every old value has.
    pub fn with_present<'a>(mut self, names: impl Iterator<Item = &'a String>) -> Self {
        self.holding.extend(names.map(|name| format!("has(self.{name})")));
        self
    }

    pub fn imply(&self, rule: &str) -> bool {
        self.decide(&compact(rule), true, 0)
    }

    /// Whether the expression is sure to have this value. CEL's `||` and `&&` pass over an error in an operand that
    /// does not decide them, so one operand is enough.
    fn decide(&self, text: &str, wanted: bool, depth: usize) -> bool {
        const MAX_DEPTH: usize = 32;
        let text = unwrapped(text);
        if (if wanted { &self.holding } else { &self.failing }).iter().any(|fact| fact == text) {
            return true;
        }
        let decide = |part: &str, wanted| depth < MAX_DEPTH && self.decide(part, wanted, depth + 1);
        if let [condition, branches @ ..] = &split(text, "?")[..]
            && !branches.is_empty()
        {
            let [branches] = branches else { return false };
            let [then, otherwise] = split(branches, ":")[..] else { return false };
            return (decide(condition, true) && decide(then, wanted))
                || (decide(condition, false) && decide(otherwise, wanted));
        }
        for (operator, decisive) in [("||", true), ("&&", false)] {
            let parts = split(text, operator);
            match (parts.len(), wanted == decisive) {
                (1, _) => {}
                (_, true) => {
                    return parts.iter().any(|part| decide(part, wanted))
                        || (wanted && (self.widens(&parts) || is_exhaustive(&parts)));
                }
                (_, false) => return parts.iter().all(|part| decide(part, wanted)),
            }
        }
        // Only a call or parentheses are sure to be all that the `!` applies to.
        let negated = text.strip_prefix('!').filter(|rest| {
            unwrapped(rest.strip_prefix("has").unwrap_or(rest)) != rest.strip_prefix("has").unwrap_or(rest)
        });
        negated.is_some_and(|rest| decide(rest, !wanted))
    }

    /// Whether these alternatives include all of an old rule's.
    fn widens(&self, alternatives: &[&str]) -> bool {
        let is_among = |old: &&str| alternatives.iter().any(|new| unwrapped(new) == unwrapped(old));
        self.holding.iter().any(|rule| split(rule, "?").len() == 1 && split(rule, "||").iter().all(is_among))
    }
}

/// Whether one alternative asks for a field of `self`, which cannot fail, and another for its absence.
fn is_exhaustive(alternatives: &[&str]) -> bool {
    let is_plain_test = |test: &str| {
        let name = test.strip_prefix("has(self.").and_then(|rest| rest.strip_suffix(')'));
        name.is_some_and(|name| name.chars().all(|letter| letter.is_alphanumeric() || letter == '_'))
    };
    alternatives
        .iter()
        .filter_map(|it| it.strip_prefix('!'))
        .any(|test| is_plain_test(test) && alternatives.contains(&test))
}

/// A rule that reads `oldSelf` is only run on updates, unless that is optional.
pub(super) fn is_transition(rule: &Value) -> bool {
    source(rule).contains("oldSelf")
}

pub(super) fn source(rule: &Value) -> &str {
    rule["rule"].as_str().unwrap_or_default().trim()
}

fn conjuncts(text: &str, found: &mut Vec<String>) {
    let text = unwrapped(text);
    found.push(text.into());
    if split(text, "?").len() == 1 && split(text, "||").len() == 1 {
        found.extend(split(text, "&&").into_iter().map(|part| unwrapped(part).to_owned()));
    }
}

/// Each character outside a string, with its offset and how many brackets are open around it.
fn code(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut quote, mut escaped, mut depth) = (None, false, 0_usize);
    text.char_indices().filter_map(move |(offset, letter)| {
        match (quote, letter) {
            (Some(_), _) if escaped => escaped = false,
            (Some(_), '\\') => escaped = true,
            (Some(open), _) => quote = Some(open).filter(|&open| open != letter),
            (None, '"' | '\'') => quote = Some(letter),
            (None, _) => {
                depth = depth.saturating_sub(usize::from(")]}".contains(letter)));
                let around = depth;
                depth += usize::from("([{".contains(letter));
                return Some((offset, letter, around));
            }
        }
        None
    })
}

/// Comments, raw strings and triple quotes would mislead [`code`], so an expression with any is left in one piece.
fn is_plain(text: &str) -> bool {
    let pairs = code(text).map(|(offset, ..)| &text[offset..]);
    !text.contains("'''")
        && !text.contains("\"\"\"")
        && !pairs.into_iter().any(|rest| ["//", "r'", "r\"", "R'", "R\""].iter().any(|start| rest.starts_with(start)))
}

/// Without the spaces that mean nothing.
fn compact(text: &str) -> String {
    let text = text.trim();
    if !is_plain(text) {
        return text.into();
    }
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let mut spaces = code(text).filter(|(_, letter, _)| letter.is_whitespace()).map(|(offset, ..)| offset).peekable();
    let mut compact = String::new();
    for (offset, letter) in text.char_indices() {
        if spaces.next_if_eq(&offset).is_none() {
            compact.push(letter);
        } else if compact.ends_with(is_word) && text[offset + letter.len_utf8()..].starts_with(is_word) {
            compact.push(' ');
        }
    }
    compact
}

/// The operands of an operator that stands outside all brackets.
fn split<'a>(text: &'a str, operator: &str) -> Vec<&'a str> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (offset, ..) in code(text).filter(|&(.., depth)| depth == 0) {
        if offset >= start && text[offset..].starts_with(operator) && !text[..offset].ends_with('.') && is_plain(text) {
            parts.push(&text[start..offset]);
            start = offset + operator.len();
        }
    }
    parts.push(&text[start..]);
    parts
}

fn unwrapped(mut text: &str) -> &str {
    while text.starts_with('(')
        && text.ends_with(')')
        && is_plain(text)
        && code(text).filter(|&(.., depth)| depth == 0).count() == 2
    {
        text = &text[1..text.len() - 1];
    }
    text
}
