//! Guarding a creation. It keeps the saved annotations that it brings, which lets an export be restored. An export may
//! have been edited, and that edit is held to the same audit as an update.

use std::cell::LazyCell;

use crdhook_schema::Segment;
use crdhook_schema::path::{display, find};
use serde_json::{Map, Value};

use super::loss::{Loss, Reason};
use super::versions::Rebase;
use super::views::Views;
use super::{Guarded, Write, copy_field, keyless, ownership};
use crate::conversion::annotations::change::{Change, MissingItems, State, with_changes};
use crate::conversion::annotations::keys::{is_index_key, is_outside_status, is_witness_key, saved_path};
use crate::conversion::annotations::unpacked::with_annotations;
use crate::conversion::rebase::earlier;
use crate::conversion::rebase::pairing::Evidence;
use crate::conversion::{Annotations, Converter, Purpose, merge_with, settle_nulls};
use crate::sabotage::Step;

pub(super) fn guard(converter: &Converter, write: Write) -> Guarded {
    let mut guarded = Guarded { is_refusable: true, ..Guarded::default() };
    if converter.has_saved(write.object) {
        guarded.object = Some(restore(converter, write, &mut guarded));
    }
    let object = guarded.object.as_ref().unwrap_or(write.object);
    guarded.losses.extend(keyless::losses(converter, write.version, None, object));
    guarded
}

fn restore(converter: &Converter, write: Write, guarded: &mut Guarded) -> Value {
    let (versions, mut saved) = (&converter.crd().versions, converter.saved_annotations(write.object));
    let version = &versions[write.version];
    // Nobody may set status by creating an object. What this release cannot read may be status to the next.
    if versions.iter().any(|version| version.status_subresource) {
        saved.retain(|key, value| is_outside_status(key, value));
    }
    saved.retain(|key, _| !is_index_key(key) && !is_witness_key(key));
    let mut object = write.object.clone();
    settle_nulls(&version.schema, &mut object, true);
    if version.status_subresource {
        copy_field("status", &mut object, &Value::Null);
    }
    converter.replace_saved(&mut object, saved.clone());

    let export = Export { converter, origin: write.version, saved: &Annotations::borrowed(&saved) };
    object = export.rebuilt(object, |unpacked| export.with_placed_values(write.version, unpacked));
    let old = &export.rebuilt(object.clone(), |content| export.as_exported(write.version, content));
    let views = &Views::of(converter, write, old);
    let rebase = Rebase { converter, version: write.version, old, views, purpose: Purpose::default(), managers: &[] };
    let rewritten = rebase.sparing_omitted(&mut object);
    let (kept, foreign): (_, Map<_, _>) =
        rewritten.saved.into_iter().partition(|(key, value)| converter.can_place(key, value));
    converter.replace_saved(&mut object, kept);
    if Step::AuditCreation.is_on() {
        guarded.losses = if rewritten.losses.is_empty() { export.contradicted(old, &object) } else { rewritten.losses };
    }
    let warning = |key| format!("the annotation {key} was dropped, since it does not fit the schema");
    guarded.warnings.extend(foreign.keys().map(warning));
    guarded.warnings.extend(export.untraceable_lists(&object));
    if version.status_subresource {
        copy_field("status", &mut object, write.object);
    }
    ownership::correct(converter, write, None, &mut object);
    object
}

/// The saved annotations that a new object brings.
struct Export<'a> {
    converter: &'a Converter,
    origin: usize,
    saved: &'a Annotations<'a>,
}

