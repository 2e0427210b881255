//! Works out which old entry each new one comes from, by comparing the two values.
//!
//! A wrong guess can only misplace a comment or a key: the values written are always the new ones.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::ops::Range;
use std::ptr;

use serde_json::Value;

use super::sheet::{Parts, Sheet};
use crate::emit::is_block;
use crate::node::{Entry, Form, YamlNode};

/// Likeness is judged pair by pair, so it is given up beyond this many pairs in one object or item.
const MAX_PAIRS: usize = 250_000;

/// The least [`likeness`] of two collections that are the same, or mostly so.
const COLLECTION: u8 = 4 * 3;

/// An entry that is no longer where it was.
#[derive(Clone, Copy)]
pub(super) struct Origin<'a> {
    pub entry: &'a Entry,
    pub value: &'a Value,
    pub in_flow: bool,
}

pub(super) struct Moves<'a> {
    sheet: &'a Sheet,
    /// By the address of the new value.
    origins: HashMap<*const Value, Origin<'a>>,
    /// The offsets of the entries that go somewhere as whole lines.
    carried: HashSet<usize>,
    /// For the offset of a comment, that of the innermost such entry around it.
    carriers: HashMap<usize, usize>,
}

/// A new entry.
struct Target<'a> {
    key: &'a str,
    value: &'a Value,
    in_flow: bool,
}

/// What left and what came within the object, or within one item of a list.
#[derive(Default)]
struct Scope<'a> {
    gone: Vec<Origin<'a>>,
    came: Vec<Target<'a>>,
    taken: Parts,
}

impl<'a> Moves<'a> {
    pub fn find(sheet: &'a Sheet, new: &'a Value) -> Self {
        let mut moves = Self { sheet, origins: HashMap::new(), carried: HashSet::new(), carriers: HashMap::new() };
        moves.search(&sheet.node, &sheet.value, new, sheet.is_json());
        moves
    }

    pub fn origin(&self, new: &Value) -> Option<Origin<'a>> {
        self.origins.get(&ptr::from_ref(new)).copied()
    }

    /// Whether an entry goes somewhere as whole lines, comments and all.
    pub fn is_carried(&self, entry: &Entry) -> bool {
        self.carried.contains(&entry.head.start)
    }

    /// Whether a comment goes along with an entry that starts at `offset` or later.
    pub fn is_taken(&self, comment: &Range<usize>, offset: usize) -> bool {
        self.carriers.get(&comment.start).is_some_and(|&carrier| carrier >= offset)
    }

    /// Where the earliest text that went into a new value stood.
    pub fn first_offset(&self, new: &Value) -> Option<usize> {
        if self.origins.is_empty() {
            return None;
        }
        let own = self.origin(new).map(|origin| origin.entry.head.start);
        own.or_else(|| children(new).filter_map(|child| self.first_offset(child)).min())
    }

    fn search(&mut self, node: &'a YamlNode, old: &'a Value, new: &'a Value, in_flow: bool) {
        let (sheet, mut scope) = (self.sheet, Scope::default());
        self.compare(node, old, new, in_flow, &mut scope);
        let mut came = Vec::new();
        scope.came.iter().for_each(|target| descendants(target, &mut came));
        if scope.gone.len() * came.len() > MAX_PAIRS {
            return;
        }
        let mut pairs = Vec::new();
        for (target, depth) in &came {
            let scored = |origin: &Origin<'a>| Some((likeness(origin, target)?, *depth, *origin, target));
            pairs.extend(scope.gone.iter().filter_map(scored));
        }
        // Collections first and from the outside in, since each takes along all that is inside it; then the best.
        pairs.sort_by_key(|&(likeness, depth, ..)| {
            (if likeness >= COLLECTION { depth } else { usize::MAX }, Reverse(likeness), depth)
        });
        let mut used: Vec<usize> = Vec::new();
        let mut filled: Vec<&Value> = Vec::new();
        for (_, _, origin, target) in pairs {
            let span = origin.entry.span();
            let spent = scope.taken.covers(span.start) || used.iter().any(|offset| span.contains(offset));
            let overlaps = |other: &&Value| holds(other, target.value) || holds(target.value, other);
            if spent || filled.iter().any(overlaps) {
                continue;
            }
            used.push(span.start);
            scope.taken.add(span);
            filled.push(target.value);
            self.origins.insert(ptr::from_ref(target.value), origin);
            if !origin.in_flow && !target.in_flow {
                let (comments, carrier) = (sheet.comments_in(sheet.lines(origin.entry).all()), origin.entry.head.start);
                self.carried.insert(carrier);
                self.carriers.extend(comments.iter().map(|comment| (comment.start, carrier)));
            }
            self.search(&origin.entry.node, origin.value, target.value, target.in_flow);
        }
    }

    fn compare(
        &mut self,
        node: &'a YamlNode,
        old: &'a Value,
        new: &'a Value,
        within_flow: bool,
        scope: &mut Scope<'a>,
    ) {
        if old == new {
            return;
        }
        let sheet = self.sheet;
        let bracketed = matches!(node.form, Form::Mapping { flow: true } | Form::Sequence { flow: true });
        let in_flow = within_flow || (bracketed && !node.entries.is_empty());
        match (node.form, old, new) {
            (Form::Mapping { .. }, Value::Object(before), Value::Object(after)) => {
                let irregular = !sheet.is_plain_block(node);
                for entry in node.entries.iter().filter(|entry| node.counts(entry)) {
                    let Some((key, value)) = entry.key().and_then(|key| before.get_key_value(key)) else { continue };
                    match after.get(key) {
                        Some(new) => self.compare(&entry.node, value, new, in_flow, scope),
                        None => scope.leave(sheet, Origin { entry, value, in_flow: irregular }),
                    }
                }
                let came = after.iter().filter(|&(key, _)| !before.contains_key(key));
                scope.came.extend(came.map(|(key, value)| Target { key, value, in_flow }));
            }
            (Form::Sequence { .. }, Value::Array(before), Value::Array(after)) => {
                let mut left: Vec<_> = node.entries.iter().zip(before).map(Some).collect();
                for (value, index) in after.iter().zip(align(before, after)) {
                    match index.and_then(|index| left.get_mut(index)?.take()) {
                        Some((entry, old)) => self.search(&entry.node, old, value, in_flow),
                        None => scope.came.push(Target { key: "", value, in_flow }),
                    }
                }
                left.into_iter().flatten().for_each(|(entry, old)| scope.leave_inside(sheet, &entry.node, old));
            }
            _ => {
                scope.leave_inside(sheet, node, old);
                scope.came.push(Target { key: "", value: new, in_flow: within_flow });
            }
        }
    }
}

