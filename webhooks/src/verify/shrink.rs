//! Cutting a failing object down to what makes it fail.

use serde_json::Value;

use super::Law;
use super::edit::{beneath, places, remove_at};
use super::laws::Step;

/// Removing a field changes what a seed picks, so a smaller object gets several chances to fail.
const SEEDS: u64 = 12;
const MAX_CANDIDATES: usize = 600;

/// A small object that breaks the law, and how it does.
pub(super) fn shrink(step: &Step, law: Law, mut object: Value, mut problem: String, seed: u64) -> (Value, String) {
    let seeds = if law == Law::RoundTrip { 1 } else { SEEDS };
    let mut next = 0;
    for _ in 0..MAX_CANDIDATES {
        let Some(pointer) = removable(step, &object).into_iter().nth(next) else { break };
        let mut smaller = object.clone();
        remove_at(&mut smaller, &pointer);
        match (0..seeds).find_map(|offset| step.check(law, &smaller, seed.wrapping_add(offset))) {
            Some(still) => (object, problem) = (smaller, still),
            None => next += 1,
        }
    }
    (object, problem)
}

/// Parents come before their children, so that most of an object goes in a few steps.
fn removable(step: &Step, object: &Value) -> Vec<String> {
    let metadata = object["metadata"].as_object().into_iter().flat_map(|fields| fields.keys());
    let mut pointers: Vec<String> =
        metadata.filter(|name| *name != "name").map(|name| beneath("/metadata", name)).collect();
    pointers.extend(object.get("status").map(|_| "/status".into()));
    pointers.extend(places(&step.source().schema, object).into_iter().map(|(pointer, _)| pointer));
    pointers
}
