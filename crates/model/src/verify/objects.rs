//! The laws that one object can break, between two versions: it comes back whole, and no content fails its conversion.

use crdhook_core::Webhook;
use crdhook_core::conversion::Converter;
use crdhook_schema::compare::lost_fields;
use crdhook_schema::path::{display, root};
use crdhook_schema::write::metadata::{ANNOTATION_LIMIT, annotation_bytes};
use crdhook_schema::write::{Write, with_status_of};
use crdhook_schema::{FieldPath, Schema, Segment, Typed, Version, compare, panics};
use rand::SeedableRng;
use rand::rngs::StdRng;
use serde_json::{Map, Value, json};

use super::{Law, Observations, Violation, edit};

/// An ordered pair of versions, which need not be neighbours.
pub(super) struct Pair<'a> {
    pub webhook: &'a Webhook,
    pub source: &'a Version,
    pub target: &'a Version,
}

impl Pair<'_> {
    /// Whether a way leads from the one to the other. A mapping that panics is one, and is reported later.
    pub fn is_convertible(&self) -> bool {
        let bare = json!({"apiVersion": self.source.api_version, "kind": self.source.kind});
        self.source.name != self.target.name
            && panics::catch(|| self.webhook.convert(bare, &self.target.name).is_ok()) != Ok(false)
    }

    /// How the object breaks the law, if it does. `seed` chooses the damage.
    pub fn check(&self, law: Law, object: &Value, seed: u64) -> Option<String> {
        let checked = panics::catch(|| match law {
            Law::Total => self.total(object, &mut StdRng::seed_from_u64(seed)),
            _ => self.round_trip(object),
        });
        checked.unwrap_or_else(|panic| Some(panic.to_string()))
    }

    fn round_trip(&self, object: &Value) -> Option<String> {
        let converter = Converter::of(self.webhook);
        let [from, to] = [self.source, self.target].map(|version| converter.version_index(&version.name).unwrap_or(0));
        let mut mappings = converter.mappings_between(from, to);
        let first = mappings.next();
        // What a later hop gives up has another name here, so one round trip goes first and takes it away.
        let gives_up_later = mappings.any(|(mapping, _)| !mapping.unsaved().is_empty());
        let settled = gives_up_later.then(|| self.back(&self.there(object)));
        let object = settled.as_ref().unwrap_or(object);

        let returned = self.content(&self.back(&self.there(object)));
        let object = self.content(object);
        let promised = first.and_then(|(mapping, forward)| mapping.without_unsaved(&object, &returned, forward));
        difference(&promised.unwrap_or(object), &returned).map(|change| format!("there and back, {change}"))
    }

    fn total(&self, object: &Value, rng: &mut StdRng) -> Option<String> {
        let mut damaged = self.there(object);
        edit::damage_annotations(&mut damaged, rng);
        self.back(&damaged);
        let garbled = edit::garble(&self.source.schema, object, rng);
        let change = difference(object, &garbled)?;
        let problem = panics::catch(|| self.webhook.converts().then(|| self.round_trip(&garbled))?)
            .unwrap_or_else(|panic| Some(panic.to_string()));
        problem.map(|problem| format!("with mistyped content ({change}): {problem}"))
    }

    /// A real object that could not be read in the target version. It is named, since it is the one to shrink.
    pub fn oversized(&self, object: &Value) -> Option<Violation> {
        let size =
            panics::catch(|| annotation_bytes(&self.there(object))).ok().filter(|&size| size > ANNOTATION_LIMIT)?;
        let (from, to, metadata) = (&self.source.name, &self.target.name, &object["metadata"]);
        let name = Vec::from_iter(["namespace", "name"].iter().filter_map(|field| metadata[field].as_str())).join("/");
        let problem = format!("{name} needs {size} bytes of annotations in {to}, and the limit is {ANNOTATION_LIMIT}");
        let object = json!({"metadata": {"namespace": metadata["namespace"], "name": metadata["name"]}});
        Some(Violation::new(Law::Total, from, to, object, problem))
    }

    /// Notes what is worth knowing though no law forbids it.
    pub fn observe(&self, object: &Value, observations: &mut Observations) {
        let (source, target) = (self.source, self.target);
        let object = &self.stripped(object);
        let converted = self.there(object);
        let saved = self.webhook.saved_fields(&converted).into_iter().filter(|field| field.version == source.name);
        saved.for_each(|field| saved_paths(&source.schema, &field.path.as_str().into(), object, observations));
        let converter = Converter::of(self.webhook);
        if let [Ok(from), Ok(to)] = [source, target].map(|version| converter.version_index(&version.name)) {
            observations.missing_identities.extend(converter.missing_identities(object, from, to));
        }
        let lost_status = lost_fields(object, &self.back(&converted)).into_iter().filter(|path| root(path) == "status");
        observations.lost_status.extend(lost_status.map(|path| general(&source.schema, &path)));

        let faults = |version, object| Write::new(version, None).try_out(object).1.schema_faults;
        let refusals = faults(target, &converted);
        if !refusals.is_empty() && faults(source, object).is_empty() {
            observations.refused_objects += 1;
            for fault in refusals {
                observations.refusals.entry(general(&target.schema, &fault.path)).or_insert_with(|| fault.message());
            }
        }
    }

    pub fn there(&self, object: &Value) -> Value {
        self.webhook.convert(object.clone(), &self.target.name).unwrap_or_default()
    }

    pub fn back(&self, object: &Value) -> Value {
        self.webhook.convert(object.clone(), &self.source.name).unwrap_or_default()
    }

    fn stripped(&self, object: &Value) -> Value {
        let mut object = object.clone();
        Converter::of(self.webhook).replace_saved(&mut object, Map::new());
        object
    }

    /// What has to come back: everything but saved annotations, and status where that is not saved.
    fn content(&self, object: &Value) -> Value {
        let mut object = self.stripped(object);
        // A manifest may have no metadata, and gets some to hold its annotations.
        object["metadata"] = object.get("metadata").cloned().unwrap_or_else(|| json!({}));
        // To Kubernetes, an empty map of annotations is the same as none.
        if let Some(metadata) = object["metadata"].as_object_mut() {
            metadata.retain(|name, value| name != "annotations" || *value != json!({}));
        }
        let saves_status = self.webhook.converts() && Converter::of(self.webhook).saves_status();
        if saves_status { object } else { with_status_of(object, None) }
    }
}

