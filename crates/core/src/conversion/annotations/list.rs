//! Annotations apart from their object.

use std::borrow::Cow;

use serde_json::{Map, Value};

/// A key and its value.
pub(crate) type Annotation<'a> = (Cow<'a, str>, Cow<'a, str>);

/// In the order of their keys, each key once. An apply can bring one for each field, with long keys that are much alike,
/// so copying them into a JSON map would cost more than converting the object.
#[derive(Clone, Default)]
pub(crate) struct Annotations<'a>(Vec<Annotation<'a>>);

impl<'a> Annotations<'a> {
    /// Those of the entries whose values are text.
    pub fn borrowed(entries: impl IntoIterator<Item = (&'a String, &'a Value)>) -> Self {
        entries.into_iter().filter_map(|(key, value)| Some((key.into(), value.as_str()?.into()))).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    pub fn contains(&self, key: &str) -> bool {
        self.0.binary_search_by(|(own, _)| (**own).cmp(key)).is_ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Their size, as the API server counts it.
    pub fn bytes(&self) -> usize {
        self.iter().map(|(key, value)| key.len() + value.len()).sum()
    }

    pub fn retain(&mut self, keeps: impl Fn(&str) -> bool) {
        self.0.retain(|(key, _)| keeps(key));
    }

    pub fn into_map(self) -> Map<String, Value> {
        self.into_iter().map(|(key, value)| (key.into_owned(), value.into())).collect()
    }

    pub fn into_owned(self) -> Annotations<'static> {
        let owned = |(key, value): Annotation| (key.into_owned().into(), value.into_owned().into());
        Annotations(self.0.into_iter().map(owned).collect())
    }

    /// Of two with the same key, the later one stays.
    fn sort(&mut self) {
        if self.0.is_sorted_by(|(one, _), (next, _)| one < next) {
            return;
        }
        self.0.sort_by(|(one, _), (other, _)| one.cmp(other));
        self.0.dedup_by(|later, earlier| {
            let is_repeated = later.0 == earlier.0;
            if is_repeated {
                std::mem::swap(later, earlier);
            }
            is_repeated
        });
    }
}

impl<'a, 'b: 'a> Extend<Annotation<'b>> for Annotations<'a> {
    fn extend<I: IntoIterator<Item = Annotation<'b>>>(&mut self, annotations: I) {
        let (count, annotations) = (self.0.len(), annotations.into_iter());
        self.0.reserve(annotations.size_hint().0);
        annotations.for_each(|annotation| self.0.push(annotation));
        if self.0.len() > count {
            self.sort();
        }
    }
}

impl<'a> FromIterator<Annotation<'a>> for Annotations<'a> {
    fn from_iter<I: IntoIterator<Item = Annotation<'a>>>(annotations: I) -> Self {
        let mut all = Self(annotations.into_iter().collect());
        all.sort();
        all
    }
}

impl<'a> IntoIterator for Annotations<'a> {
    type Item = Annotation<'a>;
    type IntoIter = std::vec::IntoIter<Annotation<'a>>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_value_of_a_key_counts() {
        let of =
            |pairs: &[(&'static str, &'static str)]| Vec::from_iter(pairs.iter().map(|&(k, v)| (k.into(), v.into())));
        let mut annotations = Annotations::from_iter(of(&[("b", "1"), ("a", "2"), ("b", "3"), ("b", "4")]));
        annotations.extend(of(&[("c", "5"), ("a", "6")]));
        assert_eq!(Vec::from_iter(annotations.iter()), [("a", "6"), ("b", "4"), ("c", "5")]);
    }
}
