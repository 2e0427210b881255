//! Keeps patterns with Unicode classes small.
//!
//! Go matches whole characters, so `\p{L}{0,256}` costs it 256 instructions. Our engine matches bytes, and would spend
//! megabytes on the UTF-8 of every letter, 256 times over. But a pattern cannot tell apart the characters that are in
//! the same of its classes, so one of them can represent the rest, both in the pattern and in the text.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};

/// The first character of each run of like characters beyond ASCII, in order, and the run's representative.
#[derive(Clone, Debug)]
pub(super) struct Alphabet(Vec<(char, char)>);

impl Alphabet {
    pub fn of(pattern: &Hir) -> Self {
        let mut classes = BTreeSet::new();
        collect_classes(pattern, &mut classes);
        let edges = classes.iter().flatten().flat_map(|range| [Some(range.start()), (range.end()..=char::MAX).nth(1)]);
        let starts: BTreeSet<char> = edges.flatten().filter(|edge| !edge.is_ascii()).chain(['\u{80}']).collect();
        let mut representatives: HashMap<Vec<bool>, char> = HashMap::new();
        let runs = starts.into_iter().map(|start| {
            let holds = |class: &Vec<ClassUnicodeRange>| {
                class.get(class.partition_point(|range| range.end() < start)).is_some_and(|it| it.start() <= start)
            };
            (start, *representatives.entry(classes.iter().map(holds).collect()).or_insert(start))
        });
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

fn collect_classes(pattern: &Hir, classes: &mut BTreeSet<Vec<ClassUnicodeRange>>) {
    match pattern.kind() {
        HirKind::Class(Class::Unicode(class)) => _ = classes.insert(class.ranges().to_vec()),
        HirKind::Literal(literal) => {
            let text = String::from_utf8_lossy(&literal.0);
            classes.extend(text.chars().filter(|it| !it.is_ascii()).map(|it| vec![ClassUnicodeRange::new(it, it)]));
        }
        other => other.subs().iter().for_each(|part| collect_classes(part, classes)),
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
