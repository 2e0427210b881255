//! Refuses a rule that no object can ever meet, since its author meant something else.

use crdhook_schema::Segment;

use crate::mistake::Result;
use crate::syntax::{Field, Given, Rule, Set, Side};

/// `leaving` holds the versions from which a conversion gets as far as these rules.
pub(super) fn check(rules: &[Rule], leaving: &[Side]) -> Result<()> {
    for (index, rule) in rules.iter().enumerate() {
        match rule {
            Rule::OneWay(side, rules) => {
                check(rules, if leaving.contains(side) { std::slice::from_ref(side) } else { &[] })?
            }
            Rule::Choose(cases) => {
                let mut undecided = leaving.to_vec();
                for case in cases {
                    check(&case.rules, &undecided)?;
                    undecided.retain(|&side| !case.when[side].is_empty());
                }
            }
            Rule::Move(rule) if !leaving.is_empty() => check(rule.inner_rules(), leaving)?,
            Rule::Move(rule) => refuse(&rule.fields.newer, UNREACHED)?,
            Rule::Split(rule) if leaving.is_empty() => refuse(&rule.text, UNREACHED)?,
            Rule::Set(Set { field, .. }) | Rule::Drop(_, field) if leaving.is_empty() => refuse(field, UNREACHED)?,
            Rule::Drop(side, field) if !leaving.contains(side) => {
                refuse(field, "a field is dropped on leaving its version, and this rule applies only on entering it")?;
            }
            Rule::Set(rule) if rules[..index].iter().any(|earlier| shuts_out(earlier, rule)) => {
                refuse(&rule.field, "an earlier rule always gives this field its value")?;
            }
            Rule::Split(_) | Rule::Set(_) | Rule::Drop(..) => {}
        }
    }
    Ok(())
}

const UNREACHED: &str = "it stands under both `forward` and `backward`, or after a case that always holds";

/// Objects are merged, so only another sort of constant leaves no room for a second.
fn shuts_out(earlier: &Rule, rule: &Set) -> bool {
    let Rule::Set(earlier) = earlier else { return false };
    let constant = |set: &Set| matches!(&set.value, Given::Literal(literal) if !literal.value.is_object());
    (earlier.side == rule.side && earlier.field.path == rule.field.path)
        && (constant(earlier) && constant(rule))
        && (rule.if_absent || !earlier.if_absent)
}

fn refuse(field: &Field, reason: &str) -> Result<()> {
    // A group's rule may have its effect where the group is used another time.
    match field.at.path.first() {
        Some(Segment::Field(section)) if section == "groups" => Ok(()),
        _ => Err(field.at.mistake("this rule can have no effect").help(reason)),
    }
}
