//! Guarding an update. Saved annotations are read-only: whatever the client sent, they follow from the stored object.

use std::borrow::Cow;

use crdhook_schema::{Version, write};
use serde_json::{Map, Value};

use super::clients::apply::Apply;
use super::clients::last_applied::MovedManifest;
use super::releases::{unmapped, unseen};
use super::stored::{ignored_annotation, move_saved_data_in, reads_otherwise, without_discarded};
use super::versions::Rebase;
use super::views::Views;
use super::{Guarded, Write, generation, keyless, ownership, same_content};
use crate::conversion::{Converter, Purpose, settle_nulls};
use crate::sabotage::Step;

pub(super) fn guard(converter: &Converter, write: Write, old: &Value) -> Guarded {
    let update = Update {
        converter,
        write,
        old,
        has_the_stored_annotations: converter.saved_entries(write.object).eq(converter.saved_entries(old)),
        apply: Apply::across_versions(converter, write),
        moved: MovedManifest::of(converter, write, old),
    };
    // A label or an annotation may be another version's field, so an edit of the metadata alone needs the full guard.
    let has_no_hidden_edit = || converter.is_spec_only() || write.is_status() || !same_content(write.object, old);
    if update.involves_one_version() && !update.brings_what_is_discarded() && has_no_hidden_edit() {
        let losses = (!write.is_status()).then(|| keyless::losses(converter, write.version, Some(old), write.object));
        return Guarded {
            losses: losses.unwrap_or_default(),
            is_refusable: !is_final(write.object),
            ..Guarded::default()
        };
    }
    update.guard()
}

struct Update<'a> {
    converter: &'a Converter,
    write: Write<'a>,
    old: &'a Value,
    /// Whether the client has sent the saved annotations just as the old object has them.
    has_the_stored_annotations: bool,
    apply: Option<Apply<'a>>,
    moved: Option<MovedManifest>,
}

impl<'a> Update<'a> {
    fn guard(&self) -> Guarded {
        let Self { converter, write, old, .. } = *self;
        let mut guarded = Guarded::default();
        // Where the guard changes the object, the API server has worked out `managedFields` for another one.
        let (mut object, mut is_corrected) = self.as_the_client_meant_it(&mut guarded);
        let is_edit = !same_content(&object, old);
        guarded.losses.extend(unmapped::rival_write(converter, write.version, old, &object));
        let involves_content = is_edit || !guarded.losses.is_empty();

        let mut before = without_discarded(converter, write, old);
        if !Step::PutBackAnnotations.is_on() {
            converter.replace_saved(before.to_mut(), converter.saved_annotations(write.object));
        }
        let only_finalizes = !is_edit && removes_a_finalizer(&object, old);
        let mut may_have_placed_status = only_finalizes && !converter.is_spec_only() && !is_final(&object);
        if !only_finalizes && let Some(views) = self.settled_views(&mut before, &mut object) {
            is_corrected |= rebase(converter, write, &before, &views, &mut object, &mut guarded);
            if write.subresource.is_none() && !self.has_the_stored_annotations {
                guarded.warnings.extend(ignored_annotation(converter, write, [old, &object]));
            }
            may_have_placed_status = views.has_placed_status;
        }
        if may_have_placed_status && write.subresource.is_none() && self.version().storage {
            guarded.update_first_in =
                converter.versions_that_move_status_in(old, write.version, write.managed_fields[1]);
        }
        // Controllers must always be able to write status and metadata, and to let an object go.
        guarded.is_refusable = (involves_content || (!guarded.losses.is_empty() && self.edits_another_spec(&object)))
            && !write.is_status()
            && !is_final(&object);

        let corrected = (is_corrected || self.brings_what_is_discarded()).then(|| [old, &object].map(Value::clone));
        // The patch should hold nothing that the API server would throw away.
        let mut object = self.confined(object, write.object);
        ownership::correct(converter, write, corrected.as_ref(), &mut object);
        Guarded { object: Some(object), ..guarded }
    }

