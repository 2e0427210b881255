//! Naming a few objects of many in a message.

use serde_json::Value;

use super::api::object_name;

/// How many objects or kinds a message names, unless it has a number of its own.
pub(super) const NAMED: usize = 3;

/// How many objects have something in common, and the names of the first `N`.
#[derive(Default)]
pub(super) struct Examples<const N: usize = NAMED> {
    pub count: usize,
    pub names: Vec<String>,
}

impl<const N: usize> Examples<N> {
    pub fn add(&mut self, metadata: &Value) {
        self.count += 1;
        self.names.extend((self.names.len() < N).then(|| object_name(metadata)));
    }
}

/// Such as `a, b and 3 more`.
pub(super) fn some_of<'a>(first: impl IntoIterator<Item = &'a String>, count: usize) -> String {
    let first = Vec::from_iter(first.into_iter().map(String::as_str));
    let more = count.checked_sub(first.len()).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    first.join(", ") + &more.unwrap_or_default()
}
