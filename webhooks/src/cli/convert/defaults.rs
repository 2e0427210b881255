//! Keeping the meaning of an absent field, which is its own version's schema default.

use crdhook_schema::{FieldPath, Segment, Version};
use serde_json::Value;

use crate::Webhook;

/// The object with those of its defaults written out that the other version would not supply alike, and their paths.
pub(super) fn pin(webhook: &Webhook, from: &Version, to: &Version, object: &Value) -> (Value, Vec<FieldPath>) {
    let mut pinned = object.clone();
    from.schema.apply_defaults(&mut pinned);
    // What a manifest says once the cluster has read it in the new version. A default that is only saved in an
    // annotation need not be, since the old version supplies it again.
    let meaning = |object: &Value| {
        let mut new = webhook.convert(object.clone(), &to.name).ok()?;
        to.schema.apply_defaults(&mut new);
        new.as_object_mut()?.retain(|field, _| field != "metadata" && field != "status");
        Some(new)
    };
    if pinned == *object {
        return (pinned, Vec::new());
    }
    let meant = meaning(&pinned);
    if meaning(object) == meant {
        return (object.clone(), Vec::new());
    }
    let mut defaulted = Vec::new();
    find_defaulted(object, &pinned, &FieldPath::root(), &mut defaulted);
    let mut needed: Vec<FieldPath> = Vec::new();
    for path in defaulted {
        let mut without = pinned.clone();
        if !remove(&mut without, &path) {
            continue;
        }
        if meaning(&without) == meant {
            pinned = without;
        } else {
            needed.retain(|parent| !path.segments().starts_with(parent.segments()));
            needed.push(path);
        }
    }
    (pinned, needed)
}

/// The fields that `full` has and `given` lacks, each before those inside it.
fn find_defaulted(given: &Value, full: &Value, path: &FieldPath, found: &mut Vec<FieldPath>) {
    for (name, field) in full.as_object().into_iter().flatten().filter(|(name, field)| given[name] != **field) {
        if given[name].is_null() {
            found.push(path.field(name));
        }
        find_defaulted(&given[name], field, &path.field(name), found);
    }
    for (index, item) in full.as_array().into_iter().flatten().enumerate() {
        find_defaulted(&given[index], item, &path.index(index), found);
    }
}

/// Returns whether the field was there.
fn remove(object: &mut Value, path: &FieldPath) -> bool {
    let Some((Segment::Field(last) | Segment::Key(last), parents)) = path.segments().split_last() else { return false };
    let parent = parents.iter().try_fold(object, |value, segment| match segment {
        Segment::Field(name) | Segment::Key(name) => value.get_mut(name),
        Segment::Index(index) => value.get_mut(index),
    });
    parent.and_then(Value::as_object_mut).and_then(|fields| fields.remove(last)).is_some()
}
