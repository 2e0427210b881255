//! Keeping the meaning of an absent field, which is its own version's schema default.

use crdhook_schema::compare::differences;
use crdhook_schema::path::is_field;
use crdhook_schema::{FieldPath, Typed, path};
use serde_json::Value;

use super::objects::Change;

/// The object with those of its defaults written out that the other version would not supply alike, and their paths.
pub(super) fn pin(Change { webhook, from, to, .. }: &Change, object: &Value) -> (Value, Vec<FieldPath>) {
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

    let mut needed: Vec<FieldPath> = Vec::new();
    for path in defaulted_fields(object, &pinned) {
        let mut without = pinned.clone();
        if path::remove(&mut without, &path).is_none() {
            continue;
        }
        if meaning(&without) == meant {
            pinned = without;
        } else {
            needed.retain(|parent| !path.starts_with(parent));
            needed.push(path);
        }
    }
    (pinned, needed)
}

/// The fields that `full` has and `given` lacks, each before those inside it.
fn defaulted_fields(given: &Value, full: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    for added in differences(Some(given), Some(full)) {
        Typed::untyped(added.new.unwrap_or_default()).walk(&mut |inner, _| {
            found.push(added.path.join(inner).to_static());
            true
        });
    }
    found.retain(|path| is_field(path));
    found
}
