//! Finding the bounds that make rules cost too much, by estimating them again under other bounds.

use super::children;
use super::rules::Compiled;
use crate::cel::estimate::sizes::{REQUEST_BYTES, Sizing, keyword};
use crate::{FieldPath, Kubernetes, Schema};

/// Past these, the search would hold up the refusal.
const MOST_NODES: usize = 20_000;
const MOST_PLACES: usize = 40;
/// How many places the advice names.
const NAMED: usize = 3;

/// What to change in `root` for these rules to fit the budget together.
pub(super) fn advice<'s>(
    root: &'s Schema,
    rules: &[Compiled<'s>],
    budget: u64,
    kubernetes: Kubernetes,
) -> Option<String> {
    let total = |sizing: &Sizing<'s>| rules.iter().fold(0, |total: u64, rule| total.saturating_add(rule.cost(sizing)));
    let with =
        |places: &[&'s Schema], bound| total(&Sizing { assumed: (places.to_vec(), bound), ..Sizing::new(kubernetes) });
    let largest_fit = |places: &[&'s Schema]| {
        let (mut fits, mut too_large) = (0, REQUEST_BYTES);
        while too_large - fits > 1 {
            let middle = if fits == 0 { 1 } else { fits.midpoint(too_large) };
            *if with(places, middle) <= budget { &mut fits } else { &mut too_large } = middle;
        }
        Some(fits).filter(|bound| *bound > 0)
    };
    let sizing = Sizing::new(kubernetes);
    total(&sizing);
    let mut places = sizing.consulted.take();
    if places.len() > MOST_PLACES || rules.iter().map(|rule| rule.checked.size).sum::<usize>() > MOST_NODES {
        return Some("`crdhook check --costs` lists the dearest rules".into());
    }
    let named = |place: &Schema| {
        let field = field_of(root, place)?.to_string();
        Some(format!("{} of {}", keyword(place), if field.is_empty() { "the root" } else { &field }))
    };
    // An enum bounds its text, and a resource's own name can have no bound.
    places.retain(|place| place.choices().is_none() && named(place).is_some());
    let is_missing = |place: &&Schema| place.count(keyword(place)).is_none();
    // A place matters if its bound changes the cost while the others are small.
    let matters = |place: &&'s Schema| {
        let others = Vec::from_iter(places.iter().copied().filter(|other| !std::ptr::eq(*other, *place)));
        with(&others, 1) != with(&places, 1)
    };
    let missing = Vec::from_iter(places.iter().copied().filter(is_missing).filter(matters));
    let each_alone = |places: &[&'s Schema]| {
        let fits =
            places.iter().filter_map(|place| Some(format!("{} to at most {}", named(place)?, largest_fit(&[place])?)));
        Some(Vec::from_iter(fits.take(NAMED)).join(", or ")).filter(|fits| !fits.is_empty())
    };
    let all_missing = Vec::from_iter(missing.iter().filter_map(|place| named(place))).join(" and ");
    Some(match (missing.len(), largest_fit(&missing), each_alone(&missing)) {
        (1, _, Some(one)) => format!("set {one}"),
        (2.., Some(all), Some(one)) => format!("set {all_missing}: at most {all} each would fit; so would setting only {one}"),
        (2.., Some(all), None) => format!("set {all_missing}: at most {all} each would fit"),
        _ if let Some(one) = each_alone(&places) => format!("lower {one}"),
        _ if let Some(all) = largest_fit(&places) => format!("no one bound is enough: at most {all} for each that it depends on would fit"),
        _ => "no bound helps: it works on a result whose size the API server cannot estimate, such as that of string() or orValue()".into(),
    })
}

fn field_of(schema: &Schema, place: &Schema) -> Option<FieldPath> {
    if std::ptr::eq(schema, place) {
        return Some(FieldPath::root());
    }
    let mut children = children(schema, &FieldPath::root()).into_iter();
    children.find_map(|(child, _, step)| Some(FieldPath::from_iter([step]).join(field_of(child, place)?)))
}