/// One annotation may hold a whole subtree, whose fields are listed one by one.
fn saved_paths(schema: &Schema, path: &FieldPath, object: &Value, observations: &mut Observations) {
    Typed::untyped(path.find(object).unwrap_or_default()).walk(&mut |inner, Typed { value, .. }| {
        observations.saved.insert(general(schema, &path.join(inner.to_static())));
        value.as_array().is_none_or(|items| items.iter().all(Value::is_object))
    });
}

/// The first place where two values differ, in words.
fn difference(before: &Value, after: &Value) -> Option<String> {
    let compare::Difference { path, old, new } = compare::differences(Some(before), Some(after)).into_iter().next()?;
    Some(match (old, new) {
        (Some(old), Some(new)) => format!("{path}: {old} becomes {new}"),
        (Some(old), None) => format!("{path}: {old} is removed"),
        (None, new) => format!("{path}: {} is added", new?),
    })
}

/// A path as the schema has it: `[]` for any item, `*` for any key, and nothing of what lies beneath free-form data.
pub(super) fn general(root: &Schema, path: &FieldPath) -> String {
    let mut schema = root;
    let mut labels = Vec::new();
    for segment in path.segments() {
        let (label, child) = match (segment, &schema.items) {
            (_, Some(item)) => ("[]", Some(item.as_ref())),
            (Segment::Field(name), _) if labels.is_empty() && name == "metadata" => return display(path),
            _ if schema.has_property(segment) => (segment.name().unwrap_or_default(), schema.step(segment)),
            _ => ("*", schema.additional.as_deref()),
        };
        labels.push(label.to_owned());
        let Some(child) = child else { break };
        schema = child;
    }
    labels.iter().flat_map(|label| [if label.starts_with('[') { "" } else { "." }, label]).skip(1).collect()
}
