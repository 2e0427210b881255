//! The entries of `managedFields`. Their sets of fields are often the largest part of an object, and stay unparsed.

use std::borrow::Cow;

use serde_json::Value;

use crate::scanner::{Malformed, Scanner};
use crate::{FieldSet, Segment, json};

const FIELDS: &str = "fieldsV1";

/// What one manager owns. Each of its keys has its value as JSON, so that it is written back as it came.
#[derive(Clone)]
pub struct Entry<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

/// The entries of an object that has been parsed whole.
pub fn entries_of(object: &Value) -> Vec<Entry<'static>> {
    let pair = |(key, value): (&String, &Value)| (key.clone().into(), value.to_string().into());
    let entries = object["metadata"]["managedFields"].as_array().into_iter().flatten();
    entries.filter_map(|entry| Some(Entry(entry.as_object()?.iter().map(pair).collect()))).collect()
}

/// What the managers that last wrote in this version own.
pub fn owned_in(entries: &[Entry], api_version: &str) -> FieldSet {
    owned_within(entries, api_version, &|_| true)
}

/// As [`owned_in`], [within a scope](Entry::field_set_within).
pub fn owned_within(entries: &[Entry], api_version: &str, scope: &dyn Fn(&[Segment]) -> bool) -> FieldSet {
    entries
        .iter()
        .filter(|entry| entry.api_version() == api_version)
        .flat_map(|it| it.field_set_within(scope))
        .collect()
}

/// The entries as `metadata.managedFields` has them.
pub fn to_json(entries: &[Entry]) -> Value {
    let pair = |(key, raw): &(Cow<str>, Cow<str>)| (key.to_string(), json::parse(raw).unwrap_or_default());
    entries.iter().map(|entry| Value::from_iter(entry.0.iter().map(pair))).collect()
}

impl<'a> Entry<'a> {
    /// It is quickest if the entry has the same fields as its `counterpart` in another copy of the object.
    pub fn read(scanner: &mut Scanner<'a>, counterpart: Option<&Self>) -> Result<Self, Malformed> {
        const KEYS_OF_AN_ENTRY: usize = 7;
        let (mut pairs, likely) = (Vec::with_capacity(KEYS_OF_AN_ENTRY), counterpart.and_then(Self::raw_fields));
        scanner.fields(|scanner, key| scanner.skip_like(likely).map(|raw| pairs.push((key, Cow::Borrowed(raw)))))?;
        Ok(Self(pairs))
    }

    pub fn manager(&self) -> Cow<'_, str> {
        self.text("manager")
    }

    pub fn api_version(&self) -> Cow<'_, str> {
        self.text("apiVersion")
    }

    /// Empty for the main resource.
    pub fn subresource(&self) -> Cow<'_, str> {
        self.text("subresource")
    }

    /// Whether its operation is `Apply`, and not `Update`.
    pub fn is_apply(&self) -> bool {
        self.text("operation") == "Apply"
    }

    pub fn raw_fields(&self) -> Option<&str> {
        self.get(FIELDS)
    }

    /// An applier has one entry whichever version it uses. Any other manager has one for each version.
    pub fn is_same_manager(&self, other: &Self) -> bool {
        (self.manager(), self.is_apply(), self.subresource())
            == (other.manager(), other.is_apply(), other.subresource())
            && (self.is_apply() || self.api_version() == other.api_version())
    }

    pub fn has_the_fields_of(&self, other: &Self) -> bool {
        self.raw_fields() == other.raw_fields()
    }

    /// `false` only if no path of the manager's has this word in it. Searching is much quicker than parsing.
    pub fn may_own(&self, word: &str) -> bool {
        self.raw_fields().is_some_and(|raw| raw.contains(word))
    }

    pub fn field_set(&self) -> FieldSet {
        self.field_set_within(&|_| true)
    }

    /// Without the paths that are out of `scope`, or lie beneath one that is.
    pub fn field_set_within(&self, scope: &dyn Fn(&[Segment]) -> bool) -> FieldSet {
        FieldSet::read(self.raw_fields().unwrap_or_default(), scope)
    }

    pub fn set_field_set(&mut self, fields: &FieldSet) {
        self.0.retain(|(key, _)| key != FIELDS);
        self.0.push((FIELDS.into(), fields.to_fields_v1().to_string().into()));
    }

    /// The same fields as another manager's, on the main resource.
    pub fn renamed(&self, manager: &str) -> Self {
        let kept = self.0.iter().filter(|(key, _)| key != "manager" && key != "subresource").cloned();
        Self(kept.chain([("manager".into(), Value::from(manager).to_string().into())]).collect())
    }

    /// The same entry in another version. Its fields are left as they are.
    pub fn in_version(&self, api_version: &str) -> Self {
        let kept = self.0.iter().filter(|(key, _)| key != "apiVersion").cloned();
        Self(kept.chain([("apiVersion".into(), Value::from(api_version).to_string().into())]).collect())
    }

    fn get(&self, wanted: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == wanted).map(|(_, raw)| raw.as_ref())
    }

    fn text(&self, key: &str) -> Cow<'_, str> {
        self.get(key).and_then(|raw| Scanner::new(raw).string().ok()).unwrap_or_default()
    }
}
