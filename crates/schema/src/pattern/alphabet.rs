//! Keeps patterns with Unicode classes small.
//!
//! Go matches whole characters, so `\p{L}{0,256}` costs it 256 instructions. Our engine matches bytes, and would spend
//! megabytes on the UTF-8 of every letter, 256 times over. But a pattern cannot tell apart the characters that are in
//! the same of its classes, so one of them can represent the rest, both in the pattern and in the text.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};

/// The first character of each run of like characters beyond ASCII, in order, and the run's representative.
#[derive(Debug)]
pub(super) struct Alphabet(Vec<(char, char)>);

impl Alphabet {
    pub fn of(pattern: &Hir) -> Self {
        let classes = Classes::of([pattern]);
        let starts: BTreeSet<char> = classes.edges().filter(|edge| !edge.is_ascii()).chain(['\u{80}']).collect();
        let mut representatives = HashMap::new();
        let runs =
            starts.into_iter().map(|start| (start, *representatives.entry(classes.sort_of(start)).or_insert(start)));
        Self(runs.collect())
    }

    /// The pattern for texts that have been through [`spell`](Self::spell).
    pub fn narrow(&self, pattern: &Hir) -> Hir {
        let representatives = self.0.iter().map(|&(_, one)| ClassUnicodeRange::new(one, one));
        keep_only(&ClassUnicode::new(representatives.chain([ClassUnicodeRange::new('\0', '\x7f')])), pattern)
    }

    /// The text with each character replaced by its representative.
    pub fn spell<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if text.is_ascii() {
            return text.into();
        }
        let run = |character: char| self.0[..self.0.partition_point(|&(start, _)| start <= character)].last();
        text.chars().map(|character| run(character).map_or(character, |&(_, one)| one)).collect()
    }
}

/// The sets of characters that some patterns name.
pub(crate) struct Classes(BTreeSet<Vec<ClassUnicodeRange>>);

impl Classes {
    pub fn of<'p>(patterns: impl IntoIterator<Item = &'p Hir>) -> Self {
        let (mut classes, mut parts) = (BTreeSet::new(), Vec::from_iter(patterns));
        while let Some(part) = parts.pop() {
            match part.kind() {
                HirKind::Class(Class::Unicode(class)) => _ = classes.insert(class.ranges().to_vec()),
                HirKind::Class(Class::Bytes(class)) => {
                    classes.extend(class.to_unicode_class().map(|it| it.ranges().to_vec()))
                }
                HirKind::Literal(text) => {
                    classes.extend(
                        String::from_utf8_lossy(&text.0).chars().map(|it| vec![ClassUnicodeRange::new(it, it)]),
                    );
                }
                other => parts.extend(other.subs()),
            }
        }
        Self(classes)
    }

    /// The first character of each range, and the first after it.
    pub fn edges(&self) -> impl Iterator<Item = char> {
        self.0.iter().flatten().flat_map(|range| [Some(range.start()), (range.end()..=char::MAX).nth(1)]).flatten()
    }

    /// Which of the classes hold a character. The patterns cannot tell two of one sort apart.
    pub fn sort_of(&self, character: char) -> Vec<bool> {
        let holds = |class: &Vec<ClassUnicodeRange>| {
            class.get(class.partition_point(|range| range.end() < character)).is_some_and(|it| it.start() <= character)
        };
        self.0.iter().map(holds).collect()
    }
}

fn keep_only(kept: &ClassUnicode, pattern: &Hir) -> Hir {
    let each = |parts: &[Hir]| parts.iter().map(|part| keep_only(kept, part)).collect();
    match pattern.kind() {
        HirKind::Class(Class::Unicode(class)) => {
            let mut class = class.clone();
            class.intersect(kept);
            Hir::class(Class::Unicode(class))
        }
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(keep_only(kept, &repetition.sub))),
        HirKind::Capture(group) => keep_only(kept, &group.sub),
        HirKind::Concat(parts) => Hir::concat(each(parts)),
        HirKind::Alternation(parts) => Hir::alternation(each(parts)),
        _ => pattern.clone(),
    }
}
