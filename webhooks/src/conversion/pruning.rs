//! Letting server-side apply prune through another version.
//!
//! To drop a field, the API server converts the object with and without it to each manager's version, removes the
//! paths that only the first has, and converts the rest back. Changed values and new paths go unnoticed. So a field is
//! pruned only if it has a path of its own over there, and kept only if that path does not depend on other fields.
//! Saved nodes have one. Where a mapping joins, derives or invents fields, or the other version has them inside an atomic
//! value, an object that may be pruned in this way gets a *mark* for each such field too, and an index from which the way
//! back learns which marks are gone.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::SeedableRng;
use rand::rngs::StdRng;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::annotations::Saved;
use super::carrier::Carrier;
use super::crossing::Crossing;
use super::diff::diff;
use super::node::{Node, State, Step, find, remove};
use super::restore::{Restored, trials};
use crate::schema::{ListType, Schema, Shape};

/// A schema with more nodes than this cannot be covered by a few samples.
const MAX_SAMPLED_NODES: usize = 200;
const SAMPLES: usize = 200;

/// Who will read a converted object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// Only clients, and etcd.
    Reading,
    /// Perhaps the API server's field manager, which needs marks.
    FieldManagement,
}

impl Purpose {
    /// Apply prunes through a version if some manager has used it and an applier has used another.
    pub(super) fn of(managed_fields: &RawValue, api_version: &str) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Entry {
            api_version: String,
            operation: String,
            subresource: String,
        }
        let entries: Vec<Entry> = serde_json::from_str(managed_fields.get()).unwrap_or_default();
        let (here, elsewhere): (Vec<_>, Vec<_>) = entries.iter().partition(|entry| entry.api_version == api_version);
        let applied = elsewhere.iter().any(|entry| entry.operation == "Apply" && entry.subresource.is_empty());
        if applied && !here.is_empty() { Self::FieldManagement } else { Self::Reading }
    }
}

/// Whether this crossing's objects need marks. The index gets through only if an object has one both with and without
/// the dropped fields, so one object cannot tell: "a/b" is joined from two fields, but "a" looks merely moved.
pub(super) fn needs_marks(crossing: &Crossing) -> bool {
    !*crossing.only_moves.get_or_init(|| samples_only_move(crossing))
}

/// The marks that an object needs beside its `lost` nodes.
pub(super) fn marks<'a>(crossing: &Crossing, source: &'a Value, target: &Value, lost: &[Node]) -> Vec<Node<'a>> {
    survey(crossing, source, target, lost).0
}

/// The marks for an object, and whether it could do without them.
fn survey<'a>(crossing: &Crossing, source: &'a Value, target: &Value, lost: &[Node]) -> (Vec<Node<'a>>, bool) {
    let schema = &crossing.from.schema;
    let mut marks = diff(schema, source, target);
    marks.retain(|node| node.state != State::Absent);
    let moved: HashSet<&[Step]> = marks.iter().map(|node| node.path.as_slice()).collect();
    let empty = Value::from_iter(source.get("metadata").map(|metadata| ("metadata", metadata.clone())));
    let (moved_nodes, copied_nodes): (Vec<_>, Vec<_>) =
        diff(schema, source, &empty).into_iter().partition(|node| moved.contains(node.path.as_slice()));

    let is_order = |node: &Node| matches!(node.state, State::Order(_));
    let saved: HashSet<_> = lost.iter().map(|node| (node.path.clone(), is_order(node))).collect();
    let is_leaf: fn(&&Node) -> bool = |node| leaf(node).is_some();
    // A mapping may also depend on an object's being there at all.
    let dependent = [(&moved_nodes, is_leaf), (&moved_nodes, |_| true), (&copied_nodes, is_leaf)]
        .map(|(nodes, dropped)| disturbed_by(crossing, source, nodes.iter().filter(dropped)));
    let dependent: HashSet<_> =
        dependent.into_iter().flatten().filter(|path| !saved.contains(&(path.clone(), false))).collect();
    let (enclosed, copied_nodes): (Vec<_>, Vec<_>) = (copied_nodes.into_iter())
        .partition(|node| has_own_path(schema, &node.path) && !has_own_path(&crossing.to.schema, &node.path));
    marks.extend(enclosed);
    marks.retain(|node| !saved.contains(&(node.path.clone(), is_order(node))));
    let only_moved = dependent.is_empty()
        && lost.iter().all(|node| node.state != State::Absent)
        && tally(schema, &marks) == tally(&crossing.to.schema, &diff(&crossing.to.schema, target, source));
    for node in copied_nodes.into_iter().filter(|node| !is_order(node) && !saved.contains(&(node.path.clone(), false)))
    {
        if dependent.contains(&node.path) {
            marks.push(node);
        } else if leaf(&node).is_some_and(Value::is_array) || !matches!(node.path.last(), Some(Step::Field(_))) {
            // Mappings divide lists and pick items from them, so these may be copied now and moved with one more field.
            marks.push(Node { state: State::Shown, ..node });
        }
    }
    (marks, only_moved)
}

