//! Follows a served version's fields into the stored version, where they are lost unless something converts them.

use crdhook_schema::compare::losses;
use crdhook_schema::generate::Generator;
use crdhook_schema::{FieldPath, Schema, Segment, Version};
use serde_json::Value;

use super::Severity::{Breaking, Safe, Unknown};
use super::conversions::converted;
use super::search::Search;
use super::write::{is_within, with};
use super::{Change, Releases};

pub(super) fn compare(releases: Releases) -> Vec<Change> {
    let Releases { old, new, .. } = releases;
    let (before, now) = (old.crd().storage_version(), new.crd().storage_version());
    let mut changes = Vec::new();
    for version in old.crd().versions.iter().filter(|version| version.served && version.name != now.name) {
        let Some(kept) = new.crd().version(&version.name) else { continue };
        let was_lacking = lacking(version, before);
        // A field that the version itself has lost is reported with its schema.
        let removed = lacking(version, kept);
        let is_news = |path: &FieldPath| {
            let is_known = was_lacking.iter().any(|known| is_within(path, known));
            let is_as_before = if new.only_copies() { old.only_copies() } else { before.name == now.name };
            let is_reported = removed.iter().any(|removed| is_within(path, removed));
            !(is_reported || (is_known && is_as_before))
        };
        let generator = Generator::default();
        changes.extend(
            lacking(version, now).into_iter().filter(is_news).map(|path| fate(releases, version, &path, &generator)),
        );
    }
    if before.name != now.name {
        let (severity, remark) = match new.is_opaque() && before.schema != now.schema {
            true => (Unknown, "; `verify --webhook` can test the webhook that converts to it"),
            false => (Safe, ""),
        };
        let message = format!("objects are now stored in this version, not in {}{remark}", before.name);
        changes.push(Change::at(severity, new.crd(), now, &FieldPath::root(), message));
    }
    changes
}

/// What becomes of a field that the stored version lacks.
fn fate(
    Releases { new, stored, .. }: Releases,
    version: &Version,
    path: &FieldPath,
    generator: &Generator<'static>,
) -> Change {
    let storage = new.crd().storage_version();
    let change = |severity, message| Change::at(severity, new.crd(), version, path, message);
    let lacks = format!("the stored version, {}, has no such field", storage.name);
    if new.is_opaque() {
        return change(Unknown, format!("{lacks}, so the conversion webhook has to keep it"));
    }
    let example = Search::new(version, generator).object_at(path);
    if new.only_copies() {
        let message = format!("{lacks}, and with no conversion it is lost; if there are rules, give them with the CRD");
        let loses_it = |object: &&Value| {
            let mut pruned = (*object).clone();
            storage.prune(&mut pruned);
            object["apiVersion"] == *version.api_version
                && losses(object, &pruned).iter().any(|lost| is_within(lost, path))
        };
        let change = change(if example.is_some() { Breaking } else { Unknown }, message);
        return Change { example, ..change }
            .hitting(stored.iter().filter(|object| new.crd().defines(object)).filter(loses_it));
    }
    let arrival = example.and_then(|example| {
        let without = converted(&new.webhook, &with(&example, path, None), storage)?;
        let mut arrived = converted(&new.webhook, &example, storage)?;
        let mut arrival = losses(&arrived, &without).into_iter().next()?;
        // The field may have brought its parents with it.
        arrived = arrival.find(&arrived)?.clone();
        while let Some((name, only)) = only_field(&arrived).filter(|_| Some(&arrived) != path.find(&example)) {
            (arrival, arrived) = (arrival.field(name), only.clone());
        }
        Some(arrival)
    });
    change(
        Safe,
        match arrival {
            Some(arrival) => {
                format!("the rules move it to {} in the stored version, {}", arrival.generalized(), storage.name)
            }
            None => format!("{lacks}, so what the rules do not move is saved in an annotation"),
        },
    )
}

fn only_field(value: &Value) -> Option<(&String, &Value)> {
    value.as_object().filter(|fields| fields.len() == 1)?.iter().next()
}

/// The topmost fields of `version` that `other` would prune.
fn lacking(version: &Version, other: &Version) -> Vec<FieldPath> {
    fn walk(schema: &Schema, other: &Schema, path: &FieldPath, found: &mut Vec<FieldPath>) {
        let is_envelope = |name: &str| path.is_empty() && matches!(name, "apiVersion" | "kind" | "metadata");
        let fields = schema.properties.iter().filter(|(name, _)| !is_envelope(name));
        let fields = fields.map(|(name, field)| (Segment::Field(name.clone().into()), field, other.child(name)));
        let entries =
            schema.additional.as_deref().map(|entry| (Segment::Key("a".into()), entry, other.additional.as_deref()));
        let items = schema
            .items
            .as_deref()
            .zip(other.items.as_deref())
            .map(|(item, other)| (Segment::Index(0), item, Some(other)));
        for (segment, child, counterpart) in fields.chain(entries).chain(items) {
            let path = || path.join([segment]);
            match counterpart {
                Some(counterpart) if child != counterpart => walk(child, counterpart, &path(), found),
                None if !other.preserve_unknown => found.push(path()),
                _ => {}
            }
        }
    }
    let mut found = Vec::new();
    walk(&version.schema, &other.schema, &FieldPath::root(), &mut found);
    found
}