impl<'a> Scope<'a> {
    fn leave(&mut self, sheet: &Sheet, origin: Origin<'a>) {
        self.gone.push(origin);
        self.leave_inside(sheet, &origin.entry.node, origin.value);
    }

    fn leave_inside(&mut self, sheet: &Sheet, node: &'a YamlNode, old: &'a Value) {
        let in_flow = !sheet.is_plain_block(node);
        for (index, entry) in node.entries.iter().enumerate() {
            match (entry.key().and_then(|key| old.get(key)), old.get(index)) {
                (Some(value), _) if node.counts(entry) => self.leave(sheet, Origin { entry, value, in_flow }),
                (_, Some(item)) => self.leave_inside(sheet, &entry.node, item),
                _ => {}
            }
        }
    }
}

/// A new entry and all entries inside it, each with its depth. What has no key is no entry.
fn descendants<'a>(target: &Target<'a>, all: &mut Vec<(Target<'a>, usize)>) {
    let mut queue = VecDeque::from([(target.key, target.value, 0)]);
    while let Some((key, value, depth)) = queue.pop_front() {
        if !key.is_empty() {
            all.push((Target { key, value, in_flow: target.in_flow }, depth));
        }
        queue.extend(value.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value, depth + 1)));
        queue.extend(value.as_array().into_iter().flatten().map(|item| ("", item, depth + 1)));
    }
}

fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().into_iter().flat_map(|fields| fields.values()).chain(value.as_array().into_iter().flatten())
}

fn holds(outer: &Value, inner: &Value) -> bool {
    ptr::eq(outer, inner) || children(outer).any(|child| holds(child, inner))
}

/// How surely the new entry is the old one, if at all.
fn likeness(origin: &Origin<'_>, target: &Target<'_>) -> Option<u8> {
    let (old_key, new_key) = (origin.entry.key()?.to_lowercase(), target.key.to_lowercase());
    let akin = old_key.len().min(new_key.len()) > 2 && (old_key.contains(&new_key) || new_key.contains(&old_key));
    // An annotation that is named after a field is not that field.
    let keys = if old_key == new_key { 2 } else { u8::from(akin && !new_key.contains('/')) };
    let values = match (origin.value, target.value) {
        (old, new) if old == new => 3,
        (Value::Object(old), Value::Object(new)) => {
            let shared = old.keys().filter(|key| new.contains_key(*key)).count();
            if shared * 2 > old.len().max(new.len()) { 4 } else { 0 }
        }
        (Value::String(old), Value::String(new)) if old.eq_ignore_ascii_case(new) => 2,
        (Value::Array(_), Value::Array(_)) => 1,
        (one, Value::Array(list)) | (Value::Array(list), one) if list.first() == Some(one) => 2,
        _ => 0,
    };
    let whole = values == 3 && is_block(origin.value);
    Some(if whole { 5 } else { values } * 3 + keys).filter(|&likeness| likeness > 0)
}

/// For each new item, the index of the old item that it continues.
pub(super) fn align(old: &[Value], new: &[Value]) -> Vec<Option<usize>> {
    let mut found: Vec<Option<usize>> = (0..new.len()).map(|at| (old.get(at) == new.get(at)).then_some(at)).collect();
    let mut free: Vec<bool> = (0..old.len()).map(|at| found.get(at).is_none_or(Option::is_none)).collect();
    let mut pair_by = |identity: &dyn Fn(&Value) -> Option<&Value>| {
        let mut waiting: HashMap<&Value, VecDeque<usize>> = HashMap::new();
        for (index, name) in (0..old.len()).filter(|&at| free[at]).filter_map(|at| Some((at, identity(&old[at])?))) {
            waiting.entry(name).or_default().push_back(index);
        }
        for (place, item) in found.iter_mut().zip(new).filter(|(place, _)| place.is_none()) {
            *place = identity(item).and_then(|name| waiting.get_mut(name)?.pop_front());
            place.iter().for_each(|&index| free[index] = false);
        }
    };
    let fields: BTreeSet<&String> =
        new.iter().take(8).filter_map(Value::as_object).flat_map(|item| item.keys()).collect();
    let telling = |field: &&str| {
        let mut seen = HashSet::new();
        old.iter().filter_map(|item| item.get(field)).all(|value| seen.insert(value))
    };
    // By all they say, then by any one field, then by nothing but their order.
    pair_by(&|item| Some(item));
    for field in ["name"].into_iter().chain(fields.into_iter().take(8).map(String::as_str)).filter(telling) {
        pair_by(&|item| item.get(field));
    }
    pair_by(&|item| Some(if item.is_object() { &Value::Bool(true) } else { &Value::Bool(false) }));
    found
}
