//! Follows a served version's fields into the stored version, where they are lost unless something converts them.

use crdhook_schema::compare::losses;
use crdhook_schema::generate::Generator;
use crdhook_schema::path::is_envelope;
use crdhook_schema::{FieldPath, Schema, Type, Version};
use serde_json::Value;

use super::Severity::{Safe, Unknown};
use super::conversions::converted;
use super::edits::{Editor, Vocabulary};
use super::search::Search;
use super::write::is_within;
use super::{Change, Release, Releases};
use crate::places::with;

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
        changes.extend(lacking(version, now).into_iter().filter(is_news).map(|path| fate(releases, version, &path)));
    }
    if before.name != now.name {
        let (severity, remark) = match new.is_opaque() && before.schema != now.schema {
            true => (Unknown, "; `verify --webhook` can test the webhook that converts to it"),
            false => (Safe, ""),
        };
        let message = format!("objects are now stored in this version, not in {}{remark}", before.name);
        changes.push(Change::of_version(severity, new.crd(), now, message));
    }
    changes
}

/// What a served version newly has that the stored one lacks, or holds as another type. `old` is none for a new CRD.
pub(super) fn mismatches(old: Option<&Release>, new: &Release, generator: &Generator<'static>) -> Vec<Change> {
    let (storage, mut changes) = (new.crd().storage_version(), Vec::new());
    let others = new.crd().versions.iter().filter(|version| version.served && version.name != storage.name);
    for version in others.filter(|_| !new.webhook.converts()) {
        let before = old.and_then(|old| Some((old, old.crd().version(&version.name).filter(|it| it.served)?)));
        let Gaps { lacking, retyped } = gaps(version, storage);
        // One that the version had before is followed by `compare`.
        let is_new = |path: &&FieldPath| before.is_none_or(|(_, before)| before.schema.at(path).is_none());
        let releases = Releases { old: new, new, stored: &[], generator };
        changes.extend(lacking.iter().filter(is_new).map(|path| fate(releases, version, path)));

        let known =
            before.filter(|(old, _)| old.only_copies()).map(|(old, it)| gaps(it, old.crd().storage_version()).retyped);
        let is_news = |path: &&FieldPath| new.only_copies() && !known.iter().flatten().any(|known| known == *path);
        changes.extend(retyped.iter().filter(is_news).map(|path| retyping(new, version, path, generator)));
    }
    changes
}

/// With no conversion, what is written in one version is read as it is in the other.
fn retyping(new: &Release, version: &Version, path: &FieldPath, generator: &Generator<'static>) -> Change {
    let storage = new.crd().storage_version();
    let example = [(storage, version), (version, storage)].into_iter().find_map(|(writer, reader)| {
        let [own, other] = [writer, reader].map(|version| version.schema.at(path));
        let editor = Editor { generator, vocabulary: &Vocabulary::default(), unnamed_too: false };
        let values = editor.values(own?).into_iter().chain([0.5.into()]);
        let mut misread = values.filter(|value| other.is_some_and(|other| !other.accepts_type(value)));
        misread.find_map(|value| Search::new(writer, generator).object_with(path, Some(value)))
    });
    let [own, stored] =
        [version, storage].map(|it| it.schema.at(path).map_or("", |it| it.kind.name()).replace(',', " or "));
    let message =
        format!("the type is {own}, but {stored} in the stored version, {}, and nothing converts it", storage.name);
    Change::at(Unknown, new.crd(), version, path, message).shown_by(example)
}

/// What becomes of a field that the stored version lacks.
fn fate(Releases { new, stored, generator, .. }: Releases, version: &Version, path: &FieldPath) -> Change {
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
        let hit = stored.iter().filter(|object| new.crd().defines(object)).filter(loses_it);
        return change(Unknown, message).shown_by(example).hitting(hit);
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
    let Some(arrival) = arrival else {
        return change(Safe, format!("{lacks}, so what the rules do not move is saved in an annotation"));
    };
    change(Safe, format!("the rules move it to {} in the stored version, {}", arrival.generalized(), storage.name))
}

fn only_field(value: &Value) -> Option<(&String, &Value)> {
    value.as_object().filter(|fields| fields.len() == 1)?.iter().next()
}

/// Where one version's objects do not fit another.
#[derive(Default)]
struct Gaps {
    /// The topmost fields that the other would prune.
    lacking: Vec<FieldPath>,
    /// Those that it holds as another type.
    retyped: Vec<FieldPath>,
}

fn lacking(version: &Version, other: &Version) -> Vec<FieldPath> {
    gaps(version, other).lacking
}

fn gaps(version: &Version, other: &Version) -> Gaps {
    fn walk(schema: &Schema, other: &Schema, path: &FieldPath, found: &mut Gaps) {
        if schema.kind != other.kind && schema.kind != Type::Any && other.kind != Type::Any {
            found.retyped.push(path.clone());
        }
        let fields = schema.properties.iter().filter(|(name, _)| !(path.is_empty() && is_envelope(name)));
        let fields = fields.map(|(name, field)| (path.field(name), field, other.child(name)));
        let entries = schema.additional.as_deref().map(|entry| (path.key("a"), entry, other.additional.as_deref()));
        let items = schema.items.as_deref().zip(other.items.as_deref());
        let items = items.map(|(item, other)| (path.index(0), item, Some(other)));
        for (path, child, counterpart) in fields.chain(entries).chain(items) {
            match counterpart {
                Some(counterpart) if child != counterpart => walk(child, counterpart, &path, found),
                None if !other.preserve_unknown => found.lacking.push(path),
                _ => {}
            }
        }
    }
    let mut found = Gaps::default();
    walk(&version.schema, &other.schema, &FieldPath::root(), &mut found);
    found
}