/// Whether generated objects all can do without marks. The seed is fixed, so every replica decides alike.
fn samples_only_move(crossing: &Crossing) -> bool {
    fn size(schema: &Schema) -> usize {
        let children = schema.properties.values().chain(schema.items.as_deref()).chain(schema.additional.as_deref());
        1 + children.map(size).sum::<usize>()
    }
    let mut rng = StdRng::seed_from_u64(0);
    let only_moves = |index| {
        // Objects that began in the other version have the values that the mapping gives meaning to.
        let native = index % 4 != 0;
        let version = if native { crossing.from } else { crossing.to };
        let Value::Object(sample) = version.generate(&mut rng, Shape::Partial) else { return false };
        let sample = Carrier::new(sample, crossing.bare, |_| false).content;
        let source = if native { sample } else { crossing.back(&sample) };
        let target = crossing.there(&source);
        survey(crossing, &source, &target, &diff(&crossing.from.schema, &source, &crossing.back(&target))).1
    };
    size(&crossing.from.schema) <= MAX_SAMPLED_NODES
        && catch_unwind(AssertUnwindSafe(|| (0..SAMPLES).all(only_moves))).unwrap_or(false)
}

/// The fields of `source` that a plain round trip invents or loses once these nodes are taken out.
fn disturbed_by<'n>(
    crossing: &Crossing,
    source: &Value,
    dropped: impl Iterator<Item = &'n Node<'n>>,
) -> Vec<Vec<Step<'static>>> {
    let mut rest = source.clone();
    dropped.for_each(|node| remove(&mut rest, &node.path));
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

/// Whether field management can name this place. It cannot inside an atomic value, nor by other keys than a list's own.
fn has_own_path(root: &Schema, path: &[Step]) -> bool {
    let mut schema = Some(root);
    path.iter().all(|step| {
        let Some(parent) = schema else { return true };
        schema = step.schema(parent);
        match (step, &parent.list_type) {
            (Step::Field(_), _) => !parent.atomic_map,
            (Step::Item(keys), ListType::Map(names)) => {
                keys.len() == names.len() && names.iter().all(|name| keys.contains_key(name))
            }
            (Step::Member(_), ListType::Set) => true,
            _ => false,
        }
    })
}

/// How often each value occurs, with `None` for list items, and whether it has a path of its own.
fn tally<'n>(schema: &Schema, nodes: &'n [Node]) -> HashMap<(Option<&'n Value>, bool), usize> {
    let mut counts = HashMap::new();
    let is_item = |node: &Node| node.state == State::Present && !matches!(node.path.last(), Some(Step::Field(_)));
    for node in nodes.iter().filter(|node| leaf(node).is_some() || is_item(node)) {
        *counts.entry((leaf(node), has_own_path(schema, &node.path))).or_default() += 1;
    }
    counts
}

/// Removes from `whole` the nodes that apply has pruned. The rest stands unchecked, since what is on show may still be
/// the pruned nodes' values.
pub(super) fn finish(crossing: &Crossing, sent: &Value, mut whole: Value, mut gone: Vec<Vec<Step>>) -> Restored {
    // Children before parents; and last those that are on show unchanged, which seldom can go.
    gone.sort_by_cached_key(|path| (find(sent, path) == find(&whole, path), std::cmp::Reverse(path.len())));
    let schema = &crossing.from.schema;
    let unshown = |view: &Value| {
        let missing = |node: &&Node| find(view, &node.path).is_none() && has_own_path(schema, &node.path);
        diff(schema, sent, view).iter().filter(missing).count()
    };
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
    Restored { target: whole, view }
}

/// The nodes that the index or a saved order names, but whose annotations are gone.
pub(super) fn pruned_paths<'a>(saved: &Saved<'a>) -> Vec<Vec<Step<'a>>> {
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
