//! Cutting a failure down to what makes it fail.

use crdhook_schema::path::{self, find, find_mut};
use crdhook_schema::{FieldPath, Version};
use serde_json::Value;

use crate::scenario::Step;

/// The fewest steps with the smallest bodies for which `fails` still holds, found in at most `trials` calls of it.
pub(super) fn steps(mut steps: Vec<Step>, mut trials: usize, fails: &mut dyn FnMut(&[Step]) -> bool) -> Vec<Step> {
    let mut attempt = |steps: &[Step]| {
        trials.checked_sub(1).is_some_and(|left| {
            trials = left;
            fails(steps)
        })
    };
    for _ in 0..2 {
        for index in (0..steps.len()).rev() {
            let fewer = [&steps[..index], &steps[index + 1..]].concat();
            if attempt(&fewer) {
                steps = fewer;
            }
        }
        for index in 0..steps.len() {
            steps[index].body = value(steps[index].body.clone(), &mut |body| {
                let mut smaller = steps.clone();
                smaller[index].body = body.clone();
                attempt(&smaller)
            });
        }
    }
    steps
}

/// As [`value`], for an object, which keeps its `apiVersion` and `kind`.
pub(super) fn object(object: Value, mut fails: impl FnMut(&Value) -> bool) -> Value {
    value(object, &mut |smaller| smaller.get("apiVersion").is_some() && smaller.get("kind").is_some() && fails(smaller))
}

/// As [`object`], for one that has to stay valid.
pub(super) fn valid_object(version: &Version, whole: Value, mut fails: impl FnMut(&Value) -> bool) -> Value {
    object(whole, |it| it["metadata"]["name"].is_string() && version.validate(it).is_empty() && fails(it))
}

/// The value without whatever `fails` can do without. Parents go first, and halves of a list before its items.
fn value(mut value: Value, fails: &mut dyn FnMut(&Value) -> bool) -> Value {
    let mut pending = vec![FieldPath::root()];
    while let Some(path) = pending.pop() {
        let mut chunk = find(&value, &path).and_then(Value::as_array).map_or(0, Vec::len).div_ceil(2);
        while chunk > 0 {
            let length = find(&value, &path).and_then(Value::as_array).map_or(0, Vec::len);
            for start in (0..length).step_by(chunk).rev() {
                let mut smaller = value.clone();
                if let Some(Value::Array(items)) = find_mut(&mut smaller, &path) {
                    items.drain(start..items.len().min(start + chunk));
                }
                if fails(&smaller) {
                    value = smaller;
                }
            }
            chunk /= 2;
        }
        match find(&value, &path).cloned() {
            Some(Value::Array(items)) => pending.extend((0..items.len()).map(|index| path.index(index))),
            Some(Value::Object(fields)) => {
                for child in fields.keys().map(|name| path.field(name)) {
                    let mut smaller = value.clone();
                    path::remove(&mut smaller, &child);
                    if fails(&smaller) { value = smaller } else { pending.push(child) }
                }
            }
            _ => {}
        }
    }
    value
}
