//! Looking up the fields of objects by name.

use std::borrow::Borrow;
use std::cmp::Ordering;

use ref_cast::RefCast;
use serde_json::Value;

/// A name to look up in a map, which is searched key by key. Most names differ in their first byte, and testing that
/// is much quicker than calling `memcmp`, as `str` does. The order is the same.
#[derive(RefCast, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Name(str);

impl Name {
    #[inline]
    pub fn of(name: &str) -> &Self {
        Self::ref_cast(name)
    }
}

impl Borrow<Name> for String {
    #[inline]
    fn borrow(&self) -> &Name {
        Name::of(self)
    }
}

impl Ord for Name {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.0.as_bytes(), other.0.as_bytes()) {
            ([first, ..], [others, ..]) if first != others => first.cmp(others),
            (own, others) => own.cmp(others),
        }
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// As `object.get(name)`, by [`Name`].
#[inline]
pub fn get<'v>(object: &'v Value, name: &str) -> Option<&'v Value> {
    object.as_object()?.get(Name::of(name))
}

/// Each name that any of the objects has, once, with what each has there. The first object's names come first.
pub fn side_by_side<const N: usize>(
    objects: [Option<&Value>; N],
) -> impl Iterator<Item = (&String, [Option<&Value>; N])> {
    (0..N).flat_map(move |own| {
        let fields = objects[own].and_then(Value::as_object).into_iter().flatten();
        let is_new = move |name| objects[..own].iter().flatten().all(|earlier| get(earlier, name).is_none());
        fields.filter(move |(name, _)| is_new(name)).map(move |(name, value)| {
            let field = |at: usize| match at.cmp(&own) {
                Ordering::Less => None,
                Ordering::Equal => Some(value),
                Ordering::Greater => get(objects[at]?, name),
            };
            (name, std::array::from_fn(field))
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn names_have_the_order_of_texts() {
        let names = ["", "a", "ab", "b", "B", "é", "ê", "\u{0}"];
        for (one, other) in names.iter().flat_map(|one| names.map(|other| (*one, other))) {
            assert_eq!(Name::of(one).cmp(Name::of(other)), one.cmp(other), "{one:?} and {other:?}");
        }
    }

    #[test]
    fn each_name_comes_once_with_every_value() {
        let (first, last) = (json!({"b": 1, "c": 2}), json!({"a": 3, "c": null}));
        let no_object = json!(["c"]);
        let fields = Vec::from_iter(side_by_side([Some(&first), None, Some(&no_object), Some(&last)]));
        let expected = json!([["b", [1, "-", "-", "-"]], ["c", [2, "-", "-", null]], ["a", ["-", "-", "-", 3]]]);
        let shown =
            fields.iter().map(|(name, values)| json!([name, values.map(|it| it.cloned().unwrap_or("-".into()))]));
        assert_eq!(Value::from_iter(shown), expected);
    }
}
