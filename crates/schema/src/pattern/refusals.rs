//! What the regex crate takes and Go does not.

use regex_syntax::ast::parse::Parser;
use regex_syntax::ast::{
    Ast, ClassSet, ClassSetItem, ClassUnicode, ClassUnicodeKind, Flag, Flags, HexLiteralKind, Literal, LiteralKind,
    Repetition, RepetitionKind, RepetitionRange,
};

/// How often Go lets anything repeat, nested counts multiplied.
const MOST_REPEATS: u32 = 1_000;

/// Go allows a compiled pattern 128 MiB, at 40 bytes for each instruction.
const MOST_STEPS: u64 = (128 << 20) / 40;

type Refusal = Option<&'static str>;

/// Why Go refuses a pattern that has been [translated](super::translate).
pub(super) fn of(translated: &str) -> Refusal {
    let tree = Parser::new().parse(translated).ok()?;
    in_tree(&tree, MOST_REPEATS).or_else(|| (steps(&tree) > MOST_STEPS).then_some("it is too large"))
}

/// At least how many instructions it compiles to.
fn steps(tree: &Ast) -> u64 {
    match tree {
        Ast::Repetition(repetition) => u64::from(count(repetition)) * steps(&repetition.ast),
        Ast::Group(group) => steps(&group.ast),
        Ast::Alternation(all) => all.asts.iter().map(steps).sum(),
        Ast::Concat(all) => all.asts.iter().map(steps).sum(),
        _ => 1,
    }
}

/// How many copies of its operand a repetition takes.
fn count(repetition: &Repetition) -> u32 {
    use RepetitionRange::{AtLeast, Bounded, Exactly};
    if let RepetitionKind::Range(Exactly(count) | AtLeast(count) | Bounded(_, count)) = repetition.op.kind {
        count.max(1)
    } else {
        1
    }
}

fn in_tree(tree: &Ast, repeats: u32) -> Refusal {
    match tree {
        Ast::Repetition(outer) if matches!(*outer.ast, Ast::Repetition(_)) => {
            Some("Go has no repetition of a repetition")
        }
        Ast::Repetition(repetition) if count(repetition) > repeats => Some("Go repeats nothing more than 1000 times"),
        Ast::Repetition(repetition) => in_tree(&repetition.ast, repeats / count(repetition)),
        Ast::Group(group) => group.flags().and_then(in_flags).or_else(|| in_tree(&group.ast, repeats)),
        Ast::Flags(set) => in_flags(&set.flags),
        Ast::Alternation(all) => all.asts.iter().find_map(|part| in_tree(part, repeats)),
        Ast::Concat(all) => all.asts.iter().find_map(|part| in_tree(part, repeats)),
        Ast::Literal(literal) => in_literal(literal),
        Ast::ClassUnicode(class) => in_unicode_class(class),
        Ast::ClassBracketed(class) => in_set(&class.kind),
        _ => None,
    }
}

fn in_flags(flags: &Flags) -> Refusal {
    let is_set =
        [Flag::IgnoreWhitespace, Flag::Unicode, Flag::CRLF].iter().any(|flag| flags.flag_state(*flag) == Some(true));
    is_set.then_some("Go has only the flags i, m, s and U")
}

fn in_literal(literal: &Literal) -> Refusal {
    let is_long = matches!(&literal.kind, LiteralKind::HexFixed(kind) | LiteralKind::HexBrace(kind) if *kind != HexLiteralKind::X);
    is_long.then_some(r"Go has no \u; write \x{…}")
}

fn in_unicode_class(class: &ClassUnicode) -> Refusal {
    let is_known = match &class.kind {
        ClassUnicodeKind::OneLetter(_) => true,
        ClassUnicodeKind::Named(name) => {
            let is = |property| regex_syntax::parse(&format!(r"\p{{{property}={name}}}")).is_ok();
            !name.starts_with("Is") && (is("gc") || is("sc"))
        }
        ClassUnicodeKind::NamedValue { .. } => false,
    };
    (!is_known).then_some(r"Go's \p takes only a category or a script")
}

fn in_set(set: &ClassSet) -> Refusal {
    fn in_item(item: &ClassSetItem) -> Refusal {
        match item {
            ClassSetItem::Literal(literal) => in_literal(literal),
            ClassSetItem::Range(range) => in_literal(&range.start).or(in_literal(&range.end)),
            ClassSetItem::Unicode(class) => in_unicode_class(class),
            ClassSetItem::Union(all) => all.items.iter().find_map(in_item),
            ClassSetItem::Bracketed(class) => match &class.kind {
                ClassSet::Item(ClassSetItem::Union(all)) if matches!(&all.items[..], [ClassSetItem::Literal(first), ..] if first.c == ':') => {
                    Some("there is no such named class")
                }
                inner => in_set(inner),
            },
            _ => None,
        }
    }
    if let ClassSet::Item(item) = set { in_item(item) } else { None }
}
