//! Finding, by trial, as many of some edits as can be made.

use std::cell::Cell;

use serde_json::Value;

/// Each trial maps a whole object, so their number is bounded by its size: about this many JSON values are mapped.
const VALUES: usize = 1_000_000;
const MIN_TRIALS: usize = 64;

/// The trials that are left. Whoever runs out has to leave data as it is, or report what was not reached.
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    pub fn for_object(object: &Value) -> Self {
        fn count(value: &Value) -> usize {
            1 + match value {
                Value::Object(fields) => fields.values().map(count).sum(),
                Value::Array(items) => items.iter().map(count).sum(),
                Value::String(text) => text.len() / 256,
                _ => 0,
            }
        }
        Self(Cell::new((VALUES / count(object)).max(MIN_TRIALS)))
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }

    /// Takes one trial, if there is one.
    pub fn spend(&self) -> bool {
        self.0.replace(self.0.get().saturating_sub(1)) > 0
    }

    /// Offers `attempt` all the edits at once, and then halves of what it refuses, so that a few conflicts among many
    /// edits take few trials. Returns the edits that it did not take.
    pub fn bisect<'e, T>(&self, edits: &'e [T], attempt: &mut impl FnMut(&'e [T]) -> bool) -> Vec<&'e T> {
        if edits.is_empty() || (self.spend() && attempt(edits)) {
            return Vec::new();
        }
        if edits.len() == 1 || self.is_spent() {
            return edits.iter().collect();
        }
        let (first, second) = edits.split_at(edits.len() / 2);
        let mut refused = self.bisect(first, attempt);
        refused.extend(self.bisect(second, attempt));
        refused
    }
}
