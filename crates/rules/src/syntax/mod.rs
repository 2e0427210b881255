//! A rules file as written, with its groups expanded. Nothing here looks at a schema.

mod file;
mod located;
mod moves;
mod rule;

use std::ops::Index;

use crdhook_schema::FieldPath;
use crdhook_schema::cel::Expression;
use serde_json::Value;

pub(super) use self::file::parse;
use super::mistake::At;
use super::plan::{Form, Parts, Rounding};

/// One document: everything about one CRD.
pub(super) struct Document {
    pub(super) at: At,
    pub(super) name: Option<Name>,
    pub(super) crd: Option<Name>,
    pub(super) conversions: Vec<Conversion>,
    pub(super) identities: Vec<(Name, Vec<Identity>)>,
    pub(super) defaults: Vec<(Name, Vec<FieldDefault>)>,
    pub(super) validations: Vec<(Name, Vec<Validation>)>,
}

pub(super) struct Conversion {
    pub(super) at: At,
    pub(super) versions: Pair<Name>,
    pub(super) rules: Vec<Rule>,
    pub(super) omit_zero: bool,
    /// The key of an earlier webhook's annotation on each version's objects.
    pub(super) predecessor: Pair<Option<Name>>,
    pub(super) unsaved: Pair<Vec<Field>>,
}

/// The fields that identify the items of a list that has no keys.
pub(super) struct Identity {
    pub(super) list: Name,
    pub(super) by: Vec<String>,
}

pub(super) struct FieldDefault {
    pub(super) field: Field,
    pub(super) value: Given,
    pub(super) when: Condition,
}

pub(super) struct Validation {
    pub(super) field: Option<Field>,
    pub(super) rule: Cel,
    pub(super) message: Option<String>,
    pub(super) message_expression: Option<Cel>,
    pub(super) warn: bool,
    pub(super) on_delete: bool,
    pub(super) ratchet: Option<bool>,
}

#[derive(Clone)]
pub(super) enum Rule {
    Move(Box<Move>),
    Split(Split),
    Set(Set),
    Drop(Side, Field),
    /// The first case whose condition holds applies.
    Choose(Vec<Case>),
    /// Rules that apply only when leaving that side.
    OneWay(Side, Vec<Rule>),
}

#[derive(Clone)]
pub(super) struct Move {
    pub(super) fields: Pair<Field>,
    /// Which items are taken from a list whose path ends in a selector.
    pub(super) filters: Pair<Condition>,
    pub(super) omit_empty: bool,
    pub(super) change: Option<Change>,
    /// Rules for what is inside the value.
    pub(super) inner: Option<(Scope, Vec<Rule>)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Object,
    Items,
}

/// How a moved value differs between the versions.
#[derive(Clone)]
pub(super) enum Change {
    Table {
        rows: Vec<Pair<Literal>>,
        keys_are_text: bool,
        /// What a value that is not listed becomes on each side. With nothing it is kept, and with `null` dropped.
        otherwise: Pair<Option<Literal>>,
    },
    Cast(Pair<Option<Form>>, Option<Rounding>, At),
    /// Text on that side, a list on the other.
    Separated(Side, String),
    KeyBy {
        key: Name,
        value: Option<Name>,
    },
    /// The expression for leaving each side.
    Cel(Pair<Cel>),
}

/// One text on one side, several fields on the other.
#[derive(Clone)]
pub(super) struct Split {
    pub(super) text_side: Side,
    pub(super) text: Field,
    pub(super) fields: Vec<Field>,
    pub(super) parts: Parts,
}

#[derive(Clone)]
pub(super) struct Set {
    pub(super) side: Side,
    pub(super) field: Field,
    pub(super) value: Given,
    pub(super) if_absent: bool,
}

#[derive(Clone)]
pub(super) enum Given {
    Literal(Literal),
    Cel(Cel),
}

#[derive(Clone)]
pub(super) struct Case {
    pub(super) when: Pair<Condition>,
    pub(super) rules: Vec<Rule>,
}

/// Tests that must all hold.
pub(super) type Condition = Vec<Test>;

#[derive(Clone)]
pub(super) enum Test {
    Has(Field),
    Is(Field, Literal),
    In(Field, Vec<Literal>),
    Not(Condition),
    Any(Vec<Condition>),
    Cel(Cel),
}

#[derive(Clone)]
pub(super) struct Field {
    pub(super) path: FieldPath,
    /// Written with `$.`: it starts at the whole object, not at the scope.
    pub(super) from_root: bool,
    pub(super) at: At,
}

#[derive(Clone)]
pub(super) struct Name {
    pub(super) text: String,
    pub(super) at: At,
}

#[derive(Clone)]
pub(super) struct Literal {
    pub(super) value: Value,
    pub(super) at: At,
}

#[derive(Clone)]
pub(super) struct Cel {
    pub(super) expression: Expression,
    pub(super) source: String,
    /// The path from the rule's scope to `self`. It is empty unless the rule has been lifted out of a `within`.
    pub(super) this: FieldPath,
    pub(super) at: At,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Older,
    Newer,
}

/// One thing for each of two neighbouring versions.
#[derive(Clone, Default)]
pub(super) struct Pair<T> {
    pub(super) older: T,
    pub(super) newer: T,
}

impl Move {
    pub(super) fn plain(older: Field, newer: Field) -> Self {
        Self { fields: Pair { older, newer }, filters: Pair::default(), omit_empty: false, change: None, inner: None }
    }

    pub(super) fn inner_rules(&self) -> &[Rule] {
        self.inner.as_ref().map_or(&[], |(_, rules)| rules)
    }
}

impl From<Move> for Rule {
    fn from(rule: Move) -> Self {
        Self::Move(Box::new(rule))
    }
}

impl Field {
    /// Another path, blamed on the same place in the file.
    pub(super) fn with(&self, path: impl Into<FieldPath>) -> Self {
        Self { path: path.into(), ..self.clone() }
    }
}

impl Side {
    pub(super) fn other(self) -> Self {
        match self {
            Self::Older => Self::Newer,
            Self::Newer => Self::Older,
        }
    }
}

impl<T> Index<Side> for Pair<T> {
    type Output = T;

    fn index(&self, side: Side) -> &T {
        match side {
            Side::Older => &self.older,
            Side::Newer => &self.newer,
        }
    }
}
