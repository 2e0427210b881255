//! Letting server-side apply prune through another version.
//!
//! To drop a field, the API server converts the object with and without it to each manager's version, removes the
//! paths that only the first has, and converts the rest back. Changed values and new paths go unnoticed. So a field is
//! pruned only if it has a path of its own over there, and kept only if that path does not depend on other fields.
//! Saved nodes have one. Where a mapping joins, derives or invents fields, these conversions get a *mark* for each such
//! field too, and an index from which the way back learns which marks are gone.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::annotations::Saved;
use super::crossing::Crossing;
use super::diff::diff;
use super::node::{Node, State, Step, find, remove};
use super::restore::{Restored, trials};

/// Adds marks to `lost` unless the crossing only copies and moves values, and says whether it did.
pub(super) fn add_marks<'a>(crossing: &Crossing, source: &'a Value, target: &Value, lost: &mut Vec<Node<'a>>) -> bool {
    let schema = &crossing.from.schema;
    let mut marks = diff(schema, source, target);
    marks.retain(|node| node.state != State::Absent);
    let moved: HashSet<&[Step]> = marks.iter().map(|node| node.path.as_slice()).collect();
    let bare = serde_json::json!({"metadata": source["metadata"]});
    let leaves = diff(schema, source, &bare).into_iter().filter(|node| leaf(node).is_some());
    let (moved_leaves, copied_leaves): (Vec<_>, Vec<_>) = leaves.partition(|node| moved.contains(node.path.as_slice()));

    let dependent = [&moved_leaves, &copied_leaves].map(|dropped| disturbed_by(crossing, source, dropped));
    let dependent: HashSet<Vec<Step>> = dependent.into_iter().flatten().collect();
    let arrived = diff(&crossing.to.schema, target, source);
    if lost.is_empty() && dependent.is_empty() && tally(&marks) == tally(&arrived) {
        return false;
    }
    marks.extend(copied_leaves.into_iter().filter(|node| dependent.contains(&node.path)));
    let is_order = |node: &Node| matches!(node.state, State::Order(_));
    let known: HashSet<_> = lost.iter().map(|node| (node.path.clone(), is_order(node))).collect();
    lost.extend(marks.into_iter().filter(|node| !known.contains(&(node.path.clone(), is_order(node)))));
    true
}

/// The fields of `source` that a plain round trip invents or loses once `dropped` is taken out.
fn disturbed_by(crossing: &Crossing, source: &Value, dropped: &[Node]) -> Vec<Vec<Step<'static>>> {
    if dropped.is_empty() {
        return Vec::new();
    }
    let mut rest = source.clone();
    dropped.iter().for_each(|node| remove(&mut rest, &node.path));
    let returned = crossing.back(&crossing.there(&rest));
    let changed = diff(&crossing.from.schema, &rest, &returned).into_iter();
    let fields = changed.filter(|node| leaf(node).is_some() || node.state == State::Absent);
    let owned = |step| match step {
        Step::Field(name) => Step::Field(Cow::Owned(name.into_owned())),
        Step::Item(keys) => Step::Item(keys),
        Step::Member(member) => Step::Member(member),
    };
    fields.map(|node| node.path.into_iter().map(owned).collect()).collect()
}

fn leaf<'n>(node: &'n Node) -> Option<&'n Value> {
    match &node.state {
        State::Set(value) | State::Mistyped(value) => Some(value),
        _ => None,
    }
}

/// How often each value occurs, with `None` for list items.
fn tally<'n>(nodes: &'n [Node]) -> HashMap<Option<&'n Value>, usize> {
    let mut counts = HashMap::new();
    for node in nodes.iter().filter(|node| leaf(node).is_some() || !matches!(node.path.last(), Some(Step::Field(_)))) {
        *counts.entry(leaf(node)).or_default() += 1;
    }
    counts
}

/// If the index or a saved order names nodes whose annotations are gone, apply has pruned them: they are removed from
/// `whole`, and the rest stands unchecked, since what is on show may still be the pruned nodes' values. Otherwise
/// `whole` is handed back.
pub(super) fn finish(crossing: &Crossing, sent: &Value, mut whole: Value, saved: &Saved) -> Result<Restored, Value> {
    let mut gone = pruned_paths(saved);
    if gone.is_empty() {
        return Err(whole);
    }
    // Children before parents; and last those that are on show unchanged, which seldom can go.
    gone.sort_by_cached_key(|path| (find(sent, path) == find(&whole, path), std::cmp::Reverse(path.len())));
    let schema = &crossing.from.schema;
    let unshown =
        |view: &Value| diff(schema, sent, view).iter().filter(|node| find(view, &node.path).is_none()).count();
    let mut view = crossing.back(&whole);
    let mut trials = trials(&whole);
    for path in gone {
        if trials == 0 || find(&whole, &path).is_none() {
            continue;
        }
        trials -= 1;
        let mut without = whole.clone();
        remove(&mut without, &path);
        // A field that the API server left on show has an owner in this version, so its source stays.
        let narrower = crossing.back(&without);
        if unshown(&narrower) <= unshown(&view) {
            (whole, view) = (without, narrower);
        }
    }
    Ok(Restored { target: whole, view })
}

fn pruned_paths<'a>(saved: &Saved<'a>) -> Vec<Vec<Step<'a>>> {
    let mut named = saved.index.clone();
    for node in &saved.nodes {
        if let State::Order(items) = &node.state {
            named.extend(items.iter().map(|item| node.path.iter().chain([item]).cloned().collect()));
        }
    }
    // Comparing a few paths is cheaper than hashing them.
    if named.len() <= 8 {
        named.retain(|path| !saved.nodes.iter().any(|node| node.path == *path));
    } else {
        let present: HashSet<&[Step]> = saved.nodes.iter().map(|node| node.path.as_slice()).collect();
        named.retain(|path| !present.contains(path.as_slice()));
    }
    named
}