    /// The old object in every version, once its saved data has [moved in](move_saved_data_in). `None` if it cannot.
    fn settled_views(&self, before: &mut Cow<Value>, object: &mut Value) -> Option<Views<'a>> {
        let Self { converter, write, .. } = *self;
        let views = |before: &Value| Views::of(converter, write, before);
        if !converter.has_saved(before) {
            return Some(views(before));
        }
        // A write to a subresource needs to know which annotations would be written now, even for the same data.
        let settled = write.subresource.is_none().then(|| views(before)).filter(|views| views.is_settled);
        settled.or_else(|| move_saved_data_in(converter, write, before.to_mut(), object).then(|| views(before)))
    }

    /// The object as a CRD with only this version would store it, with the old object's saved annotations. Also says
    /// whether that is another object than the client sent.
    fn as_the_client_meant_it(&self, guarded: &mut Guarded) -> (Value, bool) {
        let Self { converter, write, old, .. } = *self;
        let version = self.version();
        let mut object = self.confined(write.object.clone(), old);
        settle_nulls(&version.schema, &mut object, !self.involves_one_version());
        if !self.has_the_stored_annotations {
            converter.replace_saved(&mut object, converter.saved_annotations(old));
        }
        if let Some(moved) = &self.moved {
            moved.drop_from(&mut object, old, version.status_subresource);
            version.schema.apply_defaults(&mut object);
        }
        let is_apply = self.apply.as_ref().is_some_and(|apply| apply.is_shown_by_annotations);
        let unseen = match is_apply || write.subresource.is_some() {
            true => Vec::new(),
            false => unseen::put_back(converter, write, old, &mut object),
        };
        let stays =
            |path| format!("{path} stays although this write leaves it out: a release of the webhook does not show it");
        guarded.warnings.extend(unseen.first().map(stays));
        let finished = self.apply.as_ref().and_then(|apply| apply.finish(old, &object, guarded));
        let is_corrected =
            !self.has_the_stored_annotations || finished.is_some() || self.moved.is_some() || !unseen.is_empty();
        (finished.unwrap_or(object), is_corrected)
    }

    /// Whether the client has changed what a mapping makes a field of another version's spec, as a label or an annotation
    /// may be. That is no mere edit of metadata.
    fn edits_another_spec(&self, object: &Value) -> bool {
        let Self { converter, write, old, .. } = *self;
        let [before, after] = [old, object].map(|object| {
            let mut edited = old.clone();
            edited["metadata"] = object["metadata"].clone();
            converter.replace_saved(&mut edited, Map::new());
            edited
        });
        (0..converter.crd().versions.len()).any(|other| {
            let [before, after] = [&before, &after].map(|it| converter.convert(it.clone(), write.version, other));
            !same_content(&before, &after)
        })
    }

    /// Whether nothing is saved, and no client or release brings another version into it.
    fn involves_one_version(&self) -> bool {
        self.has_the_stored_annotations
            && !self.converter.has_saved(self.old)
            && self.apply.is_none()
            && self.moved.is_none()
            && !self.converter.differs_from_its_files(self.write.version)
    }

    /// Whether the client sent another spec to `/status`, or another status to the main resource. The API server throws
    /// that away, but only after it has taken the fields that differ from their managers in other versions.
    fn brings_what_is_discarded(&self) -> bool {
        let (write, old, version) = (self.write, self.old, self.version());
        match write.subresource {
            Some(name) => name == "status" && !same_content(write.object, old),
            None => {
                version.status_subresource
                    && write.object.get("status") != old.get("status")
                    && write.managed_fields[1].iter().any(|entry| entry.api_version() != version.api_version)
            }
        }
    }

    /// What this write can change of `object`, with the rest from `other`.
    fn confined(&self, object: Value, other: &Value) -> Value {
        write::Write { is_status: self.write.is_status(), ..write::Write::new(self.version(), Some(other)) }
            .confined(object)
    }

    fn version(&self) -> &'a Version {
        &self.converter.crd().versions[self.write.version]
    }
}

fn removes_a_finalizer(object: &Value, old: &Value) -> bool {
    let finalizers = |object: &Value| object["metadata"]["finalizers"].as_array().map_or(0, Vec::len);
    finalizers(object) < finalizers(old) && object["metadata"]["annotations"] == old["metadata"]["annotations"]
}

/// Makes the edit in every other version, and gives `object` the annotations for that. Returns whether it has put back
/// a value that the client left out.
fn rebase(
    converter: &Converter,
    write: Write,
    old: &Value,
    views: &Views,
    object: &mut Value,
    guarded: &mut Guarded,
) -> bool {
    let version = &converter.crd().versions[write.version];
    let [managers, _] = write.managed_fields;
    let purpose = Purpose::of(managers, false, &version.api_version);
    let rebase = Rebase { converter, version: write.version, old, views, purpose, managers };
    let mut rewritten = rebase.sparing_omitted(object);
    let stays = |path| format!("{path} stays although this write leaves it out: another version has more there");
    guarded.warnings.extend(rewritten.kept.first().map(stays));
    if write.subresource.is_some() {
        // An earlier write to a subresource has left the stored annotations behind, and they now matter again.
        guarded.has_stale_annotations = Step::RefreshStaleAnnotations.is_on()
            && reads_otherwise(converter, write, object, converter.saved_annotations(old));
    } else {
        converter.replace_saved(object, rewritten.saved);
        rewritten.losses.extend(keyless::losses(converter, write.version, Some(old), object));
        if rewritten.changes_another_spec && Step::RaiseGeneration.is_on() {
            generation::raise(converter, write.version, write.old.unwrap_or(old), object);
        }
    }
    guarded.losses.append(&mut rewritten.losses);
    !rewritten.kept.is_empty()
}

/// Whether the write removes the last finalizer of an object that is being deleted, so that there is nothing left to keep.
fn is_final(object: &Value) -> bool {
    let metadata = &object["metadata"];
    !metadata["deletionTimestamp"].is_null() && metadata["finalizers"].as_array().is_none_or(Vec::is_empty)
}
