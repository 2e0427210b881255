//! The most that each function can cost, and how large its result can be.

use super::{Estimator, Known, Size, UNKNOWN, longer, total};
use crate::Feature;
use crate::cel::checker::{Node, Overload, Shape, Type};
use crate::cel::prices::{LIST, MATCHING, READING, scaled};

/// The length of pattern that checking any named format is priced as.
const FORMAT_PATTERN: f64 = 128.0;

impl<'n, 's> Estimator<'n, 's> {
    pub(super) fn call(&mut self, name: &str, nodes: &'n [Node<'s>], overloads: &[&Overload]) -> Known<'n> {
        let arguments = Vec::from_iter(nodes.iter().map(|node| self.node(node)));
        let joined = |one: &Known, other: &Known| {
            let both = one.entries.zip(other.entries);
            both.map(|([keys, values], [other_keys, other_values])| [keys.or(other_keys), values.or(other_values)])
        };
        let mut known = Known { cost: total(arguments.iter().map(|argument| argument.cost)), ..Known::default() };
        match (name, &arguments[..]) {
            ("_&&_" | "_||_", _) => return known,
            ("_?_:_", [test, yes, no]) => {
                let (cost, size) = (total([test.cost, yes.cost.max(no.cost)]), Some(yes.size().or(no.size())));
                return Known { cost, path: Vec::new(), size, entries: joined(yes, no) };
            }
            ("dyn", [value]) if self.follows_entries => (known.size, known.entries) = (value.size, value.entries),
            ("_+_", [left, right]) => known.entries = joined(left, right),
            _ => {}
        }
        let mut dearest = u64::from(overloads.is_empty());
        for overload in overloads {
            let (price, size) = self.price(name, &overload.parameters, nodes, &arguments);
            dearest = dearest.max(price);
            known.size = known.size.into_iter().chain(size).reduce(Size::or);
            if let ("_[_]", [Type::Named(container @ ("list" | "map"), _), _]) = (name, &overload.parameters[..]) {
                known.path = longer(&arguments[0].path, if *container == "list" { "@items" } else { "@values" });
                known.size = arguments[0].entries.map(|[_, values]| values);
            }
        }
        Known { cost: total([known.cost, dearest]), ..known }
    }

    fn price(&self, name: &str, parameters: &[Type], nodes: &[Node], arguments: &[Known]) -> (u64, Option<Size>) {
        let size = |at: usize| arguments.get(at).map_or(UNKNOWN, Known::size);
        let (first, second) = (size(0).1, size(1).1);
        let literal = |at: usize| {
            if let Some(Shape::Literal(_, whole)) = nodes.get(at).map(|it| &it.shape) { *whole } else { None }
        };
        let count = |at, otherwise| literal(at).map_or(otherwise, |whole| whole.max(0).unsigned_abs());
        let (reading, twice) = (|size| scaled(size, READING), scaled(first, 2.0 * READING));
        let matching = reading(first.saturating_add(1)).saturating_mul(scaled(second, MATCHING));
        let new_list = |size: u64, factor: f64| (total([scaled(size, factor), 1 + LIST]), Some(Size(0, size)));
        let takes = |at: usize, names: &[&str]| parameters.get(at).is_some_and(|it| names.contains(&it.name()));
        let (is_text, has_equality_prices) =
            (takes(0, &["string", "bytes"]), self.sizing.kubernetes.has(Feature::EqualityPrices));
        let item = nodes.first().and_then(|list| list.value_type.parameters().first());
        let item_size = || match &arguments[0].path[..] {
            [] => UNKNOWN.1,
            path => self.size_at(&longer(path, "@items")).unwrap_or(UNKNOWN).1,
        };
        let price = match name {
            "_==_" if has_equality_prices && nodes[0].value_type == nodes[1].value_type => {
                match nodes[0].value_type.name() {
                    "ip" | "cidr" | "quantity" | "semver" => 1,
                    "format" => reading(64),
                    "url" => reading(arguments[1].size.map_or(1, |size| size.1)),
                    _ => reading(first.min(second)),
                }
            }
            "_==_" | "_!=_" => reading(first.min(second)),
            "_<_" | "_<=_" | "_>_" | "_>=_" if is_text => reading(first.min(second)),
            "_+_" if is_text => return (reading(first.saturating_add(second)), Some(size(0).plus(size(1)))),
            "_+_" if takes(0, &["list"]) => return (1, Some(size(0).plus(size(1)))),
            "@in" if takes(1, &["list"]) => scaled(second, 1.0),
            "bytes" if takes(0, &["string"]) => return (reading(first), Some(Size(size(0).0, first.wrapping_mul(4)))),
            "string" if takes(0, &["bytes"]) => return (reading(first), Some(Size(size(0).0 / 4, first))),
            "strings.quote" => {
                return (reading(first), Some(Size(size(0).0 + 2, first.wrapping_mul(2).wrapping_add(2))));
            }
            ".startsWith" | ".endsWith" => reading(second),
            ".contains" => reading(first).saturating_mul(reading(second)),
            ".matches" => matching,
            ".find" | ".findAll" => return (matching, Some(Size(0, first))),
            ".lowerAscii" | ".upperAscii" | ".substring" | ".trim" => return (reading(first), Some(size(0))),
            "url" => return (reading(first), has_equality_prices.then(|| size(0))),
            ".format" | "cidr" | "isCIDR" | "ip" | "isIP" | "quantity" | "isQuantity" | "semver" | "isSemver" => {
                reading(first)
            }
            "ip.isCanonical" => twice,
            ".replace" => return (twice, Some(replaced(size(0), size(1), size(2)))),
            ".split" => return (twice, Some(Size(0, literal(2).map_or(first, i64::cast_unsigned)))),
            ".join" => {
                let gaps = if arguments.len() > 1 { second.saturating_mul(first.saturating_sub(1)) } else { 0 };
                let length = total([item.map_or(0, |_| first.saturating_mul(item_size())), gaps]);
                return (reading(length), Some(Size(0, length)));
            }
            ".isSorted" | ".sum" | ".min" | ".max" | ".indexOf" | ".lastIndexOf" => match item.map(Type::name) {
                Some("string" | "bytes") => first.saturating_mul(total([1, reading(item_size())])),
                Some(_) => first,
                None => reading(first),
            },
            // For addresses of 16 bytes.
            ".containsIP" | ".containsCIDR" => {
                let comparing = reading(32) + if name == ".containsCIDR" { reading(16) + 1 } else { 0 };
                total([comparing, if takes(1, &["string"]) { reading(second) } else { 0 }])
            }
            ".validate" => scaled(reading(second), FORMAT_PATTERN * MATCHING),
            "sets.contains" | "sets.intersects" => total([scaled(first.saturating_mul(second), 1.0), 1]),
            "sets.equivalent" => total([scaled(first.saturating_mul(second), 2.0), 1]),
            ".slice" => return new_list(count(2, first).wrapping_sub(count(1, 0)), 1.0),
            "lists.range" => return new_list(count(0, u64::MAX), 1.0),
            ".reverse" => return new_list(first, 1.0),
            ".flatten" => return new_list(first, if arguments.len() > 1 { count(1, u64::MAX) as f64 } else { 1.0 }),
            ".distinct" | ".sort" | ".sortBy" => {
                let keys = parameters.last().and_then(|list| list.parameters().first()).map(Type::name);
                let factor = if matches!(keys, Some("string" | "bytes")) { 2.0 + READING } else { 2.0 };
                return new_list(first.saturating_mul(first), factor);
            }
            _ => 1,
        };
        (price, None)
    }
}

/// The size of a text in which each `old` has become `new`.
fn replaced(text: Size, old: Size, new: Size) -> Size {
    let most = match old.0 {
        0 => total([text.1.saturating_add(1).saturating_mul(new.1), text.1]),
        shortest if new.1 <= shortest => text.1,
        shortest => text.1.div_ceil(shortest).saturating_mul(new.1),
    };
    Size(0, most)
}
