//! Keeping a defaulting webhook from overwriting what its version cannot show.

use crdhook_schema::typed::ownable_fields;
use serde_json::Value;

use crate::conversion::annotations::change::{Change, MissingItems, State, with_changes};
use crate::conversion::annotations::diff::{Granularity, diff};
use crate::conversion::{Budget, Converter};

/// `defaulted`, without the defaults that stand where another version has a value. To a defaulter, a field whose value is
/// saved looks absent, and to conversion its default would look like an edit.
pub(crate) fn spare_saved_data(converter: &Converter, version: usize, sent: &Value, defaulted: Value) -> Value {
    let others = converter.versions_saved_on(sent);
    if others.is_empty() {
        return defaulted;
    }
    let schema = |version: usize| &converter.crd().versions[version].schema;
    let changes = diff(schema(version), &defaulted, sent, |field| (field != "metadata").then_some(Granularity::Fields));
    let present = ownable_fields(schema(version), sent);
    let is_addition = |change: &Change| matches!(change.state, State::Set(_)) && !present.contains_key(&change.path);
    let (additions, edits): (Vec<_>, Vec<_>) = changes.into_iter().partition(is_addition);

    let mut object = with_changes(sent.clone(), &edits, MissingItems::StayDeleted);
    super::copy_field("metadata", &mut object, &defaulted);
    let views: Vec<Value> = others.iter().map(|&other| converter.convert(object.clone(), version, other)).collect();
    let keeps = |candidate: &Value, other: usize, before: &Value| {
        let after = converter.convert(candidate.clone(), version, other);
        let lost = diff(schema(other), before, &after, |field| (field != "metadata").then_some(Granularity::Subtrees));
        // An atomic list is one value, which a default inside an item changes without loss.
        !lost.iter().any(|change| matches!(&change.state, State::Set(value) if !value.is_array()))
    };
    let refused = Budget::for_object(&defaulted).bisect(&additions, &mut |some| {
        let fuller = with_changes(object.clone(), some, MissingItems::StayDeleted);
        let harmless = others.iter().zip(&views).all(|(&other, before)| keeps(&fuller, other, before));
        if harmless {
            object = fuller;
        }
        harmless
    });
    let mut object = if refused.is_empty() { defaulted.clone() } else { object };
    // The guard has written the annotations already, and in a stored object they prevail over what they contradict.
    if !edits.is_empty() {
        let saved = converter.saved_annotations(&converter.settle(&object, version, None));
        converter.replace_saved(&mut object, saved);
    }
    object
}
