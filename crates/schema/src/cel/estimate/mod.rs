//! The most that an expression can cost, as the API server estimates it when a CRD is written.
//!
//! Its oddities are ours, since the bound at which a CRD is refused depends on them. The chief one: a value's size is looked
//! up by the path that led to it, less its first step. So an item of a list that a call made has the size of `self`.

mod calls;
pub(crate) mod sizes;

use self::sizes::Sizing;
use super::checker::{ACCUMULATOR, Fold, Node, Shape, Type};
use super::{Declared, prices};
use crate::Feature;

/// The least and the most items or characters.
#[derive(Clone, Copy)]
struct Size(u64, u64);

const UNKNOWN: Size = Size(0, u64::MAX);

impl Size {
    fn or(self, other: Self) -> Self {
        Self(self.0.min(other.0), self.1.max(other.1))
    }

    fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0), self.1.saturating_add(other.1))
    }
}

/// What is known of a node's value.
#[derive(Clone, Default)]
struct Known<'n> {
    cost: u64,
    path: Vec<&'n str>,
    size: Option<Size>,
    /// The sizes of the keys and of the values, in a list or a map that the expression made.
    entries: Option<[Size; 2]>,
}

impl Known<'_> {
    fn size(&self) -> Size {
        self.size.unwrap_or(UNKNOWN)
    }
}

struct Estimator<'n, 's> {
    root: Declared<'s>,
    sizing: &'n Sizing<'s>,
    scope: Vec<(&'n str, Known<'n>)>,
    follows_entries: bool,
}

/// For one evaluation, where `self` is `root`.
pub(crate) fn of<'s>(expression: &Node<'s>, root: Declared<'s>, sizing: &Sizing<'s>) -> u64 {
    let follows_entries = sizing.kubernetes.has(Feature::EntrySizes);
    Estimator { root, sizing, scope: Vec::new(), follows_entries }.node(expression).cost
}

fn total(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(0, u64::saturating_add)
}

fn longer<'n>(path: &[&'n str], step: &'n str) -> Vec<&'n str> {
    [path, &[step]].concat()
}

impl<'n, 's> Estimator<'n, 's> {
    fn node(&mut self, node: &'n Node<'s>) -> Known<'n> {
        let mut known = match &node.shape {
            Shape::Literal(size, _) => Known { size: Some(Size(*size, *size)), ..Known::default() },
            Shape::Name(name) => {
                let bound = self.scope.iter().rfind(|(bound, _)| bound == name).map(|(_, known)| known.clone());
                let bound = bound.unwrap_or_else(|| Known { path: vec![name], ..Known::default() });
                Known { cost: 1, size: self.size_of(&bound.path, &node.value_type).or(bound.size), ..bound }
            }
            Shape::Select(operand, field) => {
                let (known, is_counted) = (self.node(operand), matches!(operand.value_type.name(), "object" | "map"));
                let cost = total([known.cost, is_counted.into()]);
                Known { cost, path: longer(&known.path, field), ..Known::default() }
            }
            Shape::Has(operand) => Known { cost: self.node(operand).cost, ..Known::default() },
            Shape::Call(name, arguments, overloads) => self.call(name, arguments, overloads),
            Shape::List(items) => self.collection(prices::LIST, &[], items),
            Shape::Map(keys, values) => self.collection(prices::MAP, keys, values),
            Shape::Fold(fold) => self.fold(fold),
            Shape::Bind(name, parts) => self.bind(name, parts),
        };
        known.size = known.size.or_else(|| self.size_of(&known.path, &node.value_type));
        known.entries.take_if(|_| !self.follows_entries);
        known
    }

    fn size_of(&self, path: &[&str], value_type: &Type) -> Option<Size> {
        let value_type = value_type.unwrapped().filter(|_| self.follows_entries).unwrap_or(value_type);
        let is_scalar = matches!(value_type.name(), "bool" | "double" | "duration" | "int" | "timestamp" | "uint");
        self.size_at(path).or(is_scalar.then_some(Size(1, 1)))
    }

    fn size_at(&self, path: &[&str]) -> Option<Size> {
        let (mut place, steps) = (self.root, path.split_first()?.1);
        for (index, step) in steps.iter().enumerate() {
            place = match (*step, place.elements()) {
                ("@items" | "@values", elements) => elements?,
                ("@keys", Some(_)) if place.schema.items.is_none() && index + 1 == steps.len() => {
                    return Some(Size(0, 0));
                }
                (name, None) => place.field(name)?,
                _ => return None,
            };
        }
        Some(Size(0, self.sizing.largest(place)))
    }

    fn collection(&mut self, price: u64, keys: &'n [Node<'s>], values: &'n [Node<'s>]) -> Known<'n> {
        let [keys, values] = [keys, values].map(|nodes| Vec::from_iter(nodes.iter().map(|node| self.node(node))));
        let widest = |all: &[Known]| all.iter().map(Known::size).reduce(Size::or).unwrap_or(Size(0, 0));
        let (count, key_size) = (values.len() as u64, if price == prices::LIST { Size(1, 1) } else { widest(&keys) });
        let cost = total(keys.iter().chain(&values).map(|known| known.cost).chain([price]));
        Known { cost, path: Vec::new(), size: Some(Size(count, count)), entries: Some([key_size, widest(&values)]) }
    }

    fn fold(&mut self, fold: &'n Fold<'s>) -> Known<'n> {
        let (range, start, outer) = (self.node(&fold.range), self.node(&fold.start), self.scope.len());
        let is_list = fold.range.value_type.name() == "list";
        let steps = match (fold.names.len(), is_list) {
            (1, true) => [("@items", 1); 2],
            (_, true) => [("@indices", 0), ("@items", 1)],
            (_, false) => [("@keys", 0), ("@values", 1)],
        };
        self.scope.push((ACCUMULATOR, if self.follows_entries { start.clone() } else { Known::default() }));
        for (name, (step, side)) in fold.names.iter().zip(steps) {
            let has_path = self.follows_entries || fold.range.value_type.name() != "dyn";
            let path = if has_path { longer(&range.path, step) } else { Vec::new() };
            self.scope.push((name, Known { path, size: range.entries.map(|sizes| sizes[side]), ..Known::default() }));
        }
        let [condition, step, result] = [&fold.condition, &fold.step, &fold.result].map(|node| self.node(node));
        self.scope.truncate(outer);
        let steps = range.size().1.saturating_mul(total([condition.cost, step.cost]));
        let is_one_value = self.follows_entries && matches!(fold.start.shape, Shape::Literal(..));
        Known {
            cost: total([range.cost, start.cost, steps, result.cost]),
            path: Vec::new(),
            size: if is_one_value { start.size } else { Some(range.size()) },
            entries: step.entries,
        }
    }

    /// It is a loop over an empty list, and older releases take it for no more than that.
    fn bind(&mut self, name: &'n str, [value, body]: &'n [Node<'s>; 2]) -> Known<'n> {
        let (value, outer) = (self.node(value), self.scope.len());
        self.scope.extend(self.follows_entries.then(|| (name, value.clone())));
        let body = self.node(body);
        self.scope.truncate(outer);
        let size = if self.follows_entries { body.size } else { Some(Size(0, 0)) };
        Known { cost: total([prices::LIST, value.cost, body.cost]), path: Vec::new(), size, entries: body.entries }
    }
}