impl Export<'_> {
    /// `object`, with what mappings see of it changed.
    fn rebuilt(&self, object: Value, change: impl FnOnce(Value) -> Value) -> Value {
        let mut unpacked = self.converter.unpack(object);
        unpacked.content = change(unpacked.content.take());
        with_annotations(unpacked.into_parts(&self.converter.crd().versions[self.origin].api_version))
    }

    /// A backup from an earlier release may save fields that this one has a place for.
    fn with_placed_values(&self, version: usize, mut content: Value) -> Value {
        for hop in self.converter.hops_away(version, self.origin) {
            let plain = hop.there(&content);
            let further = self.with_placed_values(hop.destination, plain.clone());
            let mut changes = hop.saved_changes(self.saved);
            changes.extend(hop.changes(&further, &plain));
            content = earlier::with_placed_values(&hop, &content, &changes).unwrap_or(content);
        }
        content
    }

    /// The content as it was when it was exported, as far as the saved data tells.
    fn as_exported(&self, version: usize, mut content: Value) -> Value {
        for hop in self.converter.hops_away(version, self.origin) {
            let plain = hop.there(&content);
            let whole = with_changes(plain.clone(), &hop.saved_changes(self.saved), MissingItems::StayDeleted);
            let whole = self.as_exported(hop.destination, whole);
            content = hop.unedited(&content, &whole).unwrap_or_else(|| {
                let [seen, now] = [&hop.there_with_every_item(&content), &whole].map(|object| hop.view(object));
                let objects = [&content, &seen, &now].map(Some);
                merge_with(&Evidence::none(), Some(&hop.from.identities), objects).unwrap_or_default()
            });
        }
        content
    }

    /// A warning for each list whose saved items include some that lack this version's key. An export that never showed an
    /// item and one from which it has been removed are then the same text, and the first must be restored whole.
    fn untraceable_lists(&self, object: &Value) -> Vec<String> {
        let mut warnings = Vec::new();
        for other in self.converter.versions_saved_on(object) {
            let version = &self.converter.crd().versions[other].name;
            if !self.converter.is_served(version)
                || !self.converter.hops(other, self.origin).any(|hop| hop.may_lack_keys)
            {
                continue;
            }
            let view = self.converter.convert(object.clone(), self.origin, other);
            let warning = |(path, key)| {
                format!(
                    "{path} has more items in {version}, with no `{key}`, and they are restored as they were saved; if \
                     you have edited this list, check it in {version}"
                )
            };
            let lists = keyless::shortened_lists(self.converter, [other, self.origin], None, &view);
            warnings.extend(lists.into_iter().map(warning));
        }
        warnings
    }

    /// The saved single values that `object` does not have. Nothing tells an edit of the export from a change of the
    /// rules, under which the saved value would be the true one.
    ///
    /// Also the saved lists that `exported` does not have. It is then not what was exported, so the edit is unknown and
    /// the audit has proved nothing. That is so where a list does not tell which of its items were on show.
    fn contradicted(&self, exported: &Value, object: &Value) -> Vec<Loss> {
        let mut losses = Vec::new();
        for hop in
            self.converter.all_hops_from(self.origin).filter(|hop| self.converter.is_served(&hop.to.version.name))
        {
            let mut view = self.converter.convert(object.clone(), self.origin, hop.destination);
            hop.fill_defaults(hop.to, &mut view);
            let earlier = LazyCell::new(|| self.converter.convert(exported.clone(), self.origin, hop.destination));
            for Change { path, state } in hop.saved_changes(self.saved) {
                let State::Set(value) = state else { continue };
                let is_replaced = find(&view, &path) != Some(&value)
                    && !value.is_object()
                    && (!value.is_array() || find(&earlier, &path) != Some(&value));
                if is_replaced && !went_with_its_parent(&view, &path) {
                    let is_its = |&(key, text): &(&str, &str)| {
                        hop.to.format.owns(key) && saved_path(key, &text.into()).is_some_and(|saved| saved == path)
                    };
                    let key = self.saved.iter().find(is_its).map(|(key, _)| key.to_owned()).unwrap_or_default();
                    let (version, path) = (hop.to.version.name.clone(), display(&path));
                    losses.push(Loss { version, path, reason: Reason::Contradicted(key) });
                }
            }
        }
        losses
    }
}

/// Whether the path leads through a list item that the object no longer has, in this list or any other.
fn went_with_its_parent(object: &Value, path: &[Segment]) -> bool {
    fn has(value: &Value, item: &Segment) -> bool {
        match value {
            Value::Object(fields) => fields.values().any(|field| has(field, item)),
            Value::Array(items) => items.iter().any(|other| item.sibling(other) == *item),
            _ => false,
        }
    }
    let is_gone = |end: &usize| path[*end].name().is_none() && find(object, &path[..=*end]).is_none();
    (0..path.len()).find(is_gone).is_some_and(|end| !has(object, &path[end]))
}
